//! Voice between whole clients, through the local realm's ws-rooms on loopback.

use std::f32::consts::TAU;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use pulse_client::{
    Address, AvatarState, BackgroundClient, GameClient, Microphone, Mixer, Parcel, RoomKind, Scope,
    Speaker, Voice, clock,
};
use pulse_server::realm::LocalRealm;

const DEADLINE: Duration = Duration::from_secs(30);
const STEP: Duration = Duration::from_millis(10);
/// Of the note that is spoken.
const AMPLITUDE: f32 = 0.2;

fn realm() -> LocalRealm {
    LocalRealm::builder().bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).expect("a port")
}

fn guest(realm: &LocalRealm) -> GameClient {
    let mut client = GameClient::guest(&realm.url(), "Guest").expect("a client");
    let parcel = Parcel::new(0, 0);
    client.start_scene(clock::now(), "plaza", Scope::parcels(parcel, [parcel]));
    client.set_state(clock::now(), &AvatarState::at([1.0, 0.0, 8.0])).expect("finite");
    client
}

/// A threaded speaker, and the audio thread's work for her and for one listener.
struct Call {
    speaker: BackgroundClient,
    address: Address,
    speakers_voice: Voice,
    microphone: Microphone,
    mixer: Mixer,
    next_step: Instant,
}

impl Call {
    fn to(listener: &Voice, realm: &LocalRealm) -> Self {
        let speaker = guest(realm);
        let speakers_voice = speaker.voice();
        Self {
            address: speaker.address().expect("signed in"),
            speaker: speaker.spawn().expect("a thread"),
            microphone: speakers_voice.microphone(16_000, 1).expect("a microphone"),
            speakers_voice,
            mixer: listener.mixer(48_000, 1).expect("a mixer"),
            next_step: Instant::now(),
        }
    }

    /// Speaks and listens for 200 ms, and returns the gain at which the note was heard.
    fn step(&mut self) -> f32 {
        let note: [f32; 160] = std::array::from_fn(|at| AMPLITUDE * (at as f32 * TAU / 40.0).sin());
        let (mut heard, mut energy) = ([0.0; 480], 0.0);
        for _ in 0..20 {
            std::thread::sleep(self.next_step.saturating_duration_since(Instant::now()));
            self.next_step += STEP;
            self.microphone.push(&note);
            self.mixer.pull(&mut heard);
            energy += heard.iter().map(|sample| sample * sample).sum::<f32>();
        }
        (energy / 4800.0).sqrt() / AMPLITUDE
    }

    /// Goes on until the note has had this gain three times in a row.
    #[track_caller]
    fn expect_gain(&mut self, gain: f32, mut frame: impl FnMut()) {
        let (deadline, mut streak) = (Instant::now() + DEADLINE, 0);
        while streak < 3 {
            frame();
            let heard = self.step();
            streak = if (heard - gain).abs() <= gain / 8.0 + 0.001 { streak + 1 } else { 0 };
            assert!(Instant::now() < deadline, "the gain is {heard}, not {gain}");
        }
    }

    fn walk_to(&self, x: f32) {
        let state = AvatarState::at([x, 0.0, 8.0]);
        self.speaker.lock().set_state(clock::now(), &state).expect("finite");
    }
}

#[test]
fn a_polled_client_hears_by_distance_and_not_whom_it_has_blocked() {
    let realm = realm();
    let mut client = guest(&realm);
    let voice = client.voice();
    let mut call = Call::to(&voice, &realm);
    call.expect_gain(1.0, || _ = client.poll());
    assert_eq!(voice.speakers(), [Speaker::Player(call.address)]);
    assert!(voice.is_speaking(call.address) && call.speakers_voice.is_transmitting());
    let mut snapshot = client.snapshot(clock::now());
    voice.mark_speaking(&mut snapshot);
    assert!(snapshot.panel().iter().any(|line| line.to_string().ends_with("  speaking")));

    call.walk_to(9.0);
    call.expect_gain(0.5, || _ = client.poll());
    call.walk_to(24.0);
    call.expect_gain(0.0, || _ = client.poll());
    assert_eq!(voice.speakers(), []);
    call.walk_to(2.0);
    call.expect_gain(1.0, || _ = client.poll());

    client.set_muted([call.address]);
    call.expect_gain(0.0, || _ = client.poll());
    client.set_muted([]);
    call.expect_gain(1.0, || _ = client.poll());
    client.set_blocked(clock::now(), [call.address]);
    call.expect_gain(0.0, || _ = client.poll());
    assert_eq!(voice.speakers(), []);
    client.set_blocked(clock::now(), []);
    call.expect_gain(1.0, || _ = client.poll());

    call.speakers_voice.set_muted(true);
    call.expect_gain(0.0, || _ = client.poll());
    assert!(!voice.is_speaking(call.address) && !call.speakers_voice.is_transmitting());
}

#[test]
fn audio_flows_without_allocating_while_both_clients_are_locked() {
    let realm = realm();
    let client = guest(&realm);
    let voice = client.voice();
    let client = client.spawn().expect("a thread");
    let mut call = Call::to(&voice, &realm);
    call.expect_gain(1.0, || {});
    assert!(RoomKind::ALL.iter().all(|&room| client.lock().rooms().is_connected(room)));

    let idle = GameClient::builder(Default::default()).build().expect("a client");
    let speaker = std::mem::replace(&mut call.speaker, idle.spawn().expect("a thread"));
    let _guards = (client.lock(), speaker.lock());
    let memory = allocation_counter::measure(|| {
        // More than any buffer on the way holds.
        (0..8).for_each(|_| _ = call.step());
        call.expect_gain(1.0, || {});
    });
    assert_eq!((memory.count_total, memory.count_current), (0, 0));
}
