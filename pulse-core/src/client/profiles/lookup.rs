//! When to ask the profile service about one peer.

use std::time::Duration;

use crate::Instant;
use crate::rooms::Fetched;

/// The pauses after answers that lack the announced version. A deployment takes up to a minute or
/// two to reach a catalyst.
const RETRY_SECONDS: [u64; 6] = [2, 4, 8, 16, 32, 60];
/// How long the request to the peer itself waits for the service's first answer.
const HEAD_START: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Lookup {
    is_pending: bool,
    /// The version in the service's latest answer of this stay: `Some(None)` if it had no profile.
    served: Option<Option<u32>>,
    /// The answers since the latest version was announced.
    answers: usize,
    has_failed: bool,
    retry_at: Instant,
    holds_requests_until: Instant,
}

impl Lookup {
    /// The peer has come, or come back. A lookup that is under way still counts.
    pub(super) fn start_stay(&mut self) {
        *self = Self { is_pending: self.is_pending, ..Self::default() };
    }

    /// The peer has announced a higher version.
    pub(super) fn start_version(&mut self) {
        (self.answers, self.has_failed, self.retry_at) = (0, false, Instant::START);
    }

    pub(super) fn begin(&mut self, now: Instant, is_service_down: bool) {
        self.is_pending = true;
        if !is_service_down && !self.has_fallen_short() {
            self.holds_requests_until = now + HEAD_START;
        }
    }

    /// A failure uses up no retry: the fetcher backs off for all wallets together.
    pub(super) fn finish(&mut self, now: Instant, outcome: &Fetched) {
        (self.is_pending, self.holds_requests_until) = (false, Instant::START);
        self.served = match outcome {
            Fetched::Found(profile) => Some(Some(profile.version)),
            Fetched::Missing => Some(None),
            Fetched::Failed => return self.has_failed = true,
        };
        let pause = RETRY_SECONDS.get(self.answers).copied().unwrap_or_default();
        (self.answers, self.retry_at) = (self.answers + 1, now + Duration::from_secs(pause));
    }

    pub(super) fn is_pending(&self) -> bool {
        self.is_pending
    }

    /// Whether the service has had a chance at the latest version.
    pub(super) fn has_fallen_short(&self) -> bool {
        self.answers > 0 || self.has_failed
    }

    /// Whether the service may yet serve `version`: it has not been asked, or has an older one.
    pub(super) fn may_have(&self, version: u32) -> bool {
        self.served.is_none_or(|served| served.is_some_and(|served| served < version))
    }

    /// The earliest time for the next lookup, unless one is under way or all have been made.
    pub(super) fn next(&self) -> Option<Instant> {
        (!self.is_pending && self.answers <= RETRY_SECONDS.len()).then_some(self.retry_at)
    }

    pub(super) fn holds_requests_until(&self) -> Instant {
        self.holds_requests_until
    }
}
