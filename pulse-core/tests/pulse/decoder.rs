use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::decoder::{Cause, DecodeError, Decoder, DecoderEvent, Subject, Update};
use pulse_core::link::Delivery;
use pulse_core::{Address, Emote, Instant, ParcelGrid};
use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::{PlayerState, client_message};

use crate::wire::*;

struct Watcher {
    decoder: Decoder,
    now: Instant,
}

impl Watcher {
    /// In realm `main`, seeing Ada as subject 1 with x code 10.
    fn of_ada(sequence: u32) -> Self {
        let mut watcher = Self { decoder: Decoder::new(ParcelGrid::default()), now: at(0) };
        watcher.decoder.set_realm(at(0), Some("main"));
        watcher.hear([join(1, ADA, "main", sequence, state(10))]);
        watcher
    }

    fn feed(&mut self, message: Message) {
        let is_delta = matches!(message, Message::PlayerStateDelta(_));
        let delivery = if is_delta { Delivery::Unreliable } else { Delivery::Reliable };
        self.decoder.handle_message(self.now, delivery, &encode(message)).expect("usable");
    }

    fn hear(&mut self, messages: impl IntoIterator<Item = Message>) -> Vec<DecoderEvent> {
        messages.into_iter().for_each(|message| self.feed(message));
        std::iter::from_fn(|| self.decoder.poll_event()).collect()
    }

    fn ada(&self) -> &Subject {
        self.decoder.subject(ADA).expect("Ada is shown")
    }

    fn code(&self, name: &str) -> i64 {
        self.ada()
            .codes()
            .fields()
            .find(|(field, _)| *field == name)
            .and_then(|(_, code)| code)
            .expect("a field")
    }

    /// The time and `known_seq` of each resync until `millis`.
    fn resyncs_until(&mut self, millis: u64) -> Vec<(u64, u32)> {
        let mut sent = Vec::new();
        while let Some(due) = self.decoder.poll_timeout().filter(|due| *due <= at(millis)) {
            self.now = self.now.max(due);
            while let Some(bytes) = self.decoder.poll_transmit(self.now) {
                let client_message::Message::Resync(request) = decode(&bytes) else {
                    panic!("not a resync")
                };
                sent.push((self.now.since_start().as_millis() as u64, request.known_seq));
            }
        }
        self.now = at(millis);
        sent
    }
}

fn step(baseline: u32, sequence: u32, x: u32) -> Message {
    delta(1, baseline, sequence, |delta| delta.position_x = Some(x))
}

fn only_update(events: &[DecoderEvent]) -> Update {
    let [DecoderEvent::Moved(update)] = events else { panic!("not one update: {events:?}") };
    *update
}

#[test]
fn fault_1_the_old_ids_leave_does_not_remove_a_reconnected_wallet() {
    let mut watcher = Watcher::of_ada(0);
    assert_eq!(
        only_update(&watcher.hear([join(2, ADA.to_string().to_uppercase(), "main", 0, state(50))]))
            .cause,
        Cause::Join
    );
    assert_eq!(watcher.hear([step(0, 1, 99), leave(1)]), []);
    assert_eq!((watcher.ada().id(), watcher.code("position_x")), (2, 50));
}

#[test]
fn a_silenced_id_takes_over_when_the_owner_leaves() {
    let mut watcher = Watcher::of_ada(0);
    watcher.hear([join(70_000, ADA, "main", 0, state(50)), step(0, 1, 99)]);
    assert_eq!(only_update(&watcher.hear([leave(70_000)])).cause, Cause::Join);
    assert_eq!(watcher.code("position_x"), 99);
    assert_eq!(watcher.hear([leave(1)]), [DecoderEvent::Left(ADA)]);
}

