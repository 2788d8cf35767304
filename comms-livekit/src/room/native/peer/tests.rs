use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use str0m::Candidate;

use super::*;
use crate::net::Dialer;
use crate::room::signalling::io::{Changes, Description};

fn peer_of(server: SocketAddr) -> Peer {
    let mut network = Network::new(Dialer::new(Vec::new()).unwrap());
    network.set_server(server);
    Peer::new(Instant::now(), network)
}

fn described(sdp: String) -> Description {
    Description { sdp, restarts_ice: false, is_migration: false, ssrcs: Vec::new() }
}

/// No description is given, so these addresses are only noted and nothing is sent.
fn noted(server: &str, candidates: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut peer = peer_of(server.parse().unwrap());
    candidates.into_iter().for_each(|c| peer.handle_candidate(&format!("candidate:1 1 {c}")));
    peer.routes.remotes().map(|candidate| candidate.addr().to_string()).collect()
}

#[test]
fn only_addresses_that_the_server_can_own_and_we_can_dial_are_kept() {
    let offered = [
        "udp 9 127.0.0.1 7882 typ host",
        "udp 9 203.0.113.7 7882 typ host",
        "udp 8 203.0.113.7 7882 typ host",
        "tcp 9 203.0.113.7 7881 typ host tcptype passive",
        "tcp 9 203.0.113.7 9 typ host tcptype active",
        "udp 9 2001:db8::7 7882 typ host",
        "udp 9 ::ffff:127.0.0.1 7882 typ host",
        "udp 9 0.0.0.0 7882 typ host",
        "udp 9 name.local 7882 typ host",
    ];
    let offered = offered.map(String::from);
    assert_eq!(
        noted("203.0.113.7:443", offered.clone()),
        ["203.0.113.7:7882", "203.0.113.7:7881", "[2001:db8::7]:7882"]
    );
    assert_eq!(noted("127.0.0.1:7880", offered)[0], "127.0.0.1:7882");
}

#[test]
fn the_number_of_addresses_is_bounded() {
    let many = (1..100).map(|port| format!("udp 9 127.0.0.1 {port} typ host"));
    assert_eq!(noted("127.0.0.1:7880", many).len(), 16);
}

/// Lets `from` act, and passes its addresses to `to`. Returns the data that it received.
async fn step(from: &mut Peer, to: &mut Peer) -> Vec<(Delivery, Vec<u8>)> {
    let receive = std::future::poll_fn(|context| from.poll_receive(context, Instant::now()));
    _ = tokio::time::timeout(Duration::from_millis(2), receive).await;
    from.handle_timeout(Instant::now());
    from.transmit().await;
    let mut received = Vec::new();
    while let Some(output) = from.poll_output() {
        match output {
            PeerOutput::Data(delivery, data) => received.push((delivery, data)),
            PeerOutput::Candidate(line) => to.handle_candidate(&line),
            PeerOutput::Audio(_) => panic!("no audio was sent"),
            PeerOutput::Fault(fault) => panic!("{fault:?}"),
        }
    }
    received
}

/// Two of our peers, one playing the server, which first names an address that never answers.
async fn exchange_data_beside(dead_end: UdpSocket) {
    let address = dead_end.local_addr().unwrap();
    let [mut ours, mut theirs] = [address; 2].map(peer_of);
    let offer = described(ours.offer(&Changes::default()).unwrap());
    ours.handle_candidate(&Candidate::host(address, "udp").unwrap().to_sdp_string());
    let answer = described(theirs.handle_offer(Instant::now(), &offer).unwrap());
    ours.handle_answer(Instant::now(), &answer).unwrap();
    let Some(PeerOutput::Candidate(line)) = ours.poll_output() else { panic!("no address") };
    let local = Candidate::from_sdp_string(&line).unwrap().addr();
    assert_eq!(local.ip(), address.ip());
    theirs.handle_candidate(&line);
    dead_end.send_to(b"\x16 a stranger's noise", local).unwrap();

    while !(ours.is_up() && theirs.is_up()) {
        step(&mut ours, &mut theirs).await;
        step(&mut theirs, &mut ours).await;
    }
    for sent in [(Delivery::Reliable, vec![1; 5000]), (Delivery::Unreliable, vec![2; 50])] {
        assert!(ours.write(sent.0, &sent.1));
        let mut received = Vec::new();
        while received.is_empty() {
            step(&mut ours, &mut theirs).await;
            received = step(&mut theirs, &mut ours).await;
        }
        assert_eq!(received, [sent]);
    }
}

#[tokio::test]
async fn channels_open_over_ipv4_and_where_there_is_one_over_ipv6() {
    let ipv4 = UdpSocket::bind("127.0.0.1:0").unwrap();
    for socket in std::iter::once(ipv4).chain(UdpSocket::bind("[::1]:0")) {
        tokio::time::timeout(Duration::from_secs(60), exchange_data_beside(socket)).await.unwrap();
    }
}

/// Neither peer learns an address of the other, so nothing is sent.
fn unconnected() -> [Peer; 2] {
    ["127.0.0.1:7880".parse().unwrap(); 2].map(peer_of)
}

#[test]
fn an_ice_restart_that_finds_no_path_is_a_fault() {
    let ([mut ours, mut theirs], now) = (unconnected(), Instant::now());
    let offer = described(theirs.offer(&Changes::default()).unwrap());
    ours.handle_offer(now, &Description { restarts_ice: true, ..offer }).unwrap();
    let faults = [14, 15].map(|seconds| {
        ours.handle_timeout(now + Duration::from_secs(seconds));
        matches!(ours.poll_output(), Some(PeerOutput::Fault(Fault::Interrupted)))
    });
    assert_eq!(faults, [false, true]);
}

#[test]
fn a_new_node_that_leaves_out_our_track_causes_no_panic() {
    let ([mut ours, mut theirs], now) = (unconnected(), Instant::now());
    let changes = Changes { microphone: Some("mic-1".into()), ..Changes::default() };
    let offer = described(ours.offer(&changes).unwrap());
    let answer = theirs.handle_offer(now, &offer).unwrap();
    ours.handle_answer(now, &described(answer.clone())).unwrap();

    let changes = Changes { restart_ice: true, ..changes };
    ours.offer(&changes).unwrap();
    let mid = ours.sender.as_ref().unwrap().mid.to_string();
    let renamed = described(
        answer.replace(&format!(":{mid}\r"), ":x\r").replace(&format!(" {mid}\r"), " x\r"),
    );
    ours.handle_answer(now, &Description { is_migration: true, ..renamed }).unwrap();
    assert!(ours.offer(&changes).unwrap().contains("a=mid:x"));
}
