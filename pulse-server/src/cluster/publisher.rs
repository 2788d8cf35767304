//! Publishing this relay's avatars, each on its cell's subject.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use prost::Message;
use pulse_core::Instant;

use super::cell::Cell;
use super::outbox::Outbox;
use super::wire::{self, Avatars, BATCH_BYTES, Body, Move, Snapshot};
use crate::relay::{AvatarRecord, SessionId};

/// How often every avatar of a cell is sent whole.
const REPEAT: Duration = Duration::from_secs(1);
/// New subscribers bring that forward, but not closer than this to the last time.
const MIN_REPEAT: Duration = Duration::from_millis(100);
/// The most that an entry's tag and length add to a message.
const ENTRY_OVERHEAD: usize = 3;

#[derive(Debug)]
struct Local {
    id: u64,
    revision: u64,
    accepted_at: u64,
    cell: Cell,
    record: AvatarRecord,
}

impl Local {
    fn whole(&self, tick: u32) -> Entry {
        let name = (self.id, self.revision);
        Entry::Whole(Box::new(wire::Avatar::new(name, &self.record, self.accepted_at, tick)))
    }
}

#[derive(Debug)]
struct Occupants {
    sessions: BTreeSet<SessionId>,
    repeated_at: Instant,
    due: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Publisher {
    avatars: BTreeMap<SessionId, Local>,
    last_id: u64,
    cells: BTreeMap<Cell, Occupants>,
    /// Each cell's `due`.
    schedule: BTreeSet<(Instant, Cell)>,
    batches: Batches,
}

impl Publisher {
    /// `accepted_at` is asked only of a new avatar.
    pub(super) fn update(
        &mut self,
        now: Instant,
        (cell, record): (Cell, AvatarRecord),
        accepted_at: impl FnOnce() -> u64,
        outbox: &mut Outbox,
    ) {
        let session = record.session;
        let Some(local) = self.avatars.get_mut(&session) else {
            self.last_id += 1;
            let accepted_at = accepted_at();
            let local = Local { id: self.last_id, revision: 0, accepted_at, cell, record };
            self.batches.add(cell, local.whole(outbox.tick), outbox);
            self.avatars.insert(session, local);
            return self.enter(now, cell, session);
        };
        let old_cell = std::mem::replace(&mut local.cell, cell);
        let old_snapshot = std::mem::replace(&mut local.record.latest, record.latest);
        if old_cell == cell && local.record == record {
            if old_snapshot != record.latest {
                let latest = Snapshot::new(&record.latest, outbox.tick);
                let moved = Move { id: local.id, revision: local.revision, latest };
                self.batches.add(cell, Entry::Moved(moved), outbox);
            }
            return;
        }
        (local.record, local.revision) = (record, local.revision + 1);
        self.batches.add(cell, local.whole(outbox.tick), outbox);
        if old_cell != cell {
            // Those who see only the old cell learn that it has gone. The rest see no gap.
            self.batches.add(old_cell, local.whole(outbox.tick), outbox);
            self.leave(old_cell, session);
            self.enter(now, cell, session);
        }
    }

    pub(super) fn remove(&mut self, session: SessionId, outbox: &mut Outbox) {
        if let Some(local) = self.avatars.remove(&session) {
            self.batches.add(local.cell, Entry::Left(local.id), outbox);
            self.leave(local.cell, session);
        }
    }

    /// Another relay has begun to watch `cell`.
    pub(super) fn repeat_soon(&mut self, cell: Cell) {
        if let Some(occupants) = self.cells.get_mut(&cell) {
            self.schedule.remove(&(occupants.due, cell));
            occupants.due = occupants.repeated_at + MIN_REPEAT;
            self.schedule.insert((occupants.due, cell));
        }
    }

    /// Sends the changes, and the cells that are due.
    pub(super) fn flush(&mut self, now: Instant, outbox: &mut Outbox) {
        while let Some(&(_, cell)) = self.schedule.first().filter(|(due, _)| *due <= now) {
            self.schedule.pop_first();
            let Some(occupants) = self.cells.get_mut(&cell) else { continue };
            (occupants.repeated_at, occupants.due) = (now, now + REPEAT);
            self.schedule.insert((occupants.due, cell));
            for local in occupants.sessions.iter().filter_map(|session| self.avatars.get(session)) {
                self.batches.add(cell, local.whole(outbox.tick), outbox);
            }
        }
        for (cell, (avatars, _)) in std::mem::take(&mut self.batches.0) {
            outbox.send_to_cell(cell, Body::Avatars(avatars));
        }
    }

    fn enter(&mut self, now: Instant, cell: Cell, session: SessionId) {
        let occupants = self.cells.entry(cell).or_insert_with(|| {
            self.schedule.insert((now + REPEAT, cell));
            Occupants { sessions: BTreeSet::new(), repeated_at: Instant::START, due: now + REPEAT }
        });
        occupants.sessions.insert(session);
    }

    fn leave(&mut self, cell: Cell, session: SessionId) {
        let Some(occupants) = self.cells.get_mut(&cell) else { return };
        occupants.sessions.remove(&session);
        if occupants.sessions.is_empty() {
            self.schedule.remove(&(occupants.due, cell));
            self.cells.remove(&cell);
        }
    }
}

enum Entry {
    Left(u64),
    Whole(Box<wire::Avatar>),
    Moved(Move),
}

/// For each cell, the message being filled and its length.
#[derive(Debug, Default)]
struct Batches(BTreeMap<Cell, (Avatars, usize)>);

impl Batches {
    fn add(&mut self, cell: Cell, entry: Entry, outbox: &mut Outbox) {
        let (batch, length) = self.0.entry(cell).or_default();
        if *length >= BATCH_BYTES {
            outbox.send_to_cell(cell, Body::Avatars(std::mem::take(batch)));
            *length = 0;
        }
        *length += ENTRY_OVERHEAD;
        match entry {
            Entry::Left(id) => {
                *length += size_of_val(&id);
                batch.left.push(id);
            }
            Entry::Whole(avatar) => {
                *length += avatar.encoded_len();
                batch.whole.push(*avatar);
            }
            Entry::Moved(moved) => {
                *length += moved.encoded_len();
                batch.moved.push(moved);
            }
        }
    }
}
