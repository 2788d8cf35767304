//! Rate limits, at the sizes that clients expect from the reference server.

use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::DisconnectCode;

/// A token bucket, stored as the time at which it will be full again.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bucket {
    size: u32,
    refill: Duration,
    when_empty: DisconnectCode,
    full_at: Instant,
}

impl Bucket {
    pub(super) const INPUTS: Self = Self::new(16, 50, DisconnectCode::InputRate);
    pub(super) const EVENTS: Self = Self::new(16, 50, DisconnectCode::EventRate);
    pub(super) const CORRUPT: Self = Self::new(5, 12_000, DisconnectCode::PacketCorrupted);

    const fn new(size: u32, refill_ms: u64, when_empty: DisconnectCode) -> Self {
        Self { size, refill: Duration::from_millis(refill_ms), when_empty, full_at: Instant::START }
    }

    /// Takes a token for a message that arrived at some time from `earliest` to `now`. The doubt
    /// goes in the client's favour.
    pub(super) fn take(&mut self, now: Instant, earliest: Instant) -> Result<(), DisconnectCode> {
        self.full_at = self.full_at.max(earliest) + self.refill;
        if self.full_at - now <= self.refill * self.size { Ok(()) } else { Err(self.when_empty) }
    }
}
