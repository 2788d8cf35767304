//! Who is where: realms as numbers, and a spatial index that is rebuilt each tick.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Slot;

/// How far a player sees, in metres, ignoring height.
pub(super) const RANGE: f32 = 200.0;
/// In UTF-16 units, as the reference server counts.
const MAX_REALM_LENGTH: usize = 255;

/// Stands for a realm's name while anyone is in it. Never reused.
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
        (1..=MAX_REALM_LENGTH).contains(&name.encode_utf16().count()).then(|| {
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

/// Where an avatar stands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) slot: Slot,
    pub(super) realm: RealmId,
    pub(super) parcel_index: i32,
    pub(super) ground: [f32; 2],
}

impl Place {
    #[inline]
    pub(super) fn distance_squared(&self, other: &Self) -> f32 {
        let (dx, dz) = (self.ground[0] - other.ground[0], self.ground[1] - other.ground[1]);
        dx * dx + dz * dz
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
    pub(super) fn at(realm: RealmId, [x, z]: [f32; 2]) -> Self {
        Self { realm, row: (z / RANGE).floor() as i32, column: (x / RANGE).floor() as i32 }
    }
}

/// Every placed avatar, sorted by cell.
#[derive(Debug, Default)]
pub(super) struct Space(Vec<(Cell, Place)>);

impl Space {
    pub(super) fn rebuild(&mut self, places: impl Iterator<Item = Place>) {
        self.0.clear();
        self.0.extend(places.map(|place| (Cell::at(place.realm, place.ground), place)));
        self.0.sort_unstable_by_key(|(cell, place)| (*cell, place.slot));
    }

    /// The avatars from cell `first` to cell `last`.
    pub(super) fn between(&self, first: Cell, last: Cell) -> impl Iterator<Item = &Place> {
        let start = self.0.partition_point(|(cell, _)| *cell < first);
        let length = self.0[start..].partition_point(|(cell, _)| *cell <= last);
        self.0[start..start + length].iter().map(|(_, place)| place)
    }

    /// Everyone within [`RANGE`] of `centre`, and some more.
    pub(super) fn around(&self, centre: &Place) -> impl Iterator<Item = &Place> {
        let Cell { realm, row, column } = Cell::at(centre.realm, centre.ground);
        [row, row - 1, row + 1].into_iter().flat_map(move |row| {
            let cell = |column| Cell { realm, row, column };
            self.between(cell(column - 1), cell(column + 1))
        })
    }
}
