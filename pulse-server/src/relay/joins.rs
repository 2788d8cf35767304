//! Pacing the joins of a whole shard.
//!
//! A crowd of thousands that arrives together calls for millions of joins. Sent at once they would
//! hold up every tick for seconds, so each tick has a budget of them. Observers that find it spent
//! wait in line, and each takes its nearest newcomers when its turn comes.

use std::collections::VecDeque;

use super::Slot;

/// Whatever the budget, an observer may be introduced to this many avatars.
pub(super) const GUARANTEED_VIEWS: usize = 64;
/// A turn begins with a survey, which is worth it only for a batch of joins.
const MIN_GRANT: usize = 64;
/// The most joins for one observer in a tick.
pub(super) const MAX_GRANT: usize = 160;

/// Where an observer stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Standing {
    /// It knows of no newcomer, and takes any from the tick's budget.
    #[default]
    UpToDate,
    InLine,
    /// Its turn has come, for this many joins.
    Granted(usize),
}

#[derive(Debug, Default)]
pub(super) struct JoinPacer {
    /// What the tick has left for observers that are up to date.
    left: usize,
    line: VecDeque<Slot>,
}

impl JoinPacer {
    /// Starts a tick, and gives each observer whose turn has come with its number of joins.
    pub(super) fn begin_tick(&mut self, budget: usize) -> impl Iterator<Item = (Slot, usize)> {
        let for_line = budget - budget / 4;
        let grant = (for_line / self.line.len().max(1)).clamp(MIN_GRANT, MAX_GRANT);
        let turns = self.line.len().min(for_line / grant);
        self.left = budget - turns * grant;
        self.line.drain(..turns).map(move |slot| (slot, grant))
    }

    /// How many of `wanted` joins an observer that has `views` may be sent now.
    pub(super) fn take(&mut self, standing: Standing, views: usize, wanted: usize) -> usize {
        let wanted = wanted.min(MAX_GRANT);
        let paced = match standing {
            Standing::UpToDate => self.left,
            Standing::InLine => 0,
            Standing::Granted(count) => count,
        };
        let taken = wanted.min(paced.max(GUARANTEED_VIEWS.saturating_sub(views)));
        if standing == Standing::UpToDate {
            self.left = self.left.saturating_sub(taken);
        }
        taken
    }

    pub(super) fn enqueue(&mut self, slot: Slot) {
        self.line.push_back(slot);
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        self.line.retain(|&other| other != slot);
    }
}
