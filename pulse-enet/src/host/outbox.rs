//! Datagrams on their way to the socket, in one buffer that is used over and over.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use crate::dialect::Dialect;

/// Past this, datagrams are dropped as a full socket would drop them.
const MAX_BYTES: usize = 4 << 20;

/// The most that the system takes as one joined send.
const MAX_JOINED_BYTES: usize = 60_000;

/// One datagram to send, or several for one receiver, back to back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transmit<'a> {
    /// The receiver.
    pub to: SocketAddr,
    /// The local address that the receiver dialled, if the host was told.
    pub from: Option<IpAddr>,
    /// The datagrams.
    pub bytes: &'a [u8],
    /// The length of each datagram, except that the last may be shorter.
    pub segment_size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Route {
    pub(super) to: SocketAddr,
    pub(super) from: Option<IpAddr>,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    bytes: Vec<u8>,
    datagrams: VecDeque<(Route, Range<usize>)>,
    /// The slot for which the last datagram is still open, and whether it has a sent time.
    open_for: Option<(u16, bool)>,
}

impl Outbox {
    pub(super) fn push(&mut self, route: Route, datagram: &[u8]) -> bool {
        self.open_for = None;
        if self.datagrams.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        let fits = start < MAX_BYTES;
        if fits {
            self.bytes.extend_from_slice(datagram);
            self.datagrams.push_back((route, start..self.bytes.len()));
        }
        fits
    }

    /// Adds a command that needs no acknowledgement to the lane's open datagram, or starts another.
    #[inline]
    pub(super) fn append(&mut self, lane: &Lane, fields: [u8; 8], payload: &[u8]) {
        let is_open = self.open_for.is_some_and(|(slot, _)| slot == lane.slot);
        if !(is_open && self.has_room(lane, fields.len() + payload.len())) {
            if !self.push(lane.route, &lane.header.to_be_bytes()) {
                return;
            }
            self.open_for = Some((lane.slot, false));
        }
        self.bytes.extend_from_slice(&fields);
        self.extend(payload);
    }

    /// Likewise for a command that needs one, whose datagram must say when it was sent.
    pub(super) fn append_reliable(&mut self, lane: &Lane, sent_time: u16, command: &[u8]) {
        if !(self.open_for == Some((lane.slot, true)) && self.has_room(lane, command.len())) {
            let [[a, b], [c, d]] =
                [lane.header | lane.dialect.sent_time_flag(), sent_time].map(u16::to_be_bytes);
            if !self.push(lane.route, &[a, b, c, d]) {
                return;
            }
            self.open_for = Some((lane.slot, true));
        }
        self.extend(command);
    }

    #[inline]
    fn has_room(&self, lane: &Lane, length: usize) -> bool {
        self.datagrams.back().is_some_and(|(_, open)| open.len() + length <= lane.mtu.into())
    }

    #[inline]
    fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if let Some((_, open)) = self.datagrams.back_mut() {
            open.end = self.bytes.len();
        }
    }

    pub(super) fn pop(&mut self) -> Option<(SocketAddr, &[u8])> {
        let (route, range) = self.datagrams.pop_front()?;
        Some((route.to, &self.bytes[range]))
    }

    pub(super) fn drain(&mut self, max_segments: usize) -> impl Iterator<Item = Transmit<'_>> {
        let Self { bytes, datagrams, .. } = self;
        let bytes = &bytes[..];
        std::iter::from_fn(move || {
            let (route, mut joined) = datagrams.pop_front()?;
            let segment_size = joined.len();
            let limit = segment_size.saturating_mul(max_segments).min(MAX_JOINED_BYTES);
            while let Some((_, next)) = datagrams.front().filter(|(other, next)| {
                let is_open = joined.len().is_multiple_of(segment_size);
                let fits = next.len() <= segment_size && joined.len() + next.len() <= limit;
                *other == route && is_open && fits
            }) {
                joined.end = next.end;
                datagrams.pop_front();
            }
            Some(Transmit { to: route.to, from: route.from, bytes: &bytes[joined], segment_size })
        })
    }
}

/// How to address one peer.
#[derive(Debug)]
pub(super) struct Lane {
    pub(super) slot: u16,
    pub(super) route: Route,
    /// The peer's id and session, as ENet writes them. Without flags, the dialects agree.
    pub(super) header: u16,
    pub(super) dialect: Dialect,
    pub(super) mtu: u16,
}
