//! Archipelago and the island room.

use pulse_core::identity::AuthChain;
use pulse_core::rooms::io::{ConnectionId, LeaveReason, RoomInput};
use pulse_core::rooms::{RoomError, RoomKind::Realm, RoomState, Rooms};
use pulse_proto::archipelago::ClientPacket;
use pulse_proto::archipelago::client_packet::Message as Up;
use pulse_proto::archipelago::server_packet::Message as Down;

use crate::harness::*;

/// A client on island `I1`, its Archipelago socket and its room.
fn on_an_island() -> (Client, ConnectionId, ConnectionId) {
    let mut client = Client::in_realm(ARCHIPELAGO);
    let socket = client.greet_archipelago();
    client.archipelago_says(socket, island("I1", "first"));
    let room = client.accept_join();
    client.forget();
    (client, socket, room)
}

fn said(client: &mut Client, socket: ConnectionId) -> Vec<Up> {
    client.frames::<ClientPacket>(socket).into_iter().filter_map(|packet| packet.message).collect()
}

#[test]
fn the_handshake_proves_our_address() {
    let mut client = Client::in_realm(ARCHIPELAGO);
    assert_eq!(client.rooms.status().archipelago_state, RoomState::Connecting);
    let socket = client.accept_socket();
    assert_eq!(client.rooms.status().archipelago_state, RoomState::Identifying);
    client.archipelago_says(socket, archipelago_challenge("dcl-42"));
    assert_eq!(client.rooms.status().archipelago_state, RoomState::ChallengeSent);

    let [Up::ChallengeRequest(claim), Up::SignedChallenge(proof)] = &said(&mut client, socket)[..]
    else {
        panic!("not a claim and a proof");
    };
    let chain = AuthChain::from_json(&proof.auth_chain_json).unwrap();
    assert_eq!(chain.verify("dcl-42", TODAY).unwrap().to_string(), claim.address);
}

#[test]
fn a_challenge_that_could_be_a_request_is_not_signed() {
    let mut client = Client::in_realm(ARCHIPELAGO);
    let socket = client.accept_socket();
    client.archipelago_says(socket, archipelago_challenge("post:/transfer:1893456000000:{}"));
    assert_eq!(said(&mut client, socket).len(), 1);
    assert!(client.is_closed(socket));
    client.retries_after(5.0);
}

#[test]
fn heartbeats_start_with_the_first_position_and_come_each_second() {
    let (mut client, socket, _) = on_an_island();
    client.wait(3.0);
    client.act(|rooms, now| rooms.set_position(now, [f32::NAN, 0.0, 0.0]));
    assert_eq!(said(&mut client, socket), []);
    for step in 0..10 {
        client.act(|rooms, now| rooms.set_position(now, [step as f32, 1.0, 2.0]));
        client.wait(0.25);
    }
    let places = said(&mut client, socket).into_iter().map(|up| match up {
        Up::Heartbeat(beat) => beat.position.map(|at| [at.x, at.y, at.z]).unwrap(),
        other => panic!("{other:?}"),
    });
    assert_eq!(places.collect::<Vec<_>>(), [[0.0, 1.0, 2.0], [3.0, 1.0, 2.0], [7.0, 1.0, 2.0]]);

    client.now += std::time::Duration::from_secs(600);
    client.act(Rooms::handle_timeout);
    assert_eq!(said(&mut client, socket).len(), 1, "a phone that wakes sends no burst");
}

#[test]
fn a_new_island_replaces_the_old_and_its_peers_leave() {
    let (mut client, socket, old) = on_an_island();
    client.meet(old, BOB);
    client.archipelago_says(socket, island("I2", "second"));
    client.meet(old, CAROL);
    assert!(client.is_closed(old));
    assert_eq!(client.join().1, "second");
    assert_eq!(client.comings(), [(Realm, BOB, true), (Realm, BOB, false)]);
    assert_eq!(client.rooms.status().island_id, "I2");
}

#[test]
fn the_same_island_again_keeps_the_connection_and_stores_the_token() {
    let (mut client, socket, room) = on_an_island();
    client.archipelago_says(socket, island("I1", "second"));
    assert_eq!(client.commands, []);
    client.fail(room);
    client.retries_after(1.0);
    assert_eq!(client.join().1, "second");
}

#[test]
fn three_failed_joins_redo_the_handshake() {
    let (mut client, socket, room) = on_an_island();
    client.fail(room);
    for pause in [1.0, 5.0, 5.0] {
        client.retries_after(pause);
        assert!(!client.is_closed(socket));
        let (attempt, _) = client.join();
        client.fail(attempt);
    }
    assert!(client.is_closed(socket));
    let socket = client.greet_archipelago();
    client.archipelago_says(socket, island("I1", "fresh"));
    assert_eq!(client.join().1, "fresh");
}

