//! What an avatar is doing, in world units and free of any wire format.

use std::time::Duration;

/// One moment of an avatar.
///
/// Axes are Decentraland's: metres, left-handed, Y up, +X east, +Z north. Angles are degrees.
/// A right-handed engine negates z and yaw once, at its own boundary.
///
/// Start from [`AvatarState::at`] and set the fields that differ.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AvatarState {
    /// World position of the feet.
    pub position: [f32; 3],
    /// Metres per second.
    pub velocity: [f32; 3],
    /// Heading: 0 faces +Z and 90 faces +X. Any angle may be sent; received ones are in `0..360`.
    pub yaw: f32,
    /// Animation blend: 0 idle, 1 walk, 2 jog, 3 run.
    pub movement_blend: f32,
    /// Sliding blend, from 0 to 1.
    pub slide_blend: f32,
    /// Standing on something.
    pub grounded: bool,
    /// In a long jump.
    pub long_jump: bool,
    /// In a long fall.
    pub long_fall: bool,
    /// Falling.
    pub falling: bool,
    /// Recovering from a hard landing.
    pub stunned: bool,
    /// World-space heading of the head, if it is steered. Received in `-180..=180`.
    pub head_yaw: Option<f32>,
    /// Pitch of the head, positive looking down, if it is steered. Received in `-180..=180`.
    pub head_pitch: Option<f32>,
    /// The world point the avatar points at, if any.
    pub point_at: Option<[f32; 3]>,
    /// The glider.
    pub glide: Glide,
    /// Jumps since the avatar left the ground.
    pub jump_count: i32,
}

impl AvatarState {
    /// An avatar standing still at `position`, facing +Z.
    pub fn at(position: [f32; 3]) -> Self {
        Self { position, grounded: true, ..Self::default() }
    }
}

/// The state of an avatar's glider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Glide {
    /// Stowed.
    #[default]
    Closed,
    /// Unfolding.
    Opening,
    /// In use.
    Gliding,
    /// Folding.
    Closing,
    /// A wire value this version does not know.
    Unknown(i32),
}

impl From<i32> for Glide {
    fn from(code: i32) -> Self {
        match code {
            0 => Self::Closed,
            1 => Self::Opening,
            2 => Self::Gliding,
            3 => Self::Closing,
            other => Self::Unknown(other),
        }
    }
}

impl From<Glide> for i32 {
    fn from(glide: Glide) -> Self {
        match glide {
            Glide::Closed => 0,
            Glide::Opening => 1,
            Glide::Gliding => 2,
            Glide::Closing => 3,
            Glide::Unknown(code) => code,
        }
    }
}

/// An emote: which clip, for how long and on which bones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Emote {
    id: String,
    duration: Option<Duration>,
    mask: Option<i32>,
}

impl Emote {
    /// The longest id, in bytes, that is sent or accepted.
    pub const MAX_ID_BYTES: usize = 1024;

    /// A full-body emote that plays until it is stopped. `id` is a URN or a built-in name.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), duration: None, mask: None }
    }

    /// Makes it a one-shot that ends by itself.
    #[must_use]
    pub fn with_duration(mut self, duration: Duration) -> Self {
        self.duration = Some(duration);
        self
    }

    /// Limits it to some bones; 1 is the upper body.
    #[must_use]
    pub fn with_mask(mut self, mask: i32) -> Self {
        self.mask = Some(mask);
        self
    }

    /// The URN or built-in name. For a remote emote this is text from a peer.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The length of a one-shot. Observers are never told it; they get a stop instead.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }

    /// The bone mask, or `None` for the full body.
    pub fn mask(&self) -> Option<i32> {
        self.mask
    }
}
