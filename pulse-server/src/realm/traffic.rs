//! The limits on one socket's traffic, in both directions.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use pulse_core::Instant;
use pulse_core::link::Delivery;

/// A receiver this far behind gets no unreliable frames.
const MAX_LOSSY_BYTES: usize = 256 * 1024;
/// One this far behind is disconnected, since a reliable frame may not be dropped.
const MAX_BYTES: usize = 4 << 20;

const BYTES_PER_SECOND: u32 = 1 << 20;
const BURST: Duration = Duration::from_secs(1);
/// What even the smallest frame counts as, which bounds the number of frames too.
const LEAST_BYTES: usize = 256;

/// The frames waiting for one receiver.
#[derive(Debug, Default)]
pub(super) struct SendQueue {
    frames: VecDeque<Bytes>,
    bytes: usize,
}

/// The receiver is too slow to keep.
#[derive(Debug)]
pub(super) struct Overflow;

impl SendQueue {
    pub(super) fn push(&mut self, frame: Bytes, delivery: Delivery) -> Result<(), Overflow> {
        let bytes = self.bytes + frame.len().max(LEAST_BYTES);
        match delivery {
            Delivery::Unreliable if bytes > MAX_LOSSY_BYTES => {}
            Delivery::Reliable if bytes > MAX_BYTES => {
                *self = Self::default();
                return Err(Overflow);
            }
            _ => {
                self.bytes = bytes;
                self.frames.push_back(frame);
            }
        }
        Ok(())
    }

    pub(super) fn pop(&mut self) -> Option<Bytes> {
        let frame = self.frames.pop_front()?;
        self.bytes -= frame.len().max(LEAST_BYTES);
        Some(frame)
    }
}

/// Slows a sender down by not reading from it, which loses nothing.
#[derive(Debug, Default)]
pub(super) struct ReadLimiter {
    paid_until: Instant,
}

impl ReadLimiter {
    /// Counts a frame, and returns how long to wait before reading the next.
    pub(super) fn charge(&mut self, now: Instant, bytes: usize) -> Duration {
        let cost = Duration::from_secs(bytes.max(LEAST_BYTES) as u64) / BYTES_PER_SECOND;
        self.paid_until = self.paid_until.max(now) + cost;
        (self.paid_until - now).saturating_sub(BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_gets_a_burst_and_then_a_mebibyte_a_second() {
        let (mut limiter, mut now) = (ReadLimiter::default(), Instant::START);
        for _ in 0..16 {
            assert_eq!(limiter.charge(now, 64 * 1024), Duration::ZERO);
        }
        for _ in 0..32 {
            now += limiter.charge(now, 64 * 1024);
        }
        assert_eq!(now.since_start(), Duration::from_secs(2));
    }
}
