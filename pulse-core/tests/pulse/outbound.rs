use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::outbound::Outbound;
use pulse_core::rooms::rfc4::Movement;
use pulse_core::{AvatarState, Codes, Emote, Instant, ParcelGrid};
use pulse_proto::pulse::client_message::Message;

use crate::wire::*;

struct Sender {
    outbound: Outbound,
    now: Instant,
}

impl Sender {
    fn unplaced() -> Self {
        let mut outbound = Outbound::new(ParcelGrid::default());
        outbound.handle_established();
        Self { outbound, now: at(0) }
    }

    /// In a realm, with everything sent at time 0.
    fn placed() -> Self {
        let mut sender = Self::unplaced();
        sender.outbound.set_realm("main".parse().ok());
        sender.stand(8.0);
        assert_eq!(sender.kinds(0), ["profile", "teleport", "input"]);
        sender
    }

    fn stand(&mut self, x: f32) {
        self.outbound.set_state(self.now, &AvatarState::at([x, 0.0, 8.0])).expect("finite");
    }

    fn play(&mut self, emote: Emote) {
        self.outbound.request_emote(emote).expect("a short id");
        self.outbound.set_emote_playing(self.now, true);
    }

    fn until(&mut self, millis: u64) -> Vec<(u64, Message)> {
        let mut sent = Vec::new();
        while let Some(due) = self.outbound.poll_timeout().filter(|due| *due <= at(millis)) {
            self.now = self.now.max(due);
            let time = self.now.since_start().as_millis() as u64;
            sent.extend(
                std::iter::from_fn(|| self.outbound.poll_transmit(self.now))
                    .map(|(_, bytes)| (time, decode(&bytes))),
            );
        }
        self.now = at(millis);
        sent
    }

    fn times(&mut self, millis: u64) -> Vec<u64> {
        self.until(millis).into_iter().map(|(time, _)| time).collect()
    }

    fn kinds(&mut self, millis: u64) -> Vec<&'static str> {
        let kind = |(_, message): (u64, Message)| match message {
            Message::Input(_) => "input",
            Message::Teleport(_) => "teleport",
            Message::EmoteStart(_) => "start",
            Message::EmoteStop(_) => "stop",
            Message::ProfileAnnouncement(_) => "profile",
            other => panic!("unexpected {other:?}"),
        };
        self.until(millis).into_iter().map(kind).collect()
    }

    fn reliable_kinds(&mut self, millis: u64) -> Vec<&'static str> {
        self.kinds(millis).into_iter().filter(|kind| *kind != "input").collect()
    }
}

#[test]
fn a_still_avatar_is_repeated_less_and_less_often() {
    let mut sender = Sender::placed();
    sender.stand(8.001);
    assert_eq!(sender.times(3500), [100, 300, 700, 1500, 2500, 3500]);
}

#[test]
fn fault_16_any_rate_of_calls_gives_ten_inputs_a_second() {
    for frame in [1, 16, 33] {
        let (mut sender, mut inputs) = (Sender::placed(), 0);
        for millis in (frame..=10_040).step_by(frame as usize) {
            sender.now = at(millis);
            sender.stand(millis as f32 / 100.0);
            inputs += std::iter::from_fn(|| sender.outbound.poll_transmit(at(millis))).count();
        }
        assert_eq!(inputs, 100, "at {frame} ms a frame");
    }
}

#[test]
fn fault_20_stopping_is_a_change_and_a_jump_goes_sooner() {
    let (mut sender, mut state) = (Sender::placed(), AvatarState::at([8.0, 0.0, 8.0]));
    for (speed, grounded, sent_at) in [(2.0, true, 100), (0.0, true, 200), (0.0, false, 250)] {
        (state.velocity[0], state.grounded) = (speed, grounded);
        sender.outbound.set_state(sender.now, &state).unwrap();
        assert_eq!(sender.times(sent_at), [sent_at]);
    }
}

#[test]
fn faults_12_and_13_the_first_teleport_waits_for_a_real_realm_and_a_place_in_the_grid() {
    let mut sender = Sender::unplaced();
    sender.stand(8.0);
    sender.outbound.set_realm("no_realm_name".parse().ok());
    assert_eq!(sender.kinds(1000), ["profile"]);

    // Parcel 166 would alias to the first of the next row.
    sender.stand(166.0 * 16.0);
    sender.outbound.set_realm("main".parse().ok());
    assert!(sender.kinds(2000).is_empty() && !sender.outbound.is_carried());
    sender.stand(165.0 * 16.0);
    assert_eq!(sender.kinds(2000), ["teleport", "input"]);

    let error =
        sender.outbound.set_state(at(2000), &AvatarState::at([f32::NAN, 0.0, 0.0])).unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), sender.outbound.is_carried()),
        ("the avatar's position is not finite", true)
    );
}

#[test]
fn of_many_teleports_the_last_is_sent_and_an_input_gives_its_heading() {
    let mut sender = Sender::placed();
    for x in 0..=16 {
        let mut movement = Movement::new(Duration::ZERO, AvatarState::at([x as f32, 0.0, 0.0]));
        (movement.is_instant, movement.state.yaw) = (true, -90.0);
        sender.outbound.set_movement(at(0), &movement).unwrap();
    }
    let [(_, Message::Teleport(jump)), (_, Message::Input(input))] = &sender.until(0)[..] else {
        panic!()
    };
    assert_eq!((jump.parcel_index, jump.position_x), (ORIGIN_PARCEL + 1, 0));
    assert_eq!(input.state.unwrap().rotation_y, 95, "a negative yaw wraps instead of clamping");
}

