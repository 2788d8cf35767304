//! What a walking delta costs, against prost's parse alone: in the decoder, in the whole client, and
//! in a game's frame, which also reads every pose and polls a scene.
//!
//! The last line of output is JSON. Its ratios come from alternating rounds, so that a change in
//! the machine's load affects all sides alike.
#![allow(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use prost::Message as _;
use pulse_core::decoder::Decoder;
use pulse_core::identity::Identity;
use pulse_core::link::{Delivery, LinkId, LinkInput};
use pulse_core::motion::Locomotion;
use pulse_core::profile::Profile;
use pulse_core::scene::{Scenes, Scope};
use pulse_core::settings::{Settings, Switch};
use pulse_core::{Address, AvatarState, Client, Instant, Parcel, ParcelGrid, UnixTime, WallClock};
use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::{
    HandshakeResponse, PlayerJoined, PlayerState, PlayerStateDeltaTier0, PlayerStateFull,
    ServerMessage,
};

const SUBJECTS: u32 = 1000;
const STEPS: u32 = 100;
const DELTAS: u32 = SUBJECTS * STEPS;
/// Sixty frames a second and ten steps, so a sixth of the subjects move in each frame.
const FRAMES_PER_STEP: u32 = 6;
const FRAMES: u32 = STEPS * FRAMES_PER_STEP;
const ROUNDS: usize = 41;
const LINK: LinkId = LinkId::new(1);

fn encode(message: Message) -> Vec<u8> {
    ServerMessage { message: Some(message) }.encode_to_vec()
}

fn wallet(subject: u32) -> Address {
    let mut rng = pulse_core::Rng::new(subject.into());
    Address::from_bytes(std::array::from_fn(|_| rng.next_u64() as u8))
}

/// Each subject walks its own circle within parcel 0,0, at 1.5 to 4 m/s.
fn state(subject: u32, step: u32) -> PlayerState {
    let (radius, speed) = (3.0 + (subject % 5) as f32, 1.5 + (subject % 6) as f32 * 0.5);
    let angle = subject as f32 + step as f32 * 0.1 * speed / radius;
    PlayerState {
        parcel_index: 48_488,
        position_x: PlayerState::position_x_quantized(8.0 + radius * angle.sin()),
        position_z: PlayerState::position_z_quantized(8.0 + radius * angle.cos()),
        velocity_x: PlayerState::velocity_x_quantized(speed * angle.cos()),
        velocity_z: PlayerState::velocity_z_quantized(-speed * angle.sin()),
        rotation_y: PlayerState::rotation_y_quantized((angle.to_degrees() + 90.0) % 360.0),
        state_flags: 1,
        ..Default::default()
    }
}

/// The frame in which the delta with this index arrives.
fn frame_of(index: u32) -> u32 {
    index * FRAMES_PER_STEP / SUBJECTS
}

fn frame_time(frame: u32) -> Instant {
    Instant::from_start(Duration::from_secs((frame + FRAMES_PER_STEP).into()) / 60)
}

/// Ten seconds of a server that has been up for a day. A delta holds only what changed.
struct Stream {
    joins: Vec<Vec<u8>>,
    /// In one buffer, as a transport has them, so that neither side is timed chasing pointers.
    deltas: Vec<u8>,
}

