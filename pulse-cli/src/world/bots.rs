//! Many bots on one thread.

use std::thread;
use std::time::Duration;

use pulse_client::{Instant, clock};

use super::bot::{Bot, Incident};
use crate::failure::{Failure, Outcome};

const FRAME: Duration = Duration::from_millis(25);
/// A relay allows 32 handshakes at once from one address.
const MAX_JOINING: usize = 16;
/// A UDP socket, both ends of three WebSockets, and a request now and then.
const FILES_PER_BOT: u64 = 10;

/// Dropping it disconnects them.
pub(crate) struct Bots {
    all: Vec<Bot>,
    /// How many have been let start.
    started: usize,
    next_frame: Option<Instant>,
}

impl Bots {
    /// Makes `count` bots, which connect once they are run. If they need more files than the
    /// process may open, its soft limit is raised.
    pub(crate) fn new(count: usize, make: impl FnMut(usize) -> Outcome<Bot>) -> Outcome<Self> {
        let needed = FILES_PER_BOT * (count as u64 + 8);
        let allowed = rlimit::increase_nofile_limit(needed)?;
        if allowed < needed {
            return Err(Failure::job(format!(
                "{count} bots need {needed} open files and the system allows {allowed}; \
                 ask for fewer, or raise `ulimit -n`"
            )));
        }
        let all = (0..count).map(make).collect::<Outcome<_>>()?;
        Ok(Self { all, started: 0, next_frame: None })
    }

    pub(crate) fn all(&self) -> &[Bot] {
        &self.all
    }

    /// Sleeps until the next frame is due, and runs it. Returns how late it began.
    pub(crate) fn run_frame(&mut self, mut report: impl FnMut(Incident)) -> Duration {
        let due = self.next_frame.unwrap_or_else(clock::now);
        thread::sleep(due - clock::now());
        let began = clock::now();
        self.next_frame = Some(began + FRAME);

        let joining = self.all[..self.started].iter().filter(|bot| !bot.has_tried()).count();
        self.started = self.all.len().min(self.started + MAX_JOINING.saturating_sub(joining));
        self.all[..self.started].iter_mut().for_each(|bot| bot.step(&mut report));
        began - due
    }
}
