use std::time::Duration;

use super::*;

/// No description is given, so these addresses are only noted and nothing is sent.
fn noted(server: &str, candidates: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut peer = Peer::new(Instant::now(), server.parse().unwrap());
    let lines = candidates.into_iter().map(|c| format!("a=candidate:1 1 {c} typ host\r\n"));
    let sdp = format!("v=0\r\n{}a=mid:0\r\n", lines.collect::<String>());
    assert_eq!(peer.take_candidates(&sdp), "v=0\r\na=mid:0\r\n");
    peer.server_addresses.iter().map(|candidate| candidate.addr().to_string()).collect()
}

#[test]
fn only_udp_addresses_that_the_server_can_own_are_kept() {
    let offered = [
        "udp 9 127.0.0.1 7882",
        "udp 9 203.0.113.7 7882",
        "udp 8 203.0.113.7 7882",
        "tcp 9 203.0.113.7 7881",
        "udp 9 2001:db8::7 7882",
        "udp 9 ::ffff:127.0.0.1 7882",
        "udp 9 0.0.0.0 7882",
        "udp 9 name.local 7882",
    ];
    let offered = offered.map(String::from);
    assert_eq!(
        noted("203.0.113.7:443", offered.clone()),
        ["203.0.113.7:7882", "[2001:db8::7]:7882"]
    );
    assert_eq!(noted("127.0.0.1:7880", offered)[0], "127.0.0.1:7882");
}

#[test]
fn the_number_of_addresses_is_bounded() {
    let many = (1..100).map(|port| format!("udp 9 127.0.0.1 {port}"));
    assert_eq!(noted("127.0.0.1:7880", many).len(), MAX_SERVER_ADDRESSES);
}

/// Lets `from` act, and passes its addresses to `to`. Returns the data that it received.
async fn step(from: &mut Peer, to: &mut Peer) -> Vec<(Delivery, Vec<u8>)> {
    let mut datagram = [0; 2048];
    let mut buffer = ReadBuf::new(&mut datagram);
    let receive = std::future::poll_fn(|context| from.poll_receive(context, &mut buffer));
    if let Ok(route) = tokio::time::timeout(Duration::from_millis(2), receive).await {
        from.handle_datagram(Instant::now(), route, buffer.filled()).unwrap();
    }
    from.handle_timeout(Instant::now()).unwrap();
    from.transmit().await;
    let mut received = Vec::new();
    while let Some(output) = from.poll_output() {
        match output {
            PeerOutput::Data(delivery, data) => received.push((delivery, data)),
            PeerOutput::Candidate(line) => to.handle_candidate(&line).unwrap(),
        }
    }
    received
}

/// Two of our peers, one playing the server, which first names an address that never answers.
async fn exchange_data_beside(dead_end: std::net::UdpSocket) {
    let address = dead_end.local_addr().unwrap();
    let [mut ours, mut theirs] = [(); 2].map(|()| Peer::new(Instant::now(), address));
    let offer = ours.offer().unwrap();
    ours.handle_candidate(&Candidate::host(address, "udp").unwrap().to_sdp_string()).unwrap();
    ours.handle_answer(&theirs.handle_offer(&offer).unwrap()).unwrap();
    let local = ours.sockets[0].0;
    assert_eq!(local.ip(), address.ip());
    dead_end.send_to(b"\x16 a stranger's noise", local).unwrap();

    while !(ours.is_open() && theirs.is_open()) {
        step(&mut ours, &mut theirs).await;
        step(&mut theirs, &mut ours).await;
    }
    for sent in [(Delivery::Reliable, vec![1; 5000]), (Delivery::Unreliable, vec![2; 50])] {
        assert_eq!(ours.write(sent.0, &sent.1), Ok(true));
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
    let ipv4 = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    for socket in std::iter::once(ipv4).chain(std::net::UdpSocket::bind("[::1]:0")) {
        tokio::time::timeout(Duration::from_secs(60), exchange_data_beside(socket)).await.unwrap();
    }
}
