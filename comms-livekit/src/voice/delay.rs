//! How long packets must wait so that nearly all are in time.
//!
//! A packet's *transit* is the listener's sample count when it was first seen, less its timestamp.
//! It holds an unknown offset between two clocks, but playing every sample at its timestamp plus
//! the [target](DelayEstimator::target) needs no more than that. Both ends are counted in samples,
//! so the drift of either device, and the size of the engine's callbacks, show in it as jitter does.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::codec::MS;

pub(super) const fn millis(count: i64) -> i64 {
    count * MS as i64
}

/// A packet is seen only when the engine pulls, so one that is a little late is late by a whole
/// pull. The margin is the length of one, within these bounds.
const MARGIN: RangeInclusive<i64> = millis(10)..=millis(20);
/// More jitter than this is not waited for.
const MAX_JITTER: i64 = millis(400);
/// A packet that is this much faster than all others means that a clock has jumped.
const CLOCK_JUMP: i64 = millis(200);
/// After a pause, this much is enough to mean it.
const MAX_SHIFT: i64 = millis(30);
const MAX_REMEMBERED_JITTER: i64 = millis(100);
const WINDOW: i64 = millis(5000);
const MAX_PACKETS: usize = 256;
/// One packet in a hundred may be late, so two of a full window.
const MAX_OUTLIERS: usize = MAX_PACKETS / 100;

pub(super) struct DelayEstimator {
    /// When each recent packet was seen, and its transit.
    recent: VecDeque<(i64, i64)>,
    fastest: i64,
    /// The transit within which all but the outliers came.
    slowest: i64,
    margin: i64,
}

impl DelayEstimator {
    pub(super) fn new() -> Self {
        let recent = VecDeque::with_capacity(MAX_PACKETS);
        Self { recent, fastest: 0, slowest: 0, margin: *MARGIN.start() }
    }

    /// Takes note of how many samples the engine pulled at once. The longest pull counts.
    pub(super) fn record_pull(&mut self, samples: i64) {
        self.margin = samples.clamp(self.margin, *MARGIN.end());
    }

    /// What to add to a timestamp to get the time at which to play it.
    pub(super) fn target(&self) -> i64 {
        self.slowest + self.margin
    }

    /// Starts from a packet whose transit cannot be compared with earlier ones. The network is
    /// taken to be as uneven as it was.
    pub(super) fn restart(&mut self, now: i64, transit: i64) {
        let jitter = (self.slowest - self.fastest).min(MAX_REMEMBERED_JITTER);
        self.recent.clear();
        self.push(now, transit);
        self.push(now, transit + jitter);
    }

    pub(super) fn record(&mut self, now: i64, transit: i64) {
        while self.recent.front().is_some_and(|&(seen, _)| now - seen > WINDOW) {
            self.recent.pop_front();
        }
        if self.recent.is_empty() || transit < self.fastest - CLOCK_JUMP {
            self.restart(now, transit);
        } else {
            self.push(now, transit);
        }
    }

    /// Records the first packet after a pause. It is no outlier: the target waits for it.
    pub(super) fn record_after_pause(&mut self, now: i64, transit: i64) {
        // Senders and servers only estimate how long a pause was, so timestamps may have shifted.
        if !(-MAX_SHIFT..=MAX_JITTER).contains(&(transit - self.fastest)) {
            return self.restart(now, transit);
        }
        self.record(now, transit);
        if transit > self.target() {
            (0..MAX_OUTLIERS).for_each(|_| self.push(now, transit));
        }
    }

    fn push(&mut self, now: i64, transit: i64) {
        if self.recent.len() == MAX_PACKETS {
            self.recent.pop_front();
        }
        self.recent.push_back((now, transit));
        let mut slowest = [i64::MIN; MAX_OUTLIERS + 1];
        self.fastest = transit;
        for &(_, transit) in &self.recent {
            self.fastest = self.fastest.min(transit);
            if transit > slowest[0] {
                slowest[0] = transit;
                slowest.sort_unstable();
            }
        }
        let outliers = self.recent.len() / 100;
        self.slowest = slowest[MAX_OUTLIERS - outliers].min(self.fastest + MAX_JITTER);
    }
}
