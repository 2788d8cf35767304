//! One client of a host.
//!
//! Nearly all of a relay's traffic is a few plain commands: messages going out, and movement,
//! acknowledgements and pings coming in. A peer reads and writes those itself, with no allocation.
//! `rusty_enet` opens and closes the connection, and takes every other command.

use std::net::SocketAddr;
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode};
use rusty_enet::PacketKind;

use super::outbox::{Lane, Outbox, Route};
use super::reliable::ReliableSender;
use super::table::{peer_id_of, slot_of};
use super::{ConnectionId, Host, HostEvent};
use crate::connection::{Connection, Event, Limits, MAX_BACKLOG, SendError};
use crate::dialect::Dialect;
use crate::filter::Refusal;
use crate::wire::{self, Command};

/// The longest message that ENet sends unfragmented at its smallest MTU.
const MAX_UNRELIABLE: usize = 548;
/// How long a connection may take to open, or to close.
const LINGER: Duration = Duration::from_secs(5);
/// Clients ping twice a second by themselves, so the host rarely needs to.
const MAX_PING_INTERVAL: Duration = Duration::from_secs(5);
/// How long ENet may go unserviced when it holds no message.
const MAX_IDLE_SERVICE: Duration = Duration::from_secs(1);
/// A client that talks but acknowledges no message is dropped this long after a silent one would be.
const STALL_GRACE: Duration = Duration::from_secs(30);
/// ENet answers each part of a datagram that it is given. Past this many, it gets the rest whole.
const MAX_PARTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Its request is answered, but it has not yet shown that it receives at its address.
    Accepting {
        request: u32,
        since: Instant,
    },
    Open,
    /// The application is done with it; the disconnect awaits its acknowledgement.
    Closing {
        since: Instant,
    },
    Ended,
}

#[derive(Debug)]
pub(super) struct Peer {
    pub(super) id: ConnectionId,
    pub(super) phase: Phase,
    pub(super) congested: bool,
    /// Boxed, so that the table of peers stays small enough for the processor's cache.
    connection: Box<Connection>,
    reliable: ReliableSender,
    lane: Lane,
    last_heard: Instant,
    last_service: Instant,
    /// The connection's backlog, as of its last service.
    enet_backlog: usize,
    /// The peer id and session in the client's headers.
    incoming_header: u16,
    /// The reliable and unreliable sequence numbers of the unreliable channel, each way.
    incoming: (u16, u16),
    outgoing: (u16, u16),
}

impl Peer {
    pub(super) fn new(
        now: Instant,
        id: ConnectionId,
        route: Route,
        request: u32,
        dialect: Dialect,
        limits: Limits,
    ) -> Self {
        Self {
            id,
            phase: Phase::Accepting { request, since: now },
            congested: false,
            connection: Box::new(Connection::accept(now, dialect, limits)),
            reliable: ReliableSender::new(),
            lane: Lane { slot: slot_of(id), route, header: 0, dialect, mtu: 0 },
            last_heard: now,
            last_service: now,
            enet_backlog: 0,
            incoming_header: 0,
            incoming: (0, 0),
            outgoing: (0, 0),
        }
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.lane.route.to
    }

    /// The memory taken by messages that are not yet acknowledged.
    pub(super) fn backlog(&self) -> usize {
        self.reliable.backlog() + self.enet_backlog
    }

