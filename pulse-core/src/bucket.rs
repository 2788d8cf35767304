//! A token bucket, for staying under a rate.

use std::time::Duration;

use crate::Instant;

#[derive(Debug)]
pub(crate) struct Bucket {
    refill: Duration,
    /// How far ahead of the steady rate a burst may run.
    slack: Duration,
    /// When the bucket is full again.
    full_at: Instant,
}

impl Bucket {
    /// A full bucket of `burst` tokens that gains one every `refill`.
    pub(crate) fn new(burst: u32, refill: Duration) -> Self {
        Self { refill, slack: refill * (burst - 1), full_at: Instant::START }
    }

    /// The earliest time at which a token can be taken.
    pub(crate) fn ready_at(&self) -> Instant {
        self.full_at - self.slack
    }

    pub(crate) fn take(&mut self, now: Instant) -> bool {
        let ready = self.ready_at() <= now;
        if ready {
            self.full_at = self.full_at.max(now) + self.refill;
        }
        ready
    }
}
