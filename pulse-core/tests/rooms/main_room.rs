//! A world's signed login, and the life of a LiveKit room.

use std::time::Duration;

use pulse_core::identity::{SignError, SignedFetch};
use pulse_core::rooms::io::{LeaveReason, RoomInput};
use pulse_core::rooms::{AdapterError, ConnectionState, Realm, RoomError, RoomEvent, RoomKind};
use pulse_core::rooms::{RoomState, Rooms};
use pulse_core::text::Secret;
use serde_json::json;

use crate::harness::*;

#[test]
fn a_signed_login_carries_the_password_and_leads_to_the_main_room() {
    let mut client = Client::new();
    let world = Realm::from_adapter("a.eth", WORLD.parse().unwrap());
    client.act(|rooms, now| {
        rooms.set_guest(true);
        rooms.set_realm(now, Some(world.with_password(Secret::new("Sésame"))));
    });
    assert_eq!(client.rooms.status().connection_state, ConnectionState::SignedLogin);
    let request = client.answer(200, json!({ "fixedAdapter": LIVEKIT }));
    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let proved = SignedFetch::verify("POST", "/worlds/a.eth/comms", headers, TODAY).unwrap();
    assert_eq!(proved.address, client.me.address());
    assert_eq!(
        [&request.metadata()["secret"], &request.metadata()["isGuest"]],
        [&json!("Sésame"), &json!(true)]
    );

    let room = client.accept_join();
    assert_eq!(client.rooms.status().main_room_state, RoomState::Connected);
    client.fail(room);
    client.retries_after(5.0);
    assert_eq!(client.request().url, request.url);
}

#[test]
fn failures_are_explained_and_a_403_is_final() {
    let mut client = Client::in_realm(WORLD);
    for (status, key, pause) in [(500, "error", 5.0), (200, "message", 10.0)] {
        client.answer(status, json!({ key: "no\x1b[2J" }));
        let expected = format!(r"the server answered {status}: no\u{{1b}}[2J");
        assert_eq!(client.rooms.status().last_room_error, expected);
        client.retries_after(pause);
    }
    client.answer(403, json!({}));
    assert_eq!(client.rooms.status().main_room_state, RoomState::Refused);
    assert_eq!(client.rooms.poll_timeout(), None);
    client.act(Rooms::resume);
    assert_eq!(client.attempts(), 1);
}

#[test]
fn retry_after_is_honoured_up_to_ten_minutes() {
    let mut client = Client::in_realm(WORLD);
    for (asked, pause) in [(30, 30.0), (1, 10.0), (u64::MAX, 600.0)] {
        let (id, retry_after) = (client.request().id, Some(Duration::from_secs(asked)));
        client.input(id, RoomInput::Response { status: 429, retry_after, body: "".into() });
        client.retries_after(pause);
    }
}

#[test]
fn logins_that_lead_only_to_logins_are_cut_off() {
    let mut client = Client::in_realm(WORLD);
    for _ in 0..3 {
        client.answer(200, json!({ "fixedAdapter": WORLD }));
    }
    assert_eq!((client.errors(), client.attempts()), (vec![AdapterError::TooDeep.into()], 0));
}

#[test]
fn a_login_may_lead_to_archipelago() {
    let mut client = Client::in_realm(WORLD);
    client.answer(200, json!({ "fixedAdapter": ARCHIPELAGO }));
    client.greet_archipelago();
    assert_eq!(client.rooms.status().connection_state, ConnectionState::Archipelago);
}

#[test]
fn a_signer_that_fails_is_asked_again() {
    let mut client = Client::new();
    client.signs = false;
    client.act(|rooms, now| {
        rooms.set_realm(now, Some(Realm::from_adapter("w", WORLD.parse().unwrap())))
    });
    let asked = client.take(|event| match event {
        RoomEvent::SignatureNeeded(request) => Some(request.ticket()),
        _ => None,
    });
    client.act(|rooms, now| rooms.handle_signature(now, asked[0], Err(SignError::new("locked"))));
    assert_eq!(client.errors(), [SignError::new("locked").into()]);
    client.signs = true;
    client.retries_after(5.0);
}

