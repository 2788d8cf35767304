//! What realms, gatekeepers, profile services, Archipelago, ws-rooms and LiveKit send, through the whole client.
#![cfg_attr(fuzzing, no_main)]

use pulse_core::Bytes;
use pulse_core::rooms::PacketFilter;
use pulse_core::rooms::io::{LeaveReason, RoomInput};
use pulse_fuzz::packets::{self, SENDER};
use pulse_fuzz::script::{self, Step};
use pulse_fuzz::watched::Watched;
use pulse_proto::archipelago::{self, server_packet::Message as Islands};
use pulse_proto::prost::Message as _;
use pulse_proto::rfc5::{self, ws_packet::Message as Ws};
use serde_json::json;

pulse_fuzz::target!(every_adapter, check);

// An action's low four bits are one of these. The high four pick a connection, newest first.
const ANSWER: u8 = 0;
const OPENED: u8 = 1;
const FRAME: u8 = 2;
const DATA: u8 = 3;
const PARTICIPANT: u8 = 4;
const PARTICIPANT_LEFT: u8 = 5;
const REFUSAL: u8 = 6;
const RECONNECTING: u8 = 7;
const METADATA: u8 = 8;
const LEFT: u8 = 9;
const FAILED: u8 = 10;
const TOPIC_DATA: u8 = 12;
const ROUTED_DATA: u8 = 13;
const SECOND_NEWEST: u8 = 1 << 4;
/// This whole action turns on private chat and raw packets.
const OPT_IN: u8 = 0xff;

const LIVEKIT: &str = "livekit:wss://livekit.test?access_token=token";

fn every_adapter() -> [Vec<u8>; 6] {
    let answer = |body: serde_json::Value| (ANSWER, body.to_string().into_bytes());
    let about = |adapter: &str, gatekeeper: Option<&str>| {
        let comms = json!({"protocol": "v3", "adapter": adapter, "gatekeeper": gatekeeper});
        answer(json!({"configurations": {"realmName": "main"}, "comms": comms}))
    };
    let opened = || (OPENED, Vec::new());
    let talk = |room: u8| {
        let data = packets::all().into_iter().map(move |packet| (DATA | room, packet));
        [(OPENED | room, Vec::new()), (PARTICIPANT | room, b"{}".to_vec())].into_iter().chain(data)
    };
    let ws = |message| (FRAME, rfc5::WsPacket { message: Some(message) }.encode_to_vec());
    let islands = |m| (FRAME, archipelago::ServerPacket { message: Some(m) }.encode_to_vec());
    let challenge_to_sign = String::from("dcl-1");

    let ws_room = [
        about("ws-room:ws://realm.test/room", None),
        opened(),
        ws(Ws::ChallengeMessage(rfc5::WsChallengeRequired {
            challenge_to_sign: challenge_to_sign.clone(),
            ..Default::default()
        })),
        ws(Ws::WelcomeMessage(rfc5::WsWelcome { alias: 9, ..Default::default() })),
        ws(Ws::PeerJoinMessage(rfc5::WsPeerJoin { alias: 1, address: SENDER.to_string() })),
    ];
    let updates = packets::all().into_iter().map(|packet| {
        let update = rfc5::WsPeerUpdate { from_alias: 1, body: packet.into(), unreliable: false };
        ws(Ws::PeerUpdateMessage(update))
    });
    let leave = ws(Ws::PeerLeaveMessage(rfc5::WsPeerLeave { alias: 1 }));
    let island = [
        about("archipelago:wss://realm.test/ws", None),
        opened(),
        islands(Islands::ChallengeResponse(archipelago::ChallengeResponseMessage {
            challenge_to_sign,
            ..Default::default()
        })),
        islands(Islands::Welcome(Default::default())),
        islands(Islands::IslandChanged(archipelago::IslandChangedMessage {
            island_id: "I1".into(),
            conn_str: LIVEKIT.into(),
            ..Default::default()
        })),
    ];
    let admission = || answer(json!({"adapter": LIVEKIT}));
    let world = [about("signed-login:https://realm.test/comms", None), admission()];
    let scene_room = [about(LIVEKIT, Some("https://realm.test/gate")), admission()];
    let catalyst = answer(json!({
        "configurations": {"realmName": "main"},
        "comms": {"adapter": LIVEKIT},
        "lambdas": {"publicUrl": "https://realm.test/lambdas"},
    }));
    let profiles =
        answer(json!([{"avatars": [{"name": "Ada", "version": 9, "ethAddress": SENDER}]}]));
    // The request for profiles leaves half a second after the start.
    let pause = vec![(METADATA, Vec::new()); 10];
    let catalyst = [catalyst].into_iter().chain(talk(0).take(2)).chain(pause).chain([profiles]);
    let named =
        play(&script::write(catalyst.clone())).client.peers().map(|it| it.name().to_owned()).next();
    assert_eq!(named.as_deref(), Some("Ada"));
    let private = [(OPT_IN, Vec::new()), admission(), opened()];
    let private = private.into_iter().chain(
        packets::all()
            .into_iter()
            .flat_map(|packet| [(TOPIC_DATA, packet.clone()), (ROUTED_DATA, packet)]),
    );
    let seeds = [
        script::write(catalyst.chain(talk(0))),
        script::write(ws_room.into_iter().chain(updates).chain([leave])),
        script::write(island.into_iter().chain(talk(0))),
        script::write(world.into_iter().chain(talk(0))),
        script::write(
            scene_room.into_iter().chain(talk(0)).chain(talk(SECOND_NEWEST)).chain(private),
        ),
        script::write([about(LIVEKIT, None)].into_iter().chain(talk(0))),
    ];
    for (number, seed) in seeds.iter().enumerate() {
        assert!(play(seed).has_drawn, "seed {number} shows nobody");
    }
    seeds
}

