//! Telling a burst that a network held back from one that a client made.
//!
//! A held uplink goes silent and then delivers all that was sent meanwhile. Those messages are
//! charged as if they had come during the silence, so the client's rate limit still holds overall.

use std::time::Duration;

use pulse_core::Instant;

/// A shorter hold fits in a bucket at any allowed rate.
const MIN_HOLD: Duration = Duration::from_millis(250);
/// A release may take as long as its hold did, and at least this.
const MIN_RELEASE: Duration = Duration::from_secs(1);
/// Messages this far apart were not sent together.
const APART: Duration = Duration::from_millis(25);
/// How many messages a client that streams sends together: an input, and a few events before it.
const MAX_TOGETHER: u32 = 4;

/// The rhythm of one client's messages.
#[derive(Debug, Default)]
pub(super) struct Arrivals {
    last: Option<Instant>,
    /// How many messages came together with the last, and whether an input was among them.
    together: (u32, bool),
    /// Only a stream can be held. A client that has sent nothing but bursts has no such excuse.
    has_streamed: bool,
    /// When the latest hold began, and until when its release may last.
    hold: Option<(Instant, Instant)>,
}

impl Arrivals {
    /// Notes a message, and returns the earliest time at which it would have come without a hold
    /// of up to `max_hold`.
    pub(super) fn note(&mut self, now: Instant, is_input: bool, max_hold: Duration) -> Instant {
        let last = self.last.replace(now).unwrap_or(now);
        let silence = now - last;
        if silence >= APART {
            let (count, had_input) = std::mem::take(&mut self.together);
            self.has_streamed |= had_input && count <= MAX_TOGETHER;
        }
        self.together = (self.together.0.saturating_add(1), self.together.1 || is_input);

        self.hold = self.hold.filter(|&(_, until)| now < until);
        if silence >= MIN_HOLD && self.has_streamed {
            // A release may itself be interrupted.
            let (since, until) = self.hold.unwrap_or((last, now));
            let release = silence.min(max_hold).max(MIN_RELEASE);
            self.hold = Some((since.max(now - max_hold), until.max(now + release)));
        }
        self.hold.map_or(now, |(since, _)| since)
    }
}
