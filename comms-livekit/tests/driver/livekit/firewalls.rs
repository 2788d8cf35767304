//! Reaching the server where a firewall drops what is sent to its UDP port.

use std::process::Command;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use comms_livekit::{ConnectionMode, RoomDriver};
use livekit_protocol::signal_response::Message as Response;
use pulse_core::link::Delivery::{Reliable, Unreliable};
use pulse_core::rooms::io::RoomInput;
use serde_json::{Value, json};

use super::member::Member;
use super::proxy::Proxy;
use super::server::{Server, free_port, token};
use crate::support::{installed, join_room, start_with};

const MODES: [ConnectionMode; 2] = [ConnectionMode::Single, ConnectionMode::SubscriberPrimary];
/// The ports from which TURN servers relay. They lie behind the firewall.
const RELAY_PORTS: [u16; 2] = [20_000, 29_999];

/// A server whose media is on the address of the tests' own network.
pub(super) fn server_with(tcp_port: u16, mut turn: Value) -> Server {
    let ip = installed("INTEROP_ADDRESS");
    let only = [format!("{ip}/32")];
    let rtc = json!({ "node_ip": ip, "ips": { "includes": only }, "tcp_port": tcp_port });
    turn["bind_addresses"] = json!([ip]);
    turn["allow_restricted_peer_cidrs"] = json!(only);
    [turn["relay_range_start"], turn["relay_range_end"]] = RELAY_PORTS.map(Value::from);
    Server::start_with(json!({ "rtc": rtc, "turn": turn }))
}

/// Silently drops datagrams to and from the server's port, except for those of its TURN relays.
pub(super) fn block_udp(server: &Server) {
    let (port, [first, last]) = (server.udp_port, RELAY_PORTS);
    let dead_end = installed("INTEROP_DEAD_END_TABLE");
    for [theirs, ours] in [["dport", "sport"], ["sport", "dport"]] {
        for rule in [
            format!("10 ipproto udp {theirs} {port} {ours} {first}-{last} lookup local"),
            format!("20 ipproto udp {theirs} {port} lookup {dead_end}"),
        ] {
            let mut ip = Command::new("ip");
            ip.args(["rule", "add", "preference"]).args(rule.split(' '));
            assert!(ip.status().unwrap().success());
        }
    }
}

fn exchange_data(ann: &mut Member, bob: &mut Member) {
    ann.send(Unreliable, &[], "lossy");
    assert_eq!(bob.data_from("ann"), "lossy");
    (0..20).for_each(|number| bob.send(Reliable, &[], vec![number; 30_000]));
    (0..20).for_each(|number| assert!(ann.data_from("bob") == vec![number; 30_000]));
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn with_no_other_route_the_join_fails_and_names_the_firewall() {
    let server = server_with(0, json!({}));
    block_udp(&server);
    let builder = RoomDriver::builder().timeout(Duration::from_secs(5));
    let join = join_room(server.address, &token("ann", 600));
    let cause = Member::from(start_with(builder, join)).failure();
    assert!(cause.contains("a firewall may block"), "{cause}");
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn tcp_carries_a_room() {
    let server = server_with(free_port(), json!({}));
    block_udp(&server);
    let mut ann = Member::join(&server, MODES[0], "ann");
    exchange_data(&mut ann, &mut Member::join(&server, MODES[1], "bob"));
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_session_moves_to_tcp_when_udp_stops_working() {
    let server = server_with(free_port(), json!({}));
    let mut ann = Member::join(&server, MODES[0], "ann");
    let mut bob = Member::join(&server, MODES[1], "bob");
    block_udp(&server);
    ann.send(Reliable, &[], "sent into the firewall");
    for member in [&mut ann, &mut bob] {
        member.expect(&RoomInput::Reconnecting);
        member.expect(&RoomInput::Opened);
    }
    assert_eq!(bob.data_from("ann"), "sent into the firewall");
    exchange_data(&mut ann, &mut bob);
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn turn_over_udp_carries_a_room() {
    let server = server_with(0, json!({ "enabled": true, "udp_port": free_port() }));
    block_udp(&server);
    let mut ann = Member::join(&server, MODES[0], "ann");
    exchange_data(&mut ann, &mut Member::join(&server, MODES[1], "bob"));
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn turn_over_tcp_and_over_tls_carries_a_room() {
    let ip = installed("INTEROP_ADDRESS");
    let issued = rcgen::generate_simple_self_signed([ip.clone()]).unwrap();
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let [certificate, key] = [
        ("CERTIFICATE", issued.cert.der().as_ref()),
        ("PRIVATE KEY", issued.signing_key.serialized_der()),
    ]
    .map(|(kind, der)| {
        let text = STANDARD.encode(der);
        let path = folder.join(format!("turn {kind}.pem"));
        std::fs::write(&path, format!("-----BEGIN {kind}-----\n{text}\n-----END {kind}-----\n"))
            .unwrap();
        path
    });
    for scheme in ["turn", "turns"] {
        let port = free_port();
        let turn = json!({
            "enabled": true,
            "domain": "turn.test",
            "tls_port": port,
            "external_tls": scheme == "turn",
            "cert_file": certificate,
            "key_file": key,
        });
        let server = server_with(0, turn);
        block_udp(&server);
        // The server names its domain and port 443, wherever it listens.
        let url = format!("{scheme}:{ip}:{port}?transport=tcp");
        let proxy = Proxy::editing(&server, move |message| {
            if let Response::Join(join) = message {
                join.ice_servers[0].urls = vec![url.clone()];
            }
        });
        let [mut ann, mut bob] = [("ann", MODES[0]), ("bob", MODES[1])].map(|(identity, mode)| {
            let builder = RoomDriver::builder().trust_root(issued.cert.der().to_vec());
            Member::join_with(builder.connection_mode(mode), proxy.address, identity)
        });
        exchange_data(&mut ann, &mut bob);
    }
}
