//! `pulse serve`, `pulse swarm` and `pulse join` together in a realm.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};

use pulse_server::realm::LocalRealm;
use pulse_server::{Config, Server};
use serde_json::Value;

use crate::support::{Running, Serving, finish};

const NAMES: [&str; 5] = ["Heron", "Lynx", "Otter", "Tapir", "Wren"];

fn texts<'a>(values: impl IntoIterator<Item = &'a Value>, key: &str) -> BTreeSet<&'a str> {
    values.into_iter().map(|value| value[key].as_str().unwrap()).collect()
}

#[test]
fn a_join_lists_five_named_bots_and_sees_each_enter_the_scene() {
    let server = Serving::start(&[]);
    let _swarm = Running::start(&["swarm", "--realm", &server.url(), "--bots", "5"]);
    // The first starts together with the swarm, and the second finds it under way.
    for _ in 0..2 {
        let (status, stdout, stderr) =
            finish(&["join", &server.url(), "--scene", "plaza", "--seconds", "5", "--json"]);
        assert_eq!(status, Some(0), "{stderr}");
        let lines: Vec<Value> = stdout.lines().map(|line| line.parse().unwrap()).collect();
        let peers = lines.last().unwrap()["peers"].as_array().unwrap();
        assert_eq!(texts(peers, "name"), NAMES.into(), "{stdout}");
        assert_eq!(texts(peers, "rooms"), ["PULSE* + ARCHIPELAGO"].into(), "{stdout}");
        let entered = texts(lines.iter().filter(|line| line["event"] == "scene_enter"), "address");
        assert!(entered.is_superset(&texts(peers, "address")), "{stdout}");
        assert!(!stdout.contains("scene_leave"), "{stdout}");
    }
}

#[cfg(unix)]
#[test]
fn bots_join_a_scenes_room_and_their_summary_is_measured() {
    let server = Serving::start(&[]);
    let swarm = Running::start(&[
        "swarm",
        "--json",
        "--realm",
        &server.http,
        "--bots",
        "5",
        "--scene",
        "a",
    ]);
    let (_, stdout, _) =
        finish(&["join", &server.url(), "--scene", "a", "--seconds", "6", "--json"]);
    let snapshot: Value = stdout.lines().last().unwrap().parse().unwrap();
    let rooms = texts(snapshot["peers"].as_array().unwrap(), "rooms");
    assert_eq!(rooms, ["PULSE* + SCENE + ARCHIPELAGO"].into());

    let report = swarm.stop();
    let counts = ["bots", "established", "disconnected", "failed_attempts"].map(|key| &report[key]);
    assert_eq!(counts, [5, 5, 0, 0], "{report}");
    for key in ["seconds", "deltas_per_s", "latency_p50_ms", "latency_p99_ms", "lag_p99_ms"] {
        assert!(report[key].as_f64() > Some(0.0), "{report}");
    }
}

#[test]
fn more_bots_than_join_at_once_fill_a_realm_that_has_no_pulse_server() {
    let realm = LocalRealm::builder().bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let (status, stdout, stderr) =
        finish(&["swarm", "--json", "--realm", &realm.url(), "--bots", "18", "--seconds", "0.5"]);
    let report: Value = stdout.parse().unwrap();
    assert_eq!((status, &report["established"]), (Some(0), &18.into()), "{stderr}");
    assert_eq!((&report["deltas_per_s"], &report["latency_p50_ms"]), (&0.into(), &Value::Null));
}

#[test]
fn bots_that_the_realms_pulse_server_turns_away_fail_the_job() {
    let server = Serving::start(&["--max-clients", "2"]);
    let (status, _, stderr) =
        finish(&["swarm", "--realm", &server.url(), "--bots", "3", "--seconds", "1"]);
    let complaint = "1 of 3 bots are not connected: the server is full";
    assert!(status == Some(1) && stderr.contains(complaint), "{stderr}");
}

#[test]
fn a_realm_that_is_still_starting_is_asked_again_at_once() {
    let early = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = early.local_addr().unwrap();
    // The client's own pause would outlast the run.
    let url = format!("http://{address}");
    let mut join = Running::start(&["join", "--realm", &url, "--json", "--seconds", "4.5"]);
    drop(early.accept().unwrap());
    drop(early);
    let _realm = LocalRealm::builder().bind(address).unwrap();
    assert_eq!(join.wait_for("event", "realm")["name"], "local");
}

#[test]
fn a_pulse_server_on_another_host_is_named_and_not_dialled() {
    let relay = Server::bind((Ipv4Addr::LOCALHOST, 0).into(), Config::new()).unwrap();
    // Our own relay, under an address that does not count as the realm's host.
    let elsewhere = (Ipv4Addr::LOCALHOST.to_ipv6_mapped(), relay.local_addr().port()).into();
    let realm = LocalRealm::builder().pulse(elsewhere).bind((Ipv4Addr::LOCALHOST, 0).into());
    let (realm, flag) = (realm.unwrap(), format!("--pulse-server {elsewhere}"));

    let mut join = Running::start(&["join", "--realm", &realm.url(), "--json", "--seconds", "60"]);
    let event = join.wait_for("event", "approval_needed");
    assert_eq!(event["endpoint"], elsewhere.to_string());
    assert!(event["reason"].as_str().unwrap().ends_with(&flag), "{event}");
    let (_, _, stderr) =
        finish(&["swarm", "--realm", &realm.url(), "--bots", "2", "--seconds", "0.5"]);
    assert_eq!(stderr.matches(&flag).count(), 1, "{stderr}");
    assert_eq!(relay.monitor().stats().clients, 0);
    #[cfg(unix)]
    assert_eq!(join.stop()["pulse_state"], "off");
}

#[cfg(unix)]
#[test]
fn a_name_for_pulse_is_used_on_the_realms_server() {
    let server = Serving::start(&[]);
    let mut join = Running::start(&[
        "join",
        &server.url(),
        "--pulse-realm",
        "side",
        "--json",
        "--seconds",
        "60",
    ]);
    join.wait_for("state", "established");
    let snapshot = join.stop();
    assert_eq!([&snapshot["pulse_realm"], &snapshot["pulse_endpoint"]], ["side", &server.udp]);
}
