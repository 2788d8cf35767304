//! What a driver needs from a transport: events in, send and close.

use std::net::IpAddr;

use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode};

use crate::ConnectionId;
use crate::metrics::SocketStats;

/// Something that happened to one connection.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    Connected(IpAddr),
    Message(&'a [u8]),
    /// The client has fallen behind on reliable messages, or has caught up.
    Congestion(bool),
    /// It ended other than by [`Listener::close`]; with a code if the listener ended it.
    Closed(Option<DisconnectCode>),
}

/// Takes each event, with its time and its connection.
pub(crate) type OnEvent<'a> = &'a mut dyn FnMut(Instant, ConnectionId, Event<'_>);

/// One transport's connections on one thread. It never blocks, and wakes the driver through the
/// driver's poll or waker when input arrives. Its ids must leave the top 12 bits clear.
pub(crate) trait Listener {
    /// Reads until nothing is left or `deadline` has passed. Gives how many packets it read.
    fn receive(&mut self, deadline: Instant, on_event: OnEvent) -> usize;

    fn handle_timeout(&mut self, now: Instant, on_event: OnEvent);

    /// `None` while it has no connection, not even one that is closing.
    fn poll_timeout(&self) -> Option<Instant>;

    /// Queues a message, unless the connection has ended.
    fn send(&mut self, now: Instant, to: ConnectionId, delivery: Delivery, bytes: &[u8]);

    /// Ends a connection and tells the client why. No further event names it.
    fn close(&mut self, now: Instant, connection: ConnectionId, code: DisconnectCode);

    /// Puts all that is queued on the network.
    fn flush(&mut self, now: Instant);

    /// Adds its counters to `total`.
    fn count(&self, total: &mut SocketStats);
}

/// The top bits of a connection's id in the relay: 4 for the transport, which is the listener's
/// index in its driver, and 8 for the shard. Ids from different listeners thus never collide.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prefix {
    pub(super) transport: usize,
    pub(super) shard: u8,
}

impl Prefix {
    const TRANSPORT_SHIFT: u32 = 60;
    const SHARD_SHIFT: u32 = 52;

    #[inline]
    pub(super) fn add(self, id: ConnectionId) -> ConnectionId {
        let transport = (self.transport as u64) << Self::TRANSPORT_SHIFT;
        ConnectionId::new(transport | u64::from(self.shard) << Self::SHARD_SHIFT | id.get())
    }

    /// The transport, and the id as its listener knows it.
    #[inline]
    pub(super) fn split(id: ConnectionId) -> (usize, ConnectionId) {
        let own = id.get() & ((1 << Self::SHARD_SHIFT) - 1);
        ((id.get() >> Self::TRANSPORT_SHIFT) as usize, ConnectionId::new(own))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn one_id_from_different_listeners_stays_apart_and_comes_back() {
        let (id, mut seen) = (ConnectionId::new((1 << 52) - 1), BTreeSet::new());
        for (transport, shard) in [(0, 0), (0, 255), (1, 0), (15, 255)] {
            let prefixed = Prefix { transport, shard }.add(id);
            assert!(seen.insert(prefixed));
            assert_eq!(Prefix::split(prefixed), (transport, id));
        }
    }
}
