//! Choosing a gait from a speed.

/// An avatar's gait. Whether it is in the air is told by the flags of its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Locomotion {
    /// Standing.
    #[default]
    Idle,
    /// From 0.1 m/s.
    Walk,
    /// From 4 m/s.
    Jog,
    /// From 9.5 m/s.
    Run,
}

impl Locomotion {
    /// Each gait, the speed that starts it and the lower one that ends it.
    const BANDS: [(Self, f32, f32); 3] =
        [(Self::Run, 9.5, 8.8), (Self::Jog, 4.0, 3.4), (Self::Walk, 0.1, 0.05)];

    /// The gait that follows this one at `speed`.
    #[inline]
    pub(super) fn at_speed(self, speed: f32) -> Self {
        Self::BANDS
            .into_iter()
            .find(|&(gait, starts, ends)| speed > if self >= gait { ends } else { starts })
            .map_or(Self::Idle, |(gait, ..)| gait)
    }
}
