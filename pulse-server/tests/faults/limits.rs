//! No sequence of calls gets a client kicked by the relay's validators and rate limits.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::profile::Profile;
use pulse_core::{AvatarState, Emote};
use pulse_server::Config;
use pulse_server::memory::Network;

use crate::{guest_at, millis, seconds};

#[derive(Clone, Debug)]
enum Call {
    Move(AvatarState),
    Teleport(AvatarState),
    Request(String, Option<Duration>, Option<i32>),
    Playing(bool),
    Stop,
    Join(String),
    Leave,
    Profile(u32),
    Wait(u64),
}

fn float() -> impl Strategy<Value = f32> + Clone {
    prop_oneof![12 => -100f32..100.0, 2 => -3000f32..3000.0, 1 => any::<u32>().prop_map(f32::from_bits)]
}

fn state() -> impl Strategy<Value = AvatarState> {
    (prop::array::uniform12(float()), any::<[bool; 3]>(), any::<[i32; 2]>()).prop_map(
        |(f, on, n)| {
            let mut state = AvatarState::at([f[0], f[1], f[2]]);
            (state.velocity, state.yaw) = ([f[3], f[4], f[5]], f[6]);
            (state.movement_blend, state.slide_blend) = (f[7], f[8]);
            (state.head_yaw, state.head_pitch) = (on[0].then_some(f[9]), on[0].then_some(f[10]));
            (state.point_at, state.grounded) = (on[1].then_some([f[9], f[10], f[11]]), on[2]);
            (state.glide, state.jump_count) = (n[0].into(), n[1]);
            state
        },
    )
}

fn call() -> impl Strategy<Value = Call> {
    let text = |lengths: &'static [usize]| {
        (prop::sample::select(&["a", "€", "😀"][..]), prop::sample::select(lengths))
            .prop_map(|(unit, count)| unit.repeat(count))
    };
    let duration = prop_oneof![0u64..3000, 59_990u64..60_010, any::<u64>()].prop_map(millis);
    prop_oneof![
        6 => state().prop_map(Call::Move),
        4 => state().prop_map(Call::Teleport),
        4 => (text(&[0, 1, 5, 256, 1024, 1025]), prop::option::of(duration), any::<Option<i32>>())
            .prop_map(|(id, duration, mask)| Call::Request(id, duration, mask)),
        5 => prop::bool::weighted(0.7).prop_map(Call::Playing),
        1 => Just(Call::Stop),
        2 => text(&[0, 1, 127, 128, 255, 256]).prop_map(Call::Join),
        1 => prop_oneof![9 => any::<u32>().prop_map(Call::Profile), 1 => Just(Call::Leave)],
        10 => prop_oneof![20 => 0u64..30, 1 => 0u64..3000].prop_map(Call::Wait),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_sequence_of_calls_gets_a_client_kicked(calls in prop::collection::vec(call(), 1..400)) {
        let mut network = Network::new(Config::new(), 1);
        let id = guest_at(&mut network, 8.0, 8.0);
        network.run_for(millis(1));
        for call in calls {
            let now = network.now();
            let client = network.client_mut(id);
            // A call may be refused. It may not reach the relay as something that it refuses.
            match call {
                Call::Move(state) => drop(client.set_state(now, &state)),
                Call::Teleport(state) => drop(client.teleport(now, &state)),
                Call::Request(id, duration, mask) => {
                    let emote = duration.into_iter().fold(Emote::new(id), Emote::with_duration);
                    let _ = client.request_emote(mask.into_iter().fold(emote, Emote::with_mask));
                }
                Call::Playing(playing) => client.set_emote_playing(now, playing),
                Call::Stop => client.stop_emote(now),
                Call::Join(name) => name.parse().into_iter().for_each(|realm| client.join(now, realm)),
                Call::Leave => client.leave(now),
                Call::Profile(version) => {
                    let mut profile = Profile::new("Player");
                    profile.version = version;
                    client.set_profile(now, profile).unwrap();
                }
                Call::Wait(span) => network.run_for(millis(span)),
            }
            network.run_for(Duration::ZERO);
        }
        network.run_for(seconds(3));

        let stats = network.relay().stats();
        prop_assert!(stats.connections >= 1);
        prop_assert_eq!(stats.kicks().collect::<Vec<_>>(), []);
        prop_assert_eq!((stats.corrupt_messages, stats.handshakes_failed), (0, 0));
        prop_assert_eq!(network.client(id).session().connection().last_loss(), None);
    }
}
