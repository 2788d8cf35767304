//! What a stranger sends to the local realm's port: HTTP requests, and frames on its WebSockets.
//!
//! The routes need a real server, so this one target uses loopback. A panic on the server's thread
//! stops the fuzzer like any other.
#![cfg_attr(fuzzing, no_main)]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::LazyLock;
use std::time::Duration;

use prost::Message as _;
use pulse_core::identity::{Identity, SignedFetch};
use pulse_core::text::Secret;
use pulse_enet::clock;
use pulse_fuzz::script;
use pulse_proto::archipelago::{self, ClientPacket, ServerPacket, client_packet, server_packet};
use pulse_proto::rfc5::{self, WsPacket, ws_packet};
use pulse_server::realm::{LiveKitServer, LocalRealm, StatusRoutes};
use pulse_server::{Config, Server};
use serde_json::Value;
use tungstenite::{Message, WebSocket};

/// The actions: a request line, a header's line and a body, on three lines.
const REQUEST: u8 = 0;
/// The metadata of a correctly signed request to the gatekeeper.
const SIGNED: u8 = 1;
/// A frame for Archipelago or for a room. The first one opens the socket and signs in.
const ARCHIPELAGO: u8 = 2;
const ROOM: u8 = 3;
/// A frame on a new socket, which has not signed in.
const STRANGER: u8 = 4;

const MAX_STEPS: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(20);
const TOKEN: &str = "the-metrics-token";

static SERVERS: LazyLock<(LocalRealm, Server)> = LazyLock::new(|| {
    let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
    let relay = Server::bind(any_port, Config::new()).expect("loopback");
    let livekit = LiveKitServer::new("ws://livekit.test", "key", Secret::new("secret"));
    let realm = LocalRealm::builder()
        .pulse(([0; 4], 7777).into())
        .livekit(livekit.expect("a valid server"))
        .status(StatusRoutes::new(relay.monitor()).metrics_token(Secret::new(TOKEN)));
    (realm.bind(any_port).expect("loopback"), relay)
});

static GUEST: LazyLock<Identity> = LazyLock::new(|| Identity::guest([7; 32], clock::unix_time()));

pulse_fuzz::target!(sessions, check);

