//! Adapter strings and `/about`.

use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::rooms::{Adapter, AdapterError, ConnectionState, Realm, RoomError, RoomEvent};
use pulse_core::text::Secret;
use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn every_spelling_leads_to_the_right_connection() {
    let socket = |url: &str, subprotocol| RoomCommand::OpenSocket { url: url.into(), subprotocol };
    let join = |url: &str| RoomCommand::JoinRoom { url: url.into(), token: Secret::new("a.b-c") };
    for (adapter, command) in [
        ("archipelago:archipelago:wss://h.test/ws", socket("wss://h.test/ws", "archipelago")),
        ("archipelago:wss://h.test/ws", socket("wss://h.test/ws", "archipelago")),
        ("fixed-adapter:archipelago:ws://h.test:81", socket("ws://h.test:81", "archipelago")),
        ("ws-room:ws://[::1]:8000/room-1", socket("ws://[::1]:8000/room-1", "rfc5")),
        ("ws-room:wss://h.test/rooms/A?key=1", socket("wss://h.test/rooms/A?key=1", "rfc5")),
        ("ws-room:h.test/rooms/a", socket("wss://h.test/rooms/a", "rfc5")),
        (" WS-ROOM:WSS://H.test:443/a\n", socket("wss://h.test/a", "rfc5")),
        ("livekit:wss://h.test?access_token=a.b-c", join("wss://h.test")),
        ("livekit:ws://h.test:7880/lk?x=1&access_token=a.b-c", join("ws://h.test:7880/lk?x=1")),
        ("fixed-adapter:livekit:https://h.test?access_token=a.b-c", join("wss://h.test")),
    ] {
        let commands: Vec<_> =
            Client::in_realm(adapter).commands.into_iter().map(|c| c.1).collect();
        assert_eq!(commands, [command], "{adapter}");
    }
    for adapter in [WORLD, &format!("fixed-adapter:{WORLD}")] {
        assert_eq!(
            Client::in_realm(adapter).request().url,
            "https://worlds.test/worlds/a.eth/comms"
        );
    }
}

#[test]
fn an_offline_realm_has_no_scene_room_either() {
    for adapter in ["offline:offline", "fixed-adapter:offline:offline"] {
        let mut client = Client::in_realm(adapter);
        client.enter("plaza");
        assert_eq!((client.commands, client.rooms.poll_timeout()), (vec![], None));
    }
}

#[test]
fn unusable_strings_say_what_is_wrong() {
    use AdapterError::{BadUrl, NoToken, TooDeep, Unsupported};
    for (adapter, error) in [
        ("simulator:ws://h.test", Unsupported("simulator".into())),
        ("", Unsupported(String::new())),
        ("livekit:wss://h.test", NoToken),
        ("livekit:wss://h.test?access_token=", NoToken),
        ("ws-room:", BadUrl("ws-room")),
        ("ws-room:ftp://h.test", BadUrl("ws-room")),
        ("ws-room:ws://h.test:70000", BadUrl("ws-room")),
        ("archipelago:wss://h.test/a b", BadUrl("archipelago")),
        ("signed-login:wss://h.test", BadUrl("signed-login")),
        ("signed-login:https://user@h.test", BadUrl("signed-login")),
        (&"fixed-adapter:".repeat(1000), TooDeep),
    ] {
        assert_eq!(adapter.parse::<Adapter>(), Err(error), "{adapter}");
    }
}

#[test]
fn a_token_shows_nowhere() {
    let client = Client::in_realm("livekit:wss://h.test?access_token=hush&also=hush");
    assert_eq!(client.rooms.status().adapter, "livekit:wss://h.test?access_token=<hidden>");
    assert!(!format!("{:?} {:?}", client.rooms, client.events).contains("hush"));
}

fn at_realm_url() -> Client {
    let mut client = Client::new();
    client.act(|rooms, now| rooms.set_realm(now, Realm::from_url("http://realm.test:8000/").ok()));
    client
}

fn told(comms: Value) -> Client {
    let mut client = at_realm_url();
    client.answer(200, json!({ "configurations": { "realmName": "Hela" }, "comms": comms }));
    client
}

