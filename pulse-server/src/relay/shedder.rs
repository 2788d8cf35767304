//! How many deltas an observer may have in a tick, and how many joins all of them, given the load.

use pulse_core::Instant;

use super::Relay;

/// About one datagram. Datagrams are what costs, so cutting deeper would save next to nothing.
const MIN_SHARE: u32 = 32;
/// The joins of one tick.
const MIN_JOINS: usize = 2048;
const MAX_JOINS: usize = 16_384;
/// A late tick makes up for at most this many.
const MAX_STRETCH: f32 = 4.0;
/// The weight of the latest tick. One slow tick, as when the thread is preempted, changes nothing.
const SMOOTHING: f32 = 0.25;
const SHED_ABOVE: f32 = 0.9;
const RECOVER_BELOW: f32 = 0.8;

#[derive(Debug)]
pub(super) struct Shedder {
    full_share: u32,
    share: u32,
    joins: usize,
    load: f32,
    last_tick: Option<Instant>,
    /// The time between ticks, as a multiple of what it should be.
    stretch: f32,
}

impl Shedder {
    pub(super) fn new(full_share: u32) -> Self {
        let full_share = full_share.max(1);
        Self {
            full_share,
            share: full_share,
            joins: MAX_JOINS,
            load: 0.0,
            last_tick: None,
            stretch: 1.0,
        }
    }

    pub(super) fn handle_load(&mut self, busy: f32) {
        if (0.0..).contains(&busy) {
            self.load += (busy.min(1.0) - self.load) * SMOOTHING;
        }
        if self.load > SHED_ABOVE {
            self.share = (self.share - self.share / 8).max(MIN_SHARE);
            self.joins = (self.joins - self.joins / 4).max(MIN_JOINS);
        } else if self.load < RECOVER_BELOW {
            self.share += self.share / 16 + 1;
            self.joins = (self.joins + self.joins / 32).min(MAX_JOINS);
        }
        self.share = self.share.min(self.full_share);
    }

    pub(super) fn handle_tick(&mut self, now: Instant) {
        if let Some(last) = self.last_tick.replace(now) {
            let stretch = (now - last).div_duration_f32(Relay::TICK).min(MAX_STRETCH);
            self.stretch += (stretch - self.stretch) * SMOOTHING;
        }
    }

    /// The share of the tick under way. Ticks that come late carry more, so that the allowance
    /// holds. That costs less than as many deltas in more ticks would.
    pub(super) fn stretched_share(&self) -> u32 {
        self.share.max((self.share as f32 * self.stretch).round() as u32)
    }

    pub(super) fn joins(&self) -> usize {
        self.joins
    }

    pub(super) fn share(&self) -> u32 {
        self.share
    }
}