#[test]
fn fault_2_a_late_reader_gets_every_reliable_event_and_one_update() {
    let mut watcher = Watcher::of_ada(0);
    let flood = (0..100_000).map(|sequence| step(sequence, sequence + 1, sequence % 100));
    let events = watcher.hear(flood.chain([emote(1, 100_001, "wave", state(7))]));
    assert_eq!(only_update(&events[..1]).cause, Cause::Emote);
    assert_eq!(events[1..], [DecoderEvent::EmoteStarted(ADA, Emote::new("wave"))]);

    let bytes = encode(emote(1, 100_001, "wave", state(7)));
    let accepted = (0..)
        .take_while(|_| watcher.decoder.handle_message(at(0), Delivery::Reliable, &bytes).is_ok())
        .count();
    assert_eq!(
        watcher.decoder.handle_message(at(0), Delivery::Reliable, &bytes),
        Err(DecodeError::Backlog)
    );
    assert_eq!(watcher.hear([]).len(), accepted + 1);
}

#[test]
fn faults_3_and_5_one_resync_is_in_flight_and_is_repeated_until_answered() {
    let mut watcher = Watcher::of_ada(5);
    watcher.hear([step(6, 7, 11)]);
    assert_eq!(watcher.resyncs_until(100), [(0, 5)]);
    watcher.hear([step(8, 9, 12), step(9, 10, 13)]);
    assert_eq!(
        watcher.resyncs_until(18_000),
        [500, 1500, 3500, 7500, 12_500, 17_500].map(|time| (time, 5))
    );
    assert_eq!((watcher.code("position_x"), watcher.ada().is_exact()), (13, false));

    // An answer from before the latest gap does not fill it.
    watcher.hear([full(1, 7, state(11))]);
    assert_eq!(watcher.resyncs_until(18_000), [(18_000, 5)]);
    assert!(only_update(&watcher.hear([full(1, 10, state(13))])).is_exact);
    // Repaired and still, the subject is next asked about 30 s after its last delta.
    assert_eq!(watcher.resyncs_until(59_000), [(30_100, 10)]);
}

#[test]
fn fault_4_silence_is_probed_soon_if_the_subject_moved_and_rarely_if_it_stood() {
    let mut watcher = Watcher::of_ada(0);
    for sequence in 0..30 {
        assert_eq!(watcher.resyncs_until(u64::from(sequence) * 100), []);
        watcher.hear([delta(1, sequence, sequence + 1, |delta| delta.velocity_x = Some(40))]);
    }
    assert_eq!(watcher.resyncs_until(3200), [(2900 + 250, 30)]);
    assert_eq!(only_update(&watcher.hear([full(1, 31, state(20))])).state.velocity, [0.0; 3]);
    assert_eq!(watcher.resyncs_until(40_000), [(33_200, 31)]);
}

#[test]
fn fault_6_a_late_full_state_repairs_lost_fields_without_rewinding() {
    let mut watcher = Watcher::of_ada(0);
    // The lost delta, 0 to 1, turned Ada round.
    watcher.hear([step(1, 2, 12), step(2, 3, 13)]);
    watcher.hear([full(1, 2, PlayerState { rotation_y: 64, ..state(12) })]);
    assert_eq!((watcher.code("position_x"), watcher.code("rotation_y")), (13, 64));
    assert_eq!((watcher.ada().sequence(), watcher.ada().is_exact()), (3, true));
}

#[test]
fn a_reliable_delta_from_the_known_sequence_repairs_like_a_full_state() {
    let mut watcher = Watcher::of_ada(0);
    watcher.hear([delta(1, 1, 2, |delta| delta.position_y = Some(5)), step(2, 3, 13)]);
    // Sequence 2 differs from 0 in heading and height; its x code is back at that of 0.
    let answer = delta(1, 0, 2, |delta| (delta.rotation_y, delta.position_y) = (Some(64), Some(5)));
    watcher.decoder.handle_message(at(0), Delivery::Reliable, &encode(answer)).unwrap();
    assert_eq!(
        ["position_x", "position_y", "rotation_y"].map(|name| watcher.code(name)),
        [13, 5, 64]
    );
    assert!(watcher.ada().is_exact());
}

