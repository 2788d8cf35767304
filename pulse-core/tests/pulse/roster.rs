use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::decoder::Decoder;
use pulse_core::link::Delivery;
use pulse_core::rooms::RoomKind::{self, Realm, Scene};
use pulse_core::rooms::rfc4::{Message, Movement, Position};
use pulse_core::roster::{PeerEvent, Roster, Source};
use pulse_core::{AvatarState, Emote, Instant, ParcelGrid};
use pulse_proto::pulse::server_message;

use crate::wire::*;

/// Ada, as a decoder and two rooms report her. Pulse has her at x below 16, the rooms above 100.
struct Table {
    decoder: Decoder,
    roster: Roster,
    now: Instant,
}

impl Table {
    fn new() -> Self {
        Self { decoder: Decoder::new(ParcelGrid::default()), roster: Roster::default(), now: at(0) }
    }

    fn pulse(&mut self, message: server_message::Message) {
        self.decoder
            .handle_message(self.now, Delivery::Reliable, &encode(message))
            .expect("usable");
        while let Some(event) = self.decoder.poll_event() {
            self.roster.handle_pulse(self.now, &event);
        }
    }

    fn pulse_join(&mut self) {
        self.pulse(join(1, ADA, "main", 0, state(0)));
    }

    /// Whether the message moved her.
    fn room(&mut self, room: RoomKind, message: Message) -> bool {
        self.roster.handle_room_message(self.now, room, ADA, &message).is_some()
    }

    fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.roster.handle_timeout(self.now);
    }

    fn events(&mut self) -> Vec<PeerEvent> {
        std::iter::from_fn(|| self.roster.poll_event()).collect()
    }

    fn emotes_started(&mut self) -> usize {
        self.events().iter().filter(|event| matches!(event, PeerEvent::EmoteStarted(..))).count()
    }

    fn label(&self) -> Option<String> {
        self.roster.peer(ADA).map(|peer| peer.rooms().to_string())
    }
}

fn movement(seconds: u64) -> Message {
    Message::Movement(Movement::new(
        Duration::from_secs(seconds),
        AvatarState::at([101.0, 0.0, 0.0]),
    ))
}

fn position(index: u32) -> Message {
    Message::Position(Position::new(index, [102.0, 0.0, 0.0], 0.0))
}

fn wave(id: u32) -> Message {
    Message::EmoteStarted { id, timestamp: Duration::ZERO, emote: Emote::new("wave") }
}

#[test]
fn a_peer_without_a_position_has_no_pose() {
    let mut table = Table::new();
    table.roster.handle_room_join(at(0), Realm, ADA);
    assert_eq!(table.roster.peer(ADA).unwrap().pose(at(0)), None);
}

#[test]
fn room_movement_counts_once_and_in_order_unless_the_sender_restarted() {
    let mut table = Table::new();
    let heard = [
        position(5),
        position(5),
        movement(100),
        movement(100),
        movement(40),
        position(6),
        movement(39),
    ];
    assert_eq!(
        heard.map(|message| table.room(Realm, message)),
        [true, false, true, false, false, false, true]
    );
    table.roster.handle_room_join(at(0), Realm, ADA);
    assert!(table.room(Realm, movement(1)));
}

#[test]
fn each_flip_of_the_gate_resets_the_dedupe() {
    let mut table = Table::new();
    table.room(Realm, movement(50));
    table.room(Realm, wave(9));
    table.pulse_join();
    assert!(!table.room(Realm, movement(51)));
    table.pulse(leave(1));
    table.events();
    assert!(table.room(Realm, movement(2)));
    table.room(Realm, wave(1));
    assert_eq!(table.emotes_started(), 1);
}

#[test]
fn a_silent_room_is_dropped_after_five_seconds_unless_pulse_holds_the_peer() {
    let mut table = Table::new();
    table.room(Realm, movement(1));
    table.wait(2000);
    table.room(Scene, Message::ProfileVersion(1));
    table.wait(3000);
    assert_eq!(table.label().unwrap(), "SCENE");

    table.pulse_join();
    table.wait(600_000);
    assert_eq!(table.label().unwrap(), "PULSE* + SCENE");
    table.pulse(leave(1));
    table.wait(4999);
    assert_eq!(table.label().unwrap(), "SCENE");
    table.wait(1);
    assert_eq!((table.label(), table.roster.poll_timeout()), (None, None));
}

