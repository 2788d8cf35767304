use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_proto::pulse::{PlayerState, ProfileVersionAnnouncement, ResyncRequest};
use pulse_server::{Config, Relay};

use crate::stage::*;

const PLAYERS: usize = 5;

fn state() -> impl Strategy<Value = PlayerState> {
    let x = prop::sample::select(vec![0.0, 20.0, 45.0, 100.0, 205.0, 400.0]);
    (x, 0..3_u32, 0..3_u32, 0..3_u32).prop_map(|(x, rotation_y, velocity_z, head)| PlayerState {
        rotation_y,
        velocity_z,
        head_yaw: Some(head),
        ..at(x, 0.0)
    })
}

fn message() -> impl Strategy<Value = Up> {
    prop_oneof![
        4 => state().prop_map(input),
        1 => ("[ab]", state()).prop_map(|(realm, state)| teleport(&realm, state)),
        1 => ("[xy]", prop::option::of(0..300_u32), state()).prop_map(|(id, ms, state)| emote(&id, ms, state)),
        1 => Just(STOP),
        1 => (0..3).prop_map(|version| Up::ProfileAnnouncement(ProfileVersionAnnouncement { version })),
        1 => (0..9_u32).prop_map(|subject_id| Up::Resync(ResyncRequest { subject_id, known_seq: 0 })),
    ]
}

#[derive(Clone, Debug)]
enum Step {
    Send(Up),
    Congest(bool),
    Reconnect(PlayerState),
}

fn step() -> impl Strategy<Value = (usize, Step, u32)> {
    let step = prop_oneof![
        20 => message().prop_map(Step::Send),
        2 => any::<bool>().prop_map(Step::Congest),
        1 => state().prop_map(Step::Reconnect),
    ];
    (0..PLAYERS, step, 0..2_u32)
}

/// A real message with a few bytes changed, or any bytes at all.
fn garbage() -> impl Strategy<Value = Vec<u8>> {
    let changes = prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3);
    let damaged = (message(), changes).prop_map(|(message, changes)| {
        let mut bytes = encode(message);
        changes.into_iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = byte);
        bytes
    });
    prop_oneof![4 => damaged, 1 => prop::collection::vec(any::<u8>(), 0..40)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 96, ..ProptestConfig::default()
    })]

    /// The stage also checks, message by message, that there is no gap, rewind or double join.
    #[test]
    fn after_any_play_every_view_settles_on_the_relays(
        steps in prop::collection::vec(step(), 1..200),
        allowance in prop::sample::select(vec![20, 2400]),
        shards in 1..=3_usize,
    ) {
        let config = Config::new().max_deltas_per_second(allowance).first_sequence(u32::MAX - 5);
        let mut stage = Stage::sharded(config, shards);
        let mut players: Vec<_> = (0..PLAYERS).map(|n| stage.sign_in(n, Some(placed("a", at(0.0, 0.0))))).collect();
        for (wallet, step, ticks) in steps {
            match step {
                Step::Send(message) => stage.send(players[wallet], message),
                Step::Congest(on) => stage.shard_of(players[wallet]).handle_congestion(connection(players[wallet]), on),
                Step::Reconnect(state) => players[wallet] = stage.sign_in(wallet, Some(placed("a", state))),
            }
            stage.ticks(ticks);
        }
        players.iter().for_each(|&who| stage.shard_of(who).handle_congestion(connection(who), false));
        stage.ticks(110);

        let everyone = || stage.shards().flat_map(Relay::clients);
        prop_assert_eq!(everyone().count(), PLAYERS);
        let x = |state: PlayerState| state.parcel_index as f32 * 16.0 + state.position_x_dequantized();
        for observer in everyone() {
            let view = &stage.clients[observer.connection().get() as usize].view;
            prop_assert!(shards > 1 || observer.sees().count() == view.len());
            prop_assert!(view.keys().all(|&id| everyone().any(|other| other.subject_id() == id)));
            for subject in everyone().filter(|s| s.wallet() != observer.wallet()) {
                let state = subject.state().unwrap();
                let apart = (x(state) - x(observer.state().unwrap())).abs();
                let seen = view.get(&subject.subject_id());
                prop_assert_eq!(seen.is_some(), subject.realm() == observer.realm() && apart <= 200.0);
                let Some(seen) = seen else { continue };
                let velocity_z = if apart > 60.0 { seen.state } else { state }.velocity_z;
                let head_yaw = if apart > 30.0 { seen.state } else { state }.head_yaw;
                prop_assert_eq!(seen.state, PlayerState { velocity_z, head_yaw, ..state });
                prop_assert_eq!(
                    (Some(seen.sequence), seen.emote.as_deref(), Some(seen.profile_version)),
                    (subject.sequence(), subject.emote(), subject.profile_version())
                );
            }
        }
    }

    #[test]
    fn garbage_harms_only_its_sender(packets in prop::collection::vec(garbage(), 1..60)) {
        let (mut stage, bystander, mut sender) = Stage::pair(4.0);
        let stranger = stage.connect();
        for packet in packets {
            stage.send_bytes(stranger, &packet);
            stage.send_bytes(sender, &packet);
            stage.ticks(1);
            if stage.closed(sender).is_some() {
                sender = stage.sign_in(1, Some(placed("main", at(4.0, 0.0))));
            }
        }
        prop_assert_eq!(stage.closed(bystander), None);
    }
}

#[test]
fn neither_new_realms_nor_resyncs_nor_passing_connections_grow_memory() {
    let (mut stage, _, who) = Stage::pair(4.0);
    let mut churn = |rounds: std::ops::Range<u32>| {
        for round in rounds {
            let (relay, now) = (&mut stage.relay, stage.now + Relay::TICK);
            let realm = if round % 2 == 0 { "main".into() } else { format!("realm {round:0200}") };
            let resync = Up::Resync(ResyncRequest { subject_id: round, known_seq: 0 });
            for message in [teleport(&realm, at(4.0, 0.0)), resync] {
                relay.handle_message(now, connection(who), &encode(message));
            }
            let passer_by = connection(2 + round as usize);
            relay.handle_connect(now, passer_by, std::net::Ipv4Addr::from_bits(round).into());
            relay.handle_message(now, passer_by, &encode(handshake("{}".into(), None)));
            relay.handle_disconnect(passer_by, None);
            relay.handle_timeout(now);
            while relay.poll_command().is_some() {}
            stage.now = now;
        }
    };
    // Once every subject id has been used, the tables have their final size.
    churn(0..4200);
    assert_eq!(allocation_counter::measure(|| churn(4200..5200)).bytes_current, 0);
    assert_eq!(stage.relay.stats().kicks().count(), 0);
}
