//! The server's end: many ENet connections on one port, in either dialect.
//!
//! [`Host`] owns no socket and reads no clock. `pulse-server` joins it to both, and to the relay.
//!
//! ```no_run
//! use std::net::UdpSocket;
//! use std::time::Duration;
//!
//! use pulse_core::link::Delivery;
//! use pulse_enet::clock;
//! use pulse_enet::host::{Host, HostEvent};
//!
//! let socket = UdpSocket::bind("127.0.0.1:7777")?;
//! socket.set_read_timeout(Some(Duration::from_millis(25)))?;
//! let mut host = Host::new(Duration::from_secs(30));
//! let mut buffer = [0; Host::MAX_DATAGRAM];
//! loop {
//!     let mut echoes = Vec::new();
//!     if let Ok((length, from)) = socket.recv_from(&mut buffer) {
//!         host.handle_datagram(clock::now(), from, &buffer[..length], |event| {
//!             if let HostEvent::Message { connection, bytes, .. } = event {
//!                 echoes.push((connection, bytes.to_vec()));
//!             }
//!         });
//!     }
//!     host.handle_timeout(clock::now(), |_| {});
//!     for (connection, bytes) in echoes {
//!         host.send(clock::now(), connection, Delivery::Reliable, &bytes);
//!     }
//!     while let Some((to, datagram)) = host.poll_transmit(clock::now()) {
//!         socket.send_to(datagram, to)?;
//!     }
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod outbox;
mod peer;
mod reliable;
mod table;

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

pub use pulse_core::hosting::ConnectionId;
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_core::{Instant, hosting};

pub use self::outbox::Transmit;
use self::outbox::{Outbox, Route};
use self::peer::{Peer, Phase};
use self::table::{Table, slot_of};
use crate::connection::Limits;
use crate::dialect::Dialect;
use crate::filter::Refusal;
use crate::wire;

/// How often timers are looked at, and so the least time before a message is sent again.
const SWEEP_INTERVAL: Duration = Duration::from_millis(25);
/// Connections that are opening or closing. Requests can be forged and goodbyes left unanswered,
/// so a new request pushes out the oldest of these instead of being refused.
const MAX_IN_TRANSITION: usize = 1024;
const MAX_IN_TRANSITION_PER_IP: usize = 128;
const MAX_REORDERING: usize = 32 << 10;
/// The backlog at which a peer is reported as congested; it recovers at half of this.
const CONGESTED_BACKLOG: usize = 64 << 10;

/// What a [`Host`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostEvent<'a> {
    /// A client has connected.
    #[non_exhaustive]
    Connected {
        /// Its id from now on.
        connection: ConnectionId,
        /// Where it is. It has shown that it receives there.
        address: SocketAddr,
    },
    /// One whole message arrived, on any channel.
    #[non_exhaustive]
    Message {
        /// The sender.
        connection: ConnectionId,
        /// The message.
        bytes: &'a [u8],
    },
    /// A client has fallen behind on reliable messages, or has caught up. Sending on regardless
    /// ends the connection before long.
    #[non_exhaustive]
    Congestion {
        /// The client.
        connection: ConnectionId,
        /// Whether it is behind.
        congested: bool,
    },
    /// A connection ended other than by [`Host::close`].
    #[non_exhaustive]
    Closed {
        /// The connection.
        connection: ConnectionId,
        /// What the client was told, if the host ended it for breaking a limit.
        code: Option<DisconnectCode>,
    },
    /// A datagram was skipped: it was malformed or belonged to no connection.
    Skipped,
}

/// Accepts ENet connections from stock and ENet-CSharp clients alike.
///
/// The work for a datagram does not depend on how many clients there are. A reliable message is
/// delivered or the connection ends. Connection ids are not reused, and leave the top 12 bits clear.
#[derive(Debug)]
pub struct Host {
    limits: Limits,
    peers: Table,
    /// The slots that are opening or closing, oldest first.
    in_transition: VecDeque<u16>,
    /// Connections ended inside `send`, which has nobody to tell.
    overflowed: Vec<ConnectionId>,
    outbox: Outbox,
    next_sweep: Instant,
}

