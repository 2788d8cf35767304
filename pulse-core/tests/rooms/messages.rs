//! Movement, emotes and chat through two rooms, and whom they are taken from.

use std::time::Duration;

use prost::Message as _;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{Chat, ChatReaction, Message, Movement, Reaction};
use pulse_core::rooms::{RoomError, RoomEvent, RoomKind, Rooms, SendError};
use pulse_core::{AvatarState, Emote, UnixTime};
use pulse_proto::rfc4::{self as wire, packet::Message as Wire};

use crate::harness::*;
use crate::packets::{compressed_at, packet};

fn chat(text: &str, millis: u64) -> Message {
    Message::Chat(Chat::new(text, UnixTime::from_millis(millis)))
}

fn step() -> Message {
    Message::Movement(Movement::new(Duration::ZERO, AvatarState::default()))
}

fn walk(client: &mut Client, through: &[RoomKind]) -> Result<(), SendError> {
    client.act(|rooms, now| rooms.send_movement(now, through, &AvatarState::default(), false))
}

#[test]
fn movement_goes_lossily_to_the_chosen_rooms() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    for (through, expected) in
        [(RoomKind::ALL, vec![realm, scene]), (&[RoomKind::Scene], vec![scene])]
    {
        walk(&mut client, through).unwrap();
        let lossy = client.commands.drain(..).filter_map(|(id, command)| {
            matches!(command, RoomCommand::SendData { delivery: Delivery::Unreliable, .. })
                .then_some(id)
        });
        assert_eq!(lossy.collect::<Vec<_>>(), expected);
    }
    client.input(scene, RoomInput::Reconnecting);
    assert_eq!(walk(&mut client, &[RoomKind::Scene]), Err(SendError::NotConnected));
    assert_eq!(walk(&mut client, RoomKind::ALL), Ok(()));
}

#[test]
fn fault_7_timestamps_rise_strictly_as_f32_after_a_month() {
    let (mut client, realm, _) = Client::in_both_rooms();
    for pause in [0, 0, 30 * 86_400_000, 100, 100, 100, 0] {
        client.now += Duration::from_millis(pause);
        walk(&mut client, &[RoomKind::Realm]).unwrap();
    }
    let stamps: Vec<_> = (client.sent(realm).into_iter())
        .filter_map(|(message, _)| match message {
            Message::Movement(movement) => Some(movement.timestamp),
            _ => None,
        })
        .collect();
    assert!(stamps.len() == 7 && stamps.is_sorted_by(|a, b| a < b), "{stamps:?}");
}

#[test]
fn fault_24_each_peers_compressed_clock_wraps_by_itself() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    let arrivals = [
        (realm, BOB, 650),
        (realm, CAROL, 3),
        (realm, BOB, 1),
        (scene, BOB, 650),
        (scene, CAROL, 4),
        (realm, BOB, 2),
    ];
    for (room, peer, seconds) in arrivals {
        client.hear_bytes(room, peer, compressed_at(seconds));
    }
    let seconds = client.heard().into_iter().map(|(_, message)| match message {
        Message::Movement(movement) => movement.timestamp.as_secs_f32().round(),
        other => panic!("{other:?}"),
    });
    assert_eq!(seconds.collect::<Vec<_>>(), [650.0, 3.0, 656.0, 650.0, 4.0, 657.0]);
}

#[test]
fn an_emote_marks_our_movement_and_a_one_shot_stops_by_itself() {
    let (mut client, realm, _) = Client::in_both_rooms();
    let wave = Emote::new("wave").with_duration(Duration::from_secs(2));
    client.act(|rooms, now| rooms.start_emote(now, wave)).unwrap();
    for _ in 0..2 {
        walk(&mut client, RoomKind::ALL).unwrap();
        client.wait(2.0);
    }
    client.act(Rooms::stop_emote).unwrap();
    let sent: Vec<_> = client.sent(realm).into_iter().map(|(message, _)| message).collect();
    assert!(
        matches!(
            &sent[..],
            [
                Message::EmoteStarted { id: 1, .. },
                Message::Movement(Movement { is_emoting: true, .. }),
                Message::EmoteStopped { .. },
                Message::Movement(Movement { is_emoting: false, .. }),
            ]
        ),
        "{sent:?}"
    );
}

#[test]
fn fault_18_a_stop_sent_while_a_room_reconnects_is_left_with_its_driver() {
    let (mut client, realm, _) = Client::in_both_rooms();
    client.act(|rooms, now| rooms.start_emote(now, Emote::new("dance"))).unwrap();
    client.input(realm, RoomInput::Reconnecting);
    client.forget();
    client.act(Rooms::stop_emote).unwrap();
    assert!(matches!(client.sent(realm)[..], [(Message::EmoteStopped { .. }, _)]));
}

#[test]
fn fault_17_whoever_meets_us_mid_emote_is_shown_it() {
    let mut client = Client::in_realm(LIVEKIT);
    let started = client.act(|rooms, now| rooms.start_emote(now, Emote::new("dance")));
    assert_eq!(started, Err(SendError::NotConnected));
    let room = client.accept_join();
    for peer in [BOB, CAROL] {
        client.meet(room, peer);
        client.wait(1.0);
        let (message, recipients) = client.sent(room).pop().unwrap();
        assert!(
            matches!(message, Message::EmoteStarted { id: 1, emote, .. } if emote.id() == "dance")
        );
        assert_eq!(recipients, [peer.to_string()]);
    }
}

