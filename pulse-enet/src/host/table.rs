//! A host's peers, by slot.
//!
//! ENet's header has room for 4,095 peer ids. In a larger table, slots that are a multiple of that
//! apart share an id, and the sender's address tells them apart.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::ops::Range;

use super::ConnectionId;
use super::peer::Peer;
use crate::wire;

/// How many bits of a connection's id count connections. The 16 below them are its slot.
const COUNTER_BITS: u32 = 36;
/// While the table can grow, a slot is reused only once this many are free.
const MIN_FREE: usize = 1024;

pub(super) fn slot_of(id: ConnectionId) -> u16 {
    id.get() as u16
}

/// What the client in this slot writes into its headers.
pub(super) fn peer_id_of(slot: u16) -> u16 {
    slot % wire::PEER_ID
}

#[derive(Debug)]
pub(super) struct Table {
    /// It grows as slots are first used.
    peers: Vec<Option<Peer>>,
    capacity: u16,
    /// Reused oldest first, so that a late datagram rarely finds its slot taken.
    free: VecDeque<u16>,
    accepted: u64,
}

impl Table {
    pub(super) fn new(capacity: usize) -> Self {
        let capacity = u16::try_from(capacity).unwrap_or(u16::MAX);
        Self { peers: Vec::new(), capacity, free: VecDeque::new(), accepted: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.free.len() == self.peers.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.free.is_empty() && self.slots().end == self.capacity
    }

    pub(super) fn slots(&self) -> Range<u16> {
        0..self.peers.len() as u16
    }

    #[inline]
    pub(super) fn get(&self, slot: u16) -> Option<&Peer> {
        self.peers.get(usize::from(slot))?.as_ref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, slot: u16) -> Option<&mut Peer> {
        self.peers.get_mut(usize::from(slot))?.as_mut()
    }

    /// The slot of the peer at `address` that goes by `peer_id`.
    #[inline]
    pub(super) fn find(&self, peer_id: u16, address: SocketAddr) -> Option<u16> {
        let mut sharing = (peer_id..self.slots().end).step_by(wire::PEER_ID.into());
        sharing.find(|&slot| self.get(slot).is_some_and(|peer| peer.address() == address))
    }

    /// `None` if the table is full, or in the rare case that this address already has the next
    /// peer id. The client's next request then gets another.
    pub(super) fn insert(
        &mut self,
        address: SocketAddr,
        make: impl FnOnce(ConnectionId) -> Peer,
    ) -> Option<u16> {
        if self.free.len() < MIN_FREE && self.slots().end < self.capacity {
            self.free.push_front(self.slots().end);
            self.peers.push(None);
        }
        let slot = self.free.pop_front()?;
        if self.find(peer_id_of(slot), address).is_some() {
            self.free.push_back(slot);
            return None;
        }
        self.accepted = (self.accepted + 1) % (1 << COUNTER_BITS);
        let peer = make(ConnectionId::new(self.accepted << 16 | u64::from(slot)));
        self.peers[usize::from(slot)] = Some(peer);
        Some(slot)
    }

    pub(super) fn remove(&mut self, slot: u16) -> Option<Peer> {
        self.peers[usize::from(slot)].take().inspect(|_| self.free.push_back(slot))
    }
}
