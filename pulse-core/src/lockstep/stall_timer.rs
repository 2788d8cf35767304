//! The timer on a wait for one node.

use std::time::Duration;

use super::Limit;
use crate::Instant;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Warn,
    GiveUp,
}

#[derive(Debug, Default)]
pub(super) struct StallTimer {
    /// The limit grows its warning time as warnings are given.
    wait: Option<(Instant, Limit)>,
    /// The end of an announced long frame, before which the limit does not begin to count.
    grace_until: Instant,
}

impl StallTimer {
    pub(super) fn start(&mut self, now: Instant, limit: Limit) {
        self.wait = Some((now, limit));
    }

    pub(super) fn pause(&mut self) {
        self.wait = None;
    }

    /// Ends the wait along with any grace.
    pub(super) fn reset(&mut self) {
        *self = Self::default();
    }

    pub(super) fn grant(&mut self, now: Instant, span: Duration) {
        self.grace_until = self.grace_until.max(now + span);
    }

    /// `None` if nothing is awaited.
    pub(super) fn waited(&self, now: Instant) -> Option<Duration> {
        self.wait.map(|(since, _)| now - since)
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let (since, limit) = self.wait?;
        let span = limit.deadline.map_or(limit.warning, |deadline| deadline.min(limit.warning));
        Some(since.max(self.grace_until) + span)
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) -> Option<Verdict> {
        if now < self.poll_timeout()? {
            return None;
        }
        let (since, limit) = self.wait.as_mut()?;
        let counted = now - self.grace_until.max(*since);
        if limit.deadline.is_some_and(|deadline| counted >= deadline) {
            return Some(Verdict::GiveUp);
        }
        limit.warning = (counted * 2).max(Duration::from_millis(1));
        Some(Verdict::Warn)
    }
}