impl Stream {
    fn new() -> Self {
        let (first_sequence, first_tick) = (5000, 86_400_000);
        let joins = (0..SUBJECTS).map(|id| {
            let full = PlayerStateFull {
                subject_id: id,
                sequence: first_sequence,
                server_tick: first_tick,
                state: Some(state(id, 0)),
            };
            encode(Message::PlayerJoined(PlayerJoined {
                user_id: wallet(id).to_string(),
                state: Some(full),
                ..Default::default()
            }))
        });
        let deltas = (0..DELTAS).flat_map(|index| {
            let (id, step) = (index % SUBJECTS, index / SUBJECTS + 1);
            let (before, after) = (state(id, step - 1), state(id, step));
            let changed = |field: fn(&PlayerState) -> u32| {
                Some(field(&after)).filter(|code| *code != field(&before))
            };
            let delta = PlayerStateDeltaTier0 {
                subject_id: id,
                baseline_seq: first_sequence + step - 1,
                new_seq: first_sequence + step,
                server_tick: first_tick
                    + frame_time(frame_of(index)).since_start().as_millis() as u32,
                position_x: changed(|state| state.position_x),
                position_z: changed(|state| state.position_z),
                velocity_x: changed(|state| state.velocity_x),
                velocity_z: changed(|state| state.velocity_z),
                rotation_y: changed(|state| state.rotation_y),
                ..Default::default()
            };
            encode(Message::PlayerStateDelta(delta))
        });
        Self { joins: joins.collect(), deltas: deltas.collect() }
    }

    /// Calls `take` with each delta and the time at which it arrives, and `end_frame` after each
    /// frame's deltas.
    #[inline(always)]
    fn each_frame<T>(
        &self,
        reader: &mut T,
        mut take: impl FnMut(&mut T, Instant, &[u8]),
        mut end_frame: impl FnMut(&mut T, Instant),
    ) {
        let (mut rest, mut index) = (self.deltas.as_slice(), 0);
        for frame in 0..FRAMES {
            let (now, end) =
                (frame_time(frame), ((frame + 1) * SUBJECTS).div_ceil(FRAMES_PER_STEP));
            for _ in std::mem::replace(&mut index, end)..end {
                let (bytes, after) = rest.split_at(2 + usize::from(rest[1]));
                take(reader, now, black_box(bytes));
                rest = after;
            }
            end_frame(reader, now);
        }
    }

    #[inline(always)]
    fn each_delta(&self, mut take: impl FnMut(Instant, &[u8])) {
        self.each_frame(&mut (), |(), now, bytes| take(now, bytes), |(), _| {});
    }

    fn time_prost(&self) -> Duration {
        timed(|| {
            self.each_delta(|_, bytes| {
                black_box(&ServerMessage::decode(bytes));
            });
        })
    }

    fn time_decoder(&self) -> Duration {
        let mut decoder = Decoder::new(ParcelGrid::default());
        for join in &self.joins {
            decoder.handle_message(Instant::START, Delivery::Reliable, join).expect("a join");
        }
        while decoder.poll_event().is_some() {}
        let mut updates = 0;
        let elapsed = timed(|| {
            self.each_delta(|now, bytes| {
                decoder.handle_message(now, Delivery::Unreliable, bytes).expect("a delta");
                updates += u32::from(black_box(&decoder.poll_event()).is_some());
            });
        });
        assert_eq!((updates, decoder.stats().gaps), (DELTAS, 0));
        elapsed
    }

    /// Signed in, standing in a scene that sees as many of the subjects as it can.
    fn client(&self) -> Client {
        let (now, clock) = (Instant::START, WallClock::new(Instant::START, UnixTime::default()));
        let mut client = Client::builder(Settings::default()).build(now, clock, 1);
        client.switch(now, Switch::PulseServer("relay.test".parse().expect("an endpoint")));
        client.sign_in(now, Identity::guest([1; 32], UnixTime::default()));
        client.start_scene(now, "plaza", Scope::parcels(Parcel::new(0, 0), [Parcel::new(0, 0)]));
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
        client.handle_link(now, LINK, LinkInput::Connected);
        let verdict = encode(Message::Handshake(HandshakeResponse { success: true, error: None }));
        for bytes in [&verdict].into_iter().chain(&self.joins) {
            client.handle_link(
                now,
                LINK,
                LinkInput::Message { delivery: Delivery::Reliable, bytes },
            );
        }
        (0..SUBJECTS)
            .for_each(|id| client.set_peer_profile(now, wallet(id), Profile::new("Walker")));
        client.handle_timeout(now);
        client.poll_scene_batch("plaza", &mut Vec::new());
        while client.poll_event().is_some() {}
        assert_eq!(client.scenes().players("plaza").count(), Scenes::PLAYERS_PER_SCENE);
        client
    }