impl Host {
    /// How many connections a host from [`new`](Self::new) holds: as many as ENet's 12-bit peer id
    /// can tell apart. Further requests get no answer.
    pub const MAX_CONNECTIONS: usize = hosting::MAX_CONNECTIONS;
    /// The longest message. A client that starts a longer one is disconnected at once.
    pub const MAX_MESSAGE: usize = hosting::MAX_MESSAGE;
    /// The size of a buffer that holds any datagram.
    pub const MAX_DATAGRAM: usize = wire::MAX_DATAGRAM;

    /// A host that drops a client after `timeout` of silence.
    pub fn new(timeout: Duration) -> Self {
        Self::with_capacity(timeout, Self::MAX_CONNECTIONS)
    }

    /// A host for up to 65,535 connections. Clients at different addresses then share peer ids.
    pub fn with_capacity(timeout: Duration, connections: usize) -> Self {
        Self {
            limits: Limits { message: Self::MAX_MESSAGE, reordering: MAX_REORDERING, timeout },
            peers: Table::new(connections),
            in_transition: VecDeque::new(),
            overflowed: Vec::new(),
            outbox: Outbox::default(),
            next_sweep: Instant::START,
        }
    }

    /// Whether there is no connection, not even one that is still opening or closing.
    pub fn is_empty(&self) -> bool {
        self.peers.is_empty()
    }

