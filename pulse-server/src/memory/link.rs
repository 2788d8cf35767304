//! Both ends of one Pulse link, which behaves like ENet.

use std::net::IpAddr;
use std::time::Duration;

use pulse_core::link::{Delivery, DisconnectCode, LinkId, LinkInput};
use pulse_core::{Bytes, Instant};

use super::Direction;
use super::pipe::{Path, Pipe, earlier};
use crate::{ConnectionId, Relay};

const PING_PERIOD: Duration = Duration::from_millis(500);
const SHORTEST_PING_RESEND: Duration = Duration::from_millis(100);
/// These two count from the last acknowledgement.
const STALL_TIMEOUT: Duration = Duration::from_millis(700);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);
const RELAY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
enum Packet {
    /// The request to connect, or its answer.
    Open,
    Message(Delivery, Bytes),
    Close(DisconnectCode),
    /// The client's ping, or its acknowledgement.
    Ping,
}

#[derive(Debug)]
pub(super) struct Link {
    id: LinkId,
    pub(super) connection: ConnectionId,
    up: Pipe<Packet>,
    down: Pipe<Packet>,
    /// `None` once the client has closed its end.
    client: Option<ClientEnd>,
    /// When the relay last heard the client; `None` while its end is closed.
    relay_heard: Option<Instant>,
}

#[derive(Debug)]
struct ClientEnd {
    acknowledged: Instant,
    last_ping: Instant,
    next_ping: Instant,
    is_connected: bool,
    is_stalled: bool,
}

impl ClientEnd {
    fn stalls_at(&self) -> Option<Instant> {
        (self.is_connected && !self.is_stalled).then(|| self.acknowledged + STALL_TIMEOUT)
    }
}

impl Link {
    pub(super) fn dial(
        now: Instant,
        id: LinkId,
        connection: ConnectionId,
        path: &mut Path,
    ) -> Self {
        let mut up = Pipe::new();
        up.send_reliable(now, Packet::Open, path);
        let client = ClientEnd {
            acknowledged: now,
            last_ping: now,
            next_ping: now + PING_PERIOD,
            is_connected: false,
            is_stalled: false,
        };
        Self { id, connection, up, down: Pipe::new(), client: Some(client), relay_heard: None }
    }

    pub(super) fn is_open_at_client(&self) -> bool {
        self.client.is_some()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.client.is_none() && self.relay_heard.is_none()
    }

    pub(super) fn send(
        &mut self,
        at: Instant,
        direction: Direction,
        delivery: Delivery,
        bytes: Bytes,
        path: &mut Path,
    ) {
        let pipe = if direction == Direction::Up { &mut self.up } else { &mut self.down };
        match delivery {
            Delivery::Reliable => pipe.send_reliable(at, Packet::Message(delivery, bytes), path),
            Delivery::Unreliable => pipe.send_sequenced(at, Packet::Message(delivery, bytes), path),
        }
    }

    /// The goodbye is sent once, and what was waiting to be sent again is abandoned.
    pub(super) fn close_at_client(&mut self, now: Instant, path: &mut Path) {
        self.forget_client();
        self.up.send_once(now, Packet::Close(DisconnectCode::None), path);
    }

    pub(super) fn close_at_relay(&mut self, now: Instant, code: DisconnectCode, path: &mut Path) {
        self.relay_heard = None;
        self.down.send_reliable(now, Packet::Close(code), path);
    }

    pub(super) fn forget_client(&mut self) {
        if self.client.take().is_some() {
            self.up.abandon();
        }
    }

    pub(super) fn forget_relay(&mut self) {
        self.relay_heard = None;
    }

    /// A client that was stalled has sent nothing, so it misses no acknowledgement.
    pub(super) fn restart_timeouts(&mut self, now: Instant) {
        self.client.iter_mut().for_each(|end| end.acknowledged = now);
    }

