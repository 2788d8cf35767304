//! Whether, and how soon, to dial again.

use std::time::Duration;

use super::Loss;
use crate::link::DisconnectCode as Code;
use crate::session_end::ReclaimWindow;
use crate::{Instant, Rng};

pub(super) const COOLDOWN: Duration = Duration::from_secs(2);
const BUSY_COOLDOWN: Duration = Duration::from_secs(10);
const FULL_COOLDOWN: Duration = Duration::from_secs(60);
/// Between the attempts that follow the last strike, where Pulse is required.
const REQUIRED_COOLDOWN: Duration = Duration::from_secs(30);
/// A second kick for rate within this time is no accident of the network.
const RATE_KICK_MEMORY: Duration = Duration::from_secs(300);
const STRIKES: u32 = 5;

pub(super) enum Verdict {
    RetryIn(Duration),
    Dead,
    DisableForSession,
}

#[derive(Debug)]
pub(super) struct Retry {
    rng: Rng,
    failures: u32,
    /// This endpoint has worked, so failures are an outage and not a blocked network.
    has_worked: bool,
    /// Nothing can stand in for Pulse, so it is never given up.
    pub(super) is_required: bool,
    /// A stalled radio can bunch honest packets, so one kick for rate is forgiven.
    last_rate_kick: Option<Instant>,
    reclaim: ReclaimWindow,
}

impl Retry {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: Rng::new(seed),
            failures: 0,
            has_worked: false,
            is_required: false,
            last_rate_kick: None,
            reclaim: ReclaimWindow::default(),
        }
    }

    pub(super) fn failures(&self) -> u32 {
        self.failures
    }

    pub(super) fn note_established(&mut self) {
        (self.failures, self.has_worked) = (0, true);
    }

    pub(super) fn forget_endpoint(&mut self) {
        self.has_worked = false;
    }

    pub(super) fn forgive(&mut self) {
        (self.failures, self.last_rate_kick) = (0, None);
    }

    pub(super) fn resume(&mut self, now: Instant) {
        self.failures = 0;
        self.reclaim.open(now);
    }

    /// Whether our session may be taken back from whoever holds it.
    pub(super) fn reclaim(&mut self, now: Instant) -> bool {
        self.reclaim.spend(now)
    }

    pub(super) fn judge(&mut self, now: Instant, loss: &Loss, was_established: bool) -> Verdict {
        self.failures = self.failures.saturating_add(u32::from(!was_established));
        let code = if let Loss::Closed(code) = loss { *code } else { Code::None };
        let delay = match code {
            Code::None | Code::Graceful | Code::AuthTimeout => COOLDOWN,
            Code::ServerFull | Code::ListenerIpLimit => FULL_COOLDOWN,
            Code::IpLimit => (BUSY_COOLDOWN * self.failures.max(1)).min(FULL_COOLDOWN),
            Code::PreAuthIpLimit | Code::PreAuthBudget => BUSY_COOLDOWN,
            Code::InputRate | Code::EventRate
                if self.last_rate_kick.is_none_or(|kick| now - kick >= RATE_KICK_MEMORY) =>
            {
                self.last_rate_kick = Some(now);
                BUSY_COOLDOWN
            }
            Code::DuplicateSession if self.reclaim(now) => Duration::ZERO,
            _ => return Verdict::Dead,
        };
        // A limit on the address shows that the server can be reached, and ends when others leave.
        let is_address_limit = matches!(code, Code::IpLimit | Code::ListenerIpLimit);
        let is_struck_out = self.failures >= STRIKES && !self.has_worked && !is_address_limit;
        if is_struck_out && !self.is_required {
            return Verdict::DisableForSession;
        }
        let delay = if is_struck_out { delay.max(REQUIRED_COOLDOWN) } else { delay };
        // Jitter keeps the clients of a restarted server from all returning in one instant.
        Verdict::RetryIn(delay + self.rng.up_to(delay / 4))
    }
}
