//! The adaptive buffer: how far behind its sender an avatar is drawn. Spans are in seconds.

use super::vector::{bounded, larger, smaller};

#[derive(Clone, Copy, Debug)]
pub(super) struct PlayoutDelay {
    interval: f32,
    jitter: f32,
    delay: f32,
    /// The weight of the next observation. It starts high, so that a new peer is learnt quickly.
    gain: f32,
}

impl Default for PlayoutDelay {
    #[inline]
    fn default() -> Self {
        Self { interval: 0.1, jitter: 0.0, delay: 0.15, gain: 1.0 }
    }
}

impl PlayoutDelay {
    /// The share by which playback may run fast or slow while the delay adapts.
    const SLEW: f32 = 0.08;
    const SETTLED_GAIN: f32 = 0.125;

    /// The usual time between the samples of this avatar while it moves.
    #[inline]
    pub(super) fn interval(&self) -> f32 {
        self.interval
    }

    #[inline]
    pub(super) fn delay(&self) -> f32 {
        self.delay
    }

    /// How long a moving sender may be silent before it counts as idle.
    #[inline]
    pub(super) fn idle_timeout(&self) -> f32 {
        larger(2.5 * self.interval, 0.3)
    }

    /// Learns from a sample of a moving avatar that was made `gap` after the one before.
    #[inline]
    pub(super) fn observe(&mut self, gap: f32, lateness: f32) {
        self.interval += (bounded(gap, 0.02, 0.5) - self.interval) * self.gain;
        // Running dry shows and a little more delay does not, so this rises faster than it falls.
        let gain = if lateness > self.jitter { 0.25 } else { 0.03 };
        self.jitter += (smaller(lateness, 0.25) - self.jitter) * gain;
        if self.gain > Self::SETTLED_GAIN {
            self.gain = larger(self.gain / (1.0 + self.gain), Self::SETTLED_GAIN);
        }
        let limit = Self::SLEW * gap;
        self.delay += bounded(self.wanted_delay() - self.delay, -limit, limit);
    }

    /// Takes the wanted delay at once, which nobody can see while the avatar stands.
    #[inline]
    pub(super) fn settle(&mut self) {
        self.delay = self.wanted_delay();
    }

    #[inline]
    fn wanted_delay(&self) -> f32 {
        bounded(1.5 * self.interval + self.jitter, 0.1, 0.35)
    }
}