#[test]
fn a_refused_token_redoes_the_handshake_at_once() {
    let (mut client, socket, room) = on_an_island();
    client.fail(room);
    client.retries_after(1.0);
    let (attempt, _) = client.join();
    client.input(attempt, RoomInput::Left(LeaveReason::Unauthorized));
    assert!(client.is_closed(socket));
    assert_eq!(client.attempts(), 1);
}

#[test]
fn a_welcome_that_brings_no_island_is_reported_and_followed_by_another_handshake() {
    let mut client = Client::in_realm(ARCHIPELAGO);
    client.act(|rooms, now| rooms.set_position(now, [8.0; 3]));
    for pause in [15.0, 30.0, 60.0, 60.0] {
        let socket = client.greet_archipelago();
        client.retries_after(pause);
        assert!(client.is_closed(socket));
        assert_eq!(client.errors(), [RoomError::NoIsland]);
    }
    let socket = client.greet_archipelago();
    client.archipelago_says(socket, island("C1", "token"));
    client.accept_join();
    client.wait(300.0);
    assert!(client.attempts() == 0 && client.rooms.status().service_errors.is_empty());
}

#[test]
fn the_switch_leaves_the_island_and_keeps_the_scene_room() {
    let (mut client, socket, room) = on_an_island();
    client.enter("plaza");
    let scene = client.admit();
    client.act(|rooms, now| rooms.set_archipelago_enabled(now, false));
    client.wait(100.0);
    assert_eq!([socket, room, scene].map(|id| client.is_closed(id)), [true, true, false]);
    assert_eq!(client.attempts(), 0);
    client.act(|rooms, now| rooms.set_archipelago_enabled(now, true));
    client.accept_socket();
}

#[test]
fn a_live_island_outlasts_the_socket_and_a_dead_one_is_not_retried() {
    let (mut client, socket, room) = on_an_island();
    client.fail(socket);
    assert!(client.rooms.is_connected(Realm));
    client.fail(room);
    client.retries_after(5.0);
    client.accept_socket();
    assert_eq!((client.attempts(), client.rooms.status().island_id), (0, String::new()));
}

#[test]
fn removal_is_final_until_the_island_changes() {
    let (mut client, socket, room) = on_an_island();
    client.input(room, RoomInput::Left(LeaveReason::Removed));
    client.archipelago_says(socket, island("I1", "second"));
    client.wait(300.0);
    assert_eq!(
        (client.attempts(), client.rooms.status().island_room_state),
        (0, RoomState::Refused)
    );
    client.archipelago_says(socket, island("I2", "third"));
    assert_eq!(client.join().1, "third");
}

#[test]
fn a_kick_stops_the_whole_session_until_it_is_resumed() {
    let (mut client, socket, room) = on_an_island();
    client.enter("plaza");
    let scene = client.admit();
    client.archipelago_says(socket, Down::Kicked(Default::default()));
    assert!(matches!(&client.errors()[..], [RoomError::Kicked(_)]));
    assert!([socket, room, scene].iter().all(|&id| client.is_closed(id)));
    assert!(
        client
            .answer(200, serde_json::json!({ "data": { "isBanned": false } }))
            .url
            .ends_with("/bans")
    );
    client.enter("harbour");
    assert_eq!((client.attempts(), client.rooms.poll_timeout()), (0, None));
    assert!(client.rooms.status().comms_on_hold);

    client.act(Rooms::resume);
    assert_eq!(client.attempts(), 2);
}

#[test]
fn fault_26_a_drop_during_the_handshake_leads_to_one_new_attempt_and_a_late_signature_to_none() {
    let mut client = Client::in_realm(ARCHIPELAGO);
    client.signs = false;
    let socket = client.accept_socket();
    client.archipelago_says(socket, archipelago_challenge("dcl-1"));
    let Some(pulse_core::rooms::RoomEvent::SignatureNeeded(late)) = client.events.pop() else {
        panic!("no signature was asked for");
    };
    client.fail(socket);
    client.retries_after(5.0);
    let socket = client.accept_socket();
    client.archipelago_says(socket, archipelago_challenge("dcl-2"));
    client.forget();

    let chain = client.me.sign(late.payload());
    client.act(|rooms, now| rooms.handle_signature(now, late.ticket(), Ok(chain)));
    assert_eq!(client.commands, []);
    client.wait(20.0);
    assert!(client.is_closed(socket));
    assert_eq!(client.errors(), [RoomError::Timeout]);
}

#[test]
fn fault_16_island_hops_never_multiply_what_is_sent() {
    let (mut client, socket, _) = on_an_island();
    for hop in 2..12 {
        client.archipelago_says(socket, island(&format!("I{hop}"), "token"));
        client.accept_join();
    }
    client.forget();
    let state = pulse_core::AvatarState::default();
    client.act(|rooms, now| rooms.send_movement(now, &[Realm], &state, false)).unwrap();
    assert_eq!(client.commands.len(), 1);
}
