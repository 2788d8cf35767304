//! The one verdict on the session, which Pulse and the rooms both obey.

use crate::connection::Loss;
use crate::link::DisconnectCode;
use crate::session_end::ReclaimWindow;
use crate::{Instant, SessionEnd};

#[derive(Debug, Default)]
pub(super) struct SessionState {
    end: Option<SessionEnd>,
    reclaim: ReclaimWindow,
}

/// What follows when a server sends us away.
#[derive(Debug)]
pub(super) enum Verdict {
    /// The session has just ended.
    End,
    /// It was our own stale connection: connect both transports anew.
    Reconnect,
    /// The other transport had said so already.
    AlreadyEnded,
}

impl SessionState {
    pub(super) fn end(&self) -> Option<&SessionEnd> {
        self.end.as_ref()
    }

    pub(super) fn judge(&mut self, now: Instant, end: &SessionEnd) -> Verdict {
        // Archipelago gives a ban as a second sign-in, and the gatekeeper's word on it comes later.
        let is_explained =
            self.end == Some(SessionEnd::SignedInElsewhere) && *end == SessionEnd::Banned;
        if self.end.is_some() && !is_explained {
            Verdict::AlreadyEnded
        } else if *end == SessionEnd::SignedInElsewhere && self.reclaim.spend(now) {
            Verdict::Reconnect
        } else {
            self.end = Some(end.clone());
            Verdict::End
        }
    }

    pub(super) fn handle_foreground(&mut self, now: Instant) {
        self.reclaim.open(now);
    }

    /// Lifts a kick or a ban, which the server is free to repeat. Trying again after a sign-in
    /// elsewhere would evict that device, so that end stays.
    pub(super) fn retry(&mut self) {
        self.end.take_if(|end| *end != SessionEnd::SignedInElsewhere);
    }

    /// Lifts any end: the user has asked for the session on this device.
    pub(super) fn reclaim(&mut self) {
        self.end = None;
    }
}

/// The end of the session that a lost Pulse link amounts to, if any.
pub(super) fn session_end_of(loss: &Loss) -> Option<SessionEnd> {
    match loss {
        Loss::Closed(DisconnectCode::DuplicateSession) => Some(SessionEnd::SignedInElsewhere),
        Loss::Closed(DisconnectCode::Banned) => Some(SessionEnd::Banned),
        _ => None,
    }
}
