//! The answers with which the gatekeeper and the worlds service turn a player away. The statuses and
//! the words that tell them apart are those in the services' source.

use std::time::Duration;

use pulse_core::rooms::io::RoomInput;
use pulse_core::rooms::{Refusal, RoomError, RoomEvent, RoomKind, SceneAccess, SendError};
use serde_json::{Value, json};

use crate::harness::*;

fn final_answers() -> [(u16, Value, Refusal); 8] {
    [
        (403, "User is banned from this scene", Refusal::Banned),
        (403, "Access denied, platform-banned user", Refusal::WalletBanned),
        (401, "Access denied, deny-listed wallet", Refusal::WalletBanned),
        (401, "Access denied, not authorized to access this world", Refusal::NoAccess),
        (401, "You are banned from world a.eth", Refusal::Banned),
        (401, "You are not allowed to access world a.eth", Refusal::NoAccess),
        (403, "You are not allowed to access world a.eth", Refusal::Password),
        (404, "World a.eth was not found", Refusal::NotFound),
    ]
    .map(|(status, error, refusal)| (status, json!({ "error": error }), refusal))
}

/// A bad signature at either service, a full world, and a proxy in front of a restart.
fn passing_answers() -> [(u16, Value); 5] {
    [
        (401, json!({ "error": "Access denied, invalid signed-fetch request" })),
        (
            401,
            json!({ "error": "Expired signature", "message": "This endpoint requires a signature" }),
        ),
        (503, json!({ "error": "World a.eth is at capacity" })),
        (404, Value::Null),
        (200, json!({})),
    ]
}

fn refusals(client: &mut Client) -> Vec<(RoomKind, Option<String>, Refusal)> {
    client.take(|event| match event {
        RoomEvent::Refused { room, scene_id, refusal, .. } => Some((room, scene_id, refusal)),
        _ => None,
    })
}

fn accesses(client: &mut Client) -> Vec<(String, SceneAccess)> {
    client.take(|event| match event {
        RoomEvent::SceneAccess { scene_id, access, .. } => Some((scene_id, access)),
        _ => None,
    })
}

#[test]
fn a_refusal_is_one_typed_event_and_is_not_retried() {
    for (status, body, refusal) in final_answers() {
        let mut client = Client::in_realm(WORLD);
        client.enter("plaza");
        client.answer(status, body.clone());
        client.answer(status, body.clone());
        client.wait(600.0);
        let scene = (RoomKind::Scene, Some("plaza".into()), refusal);
        assert_eq!(refusals(&mut client), [(RoomKind::Realm, None, refusal), scene], "{body}");
        assert_eq!(client.attempts(), 0, "{body}");
    }
}

#[test]
fn a_passing_failure_is_retried_with_backoff_and_shows_in_the_status() {
    for (status, body) in passing_answers() {
        let mut client = Client::in_realm(WORLD);
        for pause in [5.0, 10.0, 20.0] {
            client.answer(status, body.clone());
            client.retries_after(pause);
        }
        assert_eq!(refusals(&mut client), [], "{body}");
        assert!(client.rooms.status().service_errors.contains_key("realm_room"));
        client.admit();
        assert!(client.rooms.status().service_errors.is_empty());
    }
}

#[test]
fn a_rate_limit_is_waited_out() {
    let mut client = Client::in_realm(WORLD);
    let (login, retry_after) = (client.request().id, Some(Duration::from_secs(60)));
    client.input(login, RoomInput::Response { status: 429, retry_after, body: "{}".into() });
    client.retries_after(60.0);
}

#[test]
fn the_access_check_answers_once_and_joins_nothing() {
    let refused =
        final_answers().map(|(status, body, it)| (status, body, SceneAccess::Refused(it)));
    let allowed = (200, json!({ "adapter": LIVEKIT }), SceneAccess::Allowed);
    for (status, body, access) in refused.into_iter().chain([allowed]) {
        let (mut client, ..) = Client::in_both_rooms();
        client.act(|rooms, now| rooms.check_scene_access(now, "other", "harbour")).unwrap();
        let request = client.answer(status, body);
        assert_eq!(request.url, "https://gate.test/get-scene-adapter");
        assert_eq!(
            (&request.metadata()["realmName"], &request.metadata()["sceneId"]),
            (&json!("other"), &json!("harbour"))
        );
        client.wait(100.0);
        assert_eq!(
            (accesses(&mut client), client.attempts()),
            (vec![("harbour".into(), access)], 0)
        );
    }
}

#[test]
fn access_checks_are_bounded_and_time_out() {
    let (mut client, ..) = Client::in_both_rooms();
    let outcomes =
        [(); 17].map(|()| client.act(|rooms, now| rooms.check_scene_access(now, "main", "a")));
    assert_eq!(outcomes[15..], [Ok(()), Err(SendError::Backlog)]);
    client.wait(20.0);
    assert_eq!(
        accesses(&mut client),
        vec![("a".into(), SceneAccess::Unknown(RoomError::Timeout)); 16]
    );
}
