//! Reassembly of messages from a byte stream.

use std::ops::Range;

const PREFIX_BYTES: usize = 4;
const INITIAL_BYTES: usize = 2048;

/// Reads start on a cache line. Large allocations begin 16 bytes into a page, and on some
/// processors the kernel's copy to such an address is over ten times slower.
const ALIGNMENT: usize = 64;

/// A length prefix was over the limit.
#[derive(Debug)]
pub(super) struct Oversized;

/// Received bytes. The driver reads straight into it, and it grows only as bytes arrive, never
/// because a prefix says so.
#[derive(Debug, Default)]
pub(super) struct Inbox {
    bytes: Vec<u8>,
    unread: Range<usize>,
}

impl Inbox {
    /// Room for the next read; never empty.
    pub(super) fn room(&mut self) -> &mut [u8] {
        if self.unread.len() + ALIGNMENT >= self.bytes.len() {
            self.bytes.resize((self.bytes.len() * 2).max(INITIAL_BYTES), 0);
        }
        let front = self.bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        if self.unread.start != front {
            self.bytes.copy_within(self.unread.clone(), front);
            self.unread = front..front + self.unread.len();
        }
        &mut self.bytes[self.unread.end..]
    }

    /// Takes in `count` bytes that were written to the room.
    pub(super) fn commit(&mut self, count: usize) {
        self.unread.end = self.unread.end.saturating_add(count).min(self.bytes.len());
    }

    /// Consumes the next whole message, and says where its body lies.
    pub(super) fn next(&mut self, limit: usize) -> Result<Option<Range<usize>>, Oversized> {
        let Some((prefix, rest)) = self.bytes[self.unread.clone()].split_first_chunk() else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(*prefix) as usize;
        if length > limit {
            return Err(Oversized);
        }
        if rest.len() < length {
            return Ok(None);
        }
        let start = self.unread.start + PREFIX_BYTES;
        self.unread.start = start + length;
        Ok(Some(start..start + length))
    }

    pub(super) fn body(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range]
    }

    /// Trades the buffer for `other`, so that the messages consumed so far stay where they are
    /// without being copied.
    pub(super) fn trade_buffer(&mut self, other: &mut Vec<u8>) {
        let unread = &self.bytes[self.unread.clone()];
        if other.len() < self.bytes.len() {
            other.resize(self.bytes.len(), 0);
        }
        other[..unread.len()].copy_from_slice(unread);
        self.unread = 0..unread.len();
        std::mem::swap(&mut self.bytes, other);
    }

    pub(super) fn clear(&mut self) {
        self.unread = 0..0;
    }
}

/// Moves as much of `bytes` as fits into `room`, and says how much that was.
pub(super) fn pour(bytes: &mut &[u8], room: &mut [u8]) -> usize {
    let count = bytes.len().min(room.len());
    room[..count].copy_from_slice(&bytes[..count]);
    *bytes = &bytes[count..];
    count
}
