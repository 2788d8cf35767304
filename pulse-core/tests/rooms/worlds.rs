//! A world's own logins, its password, and a scene's authoritative server.

use pulse_core::WallClock;
use pulse_core::rooms::io::RoomInput;
use pulse_core::rooms::rfc4::{Message, ProfileResponse};
use pulse_core::rooms::{Realm, RoomEvent, RoomKind, Rooms};
use pulse_core::settings::DclEnv;
use pulse_core::text::Secret;
use serde_json::json;

use crate::harness::*;

const SERVER: &str = "authoritative-server";

fn in_locked_world() -> Client {
    let mut client = Client::new();
    let world = Realm::from_adapter("A.eth", WORLD.parse().unwrap());
    client.act(|rooms, now| {
        rooms.set_gatekeeper(now, Some("https://gate.test".parse().unwrap()));
        rooms.set_realm(now, Some(world.with_password(Secret::new("sesame"))));
    });
    client
}

#[test]
fn a_worlds_scene_room_comes_from_its_own_server_with_the_password() {
    let mut client = in_locked_world();
    client.admit();
    client.enter("b64-a/b=");
    let login = client.request();
    assert_eq!(login.url, "https://worlds.test/worlds/a.eth/scenes/b64-a%2Fb%3D/comms");
    assert_eq!(login.metadata()["secret"], "sesame");
}

#[test]
fn the_password_reaches_no_other_host() {
    let mut client = in_locked_world();
    client.answer(200, json!({ "fixedAdapter": "signed-login:https://elsewhere.test/login" }));
    client.act(|rooms, now| {
        rooms.set_private_chat(now, true);
        rooms.check_scene_access(now, "main", "plaza").unwrap();
    });
    for request in [(); 3].map(|()| client.request()) {
        assert!(
            !request.url.contains("worlds.test")
                && !request.metadata().to_string().contains("sesame")
        );
    }
}

#[test]
fn a_worlds_name_gives_its_url_in_lower_case() {
    let url = "https://worlds-content-server.decentraland.org/world/myworld.dcl.eth";
    assert_eq!(Realm::world(" MyWorld.dcl.eth", DclEnv::default()), Realm::from_url(url));
}

#[test]
fn a_scenes_server_joins_that_scenes_room_and_no_other() {
    let mut client = Client::new();
    client.rooms = Rooms::new(1, WallClock::new(client.now, TODAY)).as_scene_server();
    let me = client.me.address();
    client.act(|rooms, now| {
        rooms.set_identity(now, Some(me));
        rooms.set_gatekeeper(now, Some("https://gate.test".parse().unwrap()));
        rooms.set_realm(now, Some(Realm::from_adapter("main", ARCHIPELAGO.parse().unwrap())));
    });
    client.enter("plaza");
    assert_eq!(client.attempts(), 1);
    let login = client.request();
    assert_eq!(login.url, "https://gate.test/get-server-scene-adapter");
    assert_eq!(
        (&login.metadata()["realm"]["serverName"], &login.metadata()["sceneId"]),
        (&json!("main"), &json!("plaza"))
    );
}

#[test]
fn a_player_is_told_of_the_scenes_server_and_gives_it_a_profile() {
    let (mut client, _, scene) = Client::in_both_rooms();
    let me = client.me.address();
    let profile = ProfileResponse::new(
        json!({ "name": "Ada", "version": 1, "ethAddress": me }).to_string(),
        "",
    )
    .unwrap();
    client.act(|rooms, now| rooms.set_profile(now, 1, Some(profile.clone()))).unwrap();
    client.meet(scene, SERVER);
    client.hear(scene, SERVER, &Message::ProfileRequest { address: me, version: 1 });
    client.wait(1.0);
    let answer = (Message::ProfileResponse(profile), vec![SERVER.to_owned()]);
    assert!(client.sent(scene).contains(&answer));

    client.input(scene, RoomInput::ParticipantLeft(SERVER.into()));
    let presence = client.take(|event| match event {
        RoomEvent::SceneServer { room: RoomKind::Scene, is_present, .. } => Some(is_present),
        _ => None,
    });
    assert_eq!(presence, [true, false]);
}
