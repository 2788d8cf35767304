//! Smooth poses for remote avatars, from samples that are sparse, quantized, late or lost.
//!
//! ```
//! use std::time::Duration;
//! use pulse_core::motion::{Locomotion, Sample, ServerClock, Track};
//! use pulse_core::{AvatarState, Instant};
//!
//! let at = |millis: u32| Instant::from_start(Duration::from_millis(millis.into()));
//! let mut clock = ServerClock::default(); // one for each Pulse connection
//! let mut track = Track::default(); // one for each peer
//! assert_eq!(track.pose(at(0)), None);
//!
//! for tick in (0..=1000).step_by(100) {
//!     let mut state = AvatarState::at([1.5 * tick as f32 / 1000.0, 0.0, 8.0]);
//!     state.velocity = [1.5, 0.0, 0.0];
//!     let now = at(tick + 40);
//!     track.push(now, &Sample::new(state, clock.stamp_delta(now, tick)));
//! }
//!
//! let pose = track.pose(at(1090)).unwrap();
//! assert_eq!(pose.locomotion, Locomotion::Walk);
//! assert!((pose.state.position[0] - 1.35).abs() < 0.01); // 150 ms behind the sender
//! ```
//!
//! All decisions are made when a sample is pushed: it is filtered and given the local time at
//! which it will be on screen. A pose is then a pure function of time, the same at any frame rate.
//! Nothing here allocates.

mod clock;
mod estimate;
mod locomotion;
mod path;
mod playout;
mod track;
mod vector;

pub use clock::{ServerClock, Stamp};
pub use locomotion::Locomotion;
pub use track::Track;

use crate::AvatarState;

/// One report of an avatar. Start from [`Sample::new`] and set the fields that differ.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// What was reported.
    pub state: AvatarState,
    /// When it was true.
    pub stamp: Stamp,
    /// How far the true position may lie from the reported one on each axis: half a quantization
    /// step, in metres.
    pub precision: [f32; 3],
    /// The avatar did not travel here: it joined, teleported or changed its source.
    pub snap: bool,
    /// An earlier delta was lost and not yet repaired, so some fields may be wrong.
    pub inexact: bool,
    /// The sender is known to stand idle, so whatever moves it is the ground under its feet.
    pub idle: bool,
}

impl Sample {
    /// An exact sample that continues the avatar's path.
    pub fn new(state: AvatarState, stamp: Stamp) -> Self {
        Self { state, stamp, precision: [0.0; 3], snap: false, inexact: false, idle: false }
    }
}

/// All of a [`Sample`] but its state, which the path of every delta passes on without copying it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marks {
    pub(crate) stamp: Stamp,
    pub(crate) precision: [f32; 3],
    pub(crate) snap: bool,
    pub(crate) inexact: bool,
    pub(crate) idle: bool,
}

impl From<Sample> for Marks {
    fn from(Sample { stamp, precision, snap, inexact, idle, .. }: Sample) -> Self {
        Self { stamp, precision, snap, inexact, idle }
    }
}

/// What to draw for an avatar at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// The interpolated state. Its velocity is that of the drawn position; its blends and flags
    /// are the sender's, except that the blends fall to zero when a moving sender goes silent.
    pub state: AvatarState,
    /// The gait that suits the drawn speed over the ground, or idle on a moving platform.
    pub locomotion: Locomotion,
}