#[test]
fn an_emote_that_comes_three_ways_plays_once_in_any_order() {
    for pulse_comes_after in 0..3 {
        for was_on_pulse in [true, false] {
            let mut table = Table::new();
            if was_on_pulse {
                table.pulse_join();
            }
            for arrival in 0..3 {
                if arrival != pulse_comes_after {
                    table.room([Realm, Scene, Scene][arrival], wave(1));
                    continue;
                }
                if !was_on_pulse {
                    table.pulse_join();
                }
                table.pulse(emote(1, 1, "wave", state(0)));
            }
            table.pulse(leave(1));
            assert_eq!(table.emotes_started(), 1);
            assert!(table.roster.peer(ADA).unwrap().emote().is_some());
        }
    }
}

#[test]
fn a_stop_that_only_the_rooms_delivered_takes_effect_when_pulse_is_lost() {
    let mut table = Table::new();
    table.pulse_join();
    table.pulse(emote(1, 1, "wave", state(0)));
    table.room(Realm, wave(1));
    table.room(Realm, Message::EmoteStopped { id: 0, timestamp: Duration::ZERO });
    table.events();
    table.pulse(leave(1));
    assert_eq!(
        table.events(),
        [PeerEvent::SourceChanged(ADA, Source::Rooms), PeerEvent::EmoteStopped(ADA)]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_avatar_never_has_two_sources_nor_none_while_one_is_live(
        steps in prop::collection::vec((0..7, 0usize..2, 0u64..4000), 1..80),
    ) {
        let mut table = Table::new();
        let (mut on_pulse, mut heard, mut is_present, mut sequence) = (false, [None; 2], false, 0);
        for (clock, (step, index, millis)) in (1..).zip(steps) {
            let room = [Realm, Scene][index];
            let x = |table: &Table| table.roster.peer(ADA).and_then(|peer| peer.state()).map(|state| state.position[0]);
            match step {
                0 if !on_pulse => {
                    table.pulse_join();
                    (on_pulse, sequence) = (true, 0);
                }
                0 | 1 => {
                    table.pulse(delta(1, sequence, sequence + 1, |delta| delta.position_x = Some(clock as u32)));
                    sequence += 1;
                    prop_assert!(!on_pulse || x(&table) == Some(clock as f32 / 255.0 * 16.0));
                }
                2 => {
                    table.pulse(leave(1));
                    if std::mem::take(&mut on_pulse) {
                        heard = heard.map(|time: Option<Instant>| time.and(Some(table.now)));
                    }
                }
                3 => {
                    table.roster.handle_room_join(table.now, room, ADA);
                    heard[index] = Some(table.now);
                }
                4 => {
                    table.roster.handle_room_leave(room, ADA);
                    heard[index] = None;
                }
                5 => {
                    prop_assert_eq!(table.room(room, movement(clock)), !on_pulse);
                    prop_assert_eq!(x(&table) == Some(101.0), !on_pulse);
                    heard[index] = Some(table.now);
                }
                _ => {
                    table.wait(millis);
                    heard = heard.map(|time| time.filter(|&time| on_pulse || (table.now - time).as_secs() < 5));
                }
            }
            for event in table.events() {
                if let PeerEvent::Joined(_) | PeerEvent::Left(_) = event {
                    prop_assert_eq!(is_present, event == PeerEvent::Left(ADA));
                    is_present ^= true;
                }
            }
            prop_assert_eq!(is_present, on_pulse || heard != [None; 2]);
            let source = table.roster.peer(ADA).map(|peer| peer.source());
            prop_assert_eq!(source, is_present.then_some(if on_pulse { Source::Pulse } else { Source::Rooms }));
        }
    }
}
