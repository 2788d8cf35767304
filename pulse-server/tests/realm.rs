//! The realm's plain HTTP, spoken by hand.
#![cfg(feature = "realm")]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a test helper is a failed test")]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use pulse_core::UnixTime;
use pulse_core::identity::{Identity, SignedFetch};
use pulse_core::text::Secret;
use pulse_enet::clock::unix_time;
use pulse_server::realm::{LiveKitServer, LocalRealm, RealmBuilder, RealmError, StatusRoutes};
use pulse_server::swarm::{Layout, Swarm};
use pulse_server::{BanList, Config, Server};
use serde_json::{Value, json};
use tracing::span;

fn start(builder: RealmBuilder) -> LocalRealm {
    builder.bind("127.0.0.1:0".parse().unwrap()).unwrap()
}

fn connect(realm: &LocalRealm) -> TcpStream {
    let stream = TcpStream::connect(realm.local_addr()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

fn ask(realm: &LocalRealm, line: &str, headers: &[(String, String)]) -> (u16, String) {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (mut stream, mut reply) = (connect(realm), String::new());
    stream.write_all(format!("{line} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn ask_gatekeeper(realm: &LocalRealm, metadata: Value, at: UnixTime) -> (u16, Value) {
    let request = SignedFetch::new("POST", "/get-scene-adapter", &metadata.to_string(), at);
    let headers = request.headers(&visitor().sign(request.payload()));
    let (status, body) = ask(realm, "POST /get-scene-adapter", &headers);
    (status, serde_json::from_str(&body).unwrap())
}

fn visitor() -> Identity {
    Identity::guest([1; 32], unix_time())
}

#[test]
fn about_speaks_of_the_host_the_client_used() {
    let realm = start(LocalRealm::builder().name("Hela").pulse("0.0.0.0:7777".parse().unwrap()));
    let own = realm.local_addr().to_string();
    for (given, host, pulse) in [
        ("realm.test:81", "realm.test:81", "realm.test:7777"),
        ("[::1]", "[::1]", "[::1]:7777"),
        ("a/b?c", &own, "127.0.0.1:7777"),
    ] {
        let (status, body) = ask(&realm, "GET /about", &[("host".into(), given.into())]);
        let about: Value = serde_json::from_str(&body).unwrap();
        assert_eq!((status, &about["configurations"]["realmName"]), (200, &json!("Hela")));
        assert_eq!(
            about["comms"]["adapter"],
            format!("archipelago:archipelago:ws://{host}/archipelago")
        );
        assert_eq!(about["comms"]["gatekeeper"], format!("http://{host}/get-scene-adapter"));
        assert_eq!(about["comms"]["pulse"], pulse);
    }
}

#[test]
fn text_routes_share_the_port() {
    let realm = start(LocalRealm::builder().text_route("/health", || "ok\n".into()));
    assert_eq!(ask(&realm, "GET /health?verbose", &[]), (200, "ok\n".into()));
    for (line, status) in [("POST /health", 405), ("GET /nothing", 404), ("GET /rooms/a", 400)] {
        assert_eq!(ask(&realm, line, &[]).0, status, "{line}");
    }
}

#[test]
fn the_gatekeeper_gives_each_scene_a_room_and_says_why_it_refuses() {
    let realm = start(LocalRealm::builder());
    let scene = |id: &str| json!({ "realmName": "local", "sceneId": id });
    let [a, again, b] =
        ["a/../?é", "a/../?é", "b"].map(|id| ask_gatekeeper(&realm, scene(id), unix_time()));
    assert!(a.0 == 200 && b.0 == 200 && a == again && a != b);

    let stale = UnixTime::from_millis(unix_time().as_millis() - 120_000);
    for (metadata, at, status, hint) in [
        (scene(""), unix_time(), 400, "sceneId"),
        (json!({ "sceneId": "a" }), unix_time(), 401, "realmName"),
        (scene("a"), stale, 401, "clock"),
    ] {
        let (answered, body) = ask_gatekeeper(&realm, metadata, at);
        assert!(answered == status && body["error"].as_str().unwrap().contains(hint), "{body}");
    }
    assert_eq!(ask(&realm, "POST /get-scene-adapter", &[]).0, 401);
}

#[test]
fn with_livekit_the_token_is_for_the_signer_and_one_room() {
    let server = LiveKitServer::new("ws://127.0.0.1:7880", "key", Secret::new("secret")).unwrap();
    let realm = start(LocalRealm::builder().livekit(server));
    let (_, answer) =
        ask_gatekeeper(&realm, json!({ "realmName": "local", "sceneId": "a" }), unix_time());
    let token = answer["adapter"]
        .as_str()
        .unwrap()
        .strip_prefix("livekit:ws://127.0.0.1:7880?access_token=");
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.unwrap().split('.').nth(1).unwrap()).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!([&claims["iss"], &claims["sub"]], [&json!("key"), &json!(visitor().address())]);
    assert!(claims["video"]["room"].as_str().unwrap().starts_with("scene-"));
    assert!(claims["exp"].as_u64().unwrap() <= unix_time().as_millis() / 1000 + 300);
}

/// Reads until the realm hangs up, which it must do without an answer and in good time.
fn expect_hang_up(mut stream: TcpStream) {
    match stream.read(&mut [0; 16]) {
        Ok(read) => assert_eq!(read, 0),
        Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset),
    }
}

#[test]
fn an_endless_or_unfinished_request_is_cut_off_and_others_are_served_meanwhile() {
    let realm = start(LocalRealm::builder());
    let (mut endless, mut unfinished) = (connect(&realm), connect(&realm));
    unfinished.write_all(b"GET /about HTTP/1.1\r\n").unwrap();
    let huge = format!("GET /about HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(100_000));
    endless.write_all(huge.as_bytes()).ok();
    assert_eq!(ask(&realm, "GET /about", &[]).0, 200);
    let mut status = [0; 12];
    endless.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 431");
    expect_hang_up(unfinished);
}

#[test]
fn stopping_closes_connections_and_frees_the_port() {
    let realm = start(LocalRealm::builder());
    let (address, open) = (realm.local_addr(), connect(&realm));
    assert!(matches!(LocalRealm::builder().bind(address), Err(RealmError::Bind { .. })));
    realm.stop();
    expect_hang_up(open);
    LocalRealm::builder().bind(address).unwrap();
}

#[test]
fn bad_settings_are_named_before_anything_starts() {
    let builder = LocalRealm::builder;
    for (builder, hint) in [
        (builder().name(""), "name"),
        (builder().islands(80.0, 64.0, 100), "islands"),
        (builder().islands(f32::NAN, 64.0, 100), "islands"),
        (builder().text_route("health", String::new), "\"health\""),
        (builder().text_route("/about", String::new), "\"/about\""),
        (builder().public_url("example.test"), "https://"),
        (builder().public_url("https://ann:secret@example.test"), "no user name"),
        (builder().public_url("https://example.test/{a}"), "path"),
        (builder().public_url("https://example.test/a/../b"), "path"),
        (builder().public_url("https://example.test/a?b"), "query"),
        (builder().public_url("https://example.test/rooms"), "the realm's own"),
    ] {
        let error = builder.bind("127.0.0.1:0".parse().unwrap()).unwrap_err();
        assert!(error.to_string().contains(hint), "{error}");
    }
    for (url, key, hint) in
        [("localhost:7880", "k", "URL"), ("ws://", "k", "URL"), ("ws://h", "", "key")]
    {
        let error = LiveKitServer::new(url, key, Secret::new("s")).unwrap_err();
        assert!(error.to_string().contains(hint), "{error}");
    }
}

#[test]
fn behind_a_proxy_every_address_is_public_and_signatures_cover_the_public_path() {
    let builder = LocalRealm::builder().pulse("0.0.0.0:7777".parse().unwrap());
    let realm = start(builder.public_url("HTTPS://Example.test/realms/one/"));
    let base = "example.test/realms/one";
    // The proxy strips the path, or passes it on.
    for passed_on in ["", "/realms/one"] {
        let about = ask(&realm, &format!("GET {passed_on}/about"), &[]).1;
        let comms = &about.parse::<Value>().unwrap()["comms"];
        assert_eq!(comms["adapter"], format!("archipelago:archipelago:wss://{base}/archipelago"));
        assert_eq!(comms["gatekeeper"], format!("https://{base}/get-scene-adapter"));
        assert_eq!(comms["pulse"], "example.test:7777");

        let post = |signed_path: &str| {
            let metadata = r#"{"realmName":"local","sceneId":"a"}"#;
            let request = SignedFetch::new("POST", signed_path, metadata, unix_time());
            let headers = request.headers(&visitor().sign(request.payload()));
            ask(&realm, &format!("POST {passed_on}/get-scene-adapter"), &headers)
        };
        let (status, answer) = post("/realms/one/get-scene-adapter");
        assert!(status == 200 && answer.contains(&format!("ws-room:wss://{base}/rooms/scene-")));
        assert_eq!(post("/realms/two/get-scene-adapter").0, 401);
    }
}

#[test]
fn a_public_pulse_address_replaces_the_inner_one() {
    let builder = LocalRealm::builder().public_pulse("play.test:30777".parse().unwrap());
    let realm = start(builder.pulse("0.0.0.0:7777".parse().unwrap()));
    let about: Value = ask(&realm, "GET /about", &[]).1.parse().unwrap();
    assert_eq!(about["comms"]["pulse"], "play.test:30777");
}

#[test]
fn the_gatekeeper_refuses_a_banned_wallet_until_the_ban_is_lifted() {
    let realm = start(LocalRealm::builder().bans(BanList::from_iter([visitor().address()])));
    let scene = json!({ "realmName": "local", "sceneId": "a" });
    assert_eq!(ask_gatekeeper(&realm, scene.clone(), unix_time()).0, 403);
    realm.set_bans(BanList::default());
    assert_eq!(ask_gatekeeper(&realm, scene, unix_time()).0, 200);
}

#[test]
fn health_follows_the_relay_and_metrics_need_the_whole_token() {
    let relay = Server::bind("127.0.0.1:0".parse().unwrap(), Config::new()).unwrap();
    let routes = StatusRoutes::new(relay.monitor()).metrics_token(Secret::new("sesame"));
    let realm = start(LocalRealm::builder().status(routes).public_url("http://a.test/b"));
    let metrics =
        |value: &str| ask(&realm, "GET /metrics", &[("authorization".into(), value.into())]);
    for wrong in ["", "Bearer", "Bearer ", "Bearer sesam", "Bearer sesame2", "Basic sesame"] {
        assert_eq!(metrics(wrong).0, 401, "{wrong}");
    }
    assert_eq!(ask(&realm, "GET /b/metrics", &[]).0, 401);
    assert!(metrics("bearer sesame").1.contains("dcl_pulse_active_peers"));
    assert_eq!(ask(&realm, "GET /health", &[]), (200, "ok\n".into()));
    relay.stop().unwrap();
    assert_eq!(ask(&realm, "GET /health", &[]).0, 503);
}

#[test]
fn profiles_are_served_singly_and_in_batches_as_a_catalyst_serves_them() {
    let (realm, ada) = (start(LocalRealm::builder()), visitor().address());
    let post = |body: String| {
        let (mut stream, mut reply) = (connect(&realm), String::new());
        let head = format!("POST /lambdas/profiles HTTP/1.1\r\ncontent-length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        // A body that is refused may be left unread, which resets the connection after the answer.
        let _ = stream.read_to_string(&mut reply);
        (reply[9..12].to_owned(), reply.split_once("\r\n\r\n").unwrap().1.parse::<Value>().unwrap())
    };
    let single = format!("GET /lambdas/profiles/{ada}");
    assert_eq!(ask(&realm, &single, &[]).0, 404);
    realm.set_profile(ada, &pulse_core::profile::Profile::new("Ada"));
    let entry: Value = ask(&realm, &single, &[]).1.parse().unwrap();
    assert_eq!(
        (&entry["avatars"][0]["name"], &entry["avatars"][0]["ethAddress"]),
        (&json!("Ada"), &json!(ada))
    );

    let ids =
        json!({ "ids": [ada.to_string().to_uppercase(), ada, format!("0x{}", "1".repeat(40)), 7] });
    assert_eq!(post(ids.to_string()), ("200".into(), json!([entry])));
    let too_many = json!({ "ids": vec![ada; 501] }).to_string();
    let statuses = ["nonsense".into(), too_many, " ".repeat(65_537)].map(|body| post(body).0);
    assert_eq!(statuses, ["400", "400", "413"]);
}

#[test]
fn private_chat_needs_livekit_and_a_signature() {
    const PATH: &str = "/private-messages/token";
    let request = SignedFetch::new("GET", PATH, "{}", unix_time());
    let (line, headers) =
        (format!("GET {PATH}"), request.headers(&visitor().sign(request.payload())));
    assert_eq!(ask(&start(LocalRealm::builder()), &line, &headers).0, 404);
    let server = LiveKitServer::new("ws://127.0.0.1:7880", "key", Secret::new("secret")).unwrap();
    let realm = start(LocalRealm::builder().livekit(server));
    assert_eq!(ask(&realm, &line, &[]).0, 401);
    assert!(ask(&realm, &line, &headers).1.contains("livekit:ws://127.0.0.1:7880?access_token="));
}

/// A log that holds up the first relay thread to write to it, until it is sent something.
struct StuckLog(Mutex<Option<Receiver<()>>>);

impl tracing::Subscriber for StuckLog {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("pulse_server::relay")
    }

    fn event(&self, _: &tracing::Event<'_>) {
        let release = self.0.lock().unwrap().take();
        release.map(|release| release.recv());
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn health_fails_while_one_thread_of_the_relay_is_stuck() {
    let relay = Server::bind("127.0.0.1:0".parse().unwrap(), Config::new().threads(2)).unwrap();
    let (release, released) = channel();
    tracing::subscriber::set_global_default(StuckLog(Mutex::new(Some(released)))).unwrap();
    let realm = start(LocalRealm::builder().status(StatusRoutes::new(relay.monitor())));
    let realm_name = "main".parse().unwrap();
    let mut bot = Swarm::new(relay.local_addr().into(), realm_name, Layout::Dense, 1).unwrap();
    let mut becomes = |status, text: &str| {
        (0..600).any(|_| {
            bot.run_for(Duration::from_millis(100)).unwrap();
            ask(&realm, "GET /health", &[]) == (status, text.into())
        })
    };
    assert!(becomes(503, "a thread of the relay is stuck\n"));
    release.send(()).unwrap();
    assert!(becomes(200, "ok\n"));
}
