//! Against Decentraland's own ws-room server and signature verifiers.

use std::process::Command;
use std::time::Duration;

use pulse_core::UnixTime;
use pulse_core::identity::{Identity, PrivateKey, SignedFetch};
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::rooms::{RoomError, RoomEvent, RoomKind};
use pulse_core::text::Secret;
use serde_json::{Value, json};

use crate::player::{Player, guest, meet_and_part, realm_behind, today};
use crate::script::Script;
use crate::support::{installed, next, start};

/// The script, and its `host:port`.
fn counterpart() -> (Script, String) {
    let mut node = Command::new("node");
    node.arg("../xtask/interop/rooms/counterpart.js");
    let script = Script::start(node.env("NODE_PATH", installed("INTEROP_NODE_MODULES")));
    let host = format!("127.0.0.1:{}", script.next()["port"]);
    (script, host)
}

fn delegated_until(expires: UnixTime) -> Identity {
    let key = |byte| PrivateKey::from_bytes(&[byte; 32]).unwrap();
    Identity::delegate(&key(1), key(2), expires)
}

fn a_while_ago() -> UnixTime {
    UnixTime::from_millis(today().as_millis() - 120_000)
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn chat_and_movement_cross_a_ws_room() {
    let (_script, host) = counterpart();
    let join =
        |number| Player::join(guest(number), realm_behind(&format!("ws-room:ws://{host}/a")));
    meet_and_part(join(1), join(2));
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_second_login_kicks_the_first() {
    let (_script, host) = counterpart();
    let join = || Player::join(guest(1), realm_behind(&format!("ws-room:ws://{host}/a")));
    let (mut first, _second) = (join(), join());
    first.take("the kick", |e| matches!(e, RoomEvent::Stopped(RoomError::Kicked(_))).then_some(()));
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn the_ws_room_refuses_an_expired_identity() {
    let (_script, host) = counterpart();
    let realm = realm_behind(&format!("ws-room:ws://{host}/a"));
    let mut player = Player::new(delegated_until(a_while_ago()), realm);
    player.take("a failure", |event| matches!(event, RoomEvent::Failed { .. }).then_some(()));
    assert!(!player.rooms.is_connected(RoomKind::Realm));
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_signed_login_passes_both_verifiers_and_leads_to_a_room() {
    let (script, host) = counterpart();
    let realm = realm_behind(&format!("signed-login:http://{host}/worlds/Some.dcl.eth/comms"));
    let player = Player::join(guest(1), realm);
    let verdicts = script.next();
    assert_eq!(verdicts["older"], verdicts["newer"]);
    assert_eq!(verdicts["newer"]["wallet"], player.address().to_string());
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn fresh_chains_are_accepted_and_wrong_or_expired_ones_are_not() {
    let (mut script, _) = counterpart();
    let mut verdict = |identity: &Identity, signed: &str, payload: &str| {
        let chain: Value = serde_json::from_str(&identity.sign(signed).to_json()).unwrap();
        script.tell(&json!({ "payload": payload, "chain": chain }));
        script.next()
    };
    let lasting = delegated_until(today() + Duration::from_secs(600));
    for identity in (0..16).map(guest).chain([lasting]) {
        for payload in [format!("dcl-{}", today().as_millis()), "Zoë 👋\n\"quoted\"".into()] {
            let accepted = json!({ "wallet": identity.address().to_string() });
            assert_eq!(verdict(&identity, &payload, &payload), accepted);
        }
    }
    assert!(verdict(&guest(1), "dcl-1", "dcl-2")["refused"].is_string());
    assert!(verdict(&delegated_until(a_while_ago()), "dcl-1", "dcl-1")["refused"].is_string());
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn signed_requests_keep_their_metadata_and_hold_only_for_their_path_and_time() {
    let (script, host) = counterpart();
    let identity = guest(1);
    let metadata =
        json!({ "realmName": "Zoë's 👋", "isGuest": true, "realm": { "serverName": "A\\B" } });
    let post = |signed_path: &str, at: UnixTime| {
        let fetch = SignedFetch::new("POST", signed_path, &metadata.to_string(), at);
        let headers = fetch.headers(&identity.sign(fetch.payload()));
        let headers = headers.into_iter().map(|(name, value)| (name, Secret::new(value))).collect();
        let url = format!("http://{host}/Get-Scene-Adapter?unsigned=1");
        let answer = next(&mut start(RoomCommand::Http { method: "POST", url, headers }));
        assert!(matches!(answer, RoomInput::Response { .. }), "{answer:?}");
        script.next()
    };
    let accepted = json!({ "wallet": identity.address().to_string(), "metadata": metadata });
    assert_eq!(
        post("/Get-Scene-Adapter", today()),
        json!({ "older": accepted, "newer": accepted })
    );
    for verdicts in [post("/elsewhere", today()), post("/Get-Scene-Adapter", a_while_ago())] {
        assert!(
            ["older", "newer"].iter().all(|v| verdicts[v]["refused"].is_string()),
            "{verdicts}"
        );
    }
}
