//! Keeping the signalling socket alive, and noticing when it is not.

use std::time::{Duration, Instant};

use livekit_protocol::{JoinResponse, Ping};

pub(super) struct Pings {
    started: Instant,
    interval: Duration,
    timeout: Duration,
    next: Instant,
    last_heard: Instant,
}

impl Pings {
    pub(super) fn new(now: Instant, join: &JoinResponse) -> Self {
        let seconds = |given: i32, usual: u64| match given {
            1..=300 => Duration::from_secs(given as u64),
            _ => Duration::from_secs(usual),
        };
        let interval = seconds(join.ping_interval, 5);
        let timeout = seconds(join.ping_timeout, 15).max(2 * interval);
        Self { started: now, interval, timeout, next: now + interval, last_heard: now }
    }

    pub(super) fn heard(&mut self, now: Instant) {
        self.last_heard = now;
    }

    pub(super) fn deadline(&self) -> Instant {
        self.next.min(self.last_heard + self.timeout)
    }

    /// The ping that is due, or why the socket counts as lost.
    pub(super) fn handle_timeout(&mut self, now: Instant) -> Result<Option<Ping>, String> {
        if now >= self.last_heard + self.timeout {
            return Err(format!("no answer to pings for {:?}", self.timeout));
        }
        if now < self.next {
            return Ok(None);
        }
        self.next = now + self.interval;
        // The server only echoes it, so any clock will do.
        Ok(Some(Ping { timestamp: (now - self.started).as_millis() as i64, rtt: 0 }))
    }
}
