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

    /// Whether the avatar is in the air because it jumped, rather than because it fell.
    pub fn is_jumping(&self) -> bool {
        !self.grounded && self.jump_count > 0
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
#[derive(Clone, Debug, Eq)]
pub struct Emote {
    id: String,
    duration: Option<Duration>,
    mask: Option<i32>,
    pub(crate) length: ClipLength,
}

/// How long an emote plays, as its performer announced it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClipLength {
    Unknown,
    Loop,
    Once(Duration),
}

/// Only some transports carry the announced length, and it is the same emote without it.
impl PartialEq for Emote {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, self.duration, self.mask) == (&other.id, other.duration, other.mask)
    }
}

/// How an emote came to an end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EmoteEnd {
    /// A one-shot played to its end.
    Finished,
    /// It was stopped or replaced.
    #[default]
    Interrupted,
}

impl EmoteEnd {
    /// An engine's clip and the announced duration rarely end on the same frame.
    const SLACK: Duration = Duration::from_millis(100);

    /// How a clip ends that is stopped after playing for `elapsed`.
    pub(crate) fn after(elapsed: Duration, length: ClipLength) -> Self {
        match length {
            ClipLength::Once(length) if elapsed >= length.saturating_sub(Self::SLACK) => {
                Self::Finished
            }
            _ => Self::Interrupted,
        }
    }
}

impl Emote {
    /// The longest id, in bytes, that is sent or accepted.
    pub const MAX_ID_BYTES: usize = 1024;

    /// A full-body emote that plays until it is stopped. `id` is a URN or a built-in name.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), duration: None, mask: None, length: ClipLength::Unknown }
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

    /// Whether a remote player's emote loops, if they said so. The protocols have no field for it:
    /// only clients built on these crates say so, and only through a room.
    pub fn is_looping(&self) -> Option<bool> {
        (self.length != ClipLength::Unknown).then_some(self.length == ClipLength::Loop)
    }

    /// Our own emote as others are told of it: without a duration it loops.
    pub(crate) fn announced(self) -> Self {
        Self { length: self.duration.map_or(ClipLength::Loop, ClipLength::Once), ..self }
    }
}