#[test]
fn a_delta_from_a_baseline_we_are_past_is_applied_and_doubted() {
    let mut watcher = Watcher::of_ada(5);
    assert!(!only_update(&watcher.hear([step(4, 7, 11)])).is_exact);
    watcher.hear([full(1, 6, state(10))]);
    assert!(!watcher.ada().is_exact());
    assert_eq!(watcher.hear([step(4, 7, 99), step(2, 3, 99)]), []);
}

#[test]
fn a_lost_parcel_change_is_guessed_rather_than_leaping_16_metres() {
    let mut watcher = Watcher::of_ada(0);
    let update = only_update(&watcher.hear([step(1, 2, 250)]));
    assert!((-0.4..0.0).contains(&update.state.position[0]), "{update:?}");
    // The guess was wrong, and the repair says so.
    watcher.hear([full(1, 1, state(100))]);
    assert_eq!(
        (watcher.code("parcel_index"), watcher.code("position_x")),
        (ORIGIN_PARCEL.into(), 250)
    );
}

#[test]
fn faults_7_and_8_sequences_wrap_and_ticks_stay_integers() {
    let mut watcher = Watcher::of_ada(u32::MAX - 1);
    for (baseline, sequence, tick) in
        [(u32::MAX - 1, u32::MAX, u32::MAX - 3), (u32::MAX, 2, u32::MAX - 2), (2, 3, 5)]
    {
        let update = only_update(
            &watcher.hear([delta(1, baseline, sequence, |delta| delta.server_tick = tick)]),
        );
        assert_eq!((update.tick, update.is_exact), (tick, true));
    }
    assert_eq!(watcher.hear([step(u32::MAX - 1, u32::MAX, 1)]), []);
}

#[test]
fn a_delta_that_overtakes_its_join_causes_a_resync_only_after_the_join() {
    let mut watcher = Watcher::of_ada(0);
    watcher.hear([delta(2, 4, 5, |_| {}), delta(3, 1, 2, |_| {})]);
    assert_eq!(watcher.resyncs_until(1000), []);
    watcher.hear([join(2, BO, "main", 4, state(0)), join(3, "self_mirror", "", 2, state(0))]);
    assert_eq!(watcher.resyncs_until(2000), [(1000, 4)]);
    assert!(watcher.decoder.subject(Address::SELF_MIRROR).is_some());
}

#[test]
fn an_emote_older_than_the_teleport_before_it_plays_without_moving_the_avatar_back() {
    let mut watcher = Watcher::of_ada(0);
    let events = watcher.hear([teleport(1, 2, "main", state(200)), emote(1, 1, "wave", state(10))]);
    let movement = only_update(&events[..1]).to_movement();
    assert!(movement.is_instant && movement.is_emoting && movement.state.position[0] > 12.0);
    assert_eq!(events[1..], [DecoderEvent::EmoteStarted(ADA, Emote::new("wave"))]);
}

#[test]
fn faults_10_and_11_another_realms_subject_is_hidden_and_not_forgotten() {
    let mut watcher = Watcher::of_ada(0);
    watcher.decoder.set_realm(at(0), Some("other"));
    let in_flight = [emote(1, 1, "sit", state(30)), join(2, BO, "main", 0, state(0)), leave(2)];
    assert_eq!(watcher.hear(in_flight), [DecoderEvent::Left(ADA)]);

    watcher.decoder.set_realm(at(0), Some("main"));
    let events = watcher.hear([]);
    assert_eq!(
        (&events[0], only_update(&events[1..2]).cause),
        (&DecoderEvent::Joined(ADA), Cause::Join)
    );
    assert_eq!(events[3], DecoderEvent::EmoteStarted(ADA, Emote::new("sit")));

    watcher.decoder.set_realm(at(0), Some("other"));
    let followed = watcher.hear([teleport(1, 2, "other", state(0))]);
    assert_eq!(followed[..2], [DecoderEvent::Left(ADA), DecoderEvent::Joined(ADA)]);
}

