//! When a client's timers may run although room input is unread.
//!
//! A timer that runs ahead of unread input takes a peer for silent whose messages are waiting.

use std::time::Duration;

use pulse_core::Instant;

/// How long a flood holds timers off. A longer gap between reads is a stall of the reader.
const MAX_HOLD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct TimerHold {
    last_read: Option<Instant>,
    hold: Option<Hold>,
}

struct Hold {
    since: Instant,
    /// How many of the unread inputs piled up during a stall.
    backlog: usize,
    /// A hold grows by one later stall, or a reader that always stalls would never run a timer.
    was_extended: bool,
}

impl TimerHold {
    /// Notes that `read` inputs were read and `unread` are left, and says whether timers may run.
    pub(crate) fn after_reading(&mut self, now: Instant, read: usize, unread: usize) -> bool {
        let has_stalled = self.last_read.replace(now).is_none_or(|last| now >= last + MAX_HOLD);
        let hold = match self.hold.take() {
            None => {
                let backlog = if has_stalled { unread } else { 0 };
                Hold { since: now, backlog, was_extended: false }
            }
            Some(hold) if has_stalled && !hold.was_extended => {
                Hold { backlog: unread, was_extended: true, ..hold }
            }
            Some(hold) => Hold { backlog: hold.backlog.saturating_sub(read), ..hold },
        };
        let is_over = unread == 0 || (hold.backlog == 0 && now >= hold.since + MAX_HOLD);
        self.hold = (!is_over).then_some(hold);
        is_over
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads 10 inputs at each of these milliseconds, and returns when timers were let run.
    fn releases(reads: impl IntoIterator<Item = (u64, usize)>) -> Vec<u64> {
        let mut hold = TimerHold::default();
        let mut may_run = |&(ms, unread): &(u64, usize)| {
            hold.after_reading(Instant::from_start(Duration::from_millis(ms)), 10, unread)
        };
        reads.into_iter().filter(&mut may_run).map(|(ms, _)| ms).collect()
    }

    #[test]
    fn a_flood_holds_timers_for_a_second_however_long_its_queue() {
        let flood = (1..=25).map(|step| (step * 100, 10_000));
        assert_eq!(releases([(0, 0)].into_iter().chain(flood)), [0, 1100, 2200]);
    }

    #[test]
    fn a_stalls_backlog_is_read_whole_even_in_a_flood() {
        let flood = (0..35).map(|step| (6000 + step * 100, 300));
        assert_eq!(releases([(0, 0)].into_iter().chain(flood)), [0, 9000]);
    }

    #[test]
    fn a_stall_during_a_hold_extends_it() {
        assert_eq!(releases([(0, 0), (10, 5), (6000, 20), (6010, 10), (6020, 0)]), [0, 6020]);
    }

    #[test]
    fn a_reader_that_always_stalls_still_runs_timers() {
        assert_eq!(releases((0..6).map(|step| (step * 2000, 30))), [8000]);
    }
}