    /// Takes in one datagram. Any bytes are safe.
    pub fn handle_datagram(
        &mut self,
        now: Instant,
        from: SocketAddr,
        datagram: &[u8],
        on_event: impl FnMut(HostEvent<'_>),
    ) {
        self.handle_datagram_at(now, from, None, datagram, on_event);
    }

    /// Takes in one datagram that was sent to the local address `at`. On a machine with several
    /// addresses, a client must be answered from the one it dialled: see [`Transmit::from`].
    pub fn handle_datagram_at(
        &mut self,
        now: Instant,
        from: SocketAddr,
        at: Option<IpAddr>,
        datagram: &[u8],
        mut on_event: impl FnMut(HostEvent<'_>),
    ) {
        let slot = match wire::u16_at(datagram, 0).map(|header| header & wire::PEER_ID) {
            Some(wire::PEER_ID) => self.accept(now, Route { to: from, from: at }, datagram),
            peer_id => peer_id.and_then(|peer_id| self.peers.find(peer_id, from)),
        };
        let Some((slot, peer)) = slot.and_then(|slot| Some((slot, self.peers.get_mut(slot)?)))
        else {
            return on_event(HostEvent::Skipped);
        };
        let (connection, before) = (peer.id, peer.phase);
        let timeout = self.limits.timeout;
        let outcome = peer.handle_datagram(now, datagram, timeout, &mut self.outbox, &mut on_event);
        if peer.phase != before {
            self.in_transition.retain(|&other| other != slot);
        }
        match outcome {
            _ if peer.phase == Phase::Ended => _ = self.peers.remove(slot),
            Err(refusal) if refusal != Refusal::Malformed && peer.phase == Phase::Open => {
                tracing::debug!(%from, "closing a connection that sent {refusal}");
                self.close(now, connection, DisconnectCode::PacketCorrupted);
                let code = Some(DisconnectCode::PacketCorrupted);
                on_event(HostEvent::Closed { connection, code });
            }
            Err(_) => on_event(HostEvent::Skipped),
            Ok(()) => {}
        }
    }

    /// Finds or makes the slot for a connection request.
    fn accept(&mut self, now: Instant, route: Route, datagram: &[u8]) -> Option<u16> {
        let from = route.to;
        let dialect = Dialect::of_request(wire::u16_at(datagram, 0)?)?;
        let (command, _) = wire::split_command(datagram.get(4..)?)?;
        let request = command.connect_id().filter(|_| command.kind == wire::CONNECT)?;

        let (mut from_this_ip, mut oldest_from_this_ip) = (0, None);
        let waiting = self.in_transition.iter().filter_map(|&slot| self.peers.get(slot));
        for peer in waiting.filter(|peer| peer.address().ip() == from.ip()) {
            let repeated =
                matches!(peer.phase, Phase::Accepting { request: r, .. } if r == request);
            if repeated && peer.address() == from {
                return Some(slot_of(peer.id));
            }
            from_this_ip += 1;
            oldest_from_this_ip.get_or_insert(slot_of(peer.id));
        }
        let crowded = self.peers.is_full() || self.in_transition.len() >= MAX_IN_TRANSITION;
        let pushed_out = oldest_from_this_ip
            .filter(|_| from_this_ip >= MAX_IN_TRANSITION_PER_IP)
            .or(self.in_transition.front().copied().filter(|_| crowded));
        if let Some(slot) = pushed_out {
            self.release(slot);
        }

        let slot = self
            .peers
            .insert(from, |id| Peer::new(now, id, route, request, dialect, self.limits))?;
        self.in_transition.push_back(slot);
        Some(slot)
    }

    /// Forgets a peer that is not open.
    fn release(&mut self, slot: u16) {
        self.peers.remove(slot);
        self.in_transition.retain(|&other| other != slot);
    }

    /// Sends again what is unacknowledged, pings, and drops the silent.
    pub fn handle_timeout(&mut self, now: Instant, mut on_event: impl FnMut(HostEvent<'_>)) {
        if now < self.next_sweep {
            return;
        }
        self.next_sweep = now + SWEEP_INTERVAL;
        for connection in self.overflowed.drain(..) {
            on_event(HostEvent::Closed { connection, code: Some(DisconnectCode::None) });
        }
        for slot in self.peers.slots() {
            let Some(peer) = self.peers.get_mut(slot) else { continue };
            peer.handle_timeout(now, self.limits.timeout, &mut self.outbox, &mut on_event);
            let congested = peer.backlog() > CONGESTED_BACKLOG >> u32::from(peer.congested);
            if peer.phase == Phase::Ended {
                self.release(slot);
            } else if peer.phase == Phase::Open && congested != peer.congested {
                peer.congested = congested;
                on_event(HostEvent::Congestion { connection: peer.id, congested });
            }
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). `None` while there is no client.
    pub fn poll_timeout(&self) -> Option<Instant> {
        (!self.is_empty() || !self.overflowed.is_empty()).then_some(self.next_sweep)
    }

    /// Queues a message, unless the connection has ended. Consecutive messages to one connection
    /// share datagrams.
    #[inline]
    pub fn send(&mut self, now: Instant, to: ConnectionId, delivery: Delivery, bytes: &[u8]) {
        let Some(peer) = open_peer(&mut self.peers, to) else { return };
        if let Err(error) = peer.send(now, delivery, bytes, &mut self.outbox) {
            tracing::debug!(to = %peer.address(), "closing a connection: {error}");
            self.close(now, to, DisconnectCode::None);
            self.overflowed.push(to);
        }
    }

    /// Ends a connection and tells the client why. No further event names it.
    pub fn close(&mut self, now: Instant, connection: ConnectionId, code: DisconnectCode) {
        self.overflowed.retain(|&id| id != connection);
        if let Some(peer) = open_peer(&mut self.peers, connection) {
            peer.close(now, code, &mut self.outbox);
            self.in_transition.push_back(slot_of(connection));
        }
    }

    /// The next datagram to put on the socket.
    pub fn poll_transmit(&mut self, _now: Instant) -> Option<(SocketAddr, &[u8])> {
        self.outbox.pop()
    }

    /// All waiting datagrams at once, for a socket that takes batches. Up to `max_segments`
    /// datagrams for one receiver are joined where their lengths allow; 1 joins none.
    pub fn drain_transmits(&mut self, max_segments: usize) -> impl Iterator<Item = Transmit<'_>> {
        self.outbox.drain(max_segments)
    }
}

#[inline]
fn open_peer(peers: &mut Table, id: ConnectionId) -> Option<&mut Peer> {
    let peer = peers.get_mut(slot_of(id))?;
    (peer.id == id && peer.phase == Phase::Open).then_some(peer)
}
