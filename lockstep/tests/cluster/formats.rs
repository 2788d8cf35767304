use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use lockstep::bundle::{Bundle, BundleError, Occurrence, Pose};
use lockstep::recording::{Recorder, Replay, ReplayError};
use lockstep::{Leader, LeaderConfig};

const RECORDING: &[u8] = include_bytes!("../samples/recording-v1.rec");
const BUNDLE: &[u8] = include_bytes!("../samples/bundle-v1.bin");

/// A disk that is full once its receiver has been dropped.
pub(crate) struct Disk(pub(crate) mpsc::Sender<Vec<u8>>);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).or(Err(io::ErrorKind::StorageFull.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn play(bytes: &[u8]) -> Result<Vec<(String, Option<u64>)>, ReplayError> {
    let (mut replay, mut frames) = (Replay::new(bytes)?, Vec::new());
    while let Some(frame) = replay.next_frame()? {
        frames.push((String::from_utf8_lossy(frame.payload).into_owned(), frame.state_hash));
    }
    Ok(frames)
}

#[test]
fn a_solo_run_records_version_1_and_outlives_a_full_disk() {
    let ((disk, written), (log, events)) = (mpsc::channel(), mpsc::channel());
    let mut leader = Leader::solo(LeaderConfig::any(8).with_join_data(*b"seeds"))
        .unwrap()
        .on_event(move |event| log.send(event.to_string()).unwrap())
        .record(Recorder::new(Disk(disk)).unwrap());
    for (number, hash) in [Some(100), None, Some(102)].into_iter().enumerate() {
        leader.begin_frame(format!("frame {number}").as_bytes()).unwrap();
        leader.swap_barrier().unwrap();
        leader.end_frame(hash).unwrap();
    }
    assert_eq!(written.try_iter().flatten().collect::<Vec<u8>>(), RECORDING);
    drop(written);
    assert_eq!(leader.begin_frame(b"").unwrap(), 3);
    assert!(events.try_recv().unwrap().starts_with("the recording ends here"));
}

#[test]
fn a_recording_cut_anywhere_plays_to_its_last_whole_frame() {
    let whole = play(RECORDING).unwrap();
    assert_eq!(whole[1..], [("frame 1".into(), None), ("frame 2".into(), Some(102))]);
    assert_eq!(Replay::new(RECORDING).unwrap().start().join_data, b"seeds");
    let (start_end, frame_ends) = (47, [75, 124, 152]);
    for end in 0..RECORDING.len() {
        let expected =
            (end >= start_end).then(|| frame_ends.iter().filter(|&&it| it <= end).count());
        assert_eq!(play(&RECORDING[..end]).ok().map(|frames| frames.len()), expected, "at {end}");
    }
    assert_eq!(play(&[&RECORDING[..135], &[0; 4096]].concat()).unwrap(), whole[..2]);
}

#[test]
fn damage_and_later_versions_are_named() {
    let altered = |at: usize| {
        let mut bytes = RECORDING.to_vec();
        bytes[at] += 1;
        play(&bytes).unwrap_err().to_string()
    };
    assert_eq!(altered(0), "this is not a lockstep recording");
    assert!(altered(12).contains("format version 2"));
    assert_eq!(altered(110), "the recording is damaged at frame 1");
}

#[test]
fn a_bundle_keeps_exact_time_and_short_clicks() {
    let mut bundle = Bundle::default();
    let day = Duration::new(86_400, 1);
    bundle.advance(day - Duration::from_millis(16));
    bundle.advance(day);
    bundle.head = Pose::at([0.0, 1.5, 0.0]);
    bundle.axes.push(0.25);
    bundle.press(3);
    bundle.release(3);
    bundle.press(9);
    bundle.poses.push((42, Pose::at([1.0, 2.0, 3.0])));
    bundle.events.push(Occurrence::Collision { objects: [42, 7], point: [1.0, 0.0, 3.0] });
    bundle.events.push(Occurrence::Custom { kind: 5, value: 6 });
    bundle.extra.extend(b"hi");

    let (mut bytes, mut decoded) = (Vec::new(), Bundle::default());
    let mut round_trip = || {
        bundle.encode(&mut bytes);
        decoded.decode(BUNDLE).unwrap();
    };
    round_trip();
    assert_eq!(allocation_counter::measure(round_trip).count_total, 0);
    assert_eq!((&bytes[..], &decoded), (BUNDLE, &bundle));
    for end in 0..BUNDLE.len() {
        assert_eq!(decoded.decode(&BUNDLE[..end]), Err(BundleError::Malformed));
    }
    assert_eq!(decoded.decode(&[2]), Err(BundleError::Version(2)));
}
