//! Addresses and realms as people type them, and what they are told when those lead nowhere.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, UdpSocket};
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Running, Serving, finish, pulse};

fn port(address: &str) -> &str {
    address.rsplit(':').next().unwrap()
}

fn join(args: &[&str]) -> Running {
    Running::start(&[&["join", "--json", "--seconds", "30"], args].concat())
}

#[test]
fn serve_takes_a_port_alone_and_a_name() {
    for address in ["0", ":0", "localhost:0"] {
        let mut serve = Running::start(&["serve", "--json", "--bind", address, "--http", address]);
        let [udp, http] = [0, 1].map(|_| serve.lines.next().unwrap().unwrap());
        assert!(udp.contains("\"127.0.0.1:") && http.contains("http://127.0.0.1:"), "{udp} {http}");
    }
}

#[test]
fn a_pulse_server_is_read_the_same_way_everywhere() {
    // A port whose TCP side is ours too, since a target is first asked whether it is a realm.
    let is_free = |tcp: &TcpListener| UdpSocket::bind(tcp.local_addr().unwrap()).is_ok();
    let tcp = std::iter::repeat_with(|| TcpListener::bind("127.0.0.1:0").unwrap()).find(is_free);
    let server = Serving::start_on(&tcp.as_ref().unwrap().local_addr().unwrap().to_string(), &[]);
    let port = port(&server.udp);
    let forms = [server.udp.clone(), port.into(), format!(":{port}")];
    let mut joins: Vec<_> =
        forms.iter().flat_map(|form| [join(&[form]), join(&["--pulse-server", form])]).collect();
    joins.iter_mut().for_each(|join| drop(join.wait_for("state", "established")));

    let swarm = finish(&["swarm", "--pulse-server", &forms[2], "--bots", "1", "--seconds", "0.1"]);
    assert_eq!(swarm.0, Some(0), "{}", swarm.2);
    let settings = pulse(&["settings", "--json"]).env("PULSE_SERVER", port).output().unwrap();
    let settings: Value = serde_json::from_slice(&settings.stdout).unwrap();
    assert_eq!(settings["pulse_endpoint"], server.udp);
}

#[test]
fn a_realm_is_read_the_same_way_everywhere_and_brings_its_pulse_server() {
    let server = Serving::start(&[]);
    for form in [server.url(), server.http.clone(), format!(":{}", port(&server.http))] {
        let link = format!("decentraland://open?realm={form}");
        for args in [&[form.as_str()][..], &["--realm", &form], &[&link]] {
            let mut join = join(args);
            assert_eq!(join.wait_for("event", "realm")["name"], "local");
            join.wait_for("state", "established");
        }
    }
}

#[test]
fn a_world_is_explained_and_stays_a_bare_name_on_a_named_server() {
    let hint = "--realm https://worlds-content-server.decentraland.org/world/foo.dcl.eth";
    for args in [
        &["join", "Foo.dcl.eth"][..],
        &["join", "--realm", "foo.dcl.eth"],
        &["join", "decentraland://open?realm=foo.dcl.eth"],
        &["swarm", "--bots", "1", "--realm", "foo.dcl.eth"],
    ] {
        let (status, _, stderr) = finish(args);
        assert!(status == Some(2) && stderr.contains(hint), "{args:?}: {stderr}");
    }
    let server = Serving::start(&[]);
    let named = ["--pulse-server", &server.udp, "--realm", "foo.dcl.eth"];
    let (_, stdout, stderr) =
        finish(&[&["join", "--json", "--seconds", "0.2"], &named[..]].concat());
    let snapshot: Value = stdout.lines().last().unwrap().parse().unwrap();
    assert!(snapshot["pulse_realm"] == "foo.dcl.eth" && stderr.contains(hint), "{stderr}");
}

#[test]
fn bots_in_another_realm_are_pointed_out_at_both_ends() {
    let server = Serving::start(&[]);
    let first_note = |args: &[&str]| {
        let mut command = pulse(args);
        command.args(["--seconds", "20"]).stderr(Stdio::piped());
        let mut running = Running::spawn(command);
        let note = BufReader::new(running.child.stderr.take().unwrap()).lines().next();
        (note.unwrap().unwrap(), running)
    };
    let (note, _swarm) = first_note(&["swarm", "--pulse-server", &server.udp, "--bots", "2"]);
    assert!(note.contains("in realm \"main\"") && note.contains("--realm URL"), "{note}");
    let (note, _) = first_note(&["join", "--realm", &server.url(), "--json"]);
    assert!(note.contains("in realm \"local\"") && note.contains("in realm \"main\""), "{note}");
}

#[test]
fn with_pulse_and_livekit_off_nothing_is_switched_on() {
    let server = Serving::start(&[]);
    let (status, _, stderr) = finish(&[
        "join",
        "--realm",
        &server.url(),
        "--no-livekit",
        "--no-pulse",
        "--seconds",
        "20",
    ]);
    assert!(status == Some(1) && stderr.contains("nothing is switched on"), "{stderr}");
    join(&["--realm", &server.url(), "--no-livekit"]).wait_for("state", "established");
}

#[test]
fn flags_that_contradict_or_fall_short_are_status_2() {
    let server = Serving::start(&[]);
    let (url, udp) = (server.url(), server.udp.as_str());
    for (args, remark) in [
        (&["join", &url, "--realm", "main"][..], "two realms"),
        (&["join", udp, "--realm", "main", "--pulse-server", udp], "two servers"),
        (&["join", "--pulse-server", &url], "goes with --realm"),
        (&["join", udp, "--realm", "main", "--no-pulse"], "Pulse is switched off"),
        (&["join", "no such thing"], "expected a realm's URL"),
        (&["swarm", "--bots", "1"], "--realm URL"),
        (&["swarm", "--bots", "1", "--pulse-server", udp, "--scene", "a"], "needs --realm URL"),
        (&["swarm", "--bots", "0", "--realm", &url], "1 to 500 bots"),
    ] {
        let (status, _, stderr) = finish(args);
        assert!(status == Some(2) && stderr.contains(remark), "{args:?}: {stderr}");
    }
}
