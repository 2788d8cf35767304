//! Rooms over one WebSocket.

use pulse_core::Address;
use pulse_core::rooms::io::{ConnectionId, RoomInput};
use pulse_core::rooms::rfc4::{Message, Recipients, SceneMessage, SceneMessageKind};
use pulse_core::rooms::{RoomError, RoomKind::Realm, RoomType};
use pulse_proto::rfc5::ws_packet::Message as Ws;
use pulse_proto::rfc5::{WsKicked, WsPacket};

use crate::harness::*;

fn with_bob() -> (Client, ConnectionId) {
    let mut client = Client::in_realm(WS_ROOM);
    let socket = client.greet_ws_room(&[(1, BOB)]);
    assert_eq!(client.comings(), [(Realm, BOB, true)]);
    client.forget();
    (client, socket)
}

#[test]
fn the_alias_names_the_sender() {
    let (mut client, socket) = with_bob();
    let message = Message::ProfileVersion(3);
    client.ws_says(socket, ws_update(1, message.encode().unwrap()));
    client.ws_says(socket, ws_update(2, message.encode().unwrap()));
    assert_eq!(client.heard(), [(BOB, message)]);
    assert_eq!(client.rooms.status().main_room_type, RoomType::WebSocket);
}

#[test]
fn fault_1_the_leave_of_an_old_alias_does_not_remove_the_wallet() {
    let (mut client, socket) = with_bob();
    for message in [ws_join(2, BOB), ws_leave(1), ws_leave(1)] {
        client.ws_says(socket, message);
    }
    assert_eq!(client.comings(), [(Realm, BOB, false), (Realm, BOB, true)]);
}

#[test]
fn fault_19_an_alias_given_to_another_wallet_is_a_leave_of_the_first() {
    let (mut client, socket) = with_bob();
    client.ws_says(socket, ws_join(1, CAROL));
    assert_eq!(client.comings(), [(Realm, BOB, false), (Realm, CAROL, true)]);
}

#[test]
fn a_dropped_or_garbled_socket_is_reopened_each_second() {
    let (mut client, socket) = with_bob();
    client.input(socket, RoomInput::Frame(vec![0xff; 3].into()));
    assert!(client.is_closed(socket));
    assert_eq!(client.comings(), [(Realm, BOB, false)]);
    for _ in 0..3 {
        client.retries_after(1.0);
        let socket = client.accept_socket();
        client.fail(socket);
    }
}

#[test]
fn a_welcome_without_a_challenge_is_refused() {
    let mut client = Client::in_realm(WS_ROOM);
    let socket = client.accept_socket();
    client.ws_says(socket, ws_welcome(&[(1, BOB)]));
    assert_eq!(client.errors(), [RoomError::Protocol("a welcome out of turn")]);
}

#[test]
fn a_kick_is_never_retried() {
    let (mut client, socket) = with_bob();
    client.ws_says(socket, Ws::PeerKicked(WsKicked { reason: "full".into() }));
    assert_eq!(client.errors(), [RoomError::Kicked("full".into())]);
    assert!(client.is_closed(socket) && client.rooms.poll_timeout().is_none());
}

#[test]
fn a_long_recipient_list_is_split_so_that_each_gets_one_copy() {
    let (mut client, socket) = with_bob();
    client.act(|rooms, now| rooms.set_gatekeeper(now, None));
    client.enter("plaza");
    let crowd = (1..=150).map(|number| Address::from_bytes([number; 20]));
    let message = SceneMessage::new("plaza", SceneMessageKind::Text, "hi");
    client
        .act(|rooms, now| rooms.send_scene_message(now, message, &Recipients::only(crowd.clone())))
        .unwrap();
    let lists: Vec<_> = (client.frames::<WsPacket>(socket).into_iter())
        .map(|packet| match packet.message {
            Some(Ws::PeerUpdateMessage(update)) => Recipients::of_packet(&update.body).unwrap(),
            other => panic!("{other:?}"),
        })
        .collect();
    let copies = |reader| lists.iter().filter(|list| list.includes(reader)).count();
    assert!(crowd.into_iter().all(|reader| copies(reader) == 1) && copies(BOB) == 0);
}

#[test]
fn members_beyond_the_limit_are_counted_and_ignored() {
    let (mut client, socket) = with_bob();
    for alias in 2..=4100u32 {
        let mut bytes = [1; 20];
        bytes[..4].copy_from_slice(&alias.to_be_bytes());
        client.ws_says(socket, ws_join(alias, Address::from_bytes(bytes)));
    }
    assert_eq!((client.comings().len(), client.rooms.status().room_counters.overflowed), (4095, 4));
}