#[test]
fn about_is_fetched_before_login_and_rooms_wait_for_an_identity() {
    let mut client = Client::new();
    client.act(|rooms, now| {
        rooms.set_identity(now, None);
        rooms.set_realm(now, Realm::from_url(" https://realm.test/world/a.eth/about/ ").ok());
    });
    let about =
        json!({ "configurations": { "realmName": "Hela" }, "comms": { "adapter": LIVEKIT } });
    assert_eq!(client.answer(200, about).url, "https://realm.test/world/a.eth/about");
    assert!(matches!(&client.events[..], [RoomEvent::RealmKnown(realm)] if realm.name() == "Hela"));
    assert_eq!(client.rooms.status().connection_state, ConnectionState::WaitingIdentity);
    assert_eq!(client.attempts(), 0);

    client.act(|rooms, now| rooms.set_identity(now, Some(BOB)));
    assert_eq!(client.join().1, "first");
}

#[test]
fn adapter_beats_fixed_adapter_and_neither_means_offline() {
    for (comms, adapter) in [
        (json!({ "adapter": WORLD, "fixedAdapter": WS_ROOM }), WORLD),
        (json!({ "adapter": "", "fixedAdapter": WS_ROOM }), WS_ROOM),
        (json!({ "protocol": "v3" }), "offline:offline"),
        (Value::Null, "offline:offline"),
    ] {
        assert_eq!(told(comms).rooms.status().adapter, adapter);
    }
}

#[test]
fn a_realm_whose_rooms_we_cannot_use_still_has_a_name() {
    for comms in
        [json!({ "adapter": "simulator:x" }), json!({ "protocol": "v2", "adapter": WORLD })]
    {
        let mut client = told(comms);
        assert_eq!(client.rooms.realm().unwrap().name(), "Hela");
        assert_eq!((client.errors().len(), client.attempts()), (1, 0));
    }
}

#[test]
fn a_bad_about_is_reported_and_asked_for_again() {
    let mut client = at_realm_url();
    for (body, cause, pause) in [
        (b"<html>".to_vec(), "an answer that is not JSON", 5.0),
        (b"[".repeat(100_000), "an answer that is not JSON", 10.0),
        (vec![b' '; 2 << 20], "an answer of more than 1 MiB", 20.0),
        (b"{}".to_vec(), "an /about without a usable realmName", 40.0),
    ] {
        let id = client.request().id;
        client.input(id, RoomInput::Response { status: 200, retry_after: None, body: body.into() });
        assert_eq!(client.errors(), [RoomError::Protocol(cause)]);
        client.retries_after(pause);
    }
}

#[test]
fn the_about_of_a_realm_already_left_is_ignored() {
    let mut client = at_realm_url();
    let old = client.request().id;
    client.act(|rooms, now| rooms.set_realm(now, None));
    client.input(old, response(200, json!({ "configurations": { "realmName": "Hela" } })));
    assert!(client.is_closed(old) && client.events.is_empty());
}

#[test]
fn fault_28_a_realm_sends_our_signature_to_no_other_origin_and_only_suggests_pulse() {
    for (gatekeeper, is_honoured) in [
        ("http://REALM.test:8000/gate", true),
        ("http://realm.test:8001", false),
        ("https://realm.test:8000", false),
        ("http://realm.test:8000@other.test", false),
        (r"http://realm.test:8000\.other.test", false),
    ] {
        let mut client =
            told(json!({ "adapter": LIVEKIT, "gatekeeper": gatekeeper, "pulse": "relay.test:7" }));
        client.accept_join();
        client.enter("plaza");
        assert_eq!(client.attempts(), usize::from(is_honoured), "{gatekeeper}");
        let pulse = client.rooms.realm().unwrap().pulse_endpoint().unwrap();
        assert_eq!(pulse.to_string(), "relay.test:7");
    }
}

#[test]
fn a_realms_own_gatekeeper_beats_the_applications() {
    let mut client = told(json!({ "adapter": LIVEKIT, "gatekeeper": "http://realm.test:8000" }));
    client.enter("plaza");
    client.act(|rooms, now| rooms.set_gatekeeper(now, "https://gate.test".parse().ok()));
    assert_eq!(client.request().url, "http://realm.test:8000/get-scene-adapter");
    client.join();
    assert_eq!(client.commands, []);
}