fn room_input(step: Step<'_>) -> RoomInput {
    let (bytes, text) = (Bytes::copy_from_slice(step.bytes), String::from_utf8_lossy(step.bytes));
    let (number, sender) = (step.bytes.first().copied().unwrap_or(0), SENDER.to_string());
    match step.action & 0xf {
        ANSWER => RoomInput::Response { status: 200, retry_after: None, body: bytes },
        REFUSAL => {
            let (status, body) = (300 + u16::from(number), bytes.slice(bytes.len().min(1)..));
            RoomInput::Response { status, retry_after: Some(step.pause), body }
        }
        OPENED => RoomInput::Opened,
        FRAME => RoomInput::Frame(bytes),
        DATA => RoomInput::Data { sender, bytes },
        PARTICIPANT => RoomInput::Participant { identity: sender, metadata: text.into() },
        PARTICIPANT_LEFT => RoomInput::ParticipantLeft(sender),
        RECONNECTING => RoomInput::Reconnecting,
        METADATA => RoomInput::RoomMetadata(text.into()),
        LEFT => {
            use LeaveReason::*;
            let reasons = [DuplicateIdentity, Removed, RoomClosed, ServerShutdown, Unauthorized];
            RoomInput::Left(reasons.get(usize::from(number)).copied().unwrap_or(Other(0)))
        }
        FAILED => RoomInput::Failed(text.into()),
        11 => RoomInput::Participant { identity: text.into(), metadata: String::new() },
        TOPIC_DATA => {
            RoomInput::TopicData { sender, topic: format!("0x{}", "aa".repeat(20)), bytes }
        }
        ROUTED_DATA => RoomInput::TopicData {
            sender: "message-router-0".into(),
            topic: "community:c".into(),
            bytes,
        },
        14 => RoomInput::UnreliableData { sender, bytes },
        _ => RoomInput::Data { sender: format!("0x{}", "cc".repeat(20)), bytes },
    }
}

fn check(input: &[u8]) {
    play(input).leave();
}

fn play(input: &[u8]) -> Watched {
    let mut watched = Watched::joining("https://realm.test");
    for step in script::steps(input) {
        if step.action == OPT_IN {
            watched.client.set_private_chat(watched.now, true);
            watched.client.set_packet_filter(watched.now, PacketFilter::All);
            watched.wait(step.pause);
            continue;
        }
        let newest_first = watched.connections.iter().rev();
        if let Some(&connection) = newest_first.cycle().nth(usize::from(step.action >> 4)) {
            let input = room_input(step);
            if let RoomInput::Response { .. } | RoomInput::Left(_) | RoomInput::Failed(_) = input {
                watched.connections.retain(|&open| open != connection);
            }
            watched.client.handle_room_input(watched.now, connection, input);
        }
        watched.wait(step.pause);
    }
    watched
}
