//! Traffic recorded from the reference server, through the real decoder.

use std::collections::BTreeMap;

use pulse_core::decoder::{Cause, Decoder, DecoderEvent, TraceReader};
use pulse_core::motion::{Locomotion, Sample, ServerClock, Track};
use pulse_core::{Address, Codes, Instant, ParcelGrid};

use crate::{at, distance};

fn vector(name: &str) -> String {
    let path = format!("{}/tests/vectors/pulse/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).expect("the file exists")
}

#[test]
fn recorded_avatars_never_jump_unless_they_snap_and_end_where_their_senders_did() {
    for name in ["walk", "tiers", "events", "lifecycle"] {
        let mut decoder = Decoder::new(ParcelGrid::GENESIS_CITY);
        let (mut clock, mut tracks) = (ServerClock::default(), BTreeMap::<_, Track>::new());
        let mut reported = BTreeMap::new();
        for entry in TraceReader::new(vector(&format!("{name}.trace")).as_bytes()) {
            let entry = entry.unwrap();
            let now = Instant::from_start(entry.elapsed);
            decoder.handle_message(now, entry.delivery, &entry.message.unwrap()).unwrap();
            while let Some(event) = decoder.poll_event() {
                let DecoderEvent::Moved(update) = event else { continue };
                let stamp = match update.cause {
                    Cause::Delta => clock.stamp_delta(now, update.tick),
                    _ => clock.stamp_state(now, update.tick),
                };
                let mut sample = Sample::new(update.state, stamp);
                sample.precision = Codes::position_precision();
                sample.snap = update.cause >= Cause::Teleport;

                let track = tracks.entry(update.wallet).or_default();
                let before = track.pose(now);
                track.push(now, &sample);
                // These senders climb and then drop some 20 m at once, with no teleport message.
                let previous = reported.insert(update.wallet, update.state.position);
                let has_leapt = previous.is_some_and(|p| distance(p, update.state.position) > 15.0);
                let expected =
                    before.filter(|_| !sample.snap && !has_leapt).map_or(update.state, |p| p.state);
                let jump = distance(track.pose(now).unwrap().state.position, expected.position);
                assert!(jump < 1e-3, "{name}: {jump} m at {:?}", entry.elapsed);
            }
        }
        for line in vector(&format!("{name}.expect")).lines() {
            let end: serde_json::Value = serde_json::from_str(line).unwrap();
            let wallet: Address = end["wallet"].as_str().unwrap().parse().unwrap();
            let world: [f32; 3] = serde_json::from_value(end["world"].clone()).unwrap();
            let pose = tracks[&wallet].pose(at(600_000)).unwrap();
            assert_eq!((pose.state.position, pose.locomotion), (world, Locomotion::Idle), "{name}");
        }
    }
}