#[test]
fn peers_stay_while_the_driver_reconnects_and_leave_when_it_takes_too_long() {
    let mut client = Client::in_realm(LIVEKIT);
    let room = client.accept_join();
    client.meet(room, BOB);
    client.input(room, RoomInput::TokenRefreshed(Secret::new("refreshed")));
    client.input(room, RoomInput::Reconnecting);
    client.wait(59.0);
    assert_eq!(client.rooms.status().main_room_state, RoomState::Reconnecting);
    assert_eq!(client.comings(), [(RoomKind::Realm, BOB, true)]);
    client.wait(1.0);
    assert_eq!(client.comings(), [(RoomKind::Realm, BOB, false)]);
    client.retries_after(5.0);
    assert_eq!(client.join().1, "refreshed");
}

#[test]
fn states_are_reported_in_order() {
    use RoomState::{Connected, Connecting, Disconnected, Reconnecting, Refused};
    let mut client = Client::in_realm(LIVEKIT);
    let room = client.accept_join();
    for input in
        [RoomInput::Reconnecting, RoomInput::Opened, RoomInput::Left(LeaveReason::RoomClosed)]
    {
        client.input(room, input);
    }
    client.retries_after(5.0);
    let (room, _) = client.join();
    client.input(room, RoomInput::Left(LeaveReason::Unauthorized));
    let states = client.take(|event| match event {
        RoomEvent::State { state, .. } => Some(state),
        _ => None,
    });
    assert_eq!(
        states,
        [Connecting, Connected, Reconnecting, Connected, Disconnected, Connecting, Refused]
    );
}

#[test]
fn a_duplicate_identity_stops_the_session_unless_our_own_rejoin_caused_it() {
    let (mut client, realm, old_scene) = Client::in_both_rooms();
    client.enter("harbour");
    client.enter("plaza");
    client.input(old_scene, RoomInput::Left(LeaveReason::DuplicateIdentity));
    assert!(client.errors().is_empty() && client.rooms.is_connected(RoomKind::Realm));

    client.input(realm, RoomInput::Left(LeaveReason::DuplicateIdentity));
    assert!(matches!(&client.errors()[..], [RoomError::Kicked(_)]));
    assert_eq!(client.rooms.poll_timeout(), None);
}

#[test]
fn data_adds_its_sender_who_stays_only_if_the_room_lists_them() {
    let (mut client, realm, _) = Client::in_both_rooms();
    for sender in [BOB, CAROL] {
        client.hear_bytes(realm, sender, "".into());
    }
    client.wait(3.0);
    client.meet(realm, BOB);
    client.wait(600.0);
    let expected = [(BOB, true), (CAROL, true), (CAROL, false)];
    assert_eq!(client.comings(), expected.map(|(peer, is_in)| (RoomKind::Realm, peer, is_in)));
}

#[test]
fn fault_9_a_room_that_ends_leaves_no_ghosts_and_the_other_room_keeps_its_peers() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    for (room, peer) in [(realm, BOB), (realm, CAROL), (scene, BOB)] {
        client.meet(room, peer);
    }
    client.forget();
    client.fail(realm);
    assert_eq!(client.comings(), [(RoomKind::Realm, BOB, false), (RoomKind::Realm, CAROL, false)]);
}

#[test]
fn fault_11_nobody_from_the_old_realm_appears_in_the_new() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    let other = Realm::from_adapter("other", LIVEKIT.parse().unwrap());
    client.act(|rooms, now| rooms.set_realm(now, Some(other)));
    client.meet(realm, BOB);
    client.meet(scene, BOB);
    assert_eq!(client.comings(), []);
    assert_eq!(client.request().metadata()["realmName"], "other");
}
