//! Chat and scene messages arrive once, whole and with their ids.

use std::time::Duration;

use pulse_core::rooms::RoomKind;
use pulse_core::rooms::rfc4::{
    Chat, Message, Reaction, Recipients, SceneMessage, SceneMessageKind,
};
use pulse_core::scene::Scope;
use pulse_core::scene::components::RealmInfo;
use pulse_core::{Emote, Event, UnixTime};
use pulse_server::memory::ClientId;

use crate::seconds;
use crate::stage::{FRAME, ISLAND, SCENE_ROOM, STRANGER, Stage};

fn line(text: &str, millis: u64) -> Message {
    Message::Chat(Chat::new(text, UnixTime::from_millis(millis)))
}

fn lines(stage: &mut Stage, id: ClientId) -> Vec<Chat> {
    let chat = |event| if let Event::Chat(_, chat) = event { Some(chat) } else { None };
    stage.events(id).into_iter().filter_map(chat).collect()
}

#[test]
fn a_line_is_heard_once_however_many_reactions_lie_between_its_copies() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    stage.stranger_says(me, ISLAND, &line("hello", 1));
    for count in 0..1000 {
        let reaction = Reaction::new(1, 1, Duration::from_secs(count));
        stage.stranger_says(me, ISLAND, &Message::Reaction(reaction));
    }
    stage.stranger_says(me, SCENE_ROOM, &line("hello", 1));
    assert_eq!(lines(&mut stage, me).len(), 1);
}

#[test]
fn the_sender_and_the_reader_of_a_line_agree_on_its_id() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    let sent = stage.act(me, |client, now| client.send_chat_line(now, "hello")).unwrap();
    stage.run(FRAME);
    let (heard, author) = (lines(&mut stage, other).remove(0), stage.wallet(me));
    assert_eq!((heard.id(author), heard.sent()), (sent.id(author), sent.sent()));
}

#[test]
fn a_lines_id_is_its_sender_and_fifteen_digits_of_its_timestamp() {
    for (millis, days) in [(1_800_000_003_001, "46402.3333680671"), (43_200_000, "25569.5")] {
        let chat = Chat::new("", UnixTime::from_millis(millis));
        assert_eq!(chat.id(STRANGER), format!("{STRANGER}:{days}"));
    }
}

#[test]
fn other_clients_control_messages_are_not_chat() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    for text in ["\u{2410}wave 1", "\u{2411}ping 2", "\u{2406}pong 2", "a \u{2411}"] {
        stage.stranger_says(me, ISLAND, &line(text, 1));
    }
    assert_eq!(lines(&mut stage, me).iter().map(Chat::text).collect::<Vec<_>>(), ["a \u{2411}"]);
}

#[test]
fn a_portable_experience_talks_to_its_copies_wherever_they_are() {
    let (mut stage, [me, other, without]) = Stage::in_plaza(["pulse=true"; 3]);
    for id in [me, other] {
        stage.act(id, |client, now| client.start_scene(now, "pet", Scope::global()));
    }
    stage.edit(other, |state| state.position[0] = 40.0);
    stage.run(seconds(1));
    let (_, info) = stage.scene_hears::<RealmInfo>(other, "pet").pop().unwrap();
    assert_eq!(info.is_connected_scene_room, Some(true));

    let message = SceneMessage::new("pet", SceneMessageKind::Text, "woof");
    stage
        .act(me, |client, now| {
            client.send_scene_message(now, message.clone(), &Recipients::EVERYONE)
        })
        .unwrap();
    stage.run(FRAME);
    let delivery = Event::SceneMessage(stage.wallet(me).into(), message);
    let copies =
        [other, without].map(|id| stage.events(id).iter().filter(|e| **e == delivery).count());
    assert_eq!(copies, [1, 0]);
}

#[test]
fn chat_and_scene_messages_outlast_a_flood_of_other_events_in_their_order() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let message = SceneMessage::new("plaza", SceneMessageKind::Text, "state");
    stage.stranger_says(me, ISLAND, &line("first", 1));
    stage.stranger_says(me, SCENE_ROOM, &Message::Scene(message.clone()));
    for id in 0..40_000 {
        let start = Message::EmoteStarted { id, timestamp: Duration::ZERO, emote: Emote::new("x") };
        stage.stranger_says(me, ISLAND, &start);
    }
    stage.stranger_says(me, ISLAND, &line("last", 2));

    let events = stage.events(me);
    assert!(events.len() < 17_000 && matches!(events[0], Event::Overflow(_)));
    assert!(matches!(&events[1], Event::Chat(_, chat) if chat.text() == "first"));
    assert_eq!(events[2], Event::SceneMessage(STRANGER.into(), message));
    assert!(matches!(events.last(), Some(Event::Chat(_, chat)) if chat.text() == "last"));
}

#[test]
fn past_the_byte_bound_the_rooms_are_left_with_nothing_lost_and_return_once_read() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let message = SceneMessage::new("plaza", SceneMessageKind::Binary, vec![7; 13_000]);
    let in_room = |stage: &Stage| stage.network.client(me).rooms().is_connected(RoomKind::Scene);
    let mut sent = 0;
    while in_room(&stage) && sent < 10_000 {
        stage.stranger_says(me, SCENE_ROOM, &Message::Scene(message.clone()));
        sent += 1;
    }
    assert!((30 << 20..33 << 20).contains(&(sent * 13_000)), "{sent} messages");
    stage.run(seconds(5));
    assert!(!in_room(&stage));

    let events = stage.events(me);
    assert_eq!(
        events.iter().filter(|event| matches!(event, Event::SceneMessage(..))).count(),
        sent
    );
    stage.run(seconds(1));
    assert!(in_room(&stage));
}
