//! LiveKit off and on, holds, a change of wallet, attached rooms and the status.

use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::Message;
use pulse_core::rooms::{AttachError, Realm, RoomKind, RoomState, Rooms};
use serde_json::json;

use crate::harness::*;

fn switch(client: &mut Client, livekit: bool) {
    client.act(|rooms, now| rooms.set_livekit_enabled(now, livekit));
}

#[test]
fn livekit_off_closes_everything_and_on_rebuilds_it() {
    let mut client = Client::in_realm(ARCHIPELAGO);
    let socket = client.greet_archipelago();
    client.archipelago_says(socket, island("I1", "first"));
    let room = client.accept_join();
    client.meet(room, BOB);
    client.enter("plaza");
    let in_flight = client.request().id;
    client.forget();

    switch(&mut client, false);
    client.input(in_flight, response(200, json!({ "adapter": LIVEKIT })));
    assert_eq!(client.commands, [socket, room, in_flight].map(|id| (id, RoomCommand::Close)));
    assert_eq!(client.comings(), [(RoomKind::Realm, BOB, false)]);
    assert_eq!(client.rooms.poll_timeout(), None);

    switch(&mut client, true);
    client.greet_archipelago();
    client.admit();
    assert_eq!(client.readiness(), [("plaza".into(), true)]);
}

#[test]
fn with_livekit_off_a_login_joins_no_livekit_room_and_is_redone_for_a_fresh_token() {
    let mut client = Client::in_realm(WORLD);
    switch(&mut client, false);
    client.answer(200, json!({ "fixedAdapter": LIVEKIT }));
    client.wait(600.0);
    assert_eq!(client.commands, []);
    switch(&mut client, true);
    let room = client.admit();
    switch(&mut client, false);
    assert!(client.is_closed(room));
}

#[test]
fn a_ws_room_realm_is_unaffected_by_the_livekit_switch() {
    let mut client = Client::in_realm(WS_ROOM);
    client.greet_ws_room(&[]);
    client.forget();
    switch(&mut client, false);
    assert!(client.commands.is_empty() && client.rooms.is_connected(RoomKind::Realm));
}

#[test]
fn a_hold_leaves_the_rooms_and_resuming_joins_those_wanted_by_then() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    client.act(Rooms::hold);
    client.enter("harbour");
    assert_eq!(client.commands, [realm, scene].map(|id| (id, RoomCommand::Close)));
    client.act(Rooms::resume);
    client.accept_join();
    assert_eq!(client.request().metadata()["sceneId"], "harbour");
}

#[test]
fn repeating_a_setting_does_nothing_and_another_wallet_starts_anew() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    let me = client.me.address();
    client.act(|rooms, now| {
        rooms.set_identity(now, Some(me));
        rooms.set_realm(now, Some(Realm::from_adapter("main", LIVEKIT.parse().unwrap())));
        rooms.set_gatekeeper(now, "https://gate.test/get-scene-adapter".parse().ok());
        rooms.set_livekit_enabled(now, true);
        rooms.resume(now);
    });
    assert!(client.commands.is_empty() && client.events.is_empty());
    client.act(|rooms, now| rooms.set_identity(now, Some(BOB)));
    assert!(client.is_closed(realm) && client.is_closed(scene) && client.attempts() == 2);
}

#[test]
fn an_application_can_feed_its_own_rooms_with_no_realm_and_no_driver() {
    let mut client = Client::new();
    assert_eq!(
        client.act(|rooms, now| rooms.attach(now, RoomKind::Scene)),
        Err(AttachError::NoScene)
    );
    client.enter("plaza");
    let [realm, scene] = [RoomKind::Realm, RoomKind::Scene].map(|kind| {
        let id = client.act(|rooms, now| rooms.attach(now, kind)).unwrap();
        client.wait(600.0);
        client.input(id, RoomInput::Opened);
        id
    });
    assert_eq!(client.readiness(), [("plaza".into(), true)]);
    client.hear(realm, BOB, &Message::ProfileVersion(2));
    assert_eq!(client.heard(), [(BOB, Message::ProfileVersion(2))]);
    client.act(|rooms, now| rooms.send_chat(now, "hello")).unwrap();
    assert!(
        matches!(client.sent(scene).pop(), Some((Message::Chat(chat), _)) if chat.text() == "hello")
    );

    client.enter("harbour");
    client.fail(realm);
    client.wait(600.0);
    assert!(client.is_closed(scene) && client.attempts() == 0);
    assert_eq!(client.rooms.status().main_room_state, RoomState::Disconnected);
}

#[test]
fn an_attached_room_replaces_ours_until_it_is_detached() {
    let mut client = Client::in_realm(ARCHIPELAGO);
    let socket = client.greet_archipelago();
    let attached = client.act(|rooms, now| rooms.attach(now, RoomKind::Realm)).unwrap();
    switch(&mut client, false);
    assert_eq!(
        client.act(|rooms, now| rooms.attach(now, RoomKind::Realm)),
        Err(AttachError::Inactive)
    );
    switch(&mut client, true);
    assert!(client.is_closed(socket) && client.is_closed(attached) && client.attempts() == 0);
    client.act(|rooms, now| rooms.detach(now, RoomKind::Realm));
    assert_eq!(client.attempts(), 1);
}

#[test]
fn the_status_has_the_snapshots_keys() {
    let mut client = Client::in_realm(ARCHIPELAGO);
    let socket = client.greet_archipelago();
    client.archipelago_says(socket, island("I1", "first"));
    client.accept_join();
    client.enter("plaza");
    let mut status = serde_json::to_value(client.rooms.status()).unwrap();
    assert_eq!(status["room_counters"].take()["packets_sent"], 1);
    let expected = json!({
        "realm_name": "main", "adapter": "archipelago:wss://islands.test/ws", "uses_archipelago": true,
        "connection_state": "connected", "main_room_type": "none", "main_room_state": "none",
        "archipelago_state": "connected", "island_id": "I1", "island_room_state": "connected",
        "scene_room": "plaza", "scene_room_state": "connecting", "livekit_enabled": true,
        "comms_on_hold": false, "main_connected": false, "scene_connected": false,
        "last_room_error": "", "room_counters": null, "archipelago_enabled": true,
        "profile_service": "", "profiles_pending": 0, "private_chat_state": "none",
        "service_errors": {},
    });
    assert_eq!(status, expected);
}
