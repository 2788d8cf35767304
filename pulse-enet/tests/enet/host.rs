//! The host on a virtual clock, with unmodified `rusty_enet` as its client.

use std::cell::Cell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_enet::host::{ConnectionId, Host, HostEvent};
use rusty_enet::{EventNoRef, HostSettings, Packet, PeerID, ReadWrite};

const STEP: Duration = Duration::from_millis(25);

fn address(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

/// What the application behind the host has heard.
#[derive(Default)]
struct Heard {
    connection: Option<ConnectionId>,
    messages: Vec<Vec<u8>>,
    congested: bool,
    closed: Option<Option<DisconnectCode>>,
}

impl Heard {
    fn note(&mut self, event: HostEvent<'_>) {
        match event {
            HostEvent::Connected { connection, .. } => self.connection = Some(connection),
            HostEvent::Message { bytes, .. } => self.messages.push(bytes.to_vec()),
            HostEvent::Congestion { congested, .. } => self.congested = congested,
            HostEvent::Closed { code, .. } => self.closed = Some(code),
            _ => {}
        }
    }
}

/// Whether a datagram is lost, whichever way it goes.
type Loss = Box<dyn FnMut(&[u8]) -> bool>;

struct Pair {
    now: Rc<Cell<Instant>>,
    host: Host,
    heard: Heard,
    client: rusty_enet::Host<ReadWrite<(), Infallible>>,
    received: Vec<(u8, Vec<u8>)>,
    client_closed: Option<u32>,
    /// The header of the client's latest datagram.
    header: [u8; 2],
    cut: bool,
    loses: Loss,
}

impl Pair {
    fn connected() -> Self {
        let now = Rc::new(Cell::new(Instant::from_start(Duration::from_secs(1))));
        let clock = Rc::clone(&now);
        let time = Box::new(move || clock.get().since_start());
        let settings = HostSettings { peer_limit: 1, time, ..HostSettings::default() };
        let mut client = rusty_enet::Host::new(ReadWrite::new(), settings).unwrap();
        client.connect((), 3, 0).unwrap();
        let mut host = Host::new(Duration::from_secs(30));
        // Takes slot 0, so that the client's id differs from the one its ENet would assign.
        host.handle_datagram(now.get(), address(2), &recorded("client")[0], |_| {});
        let (heard, received) = Default::default();
        let (client_closed, header, cut) = Default::default();
        let loses = Box::new(|_: &[u8]| false);
        let mut pair =
            Self { now, host, heard, client, received, client_closed, header, cut, loses };
        pair.run(4);
        assert!(pair.heard.connection.is_some());
        pair
    }

    fn run(&mut self, steps: u32) {
        for _ in 0..steps {
            let now = self.now.get() + STEP;
            self.now.set(now);
            self.host.handle_timeout(now, |event| self.heard.note(event));
            while let Some((to, datagram)) = self.host.poll_transmit(now) {
                assert!(datagram.len() <= 1232);
                if !self.cut && to == address(1) && !(self.loses)(datagram) {
                    self.client.socket_mut().write((), datagram.to_vec());
                }
            }
            while let Some(event) = self.client.service().unwrap() {
                match event.no_ref() {
                    EventNoRef::Receive { channel_id, packet, .. } => {
                        self.received.push((channel_id, packet.data().to_vec()));
                    }
                    EventNoRef::Disconnect { data, .. } => self.client_closed = Some(data),
                    EventNoRef::Connect { .. } => {}
                }
            }
            while let Some(((), datagram)) = self.client.socket_mut().read() {
                self.header = [datagram[0], datagram[1]];
                if !self.cut && !(self.loses)(&datagram) {
                    self.host.handle_datagram(now, address(1), &datagram, |e| self.heard.note(e));
                }
            }
        }
    }

    fn send(&mut self, delivery: Delivery, bytes: &[u8]) {
        self.host.send(self.now.get(), self.heard.connection.unwrap(), delivery, bytes);
    }

    fn client_sends(&mut self, bytes: Vec<u8>) {
        self.client.peer_mut(PeerID(0)).send(0, &Packet::reliable(bytes)).unwrap();
    }
}

fn recorded(side: &str) -> Vec<Vec<u8>> {
    let lines = include_str!("../vectors/enet/exchange.jsonl").lines();
    let lines = lines.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let lines = lines.filter(|line| line["from"] == side);
    lines.map(|line| hex::decode(line["hex"].as_str().unwrap()).unwrap()).collect()
}

#[test]
fn no_event_follows_a_close_even_if_a_send_had_just_failed() {
    let mut pair = Pair::connected();
    pair.send(Delivery::Reliable, &[0; Host::MAX_MESSAGE + 1]);
    pair.host.close(pair.now.get(), pair.heard.connection.unwrap(), DisconnectCode::Graceful);
    pair.run(4);
    assert_eq!(pair.heard.closed, None);
}

#[test]
fn the_host_answers_a_recorded_client_as_the_reference_server_did() {
    let (client, server) = (recorded("client"), recorded("server"));
    // The recorded client was peer 13, and acknowledges the reference's clock.
    let now = Instant::from_start(Duration::from_millis(0x2db0 - 1000));
    let mut host = Host::new(Duration::from_secs(30));
    for port in 100..113 {
        host.handle_datagram(now, address(port), &client[0], |_| {});
    }
    while host.poll_transmit(now).is_some() {}

    let mut heard = Heard::default();
    host.handle_datagram(now, address(1), &client[0], |event| heard.note(event));
    // The one difference: the reference agreed to datagrams of 1,280 bytes.
    let mut answer = server[0].clone();
    answer[12..16].copy_from_slice(&1232_u32.to_be_bytes());
    assert_eq!(host.poll_transmit(now).unwrap().1, answer);
    for datagram in &client[1..] {
        host.handle_datagram(now, address(1), datagram, |event| heard.note(event));
    }
    assert_eq!(heard.messages.iter().map(Vec::len).collect::<Vec<_>>(), [846, 50, 51]);

    while host.poll_transmit(now).is_some() {}
    let delta = &server[6];
    host.send(now, heard.connection.unwrap(), Delivery::Unreliable, &delta[10..]);
    assert_eq!(host.poll_transmit(now).unwrap().1, delta);
}

#[test]
fn messages_keep_their_order_and_channels_and_long_ones_arrive_whole() {
    let mut pair = Pair::connected();
    let long: Vec<u8> = (0..8192).map(|n| n as u8).collect();
    pair.client_sends(long.clone());
    pair.send(Delivery::Reliable, &long);
    pair.send(Delivery::Unreliable, b"delta");
    pair.send(Delivery::Unreliable, &long);
    pair.send(Delivery::Unreliable, b"next");
    pair.run(3);
    assert_eq!(pair.heard.messages, std::slice::from_ref(&long));
    let expected = [(0, long.clone()), (1, b"delta".into()), (1, long), (1, b"next".into())];
    assert_eq!(pair.received, expected);
}

#[test]
fn unreliable_messages_outlast_their_16_bit_counter() {
    let mut pair = Pair::connected();
    for number in 0..140_000_u32 {
        pair.send(Delivery::Unreliable, &number.to_be_bytes());
        if number % 1000 == 999 {
            pair.run(1);
        }
    }
    let numbers = pair.received.iter().map(|(_, b)| u32::from_be_bytes(b[..].try_into().unwrap()));
    assert!(numbers.eq(0..140_000));
}

#[test]
fn reliable_messages_arrive_once_and_in_order_through_loss_and_past_their_counter() {
    let mut pair = Pair::connected();
    let mut random = 1_u32;
    pair.loses = Box::new(move |_| {
        random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        random >> 28 == 0
    });
    let message =
        |number: u32| number.to_be_bytes().repeat(if number.is_multiple_of(499) { 900 } else { 1 });
    for number in 0..70_000 {
        pair.send(Delivery::Reliable, &message(number));
        if number % 50 == 0 {
            pair.run(1);
        }
    }
    pair.run(400);
    assert!(pair.received.into_iter().eq((0..70_000).map(|number| (0, message(number)))));
}

#[test]
fn a_path_without_loss_carries_each_reliable_message_once_and_a_window_at_a_time() {
    let (mut pair, bytes) = (Pair::connected(), Rc::new(Cell::new(0)));
    let counter = Rc::clone(&bytes);
    pair.loses = Box::new(move |datagram| {
        counter.set(counter.get() + if datagram.len() >= 1000 { 1000 } else { 0 });
        false
    });
    (0..300).for_each(|_| pair.send(Delivery::Reliable, &[0; 1000]));
    pair.run(1);
    assert_eq!(bytes.get(), 65_000);
    pair.run(40);
    assert_eq!((bytes.get(), pair.received.len()), (300_000, 300));
}

#[test]
fn a_client_that_talks_but_never_gets_a_long_message_is_dropped() {
    let mut pair = Pair::connected();
    pair.loses = Box::new(|datagram| datagram.len() > 500);
    pair.send(Delivery::Reliable, &[0; 1000]);
    // By now the client would have given up, had its pings gone unanswered.
    pair.run(59 * 40);
    assert_eq!((pair.heard.closed, pair.client_closed), (None, None));
    pair.run(2 * 40);
    assert_eq!((pair.heard.closed, pair.client_closed), (Some(None), Some(0)));
}

#[test]
fn a_clients_messages_keep_their_order_across_channels_and_stale_ones_are_dropped() {
    let mut pair = Pair::connected();
    let input = |number| vec![7, 1, 0, 0, 0, number, 0, 1, number];
    let event = |number| vec![0x86, 0, 0, number, 0, 1, 100 + number];
    let header = vec![pair.header[0] | 0x80, pair.header[1], 0, 0];
    for commands in [
        vec![input(2), event(1), input(3), event(2)],
        vec![input(1), input(3), event(3), input(4)],
        // One command that is cut short spoils the datagram.
        vec![input(5), vec![7, 1]],
    ] {
        let datagram = [header.clone(), commands.concat()].concat();
        pair.host.handle_datagram(pair.now.get(), address(1), &datagram, |e| pair.heard.note(e));
    }
    let other_session = [vec![header[0] ^ 0x10, header[1], 0, 0], input(6)].concat();
    pair.host.handle_datagram(pair.now.get(), address(1), &other_session, |e| pair.heard.note(e));
    assert_eq!(pair.heard.messages.concat(), [2, 101, 3, 102, 103, 4]);
}

#[test]
fn a_clients_unreliable_messages_outlast_their_16_bit_counter() {
    let mut pair = Pair::connected();
    for number in 0..70_000_u32 {
        let packet = Packet::unreliable(number.to_be_bytes().to_vec());
        pair.client.peer_mut(PeerID(0)).send(1, &packet).unwrap();
        if number % 100 == 99 {
            pair.run(1);
        }
    }
    let numbers = pair.heard.messages.iter().map(|b| u32::from_be_bytes(b[..].try_into().unwrap()));
    assert!(numbers.eq(0..70_000));
}

#[test]
fn a_close_reaches_the_client_through_an_outage() {
    let mut pair = Pair::connected();
    pair.cut = true;
    pair.host.close(pair.now.get(), pair.heard.connection.unwrap(), DisconnectCode::Banned);
    pair.run(20);
    pair.cut = false;
    pair.run(220);
    assert_eq!((pair.client_closed, pair.heard.closed), (Some(5), None));
    assert!(pair.host.is_empty() && pair.host.poll_timeout().is_none());
}

#[test]
fn an_oversize_message_ends_the_connection_at_once() {
    let mut pair = Pair::connected();
    pair.client_sends(vec![0; 1 << 20]);
    pair.run(3);
    assert_eq!(pair.client_closed, Some(16));
    assert_eq!(pair.heard.closed, Some(Some(DisconnectCode::PacketCorrupted)));
}

#[test]
fn a_silent_client_is_dropped_after_the_timeout() {
    let mut pair = Pair::connected();
    pair.cut = true;
    pair.run(29 * 40);
    assert_eq!(pair.heard.closed, None);
    pair.run(2 * 40);
    assert_eq!(pair.heard.closed, Some(None));
}

#[test]
fn a_client_that_falls_behind_is_reported_and_in_the_end_dropped() {
    let mut pair = Pair::connected();
    let fill = |pair: &mut Pair, messages| {
        pair.cut = true;
        (0..messages).for_each(|_| pair.send(Delivery::Reliable, &[0; 1000]));
        pair.run(2);
    };
    fill(&mut pair, 200);
    assert!(pair.heard.congested);
    pair.cut = false;
    pair.run(80);
    assert_eq!((pair.heard.congested, pair.received.len()), (false, 200));
    fill(&mut pair, 2000);
    assert_eq!(pair.heard.closed, Some(Some(DisconnectCode::None)));
}

#[test]
fn requests_that_never_complete_neither_fill_the_host_nor_stay() {
    let mut pair = Pair::connected();
    let (request, now) = (&recorded("client")[0], pair.now.get());
    while pair.host.poll_transmit(now).is_some() {}
    for number in 0..5000_u16 {
        let from = SocketAddr::from(([127, 0, 1, number as u8], 1000 + number));
        pair.host.handle_datagram(now, from, request, |_| {});
        assert_eq!(pair.host.poll_transmit(now).map(|(to, _)| to), Some(from));
    }
    pair.client_sends(b"still here".into());
    pair.run(210);
    assert_eq!(pair.heard.messages, [b"still here"]);
    pair.client.peer_mut(PeerID(0)).disconnect(0);
    pair.run(2);
    assert!(pair.host.is_empty());
}

#[test]
fn goodbyes_that_are_never_answered_do_not_fill_the_host() {
    let (request, now) = (&recorded("client")[0], Instant::from_start(Duration::from_secs(1)));
    let mut host = Host::new(Duration::from_secs(30));
    for port in 1000..6000 {
        host.handle_datagram(now, address(port), request, |_| {});
        let answer = host.poll_transmit(now).unwrap().1;
        let acknowledgement = [answer[8], answer[9], 1, 0xff, 0, 1, 0, 1, answer[2], answer[3]];
        let mut heard = Heard::default();
        host.handle_datagram(now, address(port), &acknowledgement, |event| heard.note(event));
        host.close(now, heard.connection.unwrap(), DisconnectCode::PreAuthIpLimit);
        while host.poll_transmit(now).is_some() {}
    }
}

#[test]
fn a_datagram_from_another_address_cannot_speak_for_a_client() {
    let mut pair = Pair::connected();
    let disconnect = [pair.header[0] & 0x3f, pair.header[1], 0x44, 0xff, 0, 0, 0, 0, 0, 0];
    pair.host.handle_datagram(pair.now.get(), address(3), &disconnect, |e| pair.heard.note(e));
    assert_eq!(pair.heard.closed, None);
    pair.host.handle_datagram(pair.now.get(), address(1), &disconnect, |e| pair.heard.note(e));
    assert_eq!(pair.heard.closed, Some(None));
}

#[test]
fn clients_that_share_a_peer_id_are_told_apart() {
    let (request, now) = (&recorded("client")[0], Instant::from_start(Duration::from_secs(1)));
    let mut host = Host::with_capacity(Duration::from_secs(30), 9000);
    let mut clients = Vec::new();
    for port in 1000..10_000 {
        host.handle_datagram(now, address(port), request, |_| {});
        let answer = host.poll_transmit(now).unwrap().1;
        let acknowledgement = [answer[8], answer[9], 1, 0xff, 0, 1, 0, 1, answer[2], answer[3]];
        let mut heard = Heard::default();
        host.handle_datagram(now, address(port), &acknowledgement, |event| heard.note(event));
        clients.push((port, [acknowledgement[0], acknowledgement[1]], heard.connection.unwrap()));
        while host.poll_transmit(now).is_some() {}
    }
    assert_eq!(clients[0].1, clients[4095].1);
    for (port, [high, low], id) in clients {
        let mut sender = None;
        host.handle_datagram(
            now,
            address(port),
            &[high, low, 7, 1, 0, 0, 0, 1, 0, 1, 9],
            |event| {
                if let HostEvent::Message { connection, bytes: [9], .. } = event {
                    sender = Some(connection);
                }
            },
        );
        assert_eq!(sender, Some(id));
        host.send(now, id, Delivery::Unreliable, b"delta");
        assert_eq!(host.poll_transmit(now).map(|(to, _)| to), Some(address(port)));
    }
}

#[test]
fn a_datagram_longer_than_any_we_send_is_accepted() {
    let mut pair = Pair::connected();
    let command = [pair.header[0] & 0x3f, pair.header[1], 7, 1, 0, 0, 0, 1, 5, 0];
    let datagram = [&command[..], &[3; 1280]].concat();
    pair.host.handle_datagram(pair.now.get(), address(1), &datagram, |e| pair.heard.note(e));
    assert_eq!(pair.heard.messages, [[3; 1280]]);
}

#[test]
fn joined_datagrams_split_back_into_those_that_would_have_gone_singly() {
    let datagrams = |max_segments| {
        let mut pair = Pair::connected();
        (0..300).for_each(|n| pair.send(Delivery::Unreliable, &vec![n as u8; 20 + n * n % 23]));
        let transmits: Vec<_> = pair.host.drain_transmits(max_segments).collect();
        let split = transmits.iter().flat_map(|joined| joined.bytes.chunks(joined.segment_size));
        (transmits.len(), split.map(<[u8]>::to_vec).collect::<Vec<_>>())
    };
    let ((single_count, single), (joined_count, joined)) = (datagrams(1), datagrams(64));
    assert_eq!((single_count, &single), (joined.len(), &joined));
    assert!(joined_count < single_count);
}

/// A command of the right length for its kind, so that it gets past the first checks.
fn command() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => Just(0), 2 => 0..4_u8, 1 => Just(255), 1 => any::<u8>()];
    (1..13_usize, any::<bool>(), prop::collection::vec(byte, 48), 0..6_u8).prop_map(
        |(kind, reliable, mut bytes, payload)| {
            bytes.truncate([8, 48, 44, 8, 4, 6, 8, 24, 8, 12, 16, 24][kind - 1]);
            bytes[0] = kind as u8 | u8::from(reliable) << 7;
            if matches!(kind, 6..=9 | 12) {
                let at = if kind == 6 { 4 } else { 6 };
                bytes[at..at + 2].copy_from_slice(&[0, payload]);
                bytes.extend(0..payload);
            }
            bytes
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..ProptestConfig::default()
    })]

    #[test]
    fn no_commands_from_a_client_panic_the_host_or_outlive_it(
        commands in prop::collection::vec(command(), 1..60),
    ) {
        let mut pair = Pair::connected();
        pair.cut = true;
        for command in commands {
            let datagram = [&[pair.header[0] | 0x80, pair.header[1], 0, 0], &command[..]].concat();
            pair.host.handle_datagram(pair.now.get(), address(1), &datagram, |_| {});
            pair.send(Delivery::Reliable, b"event");
            pair.send(Delivery::Unreliable, b"delta");
            pair.run(2);
        }
        for _ in 0..2 {
            pair.now.set(pair.now.get() + Duration::from_secs(31));
            pair.run(1);
        }
        prop_assert!(pair.host.is_empty());
    }
}
