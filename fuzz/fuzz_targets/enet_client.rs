//! Datagrams from a server for the client's end of an ENet connection.
#![cfg_attr(fuzzing, no_main)]

/// The connection is private to its crate, so its source is compiled here.
#[path = "../../pulse-enet/src"]
#[allow(dead_code)]
mod enet {
    pub(crate) mod connection;
    pub(crate) mod dialect;
    pub(crate) mod filter;
    pub(crate) mod wire;
}

use std::time::Duration;

use enet::connection::{Connection, Event, Limits, MAX_BACKLOG};
use enet::{dialect, filter, wire};
use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_fuzz::script;

pulse_fuzz::target!(conversations, check);

const LIMITS: Limits =
    Limits { message: 8192, reordering: 64 << 10, timeout: Duration::from_secs(30) };

const FROM_SERVER: u8 = 0;
const SEND_RELIABLY: u8 = 6;
const SEND_UNRELIABLY: u8 = 7;

fn dial() -> Connection {
    Connection::dial(Instant::START, LIMITS, 1)
}

/// What an honest server sends: its answer, messages of each kind, fragments and a goodbye.
fn conversations() -> [Vec<u8>; 2] {
    [5, 1500].map(|length| {
        let (now, mut steps) = (Instant::START, Vec::new());
        let (mut client, mut server) =
            (dial(), Connection::accept(now, dialect::Dialect::CSharp, LIMITS));
        for round in 0..5 {
            for datagram in client.datagrams() {
                server.handle_datagram(now, &datagram, |_| {}).expect("it is well formed");
            }
            match round {
                0 => {}
                4 => server.close(now, DisconnectCode::Graceful),
                _ => {
                    server.send(Delivery::Reliable, &vec![round; length]).expect("it is open");
                    server.send(Delivery::Unreliable, b"moved").expect("it is open");
                    steps.push((SEND_RELIABLY, b"hello".to_vec()));
                }
            }
            server.flush(now);
            for datagram in server.datagrams() {
                client.handle_datagram(now, &datagram, |_| {}).expect("it is well formed");
                steps.push((FROM_SERVER, datagram));
            }
            client.flush(now);
        }
        script::write(steps)
    })
}

/// What the events have said so far.
#[derive(Default)]
struct Ledger {
    has_opened: bool,
    has_closed: bool,
    /// Bytes that arrived in datagrams and have not come out as messages.
    credit: usize,
}

impl Ledger {
    fn note(&mut self, event: Event<'_>) {
        assert!(!self.has_closed, "{event:?} after the close");
        match event {
            Event::Connected => assert!(!std::mem::replace(&mut self.has_opened, true)),
            Event::Closed(_) => self.has_closed = true,
            Event::Message { bytes, .. } => {
                assert!(self.has_opened && bytes.len() <= LIMITS.message);
                self.credit = self.credit.checked_sub(bytes.len()).expect("bytes nobody sent");
            }
        }
    }
}

fn check(input: &[u8]) {
    let (mut now, mut connection, mut ledger) = (Instant::START, dial(), Ledger::default());
    for step in script::steps(input) {
        match step.action % 8 {
            SEND_RELIABLY => _ = connection.send(Delivery::Reliable, step.bytes),
            SEND_UNRELIABLY => _ = connection.send(Delivery::Unreliable, step.bytes),
            _ => {
                ledger.credit += step.bytes.len();
                _ = connection.handle_datagram(now, step.bytes, |event| ledger.note(event));
            }
        }
        now += step.pause;
        connection.service(now, |event| ledger.note(event));
        assert!(connection.datagrams().all(|datagram| datagram.len() <= wire::MAX_DATAGRAM));
        assert!(connection.backlog() <= MAX_BACKLOG);
        // The transport drops a connection that has ended.
        if ledger.has_closed || connection.is_ended() {
            return;
        }
    }
}
