//! Who is where: realms as numbers, and a grid of the avatars.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Slot;
use super::nearest::{self, Point};

/// How far a player sees, in metres, ignoring height.
pub(super) const RANGE: f32 = 200.0;
/// In UTF-16 units, as the reference server counts.
const MAX_REALM_LENGTH: usize = 255;

pub(super) fn is_realm_name(name: &str) -> bool {
    (1..=MAX_REALM_LENGTH).contains(&name.encode_utf16().count())
}

#[inline]
pub(super) fn distance_squared(a: [f32; 2], b: [f32; 2]) -> f32 {
    let (dx, dz) = (a[0] - b[0], a[1] - b[1]);
    dx * dx + dz * dz
}

/// Stands for a realm's name while anyone is in it. Never reused, and never 0.
pub(super) type RealmId = u64;

/// Holding one keeps the name's id alive.
#[derive(Clone, Debug)]
pub(super) struct Realm {
    pub(super) id: RealmId,
    pub(super) name: Arc<str>,
}

#[derive(Debug, Default)]
pub(super) struct Realms {
    ids: BTreeMap<Arc<str>, RealmId>,
    last_id: RealmId,
}

impl Realms {
    /// `None` if no realm can have this name.
    pub(super) fn get(&mut self, name: &str) -> Option<Realm> {
        if let Some((name, &id)) = self.ids.get_key_value(name) {
            return Some(Realm { id, name: Arc::clone(name) });
        }
        is_realm_name(name).then(|| {
            self.last_id += 1;
            let realm = Realm { id: self.last_id, name: name.into() };
            self.ids.insert(Arc::clone(&realm.name), realm.id);
            realm
        })
    }

    pub(super) fn forget_unused(&mut self) {
        self.ids.retain(|name, _| Arc::strong_count(name) > 1);
    }
}

/// A square of one realm, [`RANGE`] wide. Cells of one row are neighbours in sort order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    realm: RealmId,
    row: i32,
    column: i32,
}

impl Cell {
    #[inline]
    pub(super) fn at(realm: RealmId, [x, z]: [f32; 2]) -> Self {
        Self { realm, row: (z / RANGE).floor() as i32, column: (x / RANGE).floor() as i32 }
    }
}

/// The avatars of one cell.
#[derive(Debug, Default)]
pub(super) struct Occupants {
    /// Sorted.
    pub(super) slots: Vec<Slot>,
    /// The same avatars, arranged for [`nearest`].
    pub(super) points: Vec<Point>,
    /// The latest tick at which one of them came, changed or went.
    pub(super) changed_at: u64,
}

/// A cell and the eight around it: everyone within [`RANGE`] of it, and some more.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Neighbourhood<'a> {
    /// The middle one is first.
    pub(super) cells: [Option<&'a Occupants>; 9],
    pub(super) activity: Activity,
}

/// A summary of some cells.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Activity {
    pub(super) avatars: usize,
    pub(super) changed_at: u64,
}

impl Activity {
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a Occupants>) -> Self {
        cells.fold(Self::default(), |sum, cell| Self {
            avatars: sum.avatars + cell.slots.len(),
            changed_at: sum.changed_at.max(cell.changed_at),
        })
    }
}

/// Every placed avatar, by cell.
#[derive(Debug, Default)]
pub(super) struct Space(BTreeMap<Cell, Occupants>);

impl Space {
    pub(super) fn insert(&mut self, cell: Cell, slot: Slot) {
        let slots = &mut self.0.entry(cell).or_default().slots;
        slots.insert(slots.partition_point(|&other| other < slot), slot);
    }

    pub(super) fn remove(&mut self, cell: Cell, slot: Slot, tick: u64) {
        if let Some(occupants) = self.0.get_mut(&cell) {
            occupants.slots.retain(|&other| other != slot);
            occupants.changed_at = tick;
        }
    }

    /// Brings the cells up to date. `look_up` gives an avatar's place, and whether it changed in
    /// this tick. An emptied cell stays for the tick, so that observers notice the change.
    pub(super) fn refresh(&mut self, tick: u64, look_up: impl Fn(Slot) -> ([f32; 2], bool)) {
        self.0.retain(|_, Occupants { slots, points, changed_at }| {
            if *changed_at == tick || slots.iter().any(|&slot| look_up(slot).1) {
                *changed_at = tick;
                points.clear();
                points.extend(slots.iter().map(|&slot| Point { ground: look_up(slot).0, slot }));
                nearest::arrange(points);
            }
            *changed_at == tick || !slots.is_empty()
        });
    }

    pub(super) fn get(&self, cell: Cell) -> Option<&Occupants> {
        self.0.get(&cell)
    }

    /// Every avatar, cell by cell.
    pub(super) fn slots(&self) -> impl Iterator<Item = Slot> {
        self.0.values().flat_map(|occupants| &occupants.slots).copied()
    }

    pub(super) fn around(&self, middle: Cell) -> Neighbourhood<'_> {
        let mut cells = [None; 9];
        for row in middle.row - 1..=middle.row + 1 {
            let at = |column| Cell { row, column, ..middle };
            for (cell, occupants) in self.0.range(at(middle.column - 1)..=at(middle.column + 1)) {
                let index = (row - middle.row) * 3 + cell.column - middle.column;
                cells[index.rem_euclid(9) as usize] = Some(occupants);
            }
        }
        Neighbourhood { cells, activity: Activity::of(cells.into_iter().flatten()) }
    }
}