    pub(super) fn handle_datagram(
        &mut self,
        now: Instant,
        datagram: &[u8],
        timeout: Duration,
        outbox: &mut Outbox,
        on_event: &mut impl FnMut(HostEvent<'_>),
    ) -> Result<(), Refusal> {
        let header = wire::u16_at(datagram, 0).ok_or(Refusal::Malformed)?;
        if self.phase == Phase::Open {
            return self.handle_commands(now, header, datagram, outbox, on_event);
        }
        let outcome = self.pass_to_enet(now, datagram, outbox, on_event);
        if self.phase == Phase::Open {
            self.incoming_header = header & (wire::SESSION | wire::PEER_ID);
            self.reliable.set_round_trip(self.connection.round_trip());
            self.connection.set_ping_interval(MAX_PING_INTERVAL.min(timeout / 4));
        }
        outcome
    }

    /// Takes the plain commands of a datagram, and passes ENet those between them, in order.
    fn handle_commands(
        &mut self,
        now: Instant,
        header: u16,
        datagram: &[u8],
        outbox: &mut Outbox,
        on_event: &mut impl FnMut(HostEvent<'_>),
    ) -> Result<(), Refusal> {
        let flag = self.lane.dialect.sent_time_flag();
        let split = datagram.split_at_checked(if header & flag == 0 { 2 } else { 4 });
        let (head, body) = split.ok_or(Refusal::Malformed)?;
        if header & !flag != self.incoming_header
            || datagram.len() > wire::MAX_DATAGRAM
            || !wire::is_whole_commands(body)
        {
            return Err(Refusal::Malformed);
        }
        self.last_heard = now;
        let (mut rest, mut part, mut parts) = (body, body, 0);
        while parts < MAX_PARTS
            && let Some((command, after)) = wire::split_command(rest)
        {
            if self.is_plain(command) {
                if part.len() > rest.len() {
                    let others = [head, &part[..part.len() - rest.len()]].concat();
                    self.pass_to_enet(now, &others, outbox, on_event)?;
                    parts += 1;
                }
                if self.phase != Phase::Open {
                    return Ok(());
                }
                self.handle_plain(now, command, wire::u16_at(head, 2), outbox, on_event);
                part = after;
            } else if command.kind == wire::SEND_RELIABLE
                && command.channel() == wire::UNRELIABLE_CHANNEL
                && command.sequence() == self.incoming.0.wrapping_add(1)
            {
                // This is how a client starts the channel's count again.
                self.incoming = (command.sequence(), 0);
            }
            rest = after;
        }
        self.reliable.fill_window(now, &self.lane, outbox);
        if part.is_empty() {
            return Ok(());
        }
        self.pass_to_enet(now, &[head, part].concat(), outbox, on_event)
    }

    fn is_plain(&self, command: Command<'_>) -> bool {
        match (command.kind, command.channel()) {
            (wire::ACKNOWLEDGE, wire::RELIABLE_CHANNEL) | (wire::PING, _) => true,
            // An empty one is for the filter to count.
            (wire::SEND_UNRELIABLE, wire::UNRELIABLE_CHANNEL) => {
                command.sequence() == self.incoming.0 && command.payload != Some(&[])
            }
            _ => false,
        }
    }

    fn handle_plain(
        &mut self,
        now: Instant,
        command: Command<'_>,
        sent_time: Option<u16>,
        outbox: &mut Outbox,
        on_event: &mut impl FnMut(HostEvent<'_>),
    ) {
        let number = wire::u16_at(command.fields, 4).unwrap_or_default();
        if let Some(bytes) = command.payload {
            if number > self.incoming.1 {
                self.incoming.1 = number;
                on_event(HostEvent::Message { connection: self.id, bytes });
            }
        } else if let Some(echo) = command.acknowledged_time() {
            self.reliable.handle_acknowledgement(now, number, echo);
        } else if let Some(sent_time) = sent_time {
            let [[a, b], [c, d]] = [command.sequence(), sent_time].map(u16::to_be_bytes);
            outbox.append(
                &self.lane,
                [wire::ACKNOWLEDGE, command.channel(), a, b, a, b, c, d],
                &[],
            );
        }
    }

    fn pass_to_enet(
        &mut self,
        now: Instant,
        datagram: &[u8],
        outbox: &mut Outbox,
        on_event: &mut impl FnMut(HostEvent<'_>),
    ) -> Result<(), Refusal> {
        self.drive(now, outbox, on_event, |enet, sink| enet.handle_datagram(now, datagram, sink))
    }

    /// Lends out the connection, with a sink that passes on what the application should hear.
    fn drive<T>(
        &mut self,
        now: Instant,
        outbox: &mut Outbox,
        on_event: &mut impl FnMut(HostEvent<'_>),
        work: impl FnOnce(&mut Connection, &mut dyn FnMut(Event<'_>)) -> T,
    ) -> T {
        let (connection, address, phase) = (self.id, self.lane.route.to, &mut self.phase);
        let outcome = work(&mut self.connection, &mut |event| match (event, *phase) {
            (Event::Connected, Phase::Accepting { .. }) => {
                *phase = Phase::Open;
                on_event(HostEvent::Connected { connection, address });
            }
            (Event::Message { bytes, .. }, Phase::Open) => {
                on_event(HostEvent::Message { connection, bytes });
            }
            _ => {}
        });
        self.last_service = now;
        self.last_heard = self.last_heard.max(self.connection.last_heard());
        self.collect(outbox);
        if self.connection.is_ended() {
            self.end(on_event);
        }
        outcome
    }

    fn end(&mut self, on_event: &mut impl FnMut(HostEvent<'_>)) {
        if std::mem::replace(&mut self.phase, Phase::Ended) == Phase::Open {
            on_event(HostEvent::Closed { connection: self.id, code: None });
        }
    }

    /// Sends again what is unacknowledged, pings, and ends the connection if its time is up.
    #[inline]
    pub(super) fn handle_timeout(
        &mut self,
        now: Instant,
        timeout: Duration,
        outbox: &mut Outbox,
        on_event: &mut impl FnMut(HostEvent<'_>),
    ) {
        let is_idle = self.phase == Phase::Open && self.enet_backlog == 0;
        if !is_idle || now - self.last_service >= MAX_IDLE_SERVICE.min(timeout / 4) {
            self.drive(now, outbox, on_event, |connection, sink| connection.service(now, sink));
        }
        match self.phase {
            Phase::Open
                if now - self.last_heard >= timeout
                    || self.reliable.stalled_for(now) >= timeout.saturating_add(STALL_GRACE) =>
            {
                // A client that still hears us need not wait for a timeout of its own.
                self.connection.abort(now, DisconnectCode::None);
                self.collect(outbox);
                self.end(on_event);
            }
            Phase::Open => self.reliable.handle_timeout(now, &self.lane, outbox),
            Phase::Accepting { since, .. } | Phase::Closing { since } if now - since >= LINGER => {
                self.end(on_event);
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        now: Instant,
        delivery: Delivery,
        bytes: &[u8],
        outbox: &mut Outbox,
    ) -> Result<(), SendError> {
        let (reliable, unreliable) = self.outgoing;
        if delivery == Delivery::Reliable || unreliable == u16::MAX || bytes.len() > MAX_UNRELIABLE
        {
            return self.send_reliably(now, delivery, bytes, outbox);
        }
        self.outgoing.1 += 1;
        let [[a, b], [c, d], [e, f]] =
            [reliable, self.outgoing.1, bytes.len() as u16].map(u16::to_be_bytes);
        let fields = [wire::SEND_UNRELIABLE, wire::UNRELIABLE_CHANNEL, a, b, c, d, e, f];
        outbox.append(&self.lane, fields, bytes);
        Ok(())
    }

    fn send_reliably(
        &mut self,
        now: Instant,
        delivery: Delivery,
        bytes: &[u8],
        outbox: &mut Outbox,
    ) -> Result<(), SendError> {
        if bytes.len() > Host::MAX_MESSAGE {
            return Err(SendError::Oversize(bytes.len()));
        } else if self.backlog() + bytes.len() > MAX_BACKLOG {
            return Err(SendError::Backlog);
        } else if delivery == Delivery::Reliable {
            self.reliable.send(now, bytes, &self.lane, outbox);
            return Ok(());
        }
        // As in ENet: a reliable message on the unreliable channel starts its count again.
        self.connection.send_on(wire::UNRELIABLE_CHANNEL, PacketKind::Reliable, bytes)?;
        let fragments = bytes.len().div_ceil(usize::from(self.lane.mtu) - wire::FRAGMENT_OVERHEAD);
        self.outgoing = (self.outgoing.0.wrapping_add(fragments.max(1) as u16), 0);
        self.connection.flush(now);
        self.collect(outbox);
        Ok(())
    }

    /// Starts a disconnect. Messages that are still unacknowledged are not sent again.
    pub(super) fn close(&mut self, now: Instant, code: DisconnectCode, outbox: &mut Outbox) {
        (self.phase, self.reliable) = (Phase::Closing { since: now }, ReliableSender::new());
        self.connection.close(now, code);
        self.collect(outbox);
    }

    /// Moves ENet's datagrams to the outbox.
    fn collect(&mut self, outbox: &mut Outbox) {
        self.enet_backlog = self.connection.backlog();
        let accepting = matches!(self.phase, Phase::Accepting { .. });
        if accepting {
            self.lane.mtu = self.connection.mtu() as u16;
        }
        for mut datagram in self.connection.datagrams() {
            if accepting && datagram.get(4).is_some_and(|kind| kind & 0x0f == wire::VERIFY_CONNECT)
            {
                // ENet would have every client call itself peer 0. Ours are told apart.
                wire::set_u16_at(&mut datagram, 8, peer_id_of(self.lane.slot));
                let header = wire::u16_at(&datagram, 0).unwrap_or_default();
                self.lane.header = header & (wire::SESSION | wire::PEER_ID);
                self.reliable.set_window(wire::u32_at(&datagram, 16).unwrap_or_default() as usize);
            }
            outbox.push(self.lane.route, &datagram);
        }
    }
}
