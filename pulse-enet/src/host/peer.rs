//! One client of a host.

use std::net::SocketAddr;

use pulse_core::Instant;
use pulse_core::link::Delivery;
use rusty_enet::PacketKind;

use super::outbox::{Lane, Outbox, Route};
use super::table::{peer_id_of, slot_of};
use super::{ConnectionId, HostEvent};
use crate::connection::{Connection, Event, SendError};
use crate::wire;

/// The longest message that ENet sends unfragmented at its smallest MTU.
const MAX_UNRELIABLE: usize = 548;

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
}

#[derive(Debug)]
pub(super) struct Peer {
    pub(super) id: ConnectionId,
    pub(super) phase: Phase,
    pub(super) connection: Connection,
    pub(super) congested: bool,
    /// ENet holds messages that are not yet in the outbox.
    pub(super) unflushed: bool,
    pub(super) last_service: Instant,
    lane: Lane,
    /// The reliable and unreliable sequence numbers of the unreliable channel.
    sequence: (u16, u16),
}

impl Peer {
    pub(super) fn new(
        now: Instant,
        id: ConnectionId,
        route: Route,
        request: u32,
        connection: Connection,
    ) -> Self {
        Self {
            id,
            phase: Phase::Accepting { request, since: now },
            connection,
            congested: false,
            unflushed: false,
            last_service: now,
            lane: Lane { slot: slot_of(id), route, header: 0, mtu: 0 },
            sequence: (0, 0),
        }
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.lane.route.to
    }

    /// Lends out the connection, with a sink that passes on what the application should hear.
    pub(super) fn drive<T>(
        &mut self,
        now: Instant,
        on_event: &mut impl FnMut(HostEvent<'_>),
        work: impl FnOnce(&mut Connection, &mut dyn FnMut(Event<'_>)) -> T,
    ) -> T {
        self.last_service = now;
        let (connection, address, phase) = (self.id, self.lane.route.to, &mut self.phase);
        work(&mut self.connection, &mut |event| match (event, *phase) {
            (Event::Connected, Phase::Accepting { .. }) => {
                *phase = Phase::Open;
                on_event(HostEvent::Connected { connection, address });
            }
            (Event::Message { bytes, .. }, Phase::Open) => {
                on_event(HostEvent::Message { connection, bytes });
            }
            _ => {}
        })
    }

    /// Unreliable messages, which are nearly all of a relay's traffic, are written straight into
    /// datagrams. They need nothing from ENet but a counter, and it would allocate for each.
    #[inline]
    pub(super) fn send(
        &mut self,
        now: Instant,
        delivery: Delivery,
        bytes: &[u8],
        outbox: &mut Outbox,
    ) -> Result<(), SendError> {
        let (reliable, unreliable) = self.sequence;
        if delivery == Delivery::Reliable {
            self.connection.send(delivery, bytes)?;
            self.unflushed = true;
        } else if unreliable == u16::MAX || bytes.len() > MAX_UNRELIABLE {
            // As in ENet: a reliable message on the channel starts its count again.
            self.connection.send_on(wire::UNRELIABLE_CHANNEL, PacketKind::Reliable, bytes)?;
            self.unflushed = true;
            let fragments = bytes.len().div_ceil(self.lane.mtu - wire::FRAGMENT_OVERHEAD).max(1);
            self.sequence = (reliable.wrapping_add(fragments as u16), 0);
        } else {
            if self.unflushed {
                // A delta must not set out before the join or event that it builds on.
                self.flush(now, outbox);
            }
            self.sequence.1 += 1;
            let [[a, b], [c, d], [e, f]] =
                [reliable, self.sequence.1, bytes.len() as u16].map(u16::to_be_bytes);
            let fields = [wire::SEND_UNRELIABLE, wire::UNRELIABLE_CHANNEL, a, b, c, d, e, f];
            outbox.append(&self.lane, fields, bytes);
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, now: Instant, outbox: &mut Outbox) {
        self.connection.flush(now);
        self.collect(outbox);
    }

    /// Moves ENet's datagrams to the outbox.
    pub(super) fn collect(&mut self, outbox: &mut Outbox) {
        self.unflushed = false;
        let accepting = matches!(self.phase, Phase::Accepting { .. });
        if accepting {
            self.lane.mtu = self.connection.mtu();
        }
        for mut datagram in self.connection.datagrams() {
            if accepting && datagram.get(4).is_some_and(|kind| kind & 0x0f == wire::VERIFY_CONNECT)
            {
                // ENet would have every client call itself peer 0. Ours are told apart.
                wire::set_u16_at(&mut datagram, 8, peer_id_of(self.lane.slot));
                let header = wire::u16_at(&datagram, 0).unwrap_or_default();
                self.lane.header = header & (wire::SESSION | wire::PEER_ID);
            }
            outbox.push(self.lane.route, &datagram);
        }
    }
}
