//! Our own emote in the rooms: when it ends, and when a loop is announced again.

use std::time::Duration;

use crate::Instant;
use crate::rooms::rfc4::Message;

const FIRST_REPEAT: Duration = Duration::from_millis(2500);
/// An observer ends an emote of which it has heard nothing for 12 s.
const LONGEST_REPEAT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct PlayingEmote {
    pub(super) start: Message,
    timing: Timing,
}

#[derive(Debug)]
enum Timing {
    OneShot {
        ends: Instant,
    },
    /// The start is sent again under the same id, which those who have it take for a copy.
    Loop {
        repeat_at: Instant,
        interval: Duration,
    },
}

impl PlayingEmote {
    pub(super) fn new(now: Instant, start: Message, duration: Option<Duration>) -> Self {
        let looping = Timing::Loop { repeat_at: now + LONGEST_REPEAT, interval: LONGEST_REPEAT };
        Self {
            start,
            timing: duration.map_or(looping, |span| Timing::OneShot { ends: now + span }),
        }
    }

    pub(super) fn is_loop(&self) -> bool {
        matches!(self.timing, Timing::Loop { .. })
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        matches!(self.timing, Timing::OneShot { ends } if ends <= now)
    }

    /// A newcomer may not be ready for the first packet, so the repeats start out quick again.
    pub(super) fn note_newcomer(&mut self, now: Instant) {
        if let Timing::Loop { repeat_at, interval } = &mut self.timing {
            (*repeat_at, *interval) = ((*repeat_at).min(now + FIRST_REPEAT), FIRST_REPEAT);
        }
    }

    /// The start, if it is time to send it again.
    pub(super) fn poll_repeat(&mut self, now: Instant) -> Option<&Message> {
        let Timing::Loop { repeat_at, interval } = &mut self.timing else { return None };
        (*repeat_at <= now).then(|| {
            *interval = (*interval * 2).min(LONGEST_REPEAT);
            *repeat_at = now + *interval;
            &self.start
        })
    }

    pub(super) fn deadline(&self) -> Instant {
        let (Timing::OneShot { ends: at } | Timing::Loop { repeat_at: at, .. }) = self.timing;
        at
    }
}
