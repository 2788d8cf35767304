//! How often a peer is asked for its profile through a room.

use std::time::Duration;

use crate::Instant;

const INTERVAL: Duration = Duration::from_secs(5);
/// Unity never answers a profile request.
const MAX_UNANSWERED: u32 = 3;

/// The unanswered requests for one peer's profile.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProfileRequest {
    version: u32,
    times: u32,
    next: Instant,
}

impl ProfileRequest {
    /// The earliest time at which to ask for `version`. `None` if it was asked for often enough.
    pub(crate) fn next_attempt(&self, version: u32) -> Option<Instant> {
        (self.version < version || self.times < MAX_UNANSWERED).then_some(self.next)
    }

    /// Notes a request, and returns how many for this version came before it.
    pub(crate) fn note_sent(&mut self, now: Instant, version: u32) -> u32 {
        let before = if self.version < version { 0 } else { self.times };
        *self = Self { version, times: before.saturating_add(1), next: now + INTERVAL };
        before
    }
}
