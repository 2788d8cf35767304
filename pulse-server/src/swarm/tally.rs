//! What a swarm measures.

use std::collections::HashMap;
use std::time::Duration;

use pulse_core::{Address, Instant};

use super::route::STEPS_PER_LAP;

const BUCKET: Duration = Duration::from_micros(100);
/// Ten seconds, which is one lap: beyond that, steps cannot be told apart.
const BUCKETS: usize = 100_000;

/// A swarm's state, and its measurements since they were last restarted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// How many bots there are to be.
    pub bots: usize,
    /// How many are signed in now.
    pub established: usize,
    /// How often a signed-in bot has lost its link, since the swarm began.
    pub disconnected: u64,
    /// How often an attempt to connect has failed, since the swarm began.
    pub failed_attempts: u64,
    /// The cause of the latest of either, safe to print.
    pub last_error: Option<String>,
    /// The time measured.
    pub elapsed: Duration,
    /// Deltas received by all bots together.
    pub deltas_per_second: f64,
    /// Requests for a whole state, which follow a loss or a long silence.
    pub resyncs: u64,
    /// The median time from one bot sending a state to another decoding it, if any did.
    pub latency_p50: Option<Duration>,
    /// Its 99th percentile.
    pub latency_p99: Option<Duration>,
    /// The 99th percentile of how late bots were to act. When this is more than a few
    /// milliseconds, the swarm itself is overloaded and the latencies say little about the server.
    pub lag_p99: Option<Duration>,
}

/// The counters that sessions keep themselves.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) deltas: u64,
    pub(super) resyncs: u64,
}

impl Counts {
    pub(super) fn plus(self, other: Self) -> Self {
        Self { deltas: self.deltas + other.deltas, resyncs: self.resyncs + other.resyncs }
    }
}

/// Counts time spans to a tenth of a millisecond. One above ten seconds counts as ten seconds.
#[derive(Debug)]
pub struct Histogram(Vec<u64>);

impl Default for Histogram {
    fn default() -> Self {
        Self(vec![0; BUCKETS])
    }
}

impl Histogram {
    /// Counts one span.
    pub fn add(&mut self, span: Duration) {
        let bucket = span.as_micros() as usize / BUCKET.as_micros() as usize;
        self.0[bucket.min(BUCKETS - 1)] += 1;
    }

    /// The upper edge of the bucket that holds the percentile, or `None` if nothing was counted.
    pub fn percentile(&self, percent: u64) -> Option<Duration> {
        let rank = (self.0.iter().sum::<u64>() * percent.min(100)).div_ceil(100).max(1);
        let mut below = 0;
        let bucket = self.0.iter().position(|count| {
            below += count;
            below >= rank
        })?;
        Some(BUCKET * (bucket as u32 + 1))
    }
}

#[derive(Debug)]
pub(super) struct Tally {
    bots: HashMap<Address, usize>,
    /// For each bot, when it last sent each step of its lap.
    sent_at: Vec<[Option<Instant>; STEPS_PER_LAP]>,
    since: (Instant, Counts),
    latency: Histogram,
    pub(super) lag: Histogram,
    disconnected: u64,
    failed_attempts: u64,
    last_error: Option<String>,
}

impl Tally {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            bots: HashMap::new(),
            sent_at: Vec::new(),
            since: (now, Counts::default()),
            latency: Histogram::default(),
            lag: Histogram::default(),
            disconnected: 0,
            failed_attempts: 0,
            last_error: None,
        }
    }

    /// Bots are numbered in the order of these calls.
    pub(super) fn enroll(&mut self, wallet: Address) {
        self.bots.insert(wallet, self.sent_at.len());
        self.sent_at.push([None; STEPS_PER_LAP]);
    }

    pub(super) fn note_sent(&mut self, now: Instant, bot: usize, step: usize) {
        self.sent_at[bot][step] = Some(now);
    }

    pub(super) fn note_seen(&mut self, now: Instant, wallet: Address, step: usize) {
        if let Some(sent) = self.bots.get(&wallet).and_then(|&bot| self.sent_at[bot][step]) {
            self.latency.add(now - sent);
        }
    }

    pub(super) fn note_loss(&mut self, was_established: bool, cause: String) {
        *(if was_established { &mut self.disconnected } else { &mut self.failed_attempts }) += 1;
        self.last_error = Some(cause);
    }

    pub(super) fn restart(&mut self, now: Instant, counts: Counts) {
        (self.since, self.latency, self.lag) =
            ((now, counts), Histogram::default(), Histogram::default());
    }

    pub(super) fn report(
        &self,
        now: Instant,
        bots: usize,
        established: usize,
        counts: Counts,
    ) -> Report {
        let (elapsed, before) = (now - self.since.0, self.since.1);
        Report {
            bots,
            established,
            disconnected: self.disconnected,
            failed_attempts: self.failed_attempts,
            last_error: self.last_error.clone(),
            elapsed,
            deltas_per_second: (counts.deltas - before.deltas) as f64
                / elapsed.as_secs_f64().max(1e-9),
            resyncs: counts.resyncs - before.resyncs,
            latency_p50: self.latency.percentile(50),
            latency_p99: self.latency.percentile(99),
            lag_p99: self.lag.percentile(99),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_round_up_to_a_tenth_of_a_millisecond() {
        let mut histogram = Histogram::default();
        assert_eq!(histogram.percentile(50), None);
        (1..=99).for_each(|ms| histogram.add(Duration::from_millis(ms)));
        histogram.add(Duration::from_secs(3600));
        let micros =
            [50, 99, 100].map(|percent| histogram.percentile(percent).unwrap().as_micros());
        assert_eq!(micros, [50_100, 99_100, 10_000_000]);
    }
}