#[test]
fn fault_18_an_emote_is_held_until_it_plays_and_loading_does_not_cancel_it() {
    let mut sender = Sender::placed();
    for id in ["replaced", "wave"] {
        sender.outbound.request_emote(Emote::new(id)).unwrap();
        sender.outbound.set_emote_playing(at(0), false);
    }
    assert!(sender.reliable_kinds(50).is_empty());
    sender.outbound.set_emote_playing(at(50), true);
    let [(_, Message::EmoteStart(start))] = &sender.until(50)[..] else { panic!() };
    assert_eq!((start.emote_id.as_str(), start.player_state.is_some()), ("wave", true));

    // The end of playback discards what is held, so a later start cannot announce it.
    sender.outbound.request_emote(Emote::new("never played")).unwrap();
    sender.outbound.set_emote_playing(at(50), false);
    sender.outbound.set_emote_playing(at(50), true);
    assert_eq!(sender.reliable_kinds(1000), ["stop"]);
}

#[test]
fn the_server_ends_a_short_one_shot_and_we_end_a_long_one() {
    for (seconds, wire_duration, ending) in [(60, Some(60_000), &[][..]), (61, None, &["stop"])] {
        let mut sender = Sender::placed();
        sender.play(Emote::new("wave").with_duration(Duration::from_secs(seconds)));
        let [(_, Message::EmoteStart(start))] = &sender.until(0)[..] else { panic!() };
        assert_eq!(start.duration_ms, wire_duration);
        assert_eq!(sender.reliable_kinds(100_000), ending);
    }
}

#[test]
fn an_emote_id_over_1024_bytes_is_refused() {
    let mut outbound = Sender::placed().outbound;
    assert_eq!(outbound.request_emote(Emote::new("é".repeat(512))), Ok(()));
    let error = outbound.request_emote(Emote::new("a".repeat(1025))).unwrap_err();
    assert_eq!(error.to_string(), "an emote id must have 1 to 1024 bytes; this one has 1025");
}

#[test]
fn fault_17_a_new_handshake_carries_place_and_emote_and_later_changes_follow_it() {
    let mut sender = Sender::placed();
    sender.outbound.set_profile_version(3);
    sender.play(Emote::new("wave").with_duration(Duration::from_secs(5)).with_mask(1));
    sender.until(2000);

    let Message::Handshake(handshake) = decode(&sender.outbound.handshake(at(2000), "{}")) else {
        panic!()
    };
    let initial = handshake.initial_state.unwrap();
    assert_eq!(
        (handshake.profile_version, initial.realm.as_str(), initial.emote_id()),
        (3, "main", "wave")
    );
    assert_eq!(
        (initial.emote_duration_ms(), initial.emote_start_offset_ms(), initial.emote_mask()),
        (5000, 2000, 1)
    );

    sender.outbound.stop_emote();
    assert!(sender.kinds(2100).is_empty());
    sender.outbound.handle_established();
    assert_eq!(sender.kinds(2100), ["profile", "stop", "input"]);
}

#[test]
fn a_one_shot_that_ended_offline_is_not_resumed() {
    let mut sender = Sender::placed();
    sender.play(Emote::new("wave").with_duration(Duration::from_secs(1)));
    let Message::Handshake(handshake) = decode(&sender.outbound.handshake(at(1000), "{}")) else {
        panic!()
    };
    assert_eq!(handshake.initial_state.unwrap().emote_id, None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn fault_22_a_state_survives_the_wire_within_its_precision(
        x in -2400f32..2400.0, y in 0f32..200.0, z in -2400f32..2400.0,
        yaw in -720f32..720.0, blend in 0f32..3.0, head in prop::option::of(-170f32..170.0), flags: [bool; 5],
    ) {
        let mut sent = AvatarState::at([x, y, z]);
        (sent.yaw, sent.movement_blend, sent.head_pitch) = (yaw, blend, head);
        [sent.grounded, sent.long_jump, sent.long_fall, sent.falling, sent.stunned] = flags;
        let grid = ParcelGrid::default();
        let got = Codes::quantize(&sent, &grid).unwrap().dequantize(&grid).unwrap();

        for (axis, precision) in Codes::position_precision().into_iter().enumerate() {
            prop_assert!((got.position[axis] - sent.position[axis]).abs() <= precision + 0.001);
        }
        prop_assert!(((got.yaw - yaw + 180.0).rem_euclid(360.0) - 180.0).abs() < 1.42);
        prop_assert!((got.movement_blend - blend).abs() < 0.05);
        prop_assert_eq!((got.head_yaw, got.head_pitch.is_some()), (None, head.is_some()));
        prop_assert!((got.head_pitch.unwrap_or(0.0) - head.unwrap_or(0.0)).abs() < 1.42);
        prop_assert_eq!([got.grounded, got.long_jump, got.long_fall, got.falling, got.stunned], flags);
    }
}
