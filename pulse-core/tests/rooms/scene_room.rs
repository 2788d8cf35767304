//! The gatekeeper, the one scene room, and what scenes say through it.

use pulse_core::Bytes;
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{
    Message, PacketError, Recipients, SceneMessage, SceneMessageKind, Sender,
};
use pulse_core::rooms::{CurrentScene, Realm, RoomError, RoomEvent, RoomState, SendError};
use pulse_proto::rfc5::{WsPacket, ws_packet};
use serde_json::{Value, json};

use crate::harness::*;

fn binary(scene: &str, payload: impl Into<Bytes>) -> SceneMessage {
    SceneMessage::new(scene, SceneMessageKind::Binary, payload)
}

fn for_the_scene(client: &mut Client) -> Vec<Vec<u8>> {
    client.take(|event| match event {
        RoomEvent::SceneMessage { sender, message } => Some(message.for_scene(sender)),
        _ => None,
    })
}

fn ready(scene: &str, is_ready: bool) -> (String, bool) {
    (scene.into(), is_ready)
}

#[test]
fn the_request_is_the_one_that_all_three_verifiers_accepted() {
    let recorded = include_str!("../vectors/rooms/gatekeeper-request.json");
    let recorded: Value = serde_json::from_str(recorded).unwrap();
    let mut client = Client::in_realm(LIVEKIT);
    client.enter("bafkreiexample");
    let request = client.request();
    assert_eq!(request.url, "https://gate.test/get-scene-adapter");
    let ours = Value::from_iter(request.headers);
    // The first two links differ from the recording only in the case of the addresses they name.
    for name in ["x-identity-metadata", "x-identity-timestamp", "x-identity-auth-chain-2"] {
        assert_eq!(ours[name].as_str().unwrap(), recorded["headers"][name], "{name}");
    }
}

#[test]
fn no_gatekeeper_or_no_scene_means_no_request() {
    let mut client = Client::in_realm(LIVEKIT);
    client.accept_join();
    assert_eq!(client.attempts(), 0);
    client.act(|rooms, now| rooms.set_gatekeeper(now, None));
    client.enter("plaza");
    assert_eq!(client.attempts(), 0);
}

#[test]
fn walking_within_a_scene_keeps_its_room_and_an_empty_parcel_ends_it() {
    let (mut client, _, scene) = Client::in_both_rooms();
    client.act(|rooms, now| {
        rooms.set_scene(now, Some(CurrentScene::new("plaza", Default::default())))
    });
    assert_eq!(client.commands, []);
    client.act(|rooms, now| rooms.set_scene(now, None));
    assert_eq!(client.commands, [(scene, RoomCommand::Close)]);
    assert_eq!(client.readiness(), [ready("plaza", false)]);
}

#[test]
fn an_answer_or_a_connection_for_a_scene_already_left_is_discarded() {
    let mut client = Client::in_realm(LIVEKIT);
    client.accept_join();
    client.enter("first");
    let late_answer = client.request().id;
    client.enter("second");
    client.input(late_answer, response(200, json!({ "adapter": LIVEKIT })));
    assert_eq!(client.attempts(), 1);

    client.answer(200, json!({ "fixedAdapter": LIVEKIT }));
    let (late_room, _) = client.join();
    client.enter("third");
    client.input(late_room, RoomInput::Opened);
    client.admit();
    assert!(client.is_closed(late_answer) && client.is_closed(late_room));
    assert_eq!(client.readiness(), [ready("third", true)]);
}

#[test]
fn retries_double_to_a_minute_and_start_over_after_a_success() {
    let mut client = Client::in_realm(LIVEKIT);
    client.accept_join();
    client.enter("plaza");
    let stale = client.request().id;
    client.wait(20.0);
    assert!(client.is_closed(stale));
    for pause in [5.0, 10.0, 20.0, 40.0, 60.0] {
        client.retries_after(pause);
        client.answer(503, json!({}));
    }
    client.retries_after(60.0);
    let room = client.admit();
    client.fail(room);
    client.retries_after(5.0);
    assert_eq!(client.request().metadata()["sceneId"], "plaza");
}

#[test]
fn a_ban_is_final_until_the_scene_changes() {
    let (mut client, _, scene) = Client::in_both_rooms();
    let banned = |address: String| {
        RoomInput::RoomMetadata(json!({ "bannedAddresses": [address] }).to_string())
    };
    client.input(scene, banned(BOB.to_string()));
    assert!(matches!(&client.events[..], [RoomEvent::RoomMetadata { .. }]));
    client.input(scene, banned(client.me.address().to_string().to_uppercase()));
    client.wait(300.0);
    assert!(client.is_closed(scene) && client.attempts() == 0);
    assert_eq!(client.errors(), [RoomError::Banned]);

    client.enter("harbour");
    client.answer(403, json!({ "error": "banned" }));
    client.wait(300.0);
    assert_eq!(
        (client.attempts(), client.rooms.status().scene_room_state),
        (0, RoomState::Refused)
    );
}

#[test]
fn the_scene_hears_of_every_drop_and_of_the_room_only_after_its_players() {
    let (mut client, _, scene) = Client::in_both_rooms();
    client.input(scene, RoomInput::Reconnecting);
    client.input(scene, RoomInput::Opened);
    client.fail(scene);
    assert_eq!(
        client.readiness(),
        [ready("plaza", false), ready("plaza", true), ready("plaza", false)]
    );

    client.retries_after(5.0);
    client.answer(200, json!({ "adapter": WS_ROOM }));
    client.greet_ws_room(&[(1, BOB)]);
    let last = client.events.last_chunk().unwrap();
    assert!(matches!(
        last,
        [RoomEvent::PeerJoined { .. }, _, RoomEvent::SceneRoomReady { ready: true, .. }]
    ));
}

