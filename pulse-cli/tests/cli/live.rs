//! `pulse demo` and `pulse join`.

use std::io::Write;
use std::net::UdpSocket;

use serde_json::Value;

use crate::support::{Running, Serving, finish};

fn join(server: &Serving, flags: &[&str]) -> Running {
    let args = ["join", "--json", "--seconds", "90", "--pulse-server", &server.udp];
    Running::start(&[&args, flags].concat())
}

#[test]
fn the_demo_ends_established_with_its_bots_on_pulse_and_in_both_rooms() {
    let (status, stdout, _) = finish(&["demo", "--bots", "4", "--seconds", "8", "--json"]);
    let snapshot: Value = stdout.parse().unwrap();
    let peers = snapshot["peers"].as_array().unwrap();
    assert_eq!(
        (status, snapshot["pulse_state"].as_str(), peers.len()),
        (Some(0), Some("established"), 4)
    );
    assert!(peers.iter().any(|peer| peer["rooms"] == "PULSE* + SCENE + ARCHIPELAGO"), "{peers:?}");
}

#[cfg(unix)]
#[test]
fn after_the_relay_is_killed_and_started_again_a_client_is_back_in_place_and_emoting() {
    let (server, folder) = (Serving::start(&[]), tempfile::tempdir().unwrap());
    let trace = folder.path().join("seen.jsonl");
    let _dancer = join(&server, &["--position", "-3,2", "--emote", "dance"]);
    let mut observer = join(&server, &["--record", trace.to_str().unwrap()]);
    let dancer = observer.wait_for("event", "emote")["address"].clone();

    let address = server.udp.clone();
    drop(server);
    assert_eq!(observer.wait_for("event", "left")["address"], dancer);
    let _server = Serving::start_on(&address, &[]);
    observer.wait_for("event", "emote");

    let peer = &observer.stop()["peers"][0];
    assert_eq!((&peer["address"], peer["emote"].as_str()), (&dancer, Some("dance")));
    assert_eq!([0, 2].map(|axis| peer["position"][axis].as_f64().unwrap().round()), [-40.0, 40.0]);
    let replayed: Value = finish(&["replay", "--json", trace.to_str().unwrap()]).1.parse().unwrap();
    assert_eq!((&replayed["wallet"], replayed["emote"].as_str()), (&dancer, Some("dance")));
}

#[test]
fn piped_lines_are_chat_and_a_peers_text_cannot_move_the_cursor() {
    let server = Serving::start(&[]);
    let realm = server.url();
    let mut speaker = join(&server, &["--realm", &realm, "--name", "Ev\x1b[2Jil"]);
    let mut listener = Running::start(&["join", "--seconds", "90", "--realm", &realm]);
    let mut read_until = |text: &str| {
        listener.lines.by_ref().map(Result::unwrap).find(|line| line.contains(text)).unwrap()
    };

    read_until(" is Ev");
    writeln!(speaker.child.stdin.as_mut().unwrap(), "up\x1b[1A").unwrap();
    assert!(read_until("> up").ends_with(r"<Ev\u{1b}[2Jil> up\u{1b}[1A"));
}

#[cfg(unix)]
#[test]
fn a_peer_that_has_gone_leaves_its_scene_by_name() {
    let server = Serving::start(&[]);
    let mut watcher = Running::start(&["join", &server.url(), "--scene", "a", "--seconds", "90"]);
    let mut read_until = |text: &str| {
        watcher.lines.by_ref().map(Result::unwrap).find(|line| line.contains(text)).unwrap()
    };
    let visitor = join(&server, &["--realm", &server.url(), "--name", "Ada"]);
    read_until("Ada enters a");
    visitor.stop();
    assert!(read_until(" leaves a").ends_with("Ada leaves a"));
}

#[cfg(unix)]
#[test]
fn an_identity_file_is_private_and_a_second_use_of_it_ends_the_first() {
    use std::os::unix::fs::PermissionsExt;

    let (server, folder) = (Serving::start(&[]), tempfile::tempdir().unwrap());
    let path = folder.path().join("me.json");
    let mut first = join(&server, &["--identity", path.to_str().unwrap()]);
    first.wait_for("state", "established");
    assert_eq!(std::fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);

    let _second = join(&server, &["--identity", path.to_str().unwrap()]);
    let event = first.wait_for("event", "session_ended");
    let reason = "this wallet signed in elsewhere";
    assert_eq!([&event["kind"], &event["reason"]], ["signed_in_elsewhere", reason]);
    let snapshot = first.wait_for("pulse_state", "dead");
    assert_eq!(snapshot["session_end"], reason);
    assert!(snapshot["pulse_last_disconnect"].as_str().unwrap().contains("code 4"));
    assert_eq!(first.child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_ban_ends_the_session_in_the_rooms_too_and_the_panel_says_why() {
    let bans = tempfile::NamedTempFile::new().unwrap();
    let server = Serving::start(&["--ban-file", bans.path().to_str().unwrap()]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("me.json");
    let address = pulse_client::identity::load_or_create(&path).unwrap().address();
    let flags = ["--realm", &server.url(), "--identity", path.to_str().unwrap()];
    let mut banned = join(&server, &flags);
    banned.wait_for("state", "established");
    std::fs::write(&bans, address.to_string()).unwrap();
    assert_eq!(banned.wait_for("event", "session_ended")["kind"], "banned");
    assert_eq!(banned.child.wait().unwrap().code(), Some(1));

    let (status, panel, stderr) = finish(&[&["join", "--seconds", "90"], &flags[..]].concat());
    assert!(panel.contains("DISCONNECTED: this wallet is banned"), "{panel}");
    assert!(status == Some(1) && stderr.contains("this wallet is banned"), "{stderr}");
}

#[test]
fn bad_usage_is_status_2_and_a_silent_server_is_status_1() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let server = silent.local_addr().unwrap().to_string();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{\n  \"version\": 1,\n").unwrap();
    for (args, status, remark) in [
        (&[][..], 2, "nothing to join"),
        (&["--pulse-server", "host:port"], 2, "bad port \"port\""),
        (&["--pulse-server", &server, "--position", "900,0"], 2, "parcel 900,0 is outside"),
        (&["--pulse-server", &server, "--realm", "ftp://x"], 2, "bad realm"),
        (
            &["--pulse-server", &server, "--identity", file.path().to_str().unwrap()],
            2,
            "JSON at line 3",
        ),
        (&["--pulse-server", &server], 1, "no server answered"),
    ] {
        let (code, _, stderr) = finish(&[&["join", "--seconds", "0.3"], args].concat());
        assert!(code == Some(status) && stderr.contains(remark), "{args:?}: {stderr}");
    }
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "{\n  \"version\": 1,\n");
}
