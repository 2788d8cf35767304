//! Which source drives one avatar.
//!
//! Pulse does while it holds the peer, unless the rooms show that it is wrong: it has stopped
//! hearing from a peer who moves on, or the peer is at a height that it cannot carry.

use std::time::Duration;

use super::Source;
use crate::decoder::{Cause, Update};
use crate::{AvatarState, Codes, Instant};

/// Metres by which the two sources may differ on an axis through rounding and send thresholds.
const TOLERANCE: f32 = 0.25;
/// Pulse has this long to catch up with a position that the rooms have reported.
const DISPUTE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Gate {
    is_on_pulse: bool,
    /// The tick of Pulse's newest state. A server drops repeats, so a new tick means a change.
    tick: u32,
    /// Since when the rooms have had the avatar elsewhere while Pulse said nothing new.
    disputed_since: Option<Instant>,
    /// Pulse's newest state, while the rooms drive an avatar that Pulse still holds.
    overruled: Option<Box<AvatarState>>,
}

impl Gate {
    #[inline]
    pub(super) fn is_on_pulse(&self) -> bool {
        self.is_on_pulse
    }

    pub(super) fn set_on_pulse(&mut self, is_on_pulse: bool) {
        *self = Self { is_on_pulse, ..Self::default() };
    }

    pub(super) fn source(&self) -> Source {
        if self.is_on_pulse && self.overruled.is_none() { Source::Pulse } else { Source::Rooms }
    }

    #[inline]
    pub(super) fn is_overruled(&self) -> bool {
        self.overruled.is_some()
    }

    /// Notes an update from Pulse, and returns whether it is news rather than an old state again.
    #[inline]
    pub(super) fn note_update(&mut self, update: &Update) -> bool {
        let is_news = std::mem::replace(&mut self.tick, update.tick) != update.tick
            || update.cause >= Cause::Teleport;
        if is_news {
            self.disputed_since = None;
        }
        is_news
    }

    /// Takes an update while the rooms drive. `live` is their state, if they still send any.
    /// Returns whether Pulse drives again.
    pub(super) fn takes_back(&mut self, update: &Update, live: Option<&AvatarState>) -> bool {
        let is_clamped = live.is_some_and(|in_rooms| is_clamped(&update.state, in_rooms));
        let takes_back = self.note_update(update) && !is_clamped;
        self.overruled = (!takes_back).then(|| Box::new(update.state));
        takes_back
    }

    /// Takes room movement while Pulse drives. Returns whether the rooms drive from now on.
    pub(super) fn disputes(
        &mut self,
        now: Instant,
        pulse: &AvatarState,
        rooms: &AvatarState,
    ) -> bool {
        let is_clamped = is_clamped(pulse, rooms);
        self.disputed_since = (!agree(pulse, rooms)).then(|| self.disputed_since.unwrap_or(now));
        if is_clamped || self.disputed_since.is_some_and(|since| now - since >= DISPUTE_TIMEOUT) {
            self.overruled = Some(Box::new(*pulse));
        }
        self.is_overruled()
    }

    /// Whether the rooms, while they drive, have come to rest where Pulse has the avatar.
    pub(super) fn is_settled(&self, rooms: &AvatarState) -> bool {
        let is_right = |pulse: &AvatarState| agree(pulse, rooms) && !is_clamped(pulse, rooms);
        rooms.velocity == [0.0; 3] && self.overruled.as_deref().is_some_and(is_right)
    }

    /// Hands the avatar back to Pulse, and returns the state that Pulse has for it.
    pub(super) fn restore(&mut self) -> Option<(u32, AvatarState)> {
        self.disputed_since = None;
        self.overruled.take().map(|state| (self.tick, *state))
    }
}

fn agree(a: &AvatarState, b: &AvatarState) -> bool {
    (0..3).all(|axis| (a.position[axis] - b.position[axis]).abs() <= TOLERANCE)
}

/// Whether the true height lies beyond the end of Pulse's range, at which Pulse has the avatar.
fn is_clamped(pulse: &AvatarState, rooms: &AvatarState) -> bool {
    let height = rooms.position[1];
    !Codes::carries_height(height) && Codes::nearest_height(height) == pulse.position[1]
}