    pub(super) fn next_wake(&self, is_client_running: bool) -> Option<Instant> {
        let client = self.client.as_ref().filter(|_| is_client_running).and_then(|end| {
            earlier(Some(end.next_ping.min(end.acknowledged + CLIENT_TIMEOUT)), end.stalls_at())
        });
        let relay = self.relay_heard.map(|heard| heard + RELAY_TIMEOUT);
        earlier(earlier(client, relay), self.next_arrival())
    }

    pub(super) fn next_arrival(&self) -> Option<Instant> {
        earlier(self.up.next_arrival(), self.down.next_arrival())
    }

    pub(super) fn run_relay_end(
        &mut self,
        now: Instant,
        from: IpAddr,
        relay: Option<&mut Relay>,
        path: &mut Path,
    ) {
        self.up.advance(now, path);
        let Some(relay) = relay else { return self.up.unread.clear() };
        while !path.is_uplink_held
            && let Some(packet) = self.up.unread.pop_front()
        {
            match (packet, self.relay_heard) {
                (Packet::Open, None) => {
                    self.down.send_reliable(now, Packet::Open, path);
                    relay.handle_connect(now, self.connection, from);
                }
                (Packet::Message(_, bytes), Some(_)) => {
                    relay.handle_message(now, self.connection, &bytes)
                }
                (Packet::Close(_), Some(_)) => {
                    self.relay_heard = None;
                    relay.handle_disconnect(self.connection, None);
                    continue;
                }
                (Packet::Ping, Some(_)) => self.down.send_once(now, Packet::Ping, path),
                _ => continue,
            }
            self.relay_heard = Some(now);
        }
        if self.relay_heard.take_if(|heard| now - *heard >= RELAY_TIMEOUT).is_some() {
            relay.handle_disconnect(self.connection, None);
        }
    }

    /// A sleeper's datagrams are lost, and so are all for an end that has closed.
    pub(super) fn receive(&mut self, now: Instant, is_asleep: bool, path: &mut Path) {
        if is_asleep || self.client.is_none() {
            self.down.lose_due(now);
        } else {
            self.down.advance(now, path);
        }
    }

    /// Gives the client all that has arrived, and only then looks at the timeouts.
    pub(super) fn run_client_end(
        &mut self,
        now: Instant,
        path: &mut Path,
        mut handle: impl FnMut(LinkId, LinkInput<'_>),
    ) {
        let Some(end) = &mut self.client else { return };
        let mut report = |input: LinkInput<'_>| handle(self.id, input);
        while let Some(packet) = self.down.unread.pop_front() {
            match packet {
                Packet::Open => {
                    (end.is_connected, end.acknowledged) = (true, now);
                    report(LinkInput::Connected);
                }
                Packet::Message(delivery, bytes) => {
                    report(LinkInput::Message { delivery, bytes: &bytes })
                }
                Packet::Close(code) => report(LinkInput::Closed(code)),
                Packet::Ping => {
                    (end.acknowledged, end.next_ping) = (now, end.last_ping + PING_PERIOD);
                    report(LinkInput::RoundTrip(path.conditions.round_trip));
                    if std::mem::take(&mut end.is_stalled) {
                        report(LinkInput::Stalled(false));
                    }
                }
            }
        }
        if now - end.acknowledged >= CLIENT_TIMEOUT {
            report(LinkInput::Closed(DisconnectCode::None));
            return self.close_at_client(now, path);
        }
        if end.stalls_at().is_some_and(|at| at <= now) {
            end.is_stalled = true;
            report(LinkInput::Stalled(true));
        }
        if end.next_ping <= now {
            let resend = path.conditions.longest_round_trip().max(SHORTEST_PING_RESEND);
            let wait = if end.is_connected { resend.min(PING_PERIOD) } else { PING_PERIOD };
            (end.last_ping, end.next_ping) = (now, now + wait);
            self.up.send_once(now, Packet::Ping, path);
        }
    }
}