#[test]
fn fault_19_an_id_that_passes_to_another_wallet_makes_the_old_one_leave() {
    let events = Watcher::of_ada(0).hear([join(1, BO, "main", 0, state(0))]);
    assert_eq!(events[..2], [DecoderEvent::Left(ADA), DecoderEvent::Joined(BO)]);
}

#[test]
fn fault_23_a_delta_with_only_a_parcel_moves_the_avatar() {
    let moved = delta(1, 0, 1, |delta| delta.parcel_index = Some(ORIGIN_PARCEL + 2));
    assert_eq!(only_update(&Watcher::of_ada(0).hear([moved])).state.position[0].floor(), 32.0);
}

#[test]
fn unusable_messages_are_counted_and_change_nothing() {
    let mut watcher = Watcher::of_ada(0);
    for (bytes, error) in [
        (vec![0xff], DecodeError::Malformed),
        (vec![0x7a, 0], DecodeError::UnknownKind),
        (encode(join(1, "0xnot a wallet", "main", 0, state(0))), DecodeError::BadField("wallet")),
        (encode(emote(1, 1, &"e".repeat(5000), state(0))), DecodeError::BadField("emote id")),
    ] {
        assert_eq!(watcher.decoder.handle_message(at(0), Delivery::Reliable, &bytes), Err(error));
    }
    assert_eq!(
        (watcher.hear([]), watcher.decoder.stats().skipped, watcher.code("position_x")),
        (vec![], 4, 10)
    );

    let mut joins = (2..).map(|id| {
        watcher.decoder.handle_message(
            at(0),
            Delivery::Reliable,
            &encode(join(id, BO, "x", 0, state(0))),
        )
    });
    assert_eq!(
        joins.position(|outcome| outcome == Err(DecodeError::TooManySubjects)),
        Some(Decoder::MAX_SUBJECTS - 1)
    );
}

fn any_message() -> impl Strategy<Value = Message> {
    (
        0..7,
        0u32..4,
        1u8..4,
        0u32..6,
        0u32..6,
        0u32..256,
        prop::sample::select(&["main", "other", ""][..]),
    )
        .prop_map(|(kind, id, wallet, a, b, x, realm)| match kind {
            0 | 1 => join(id, Address::from_bytes([wallet; 20]), realm, a, state(x)),
            2 => leave(id),
            3 => full(id, a, state(x)),
            4 => teleport(id, a, realm, state(x)),
            5 => emote(id, a, "wave", state(x)),
            _ => delta(id, a, b, |delta| delta.position_x = Some(x)),
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn events_tell_exactly_who_is_shown_however_late_they_are_read(
        batches in prop::collection::vec((prop::collection::vec(any_message(), 0..8), 0..6), 1..20),
    ) {
        let (mut watcher, mut avatars) = (Watcher::of_ada(0), BTreeSet::from([ADA]));
        for (messages, then) in batches {
            messages.into_iter().for_each(|message| watcher.feed(message));
            match then {
                0 => watcher.decoder.clear(),
                1 | 2 => watcher.decoder.set_realm(at(0), Some(["main", "other"][then as usize - 1])),
                _ => {}
            }
            for event in watcher.hear([]) {
                match event {
                    DecoderEvent::Joined(wallet) => prop_assert!(avatars.insert(wallet)),
                    DecoderEvent::Left(wallet) => prop_assert!(avatars.remove(&wallet)),
                    DecoderEvent::Moved(Update { wallet, .. }) | DecoderEvent::EmoteStarted(wallet, _) => {
                        prop_assert!(avatars.contains(&wallet));
                    }
                    _ => {}
                }
            }
            prop_assert_eq!(&avatars, &watcher.decoder.subjects().map(Subject::wallet).collect());
        }
    }
}
