//! Datagrams for the server's ENet host, on an open connection and from elsewhere.
#![cfg_attr(fuzzing, no_main)]

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_enet::host::{ConnectionId, Host, HostEvent};
use pulse_fuzz::{script, seeds};

pulse_fuzz::target!(recorded, check);

const TIMEOUT: Duration = Duration::from_secs(30);
/// Only labels: the host has no socket.
const CLIENT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 1);
const STRANGER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 2)), 1);

const FROM_CLIENT: u8 = 0;
const FROM_STRANGER: u8 = 4;
const SEND_RELIABLY: u8 = 5;
const SEND_UNRELIABLY: u8 = 6;
const CLOSE: u8 = 7;

/// What a real client sent, from its connection request on.
static RECORDED: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let rows = seeds::rows("pulse-enet/tests/vectors/enet/exchange.jsonl");
    rows.iter().filter(|row| row["from"] == "client").map(seeds::hex_of).collect()
});

fn recorded() -> [Vec<u8>; 4] {
    // The recorded client was peer 13; ours is peer 0.
    let exchange =
        RECORDED[1..].iter().map(|datagram| [&[datagram[0], 0], &datagram[2..]].concat());
    let fragment = |number: u8| {
        let header = [0x40, 0, 0, 0, 0x88, 0, 0, 1 + number, 0, 1, 0, 4];
        let fields = [3, number.into(), 12, 4 * u32::from(number)].map(u32::to_be_bytes);
        [&header, fields.as_flattened(), b"part"].concat()
    };
    let unsequenced = b"\0\0\x49\x02\0\0\0\x01\0\x02hi";
    [
        script::write(exchange.map(|datagram| (FROM_CLIENT, datagram))),
        script::write([2, 0, 1].map(|number| (FROM_CLIENT, fragment(number)))),
        script::write([SEND_RELIABLY, FROM_CLIENT, CLOSE].map(|action| (action, unsequenced))),
        script::write([(FROM_STRANGER, &RECORDED[0])]),
    ]
}

/// What the events have said so far.
#[derive(Default)]
struct Ledger {
    open: BTreeSet<ConnectionId>,
    /// Bytes that arrived in datagrams and have not come out as messages.
    credit: usize,
}

impl Ledger {
    fn note(&mut self, event: HostEvent<'_>) {
        match event {
            HostEvent::Connected { connection, .. } => assert!(self.open.insert(connection)),
            HostEvent::Closed { connection, .. } => assert!(self.open.remove(&connection)),
            HostEvent::Congestion { connection, .. } => assert!(self.open.contains(&connection)),
            HostEvent::Message { connection, bytes, .. } => {
                assert!(self.open.contains(&connection) && bytes.len() <= Host::MAX_MESSAGE);
                self.credit = self.credit.checked_sub(bytes.len()).expect("bytes nobody sent");
            }
            _ => {}
        }
    }
}

fn open(now: Instant, host: &mut Host, ledger: &mut Ledger) -> ConnectionId {
    host.handle_datagram(now, CLIENT, &RECORDED[0], |event| ledger.note(event));
    let (_, verify) = host.poll_transmit(now).expect("the request is answered");
    let acknowledgement = [0, 0, 1, 0xff, 0, 1, 0, 1, verify[2], verify[3]];
    host.handle_datagram(now, CLIENT, &acknowledgement, |event| ledger.note(event));
    *ledger.open.first().expect("the connection is open")
}

fn check(input: &[u8]) {
    let (mut now, mut host, mut ledger) = (Instant::START, Host::new(TIMEOUT), Ledger::default());
    let client = open(now, &mut host, &mut ledger);
    for step in script::steps(input) {
        match step.action % 8 {
            SEND_RELIABLY => {
                let message = step.bytes.repeat(usize::from(step.action / 8) + 1);
                host.send(now, client, Delivery::Reliable, &message);
            }
            SEND_UNRELIABLY => host.send(now, client, Delivery::Unreliable, step.bytes),
            CLOSE => {
                host.close(now, client, DisconnectCode::Graceful);
                ledger.open.remove(&client);
            }
            FROM_STRANGER => {
                ledger.credit += step.bytes.len();
                let was_open = ledger.open.contains(&client);
                host.handle_datagram(now, STRANGER, step.bytes, |event| ledger.note(event));
                assert_eq!(ledger.open.contains(&client), was_open, "a stranger ended it");
            }
            _ => {
                ledger.credit += step.bytes.len();
                host.handle_datagram(now, CLIENT, step.bytes, |event| ledger.note(event));
            }
        }
        now += step.pause;
        host.handle_timeout(now, |event| ledger.note(event));
        while let Some((to, datagram)) = host.poll_transmit(now) {
            assert!([CLIENT, STRANGER].contains(&to) && datagram.len() <= Host::MAX_DATAGRAM);
        }
        assert!(host.poll_timeout().is_none_or(|at| at > now), "a sweep stays due");
    }
    host.handle_timeout(now + 2 * TIMEOUT, |event| ledger.note(event));
    assert!(host.is_empty() && ledger.open.is_empty(), "a silent connection lives on");
}
