//! Which cells this relay's clients can see, and so which it subscribes to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pulse_core::Instant;

use super::cell::{Cell, Sight};
use super::outbox::Outbox;
use crate::relay::SessionId;

/// A cell that nobody sees any more is kept this long, so that pacing at its edge costs nothing.
const LINGER: Duration = Duration::from_secs(5);
/// Past this many such cells, all go at once.
const MAX_LINGERING: usize = 4096;
/// Over all scene listeners. Players have nine each at most, so listeners cannot crowd them out.
const MAX_LISTENER_CELLS: usize = 65_536;

#[derive(Debug, Default)]
pub(super) struct Interest {
    players: BTreeMap<SessionId, Sight>,
    listeners: BTreeMap<SessionId, Vec<Cell>>,
    listener_cells: usize,
    /// Each cell subscribed to, and how many clients see it.
    watchers: BTreeMap<Cell, usize>,
    /// The cells that none sees, and since when.
    lingering: BTreeMap<Cell, Instant>,
}

impl Interest {
    pub(super) fn contains(&self, cell: Cell) -> bool {
        self.watchers.contains_key(&cell)
    }

    pub(super) fn cells(&self) -> usize {
        self.watchers.len()
    }

    pub(super) fn set_player(
        &mut self,
        now: Instant,
        session: SessionId,
        sight: Sight,
        outbox: &mut Outbox,
    ) {
        let before = self.players.insert(session, sight);
        if before != Some(sight) {
            sight.cells().for_each(|cell| self.watch(cell, outbox));
            before.into_iter().flat_map(Sight::cells).for_each(|cell| self.unwatch(now, cell));
        }
    }

    pub(super) fn set_listener(
        &mut self,
        now: Instant,
        session: SessionId,
        cells: BTreeSet<Cell>,
        outbox: &mut Outbox,
    ) {
        self.remove(now, session);
        let room = MAX_LISTENER_CELLS - self.listener_cells;
        outbox.stats.overflows += u64::from(cells.len() > room);
        let cells: Vec<Cell> = cells.into_iter().take(room).collect();
        cells.iter().for_each(|&cell| self.watch(cell, outbox));
        self.listener_cells += cells.len();
        self.listeners.insert(session, cells);
    }

    pub(super) fn remove(&mut self, now: Instant, session: SessionId) {
        let watched = self.listeners.remove(&session).unwrap_or_default();
        self.listener_cells -= watched.len();
        let seen = self.players.remove(&session).into_iter().flat_map(Sight::cells);
        seen.chain(watched).for_each(|cell| self.unwatch(now, cell));
    }

    /// Unsubscribes from the cells that have lingered long enough.
    pub(super) fn expire(&mut self, now: Instant, outbox: &mut Outbox) {
        let are_too_many = self.lingering.len() > MAX_LINGERING;
        self.lingering.retain(|&cell, &mut since| {
            let stays = !are_too_many && now - since < LINGER;
            if !stays {
                self.watchers.remove(&cell);
                outbox.unsubscribe(cell);
            }
            stays
        });
    }

    fn watch(&mut self, cell: Cell, outbox: &mut Outbox) {
        self.lingering.remove(&cell);
        *self.watchers.entry(cell).or_insert_with(|| {
            outbox.subscribe(cell);
            0
        }) += 1;
    }

    fn unwatch(&mut self, now: Instant, cell: Cell) {
        let Some(count) = self.watchers.get_mut(&cell) else { return };
        *count -= 1;
        if *count == 0 {
            self.lingering.insert(cell, now);
        }
    }
}
