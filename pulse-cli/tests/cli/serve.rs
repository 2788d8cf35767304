//! `pulse serve` and `pulse swarm`, run as their users run them.

use std::io::{BufRead, BufReader, Write};
use std::net::UdpSocket;
use std::process::Output;

use serde_json::Value;

use crate::support::{Serving, pulse};

fn swarm(server: &str, bots: &str) -> (Option<i32>, Value) {
    let args = ["swarm", "--json", "--seconds", "1", "--pulse-server", server, "--bots", bots];
    let output = pulse(&args).output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

fn complaint(output: Output) -> (Option<i32>, String) {
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn more_bots_than_may_shake_hands_at_once_join_and_are_counted() {
    let server = Serving::start(&["--max-pending-per-ip", "16"]);
    assert!(server.get("/health").starts_with("HTTP/1.1 200"));
    let (status, report) = swarm(&server.udp, "24");
    assert_eq!(status, Some(0));
    assert_eq!(
        [&report["established"], &report["disconnected"], &report["failed_attempts"]],
        [24, 0, 0]
    );
    for key in ["deltas_per_s", "latency_p50_ms", "latency_p99_ms", "lag_p99_ms"] {
        assert!(report[key].as_f64() > Some(0.0), "{report}");
    }
    assert!(
        server.get("/metrics").contains(r#"dcl_pulse_peers_connected_total{transport="enet"} 24"#)
    );
}

#[test]
fn a_swarm_that_does_not_fit_or_finds_no_server_fails_and_says_why() {
    let (status, report) = swarm(&Serving::start(&["--max-clients", "2"]).udp, "3");
    assert_eq!((status, &report["established"]), (Some(1), &2.into()));
    assert_eq!(report["last_error"], "the server is full (code 6)");

    // Connected to itself, the socket holds the port but takes nobody's datagrams.
    let closed = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = closed.local_addr().unwrap();
    closed.connect(address).unwrap();
    let (status, report) = swarm(&address.to_string(), "3");
    assert_eq!((status, &report["established"]), (Some(1), &0.into()));
}

#[test]
fn a_ban_file_is_followed_and_a_bad_one_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    let mut server = Serving::start(&["--ban-file", path]);
    let mut notes = BufReader::new(server.child.stderr.take().unwrap()).lines().map(Result::unwrap);
    file.as_file().write_all(b"0x00000000000000000000000000000000000a0001\n").unwrap();
    assert!(notes.next().unwrap().ends_with("wallets banned: 1"));
    file.as_file().write_all(b"bob\n").unwrap();
    assert!(notes.next().unwrap().contains("keeping the earlier bans"));
    let bans = "\u{feff}0x00000000000000000000000000000000000a0001\r\nbob\r\n";
    std::fs::write(path, Vec::from_iter(bans.encode_utf16().flat_map(u16::to_be_bytes))).unwrap();

    let refused = pulse(&["serve", "--bind", "127.0.0.1:0", "--ban-file", path]).output().unwrap();
    let (status, message) = complaint(refused);
    assert!(
        status == Some(2) && message.contains(&format!("{path}: line 2: \"bob\"")),
        "{message}"
    );
}

#[test]
fn a_port_in_use_fails_the_job() {
    let server = Serving::start(&[]);
    let (status, message) = complaint(pulse(&["serve", "--bind", &server.udp]).output().unwrap());
    assert!(status == Some(1) && message.contains("cannot listen on UDP"), "{message}");
}

#[test]
fn the_cap_per_address_holds_over_all_threads() {
    let server = Serving::start(&["--threads", "3", "--max-clients-per-ip", "4"]);
    let (status, report) = swarm(&server.udp, "9");
    assert_eq!((status, &report["established"]), (Some(1), &4.into()));
    assert!(report["last_error"].as_str().unwrap().contains("code 17"), "{report}");
}
