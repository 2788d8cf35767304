//! How often movement is sent, on Pulse and in rooms alike.

use std::time::Duration;

use crate::{AvatarState, Instant};

const PERIOD: Duration = Duration::from_millis(100);
/// A jump, a landing or a glider may go this soon, since those start animations.
const EDGE_PERIOD: Duration = Duration::from_millis(50);
const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// Ten times a second while the state changes. After that the last state is repeated at growing
/// intervals, which covers the loss of the one that said "stopped".
#[derive(Debug, Default)]
pub(crate) struct Cadence {
    last_sent: Option<Instant>,
    /// The wait that a change asks for, if there has been one since the last send.
    change: Option<Duration>,
    repeats: u32,
}

impl Cadence {
    pub(crate) fn note_change(&mut self, before: Option<&AvatarState>, after: &AvatarState) {
        let edges = |state: &AvatarState| (state.grounded, state.jump_count, state.glide);
        let wait = if before.map(edges) == Some(edges(after)) { PERIOD } else { EDGE_PERIOD };
        self.change = Some(self.change.map_or(wait, |asked| asked.min(wait)));
    }

    /// Makes the next send due at once.
    pub(crate) fn restart(&mut self) {
        *self = Self::default();
    }

    pub(crate) fn due(&self) -> Instant {
        let wait = self.change.unwrap_or_else(|| (PERIOD * (1 << self.repeats)).min(KEEP_ALIVE));
        self.last_sent.map_or(Instant::START, |last| last + wait)
    }

    pub(crate) fn note_sent(&mut self, now: Instant) {
        // Counting from the deadline keeps ten a second for a caller that polls once a frame.
        let due = self.due();
        let on_time = self.last_sent.is_some() && now - due < EDGE_PERIOD;
        let is_repeat = self.change.take().is_none() && self.last_sent.is_some();
        self.repeats = if is_repeat { (self.repeats + 1).min(4) } else { 0 };
        self.last_sent = Some(if on_time { due } else { now });
    }
}
