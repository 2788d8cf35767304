//! Turns a session's counters into rates.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Instant;
use crate::session::{Session, Traffic};

const PERIOD: Duration = Duration::from_secs(1);
const RESYNC_WINDOW: Duration = Duration::from_secs(60);
const READINGS: usize = 61;

/// Pulse traffic over the last second or two. Bytes are those of messages, without ENet's headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Rates {
    /// Messages received per second.
    pub packets_in_per_s: u64,
    /// Bytes received per second.
    pub bytes_in_per_s: u64,
    /// Messages sent per second.
    pub packets_out_per_s: u64,
    /// Bytes sent per second.
    pub bytes_out_per_s: u64,
    /// Resync requests in the last minute.
    pub resyncs_last_minute: u64,
}

#[derive(Debug)]
pub(crate) struct Meter {
    readings: VecDeque<Reading>,
}

#[derive(Clone, Copy, Debug)]
struct Reading {
    at: Instant,
    traffic: Traffic,
    resyncs: u64,
}

impl Reading {
    fn of(now: Instant, session: &Session) -> Self {
        Self { at: now, traffic: session.traffic(), resyncs: session.decoder().stats().resyncs }
    }
}

impl Default for Meter {
    fn default() -> Self {
        Self { readings: VecDeque::with_capacity(READINGS) }
    }
}

impl Meter {
    pub(crate) fn sample(&mut self, now: Instant, session: &Session) {
        if self.readings.back().is_none_or(|last| now - last.at >= PERIOD) {
            if self.readings.len() == READINGS {
                self.readings.pop_front();
            }
            self.readings.push_back(Reading::of(now, session));
        }
    }

    pub(crate) fn rates(&self, now: Instant, session: &Session) -> Rates {
        let present = Reading::of(now, session);
        let at_least = |age| {
            let old_enough = self.readings.iter().rev().find(|reading| now - reading.at >= age);
            old_enough.or(self.readings.front()).unwrap_or(&present)
        };
        let before = at_least(PERIOD);
        let seconds = (now - before.at).max(PERIOD).as_secs_f64();
        let rate = |count: fn(&Traffic) -> u64| {
            ((count(&present.traffic) - count(&before.traffic)) as f64 / seconds).round() as u64
        };
        Rates {
            packets_in_per_s: rate(|traffic| traffic.packets_received),
            bytes_in_per_s: rate(|traffic| traffic.bytes_received),
            packets_out_per_s: rate(|traffic| traffic.packets_sent),
            bytes_out_per_s: rate(|traffic| traffic.bytes_sent),
            resyncs_last_minute: present.resyncs - at_least(RESYNC_WINDOW).resyncs,
        }
    }
}
