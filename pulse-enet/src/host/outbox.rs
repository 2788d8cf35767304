//! Datagrams on their way to the socket, in one buffer that is used over and over.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::ops::Range;

/// Past this, datagrams are dropped as a full socket would drop them.
const MAX_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Outbox {
    bytes: Vec<u8>,
    datagrams: VecDeque<(SocketAddr, Range<usize>)>,
    /// The slot for whose unreliable messages the last datagram is still open.
    open_for: Option<u16>,
}

impl Outbox {
    pub(super) fn push(&mut self, to: SocketAddr, datagram: &[u8]) -> bool {
        self.open_for = None;
        if self.datagrams.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        let fits = start < MAX_BYTES;
        if fits {
            self.bytes.extend_from_slice(datagram);
            self.datagrams.push_back((to, start..self.bytes.len()));
        }
        fits
    }

    /// Adds a command to the lane's open datagram, or starts another.
    #[inline]
    pub(super) fn append(&mut self, lane: &Lane, fields: [u8; 8], payload: &[u8]) {
        let length = fields.len() + payload.len();
        let has_room = self.open_for == Some(lane.slot)
            && self.datagrams.back().is_some_and(|(_, open)| open.len() + length <= lane.mtu);
        if !has_room && !self.push(lane.to, &lane.header.to_be_bytes()) {
            return;
        }
        self.open_for = Some(lane.slot);
        self.bytes.extend_from_slice(&fields);
        self.bytes.extend_from_slice(payload);
        if let Some((_, open)) = self.datagrams.back_mut() {
            open.end = self.bytes.len();
        }
    }

    pub(super) fn pop(&mut self) -> Option<(SocketAddr, &[u8])> {
        let (to, range) = self.datagrams.pop_front()?;
        Some((to, &self.bytes[range]))
    }
}

/// How to address one peer's unreliable messages.
#[derive(Debug)]
pub(super) struct Lane {
    pub(super) slot: u16,
    pub(super) to: SocketAddr,
    /// The peer's id and session, as ENet writes them. Without flags, the dialects agree.
    pub(super) header: u16,
    pub(super) mtu: usize,
}
