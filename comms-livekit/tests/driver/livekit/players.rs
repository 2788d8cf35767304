//! Whole players in real rooms: beside LiveKit's own client, and on the local realm.

use std::process::Command;

use pulse_core::Parcel;
use pulse_core::rooms::{Channel, CurrentScene, Realm, RoomEvent, RoomKind};
use pulse_core::text::Secret;
use pulse_server::realm::{LiveKitServer, LocalRealm};
use serde_json::json;

use super::server::{KEY, SECRET, Server, token, token_for};
use crate::drive::two_clients_chat_in;
use crate::player::{Player, guest, meet_and_part, realm_behind, today};
use crate::script::Script;
use crate::support::installed;

fn python_client(server: &Server, token: &str) -> Script {
    // A clean environment, because that client would obey a proxy variable.
    let mut python = Command::new(installed("INTEROP_PYTHON"));
    python.env_clear().arg("../xtask/interop/livekit/participant.py");
    Script::start(python.arg(format!("ws://{}", server.address)).arg(token))
}

fn realm_on(server: &Server) -> LocalRealm {
    let livekit = LiveKitServer::new(&format!("ws://{}", server.address), KEY, Secret::new(SECRET));
    LocalRealm::builder().livekit(livekit.unwrap()).bind("127.0.0.1:0".parse().unwrap()).unwrap()
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn chat_and_movement_cross_both_ways_with_livekits_own_client() {
    let server = Server::start();
    let url = format!("ws://{}", server.address);
    let (our_name, peer) = (guest(1).address().to_string(), guest(2).address());
    let adapter = format!("livekit:{url}?access_token={}", token(&our_name, 600));
    let mut ours = Player::join(guest(1), realm_behind(&adapter));

    let mut theirs = python_client(&server, &token(&peer.to_string(), 600));
    assert_eq!(theirs.next(), json!({ "joined": [our_name] }));
    ours.expect(&RoomEvent::PeerJoined { room: RoomKind::Realm, peer });

    let days = today().as_millis() as f64 / 86_400_000.0 + 25_569.0;
    let chat = json!({ "message": "from Python 🐍", "timestamp": days });
    let step = json!({ "timestamp": 1, "position_x": 4.5, "position_y": 1, "position_z": -2 });
    for (reliable, kind, message) in [(true, "chat", chat), (false, "movement", step)] {
        let packet = json!({ kind: message, "protocol_version": 100 });
        theirs.tell(&json!({ "reliable": reliable, "packet": packet }));
    }
    assert_eq!(ours.hear_and_see(peer), ("from Python 🐍".into(), [4.5, 1.0, -2.0]));

    ours.say_and_walk("from Rust 🦀", [9.0, 0.5, 8.25]);
    let mut heard = Vec::new();
    let [chat, step] = ["chat", "movement"].map(|kind| {
        let line = ours.until(kind, |_| {
            heard.extend(theirs.poll());
            heard.iter().find(|line| line["packet"][kind].is_object()).cloned()
        });
        assert_eq!(line["from"], our_name);
        assert_eq!(line["reliable"], kind == "chat");
        assert_eq!(line["packet"]["protocol_version"], 100);
        line["packet"][kind].clone()
    });
    assert_eq!(chat["message"], "from Rust 🦀");
    assert!((chat["timestamp"].as_f64().unwrap() - days).abs() < 0.01);
    assert_eq!(
        ["x", "y", "z"].map(|axis| step[format!("position_{axis}")].clone()),
        [9.0, 0.5, 8.25]
    );
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn the_local_realm_hands_out_real_island_and_scene_rooms() {
    let server = Server::start();
    let realm = realm_on(&server);
    let [mut ann, bob] = [1, 2].map(|number| {
        let mut player = Player::join(guest(number), Realm::from_url(&realm.url()).unwrap());
        player.rooms.set_scene(player.now(), Some(CurrentScene::new("plaza", Parcel::new(0, 0))));
        player.until("the scene room", |p| p.rooms.is_connected(RoomKind::Scene).then_some(()));
        player
    });
    ann.expect(&RoomEvent::PeerJoined { room: RoomKind::Scene, peer: bob.address() });
    assert_eq!(server.admin("ListRooms", &json!({}))["rooms"].as_array().unwrap().len(), 2);
    meet_and_part(ann, bob);
    two_clients_chat_in(&realm);
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn private_and_community_chat_cross_both_ways_with_livekits_own_client() {
    let server = Server::start();
    let realm = realm_on(&server);
    let (us, peer) = (guest(1).address().to_string(), guest(2).address());
    let [mut friend, mut router] =
        [peer.to_string().as_str(), "message-router-test-0"].map(|identity| {
            python_client(&server, &token_for("private-messages@local", identity, 600))
        });
    assert!([&friend, &router].iter().all(|script| script.next()["joined"].is_array()));
    let mut ours = Player::join(guest(1), Realm::from_url(&realm.url()).unwrap());
    ours.rooms.set_private_chat(ours.now(), true);

    // The router goes second, so that it would show a private line that had reached it.
    for (theirs, channel, their_topic, our_topic) in [
        (&mut friend, Channel::Private(peer), peer.to_string(), us.as_str()),
        (&mut router, Channel::Community("7".into()), "community:7".into(), "community:7"),
    ] {
        ours.until("the chat room", |p| p.rooms.send_channel_chat(p.now(), &channel, "ping").ok());
        let line = ours.until("our line", |_| theirs.poll());
        assert_eq!((&line["topic"], &line["reliable"]), (&json!(their_topic), &json!(true)));
        assert_eq!(line["packet"]["chat"]["message"], "ping");

        for (topic, text) in [("another", "not for us"), (our_topic, "pong")] {
            let chat = json!({ "message": text, "forwarded_from": peer.to_string() });
            let packet = json!({ "chat": chat, "protocol_version": 100 });
            theirs.tell(&json!({ "reliable": true, "topic": topic, "to": [us], "packet": packet }));
        }
        let heard = ours.take("their line", |event| match event {
            RoomEvent::ChannelChat { channel, author, chat, .. } => {
                Some((channel.clone(), *author, chat.text().to_owned()))
            }
            _ => None,
        });
        assert_eq!(heard, (channel, peer, "pong".into()));
    }
}
