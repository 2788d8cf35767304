//! Where each node's time goes.

use std::time::Duration;

use super::Desync;
use crate::Instant;

/// The run so far, as the leader saw it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The frames that all nodes have finished.
    pub frames: u64,
    /// The leader, then each follower.
    pub nodes: Vec<NodeReport>,
    /// The first desync of each node that had one, earliest first.
    pub desyncs: Vec<Desync>,
}

/// One node's part of a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeReport {
    /// Its name.
    pub name: String,
    /// The frames that it took part in.
    pub frames: u64,
    /// The hash that it gave for the last of them.
    pub state_hash: Option<u64>,
    /// Time per frame spent waiting for other nodes, by its own clock.
    pub wait: Percentiles,
    /// Time per frame spent drawing and presenting, by its own clock.
    pub work: Percentiles,
    /// From the opening of a frame until the leader read this follower's report; for the leader,
    /// until the frame was over.
    pub round_trip: Percentiles,
    /// How often it was the last follower to finish drawing.
    pub came_last: u64,
}

/// A distribution of spans. The percentiles are at most 1/16 too high; the maximum is exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
}

/// Splits a node's frame into work and waiting.
#[derive(Debug, Default)]
pub(super) struct Stopwatch {
    mark: Instant,
    pub(super) wait: Duration,
    pub(super) work: Duration,
}

impl Stopwatch {
    pub(super) fn starting(now: Instant) -> Self {
        Self { mark: now, ..Self::default() }
    }

    pub(super) fn waited_until(&mut self, now: Instant) {
        self.wait += now - std::mem::replace(&mut self.mark, now);
    }

    pub(super) fn worked_until(&mut self, now: Instant) {
        self.work += now - std::mem::replace(&mut self.mark, now);
    }
}

/// One node's account of one frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) hash: Option<u64>,
    pub(super) wait: Duration,
    pub(super) work: Duration,
    pub(super) round_trip: Duration,
}

/// One node's samples, in constant space.
#[derive(Debug, Default)]
pub(super) struct Tally {
    frames: u64,
    hash: Option<u64>,
    wait: Histogram,
    work: Histogram,
    round_trip: Histogram,
    pub(super) came_last: u64,
}

impl Tally {
    pub(super) fn add(&mut self, sample: Sample) {
        self.frames += 1;
        self.hash = sample.hash;
        self.wait.add(sample.wait);
        self.work.add(sample.work);
        self.round_trip.add(sample.round_trip);
    }

    pub(super) fn report(&self, name: &str) -> NodeReport {
        NodeReport {
            name: name.to_owned(),
            frames: self.frames,
            state_hash: self.hash,
            wait: self.wait.percentiles(),
            work: self.work.percentiles(),
            round_trip: self.round_trip.percentiles(),
            came_last: self.came_last,
        }
    }
}

/// Counts of nanoseconds, in 16 buckets for each power of two.
#[derive(Debug)]
struct Histogram {
    counts: Box<[u64]>,
    max: u64,
}

const STEP_BITS: u32 = 4;
const STEPS: usize = 1 << STEP_BITS;

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: vec![0; bucket_of(u64::MAX) + 1].into(), max: 0 }
    }
}

fn bucket_of(nanos: u64) -> usize {
    let shift = (nanos | 1).ilog2().saturating_sub(STEP_BITS);
    shift as usize * STEPS + (nanos >> shift) as usize
}

fn top_of(bucket: usize) -> u64 {
    let shift = (bucket / STEPS).saturating_sub(1);
    (((bucket - shift * STEPS) as u64) << shift) | ((1 << shift) - 1)
}

impl Histogram {
    fn add(&mut self, span: Duration) {
        let nanos = u64::try_from(span.as_nanos()).unwrap_or(u64::MAX);
        self.counts[bucket_of(nanos)] += 1;
        self.max = self.max.max(nanos);
    }

    fn percentiles(&self) -> Percentiles {
        let total: u64 = self.counts.iter().sum();
        let at = |percent: u64| {
            let (rank, mut seen) = ((total * percent).div_ceil(100), 0);
            let bucket = self.counts.iter().position(|count| {
                seen += count;
                seen >= rank
            });
            Duration::from_nanos(bucket.map_or(0, top_of).min(self.max))
        };
        Percentiles { p50: at(50), p99: at(99), max: Duration::from_nanos(self.max) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_ends_within_a_sixteenth_of_its_values() {
        for nanos in (0..5000).chain([1 << 40, (1 << 40) - 1, u64::MAX]) {
            let top = top_of(bucket_of(nanos));
            assert!(top >= nanos && top - nanos <= nanos / 16, "{nanos} went to {top}");
        }
    }

    #[test]
    fn percentiles_follow_the_samples() {
        let mut histogram = Histogram::default();
        assert_eq!(histogram.percentiles(), Percentiles::default());
        (1..=1000).for_each(|micros| histogram.add(Duration::from_micros(micros)));
        let Percentiles { p50, p99, max } = histogram.percentiles();
        assert!((500..=532).contains(&p50.as_micros()), "{p50:?}");
        assert!((990..=1000).contains(&p99.as_micros()), "{p99:?}");
        assert_eq!(max, Duration::from_millis(1));
    }
}
