//! The other relays: their clocks, and whether any of their numbered messages were missed.

use std::collections::BTreeMap;
use std::time::Duration;

use pulse_core::Instant;

use super::RelayId;
use super::mirror::LEASE;

const MAX_PEERS: usize = 1024;
/// A silent relay's bans hold this long, so that restarting it lifts none.
const MEMORY: Duration = Duration::from_secs(60);
/// A relay's clock is judged by its quickest message in this span and the one before.
const CLOCK_SPAN: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Peer {
    heard_at: Instant,
    /// The least lead of our tick over its messages' ticks, in the last span and in this one.
    offsets: [u32; 2],
    span_began: Instant,
    sequence: u64,
    /// It has sent sign-ins, perhaps, that never arrived.
    pub(super) has_gap: bool,
    pub(super) has_other_grid: bool,
}

impl Peer {
    /// When a message was sent, but for the shortest delay of the bus. `offset` is our tick less
    /// the message's.
    pub(super) fn sent_at(&mut self, now: Instant, offset: u32) -> Instant {
        if now - self.span_began >= CLOCK_SPAN {
            (self.offsets, self.span_began) = ([self.offsets[1], offset], now);
        }
        let delays = self.offsets.map(|least| offset.wrapping_sub(least) as i32);
        if delays[1] < 0 {
            self.offsets[1] = offset;
        }
        now - Duration::from_millis(delays[0].max(delays[1]).max(0) as u64)
    }

    /// Notes a numbered message.
    pub(super) fn count(&mut self, sequence: u64) {
        self.has_gap |= sequence != self.sequence.wrapping_add(1);
        self.sequence = sequence;
    }
}

#[derive(Debug, Default)]
pub(super) struct Peers {
    peers: BTreeMap<RelayId, Peer>,
    /// Silence counts only since the bus came up.
    pub(super) connected_at: Instant,
}

impl Peers {
    /// `None` if there is no room for another relay.
    pub(super) fn hear(&mut self, now: Instant, relay: RelayId, offset: u32) -> Option<&mut Peer> {
        (self.peers.len() < MAX_PEERS || self.contains(relay)).then_some(())?;
        let peer = self.peers.entry(relay).or_insert(Peer {
            heard_at: now,
            offsets: [offset; 2],
            span_began: now,
            sequence: 0,
            has_gap: false,
            has_other_grid: false,
        });
        peer.heard_at = now;
        Some(peer)
    }

    pub(super) fn contains(&self, relay: RelayId) -> bool {
        self.peers.contains_key(&relay)
    }

    pub(super) fn alive(&self, now: Instant) -> usize {
        self.peers.values().filter(|peer| now - peer.heard_at < LEASE).count()
    }

    /// Call it only while the bus is up.
    pub(super) fn expire(&mut self, now: Instant) {
        self.peers.retain(|_, peer| now - peer.heard_at.max(self.connected_at) < MEMORY);
    }
}
