//! Whole players in real rooms: beside LiveKit's own client, and on the local realm.

use std::process::Command;

use pulse_core::Parcel;
use pulse_core::rooms::{CurrentScene, Realm, RoomEvent, RoomKind};
use pulse_core::text::Secret;
use pulse_server::realm::{LiveKitServer, LocalRealm};
use serde_json::json;

use super::server::{KEY, SECRET, Server, token};
use crate::drive::two_clients_chat_in;
use crate::player::{Player, guest, meet_and_part, realm_behind, today};
use crate::script::Script;
use crate::support::installed;

#[test]
#[ignore = "run by cargo xtask interop"]
fn chat_and_movement_cross_both_ways_with_livekits_own_client() {
    let server = Server::start();
    let url = format!("ws://{}", server.address);
    let (our_name, peer) = (guest(1).address().to_string(), guest(2).address());
    let adapter = format!("livekit:{url}?access_token={}", token(&our_name, 600));
    let mut ours = Player::join(guest(1), realm_behind(&adapter));

    // A clean environment, because that client would obey a proxy variable.
    let mut python = Command::new(installed("INTEROP_PYTHON"));
    python.env_clear().arg("../xtask/interop/livekit/participant.py");
    let mut theirs = Script::start(python.arg(url).arg(token(&peer.to_string(), 600)));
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
    let livekit = LiveKitServer::new(&format!("ws://{}", server.address), KEY, Secret::new(SECRET));
    let builder = LocalRealm::builder().livekit(livekit.unwrap());
    let realm = builder.bind("127.0.0.1:0".parse().unwrap()).unwrap();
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