    fn run_client(&self, client: &mut Client, end_frame: impl FnMut(&mut Client, Instant)) {
        let take = |client: &mut Client, now, bytes: &[u8]| {
            let delivery = Delivery::Unreliable;
            client.handle_link(now, LINK, LinkInput::Message { delivery, bytes });
        };
        self.each_frame(client, take, end_frame);
        let stats = client.session().decoder().stats();
        assert_eq!((stats.deltas, stats.gaps), (DELTAS.into(), 0));
    }

    fn time_client(&self) -> Duration {
        let mut client = self.client();
        timed(|| self.run_client(&mut client, |_, _| {}))
    }

    /// Everything that a game does with the client on each frame.
    fn time_frames(&self) -> Duration {
        let (mut client, mut batch) = (self.client(), Vec::new());
        let (mut walking, mut batch_bytes) = (0, 0);
        let elapsed = timed(|| {
            self.run_client(&mut client, |client, now| {
                client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
                client.handle_timeout(now);
                while black_box(client.poll_link_command(now)).is_some() {}
                while black_box(client.poll_event()).is_some() {}
                for peer in client.peers() {
                    let pose = peer.pose(now);
                    let pose = black_box(&pose).as_ref();
                    walking +=
                        u32::from(pose.is_some_and(|pose| pose.locomotion != Locomotion::Idle));
                }
                batch.clear();
                client.poll_scene_batch("plaza", &mut batch);
                batch_bytes += black_box(&batch).len();
            });
        });
        // A Transform's message has 68 bytes.
        assert_eq!(batch_bytes, Scenes::PLAYERS_PER_SCENE * STEPS as usize * 68);
        assert!(walking > FRAMES * SUBJECTS * 9 / 10);
        elapsed
    }
}

type Side = fn(&Stream) -> Duration;

fn timed(work: impl FnOnce()) -> Duration {
    let start = std::time::Instant::now();
    work();
    start.elapsed()
}

fn main() {
    let stream = Stream::new();
    let sides: [(_, Side); 4] = [
        ("prost_parse", Stream::time_prost),
        ("decoder", Stream::time_decoder),
        ("composed_client", Stream::time_client),
        ("frames", Stream::time_frames),
    ];

    let mut criterion =
        Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    criterion = criterion.measurement_time(Duration::from_secs(2)).configure_from_args();
    let mut group = criterion.benchmark_group("inbound");
    group.throughput(Throughput::Elements(DELTAS.into()));
    for (name, time) in sides {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| time(&stream)).sum())
        });
    }
    group.finish();

    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| sides.map(|(_, time)| time(&stream).as_secs_f64() * 1e9 / f64::from(DELTAS)))
        .collect();
    let median = |of: fn(&[f64; 4]) -> f64| {
        let mut values: Vec<_> = rounds.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        (values[ROUNDS / 2] * 1000.0).round() / 1000.0
    };
    let mut client = stream.client();
    let allocations =
        allocation_counter::measure(|| stream.run_client(&mut client, |_, _| {})).count_total;
    let summary = serde_json::json!({
        "inbound_vs_prost": median(|[prost, decoder, ..]| decoder / prost),
        "client_vs_prost": median(|[prost, _, client, _]| client / prost),
        "frame_vs_prost": median(|[prost, .., frames]| frames / prost),
        "inbound_allocations": allocations as f64 / f64::from(DELTAS),
        "prost_ns": median(|round| round[0]),
        "decoder_ns": median(|round| round[1]),
        "composed_client_ns": median(|round| round[2]),
        "frame_us": median(|round| round[3] * f64::from(DELTAS / 1000) / f64::from(FRAMES)),
    });
    println!("{summary}");
}
