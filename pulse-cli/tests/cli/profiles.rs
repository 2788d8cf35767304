//! Names and wearables from a lambdas service: the local realm's, and through the scene SDK's preview.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use pulse_client::{Address, identity};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Running, Serving, finish};

/// A realm that serves the profile of one wallet, whose identity is in a file.
struct Catalyst {
    server: Serving,
    wallet: Address,
    identity: String,
    folder: TempDir,
}

impl Catalyst {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
        let (identity, profiles) = (path("identity.json"), path("profiles.json"));
        let wallet = identity::load_or_create(identity.as_ref()).unwrap().address();
        let avatar = json!({ "wearables": ["urn:hat"] });
        let profile =
            json!({ "name": "Deployed", "version": 1, "ethAddress": wallet, "avatar": avatar });
        fs::write(&profiles, json!([{ "avatars": [profile] }]).to_string()).unwrap();
        Self { server: Serving::start(&["--profiles", &profiles]), wallet, identity, folder }
    }

    /// Checks that a client sees the wallet get its deployed profile.
    fn is_seen_by(&self, client: &mut Running) {
        let profile = client.wait_for("name", "Deployed");
        assert_eq!(
            (&profile["address"], &profile["wearables"]),
            (&json!(self.wallet), &json!(["urn:hat"]))
        );
    }
}

fn join(args: &[&str]) -> Running {
    Running::start(&[&["join", "--json", "--seconds", "60"], args].concat())
}

#[test]
fn a_peer_on_pulse_alone_gets_its_profile_from_the_realm_and_enters_the_scene() {
    let catalyst = Catalyst::start();
    let server = &catalyst.server;
    let _peer = join(&[&server.udp, "--realm", "local", "--identity", &catalyst.identity]);
    let lambdas = format!("{}/lambdas", server.http);
    for way in [&[&*server.url()][..], &[&server.udp, "--realm", "local", "--lambdas", &lambdas]] {
        let mut me = join(&[way, &["--scene", "plaza"]].concat());
        catalyst.is_seen_by(&mut me);
        assert_eq!(me.wait_for("event", "scene_enter")["address"], json!(catalyst.wallet));
    }
}

#[test]
fn a_file_of_profiles_that_cannot_be_used_is_bad_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("profiles.json");
    fs::write(&path, r#"[{"name": "Ada"}]"#).unwrap();
    let (status, _, stderr) =
        finish(&["serve", "--bind", "0", "--http", "0", "--profiles", path.to_str().unwrap()]);
    assert_eq!(status, Some(2));
    assert!(stderr.contains("profiles.json: entry 1: the profile has no ethAddress"), "{stderr}");
}

/// Starts `sdk-commands start` on a scene of one parcel, and returns it with its port.
fn start_preview(catalyst: &Catalyst) -> (Running, u16) {
    let scene = catalyst.folder.path();
    let layout = json!({ "main": "scene.js", "runtimeVersion": "7", "scene": { "base": "0,0", "parcels": ["0,0"] } });
    fs::write(scene.join("scene.json"), layout.to_string()).unwrap();
    fs::write(scene.join("package.json"), r#"{"name": "scene"}"#).unwrap();
    fs::write(scene.join("scene.js"), "").unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut node = Command::new("node");
    node.arg(std::env::var("INTEROP_SDK_COMMANDS").unwrap()).current_dir(scene);
    node.args("start --ci --no-client --skip-build --no-watch --port".split(' '))
        .arg(port.to_string());
    node.env("DCL_DISABLE_ANALYTICS", "true")
        .env("DCL_CATALYST", catalyst.server.url())
        .env("HOME", scene);
    let (preview, deadline) = (Running::spawn(node), Instant::now() + Duration::from_secs(90));
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(Instant::now() < deadline, "the preview server did not start");
        std::thread::sleep(Duration::from_millis(100));
    }
    (preview, port)
}

/// The id under which the preview serves its scene, asked as an explorer asks.
fn scene_id(port: u16) -> String {
    let (mut stream, mut answer) =
        (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    let body = r#"{"pointers":["0,0"]}"#;
    let head = "POST /content/entities/active HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let entities: Value = answer.split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    entities[0]["id"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs the scene SDK's command line; run `cargo xtask interop preview`"]
fn in_the_sdks_preview_players_meet_chat_and_get_their_profiles() {
    let catalyst = Catalyst::start();
    let (_preview, port) = start_preview(&catalyst);
    let (url, scene) = (format!("http://127.0.0.1:{port}"), scene_id(port));
    let place = [&url, "--scene", &scene, "--pulse-server", &catalyst.server.udp];
    let mut me = join(&place);
    me.wait_for("state", "connected");
    let _author = join(&[&place[..], &["--identity", &catalyst.identity]].concat());
    catalyst.is_seen_by(&mut me);
    let guest = join(&[&place[..], &["--name", "Visitor"]].concat());
    me.wait_for("name", "Visitor");
    writeln!(guest.child.stdin.as_ref().unwrap(), "hello").unwrap();
    me.wait_for("text", "hello");

    let (_, stdout, _) = finish(&[&["join", "--json", "--seconds", "5"], &place[..]].concat());
    let snapshot: Value = stdout.lines().last().unwrap().parse().unwrap();
    let rooms =
        snapshot["peers"].as_array().unwrap().iter().map(|peer| peer["rooms"].as_str().unwrap());
    assert_eq!(rooms.filter(|rooms| rooms.starts_with("PULSE* + ")).count(), 3, "{snapshot}");
    assert_eq!(
        (&snapshot["realm_name"], &snapshot["main_room_type"]),
        (&json!("LocalPreview"), &json!("websocket"))
    );
    assert_eq!(snapshot["pulse_realm"], format!("lsd:{scene}"));
    assert_eq!(snapshot["profile_service"], format!("{url}/lambdas/profiles"));
    assert_eq!(snapshot["service_errors"], json!({}));
}