fn sessions() -> Vec<Vec<u8>> {
    let wallet = GUEST.address();
    let requests = [
        "GET /about\nHost: realm.test:8000\n".to_owned(),
        "GET /about\nHost: [::1]\n".to_owned(),
        "OPTIONS /about\nOrigin: https://page.test\n".to_owned(),
        "GET /metrics\nAuthorization: Bearer wrong\n".to_owned(),
        "GET /health\nAccept: */*\n".to_owned(),
        "GET /rooms/a%20b\nUpgrade: websocket\n".to_owned(),
        "GET /private-messages/token\nx-identity-timestamp: 1\n".to_owned(),
        "POST /get-scene-adapter\nx-identity-auth-chain-0: {}\n".to_owned(),
        format!("GET /users/{wallet}/bans\nAccept: */*\n"),
        format!("GET /lambdas/profiles/{wallet}\nAccept: */*\n"),
        format!("POST /lambdas/profiles\nAccept: */*\n{{\"ids\":[\"{wallet}\"]}}"),
    ];
    let position = Some(pulse_proto::common::Position { x: 8.0, y: 0.0, z: 8.0 });
    let beat = archipelago::Heartbeat { position, ..Default::default() };
    let update = rfc5::WsPeerUpdate { body: b"hello"[..].into(), ..Default::default() };
    let others = [
        (SIGNED, br#"{"realmName":"local","sceneId":"plaza"}"#.to_vec()),
        (ARCHIPELAGO, up(client_packet::Message::Heartbeat(beat))),
        (ROOM, ws(ws_packet::Message::PeerUpdateMessage(update))),
        (STRANGER, identification(ROOM)),
    ];
    let steps = requests.map(|request| (REQUEST, request.into_bytes())).into_iter().chain(others);
    steps.map(|step| script::write([step])).collect()
}

fn check(input: &[u8]) {
    let mut sockets = [None, None];
    for step in script::steps(input).take(MAX_STEPS) {
        // The realm may have closed a socket over an earlier frame, so sending may fail.
        let frame = || Message::binary(step.bytes.to_vec());
        match step.action % 5 {
            REQUEST => check_request(step.bytes),
            SIGNED => check_signed(&String::from_utf8_lossy(step.bytes)),
            STRANGER => _ = open(ARCHIPELAGO + step.action / 5 % 2).send(frame()),
            kind => {
                let socket = &mut sockets[usize::from(kind - ARCHIPELAGO)];
                _ = socket.get_or_insert_with(|| sign_in(kind)).send(frame());
            }
        }
    }
    for mut socket in sockets.into_iter().flatten() {
        _ = socket.close(None);
        while socket.read().is_ok() {}
    }
    assert!(exchange(b"GET /health", b"Accept: */*", b"").starts_with("HTTP/1.1 200"));
}

fn check_request(bytes: &[u8]) {
    let mut parts = bytes.splitn(3, |&byte| byte == b'\n');
    let [line, header, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let answer = exchange(line, header, body);
    let Some((head, body)) = answer.split_once("\r\n\r\n") else { return };
    assert_ne!(head.split(' ').nth(1), Some("500"), "{answer}");
    let has_token = String::from_utf8_lossy(header).contains(TOKEN);
    assert!(has_token || !body.contains("# TYPE "), "metrics without the token");
    if head.contains("content-type: application/json") && !body.is_empty() {
        serde_json::from_str::<Value>(body).expect("the answer is JSON");
    }
}

/// Whatever a wallet signs, it is refused or given a room whose URL a client can read.
fn check_signed(metadata: &str) {
    let metadata = metadata.replace(char::is_control, "");
    let request = SignedFetch::new("POST", "/get-scene-adapter", &metadata, clock::unix_time());
    let headers = request.headers(&GUEST.sign(request.payload()));
    let lines = Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}")));
    let answer = exchange(b"POST /get-scene-adapter", lines.join("\r\n").as_bytes(), b"");
    if let Some((_, body)) =
        answer.strip_prefix("HTTP/1.1 200").and_then(|it| it.split_once("\r\n\r\n"))
    {
        let body: Value = serde_json::from_str(body).expect("the answer is JSON");
        let adapter = body["adapter"].as_str().expect("it names an adapter");
        adapter.parse::<pulse_core::rooms::Adapter>().expect("a client can read it");
    } else {
        assert!(answer.starts_with("HTTP/1.1 4"), "{answer}");
    }
}

/// The answer, or as much of it as came before the realm closed the connection.
fn exchange(line: &[u8], header: &[u8], body: &[u8]) -> String {
    let length = format!(" HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
    let (mut stream, mut answer) = (connect(), Vec::new());
    let request = [line, length.as_bytes(), header, b"\r\n\r\n", body].concat();
    _ = stream.write_all(&request).and_then(|()| stream.read_to_end(&mut answer));
    String::from_utf8_lossy(&answer).into_owned()
}

fn connect() -> TcpStream {
    let stream = TcpStream::connect(SERVERS.0.local_addr()).expect("the realm is listening");
    stream.set_read_timeout(Some(TIMEOUT)).and(stream.set_nodelay(true)).expect("a live socket");
    stream
}

fn open(kind: u8) -> WebSocket<TcpStream> {
    let path = if kind == ROOM { "rooms/plaza" } else { "archipelago" };
    tungstenite::client(format!("ws://realm.test/{path}"), connect()).expect("it upgrades").0
}

fn sign_in(kind: u8) -> WebSocket<TcpStream> {
    let mut socket = open(kind);
    socket.send(Message::binary(identification(kind))).expect("a new socket is open");
    let frame = socket.read().expect("a challenge follows").into_data();
    let proof = if kind == ROOM {
        let message = WsPacket::decode(frame).ok().and_then(|packet| packet.message);
        let Some(ws_packet::Message::ChallengeMessage(it)) = message else { panic!("{message:?}") };
        let auth_chain_json = GUEST.sign(&it.challenge_to_sign).to_json();
        ws(ws_packet::Message::SignedChallengeForServer(rfc5::WsSignedChallenge {
            auth_chain_json,
        }))
    } else {
        let message = ServerPacket::decode(frame).ok().and_then(|packet| packet.message);
        let Some(server_packet::Message::ChallengeResponse(it)) = message else {
            panic!("{message:?}")
        };
        let auth_chain_json = GUEST.sign(&it.challenge_to_sign).to_json();
        up(client_packet::Message::SignedChallenge(archipelago::SignedChallengeMessage {
            auth_chain_json,
        }))
    };
    socket.send(Message::binary(proof)).expect("it waits for the proof");
    socket.read().expect("a welcome follows");
    socket
}

fn identification(kind: u8) -> Vec<u8> {
    let address = GUEST.address().to_string();
    if kind == ROOM {
        ws(ws_packet::Message::PeerIdentification(rfc5::WsIdentification { address }))
    } else {
        up(client_packet::Message::ChallengeRequest(archipelago::ChallengeRequestMessage {
            address,
        }))
    }
}

fn up(message: client_packet::Message) -> Vec<u8> {
    ClientPacket { message: Some(message) }.encode_to_vec()
}

fn ws(message: ws_packet::Message) -> Vec<u8> {
    WsPacket { message: Some(message) }.encode_to_vec()
}
