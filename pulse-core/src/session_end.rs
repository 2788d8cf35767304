//! Why a server ended a player's whole session, and when that verdict may be overruled.

use std::time::Duration;

use crate::Instant;
use crate::text::Escaped;

/// Why Pulse or a room sent the player away. Both transports stop, whichever said so.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionEnd {
    /// The same wallet signed in on another device, which now has the session.
    #[error("this wallet signed in elsewhere")]
    SignedInElsewhere,
    /// The wallet is banned.
    #[error("this wallet is banned")]
    Banned,
    /// A room's server or a moderator sent us away, with this explanation.
    #[error("sent away by the server: {}", Escaped(.0))]
    Kicked(String),
}

/// The time after a return to the foreground in which one "duplicate session" is taken for our own
/// stale connection. It is only one, or two devices would evict each other for ever.
#[derive(Debug, Default)]
pub(crate) struct ReclaimWindow {
    ends: Instant,
    is_spent: bool,
}

impl ReclaimWindow {
    const LENGTH: Duration = Duration::from_secs(30);

    /// Opens a window, unless the last one is still open.
    pub(crate) fn open(&mut self, now: Instant) {
        if self.ends <= now {
            *self = Self { ends: now + Self::LENGTH, is_spent: false };
        }
    }

    /// Spends the window. Returns whether it was open and unspent.
    pub(crate) fn spend(&mut self, now: Instant) -> bool {
        now < self.ends && !std::mem::replace(&mut self.is_spent, true)
    }
}