#[test]
fn chat_and_reactions_arrive_once_though_they_cross_two_rooms() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    let thumbs_up = Message::ChatReaction(ChatReaction::new(1, "line", Some(BOB)));
    let cheer = Message::Reaction(Reaction::new(2, 5, Duration::from_secs(1)));
    let said = [chat("hi", 1), chat("hi", 2), chat("and", 2), cheer, thumbs_up.clone(), thumbs_up];
    for room in [realm, scene] {
        said.iter().for_each(|message| client.hear(room, BOB, message));
    }
    client.hear(scene, CAROL, &said[0]);
    let expected =
        said.iter().map(|message| (BOB, message.clone())).chain([(CAROL, chat("hi", 1))]);
    assert_eq!(client.heard(), expected.collect::<Vec<_>>());
}

#[test]
fn a_lines_second_copy_is_known_though_its_sender_left_and_returned_meanwhile() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    client.hear(realm, BOB, &chat("hi", 1));
    for room in [realm, scene] {
        client.input(room, RoomInput::ParticipantLeft(BOB.to_string()));
    }
    client.hear(scene, BOB, &chat("hi", 1));
    client.hear(scene, BOB, &chat("hi", 2));
    assert_eq!(client.heard(), [(BOB, chat("hi", 1)), (BOB, chat("hi", 2))]);
}

#[test]
fn what_we_say_twice_in_one_frame_is_heard_twice() {
    let (mut speaker, realm, scene) = Client::in_both_rooms();
    for _ in 0..2 {
        speaker.act(|rooms, now| rooms.send_chat(now, "ha")).unwrap();
        speaker.act(|rooms, now| rooms.send_reaction(now, 1, 1)).unwrap();
        speaker.act(|rooms, now| rooms.send_chat_reaction(now, 1, "line")).unwrap();
    }
    let (mut listener, ..) = Client::in_both_rooms();
    for room in [realm, scene] {
        speaker.sent(room).iter().for_each(|(message, _)| listener.hear(room, BOB, message));
    }
    assert_eq!(listener.heard().len(), 6);
}

#[test]
fn only_players_get_an_avatar_and_the_room_alone_says_who_spoke() {
    let (mut client, _, scene) = Client::in_both_rooms();
    let others = ["authoritative-server", "a-streamer", "message-router-1", "", "0xbb"];
    let wallets = [client.me.address().to_string(), format!("0x{:040x}", 1)];
    for sender in others.into_iter().chain(wallets.iter().map(String::as_str)) {
        client.meet(scene, sender);
        client.hear(scene, sender, &step());
        client.hear(scene, sender, &chat("hi", 1));
    }
    assert!(matches!(std::mem::take(&mut client.events)[..], [RoomEvent::SceneServer { .. }]));

    let forwarded = wire::Chat { forwarded_from: Some(CAROL.to_string()), ..Default::default() };
    client.hear_bytes(scene, BOB.to_string().to_uppercase(), packet(Wire::Chat(forwarded)));
    assert_eq!(client.heard()[0].0, BOB);
}

#[test]
fn a_bad_packet_is_counted_and_costs_nobody_the_room() {
    let (mut client, realm, _) = Client::in_both_rooms();
    let nan = wire::Movement { position_x: f32::NAN, ..Default::default() };
    for bytes in [vec![0xff; 9].into(), packet(Wire::Movement(nan)), vec![0; 70_000].into()] {
        client.hear_bytes(realm, BOB, bytes);
    }
    client.hear_bytes(realm, BOB, wire::Packet::default().encode_to_vec().into());
    client.hear(realm, BOB, &step());
    assert_eq!((client.heard().len(), client.rooms.status().room_counters.malformed), (1, 3));
}

#[test]
fn fault_2_a_stalled_reader_loses_only_movement_until_it_is_told_otherwise() {
    let (mut client, realm, _) = Client::in_both_rooms();
    let mut feed = |message: Message| {
        let input = RoomInput::Data { sender: BOB.to_string(), bytes: message.encode().unwrap() };
        client.rooms.handle_input(client.now, realm, input);
    };
    (0..20_000).for_each(|_| feed(step()));
    (0..20_000).for_each(|number| feed(chat(&"x".repeat(4000), number)));
    client.act(|_, _| ());

    assert!(client.events.contains(&RoomEvent::Stopped(RoomError::Overflow)));
    let (steps, lines): (Vec<_>, Vec<_>) =
        client.heard().into_iter().partition(|(_, m)| *m == step());
    assert_eq!(steps.len() as u64 + client.rooms.status().room_counters.overflowed, 20_000);
    assert!((8000..9000).contains(&lines.len()), "32 MiB is {} lines", lines.len());
    assert!(
        lines.iter().zip(0..).all(|((_, line), number)| *line == chat(&"x".repeat(4000), number))
    );
}

#[test]
fn a_driver_that_takes_nothing_makes_sending_fail_rather_than_grow() {
    let (mut client, ..) = Client::in_both_rooms();
    let sent = (0..10_000).take_while(|_| client.rooms.send_chat(client.now, "hi").is_ok()).count();
    assert_eq!((sent, client.rooms.send_chat(client.now, "hi")), (2048, Err(SendError::Backlog)));
}