#[test]
fn scene_messages_count_only_in_the_room_of_their_scene() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    let service = format!("0x{:040x}", 0xff);
    for sender in
        [&BOB.to_string(), &service, "authoritative-server", "Authoritative-Server", "a-streamer"]
    {
        client.hear(realm, sender, &Message::Scene(binary("plaza", "wrong room")));
        client.hear(scene, sender, &Message::Scene(binary("harbour", "wrong scene")));
        client.hear(scene, sender, &Message::Scene(binary("plaza", "!")));
    }
    let expected = [format!("*{BOB}!"), format!("*{service}!"), "\x14authoritative-server!".into()];
    assert_eq!(for_the_scene(&mut client), expected.map(String::into_bytes));
}

#[test]
fn recipients_are_spelled_as_the_room_spells_them() {
    let (mut client, _, scene) = Client::in_both_rooms();
    let bob = format!("0x{}", "Bb".repeat(20));
    client.meet(scene, &bob);
    client.forget();
    let recipients = Recipients::only([BOB.into(), Sender::AuthoritativeServer]);
    client
        .act(|rooms, now| rooms.send_scene_message(now, binary("plaza", "hi"), &recipients))
        .unwrap();
    assert_eq!(client.commands.len(), 1);
    assert_eq!(client.sent(scene)[0].1, [&bob, "authoritative-server"]);
}

#[test]
fn a_message_that_cannot_travel_is_an_error() {
    let (mut client, ..) = Client::in_both_rooms();
    let mut send = |message| {
        client.act(|rooms, now| rooms.send_scene_message(now, message, &Recipients::EVERYONE))
    };
    assert_eq!(send(binary("plaza", vec![0; 13_269])), Ok(()));
    let too_long = send(binary("plaza", vec![0; 13_270]));
    assert!(matches!(too_long, Err(SendError::Packet(PacketError::TooLarge { size: 13_270, .. }))));
    assert_eq!(send(binary("harbour", "hi")), Err(SendError::NotConnected));
}

/// In a preview's ws-room as `address`, standing in `plaza`.
fn in_preview(
    address: pulse_core::Address,
    others: &[(u32, pulse_core::Address)],
) -> (Client, pulse_core::rooms::io::ConnectionId) {
    let mut client = Client::new();
    client.act(|rooms, now| {
        rooms.set_identity(now, Some(address));
        rooms.set_gatekeeper(now, "https://gate.test".parse().ok());
        rooms.set_realm(now, Some(Realm::from_adapter("LocalPreview", WS_ROOM.parse().unwrap())));
    });
    client.enter("plaza");
    let socket = client.greet_ws_room(others);
    assert_eq!((client.attempts(), client.readiness()), (0, vec![ready("plaza", true)]));
    client.forget();
    (client, socket)
}

#[test]
fn a_preview_asks_only_the_gatekeeper_named_for_previews() {
    let mut client = Client::new();
    client.rooms =
        client.rooms.with_preview_gatekeeper("https://preview-gate.test".parse().unwrap());
    client.act(|rooms, now| {
        rooms.set_realm(now, Some(Realm::from_adapter("LocalPreview", WS_ROOM.parse().unwrap())))
    });
    client.enter("b64-abc");
    assert_eq!(client.request().url, "https://preview-gate.test/get-scene-adapter");
}

/// The server here is the plain rfc5 kind, which sends everything to everyone.
#[test]
fn the_sdks_request_and_chunked_answer_arrive_intact_and_only_at_the_asker() {
    let recorded: Vec<Value> =
        serde_json::from_str(include_str!("../vectors/rooms/state-sync.json")).unwrap();
    let bytes = |entry: &Value| hex::decode(entry["hex"].as_str().unwrap()).unwrap();
    let holder = Client::new().me.address();
    let everyone = [(0, BOB), (1, holder), (2, CAROL)];
    let mut clients = everyone.map(|(_, address)| in_preview(address, &everyone));
    let mut say = |from: usize, entry: &Value| {
        let to = entry["to"].as_array().unwrap().iter().filter_map(Value::as_str);
        let (recipients, message) = (Recipients::parse(to).unwrap(), binary("plaza", bytes(entry)));
        let (sender, socket) = &mut clients[from];
        sender.act(|rooms, now| rooms.send_scene_message(now, message, &recipients)).unwrap();
        let [WsPacket { message: Some(ws_packet::Message::PeerUpdateMessage(update)) }] =
            &sender.frames(*socket)[..]
        else {
            panic!("not one update");
        };
        assert!(!update.unreliable);
        clients.each_mut().map(|(client, socket)| {
            client.ws_says(*socket, ws_update(from as u32, update.body.clone()));
            for_the_scene(client)
        })
    };

    let request = vec![bytes(&recorded[1])];
    assert_eq!(say(0, &recorded[0]), [vec![], request.clone(), request]);
    let as_delivered = |entry| vec![[format!("*{holder}").into_bytes(), bytes(entry)].concat()];
    assert_eq!(
        say(1, &recorded[2]),
        [as_delivered(&recorded[2]), vec![], as_delivered(&recorded[2])]
    );
    assert_eq!(recorded[3..].len(), 5);
    for chunk in &recorded[3..] {
        assert_eq!(say(1, chunk), [as_delivered(chunk), vec![], vec![]]);
    }
}
