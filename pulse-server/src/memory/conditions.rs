//! How bad a link is.

use std::time::Duration;

use pulse_core::Rng;

/// The quality of a link. The default is instant and loses nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Conditions {
    pub(super) round_trip: Duration,
    jitter: Duration,
    loss: f32,
    duplication: f32,
}

impl Conditions {
    /// Delays each direction by half of this.
    pub fn round_trip(self, round_trip: Duration) -> Self {
        Self { round_trip, ..self }
    }

    /// Delays each packet by up to this much more, which reorders them.
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Loses this share of the packets in each direction. 1 is a partition.
    pub fn loss(self, loss: f32) -> Self {
        Self { loss, ..self }
    }

    /// Delivers this share of the unreliable messages twice.
    pub fn duplication(self, duplication: f32) -> Self {
        Self { duplication, ..self }
    }

    pub(super) fn longest_round_trip(&self) -> Duration {
        self.round_trip + self.jitter * 2
    }

    pub(super) fn loses(&self, rng: &mut Rng) -> bool {
        rng.unit() < self.loss
    }

    pub(super) fn duplicates(&self, rng: &mut Rng) -> bool {
        rng.unit() < self.duplication
    }

    pub(super) fn delay(&self, rng: &mut Rng) -> Duration {
        self.round_trip / 2 + rng.up_to(self.jitter)
    }
}
