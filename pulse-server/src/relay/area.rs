//! The parcels that a scene listener watches.

use std::sync::Arc;

use pulse_proto::pulse::SceneListenerAoi;
use pulse_quant::{Parcel, ParcelGrid};

use super::space::{Cell, Realm, RealmId, Realms};

/// Over all rectangles and realms. Overlaps count twice.
const MAX_PARCELS: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Area {
    /// Held so that their ids stay valid.
    realms: Vec<Realm>,
    /// Sorted.
    parcels: Vec<(RealmId, i32)>,
    pub(super) cells: Vec<Cell>,
}

impl Area {
    /// `None` if it is empty, too large or off the grid.
    pub(super) fn validate(
        parts: &[SceneListenerAoi],
        grid: &ParcelGrid,
        realms: &mut Realms,
    ) -> Option<Self> {
        let mut area = Self::default();
        for part in parts {
            let realm = realms.get(&part.realm).filter(|_| !part.parcel_rects.is_empty())?;
            for rect in &part.parcel_rects {
                (rect.min_x <= rect.max_x && rect.min_z <= rect.max_z).then_some(())?;
                for z in rect.min_z..=rect.max_z {
                    for x in rect.min_x..=rect.max_x {
                        area.add(realm.id, Parcel::new(x, z), grid)?;
                    }
                }
            }
            area.realms.push(realm);
        }
        area.parcels.sort_unstable();
        area.cells.sort_unstable();
        area.cells.dedup();
        area.cells.shrink_to_fit();
        (!area.parcels.is_empty()).then_some(area)
    }

    fn add(&mut self, realm: RealmId, parcel: Parcel, grid: &ParcelGrid) -> Option<()> {
        let index = grid.index(parcel).filter(|_| self.parcels.len() < MAX_PARCELS)?;
        self.parcels.push((realm, index));
        // A parcel can straddle cells, and an avatar in it can stand on its far edge.
        let ([west, south], size) = (parcel.origin(), Parcel::SIZE);
        for corner in [[0.0, 0.0], [size, 0.0], [0.0, size], [size, size]] {
            let cell = Cell::at(realm, [west + corner[0], south + corner[1]]);
            if self.cells.last() != Some(&cell) {
                self.cells.push(cell);
            }
        }
        Some(())
    }

    pub(super) fn contains(&self, realm: RealmId, parcel_index: i32) -> bool {
        self.parcels.binary_search(&(realm, parcel_index)).is_ok()
    }

    /// Each parcel, with the name of its realm.
    pub(super) fn parcels(&self, grid: &ParcelGrid) -> Vec<(Arc<str>, Parcel)> {
        let named = |&(id, index): &(RealmId, i32)| {
            let realm = self.realms.iter().find(|realm| realm.id == id)?;
            Some((Arc::clone(&realm.name), grid.parcel(index)?))
        };
        self.parcels.iter().filter_map(named).collect()
    }
}
