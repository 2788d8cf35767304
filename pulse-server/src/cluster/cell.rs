//! The squares of a realm by which avatars are published.

use pulse_quant::{Parcel, ParcelGrid};

use super::fingerprint;
use crate::relay::{AvatarRecord, Feed};

/// A cell's width, in parcels.
const WIDTH: i32 = 16;
/// How many parcels away a player can see, from anywhere in its own.
const SIGHT: i32 = (Feed::SIGHT / Parcel::SIZE) as i32 + 1;

/// A square of one realm.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, prost::Message)]
pub(super) struct Cell {
    /// A fingerprint, since a realm's name may be any text. Realms that collide share only traffic.
    #[prost(fixed64, tag = "1")]
    realm: u64,
    #[prost(sint32, tag = "2")]
    x: i32,
    #[prost(sint32, tag = "3")]
    z: i32,
}

impl Cell {
    pub(super) fn subject(self) -> String {
        format!("v1.cell.{:016x}.{}.{}", self.realm, self.x, self.z)
    }
}

/// The cells that a player can see into: at most three by three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sight {
    min: Cell,
    max: Cell,
}

impl Sight {
    pub(super) fn cells(self) -> impl Iterator<Item = Cell> {
        let Self { min, max } = self;
        (min.x..=max.x).flat_map(move |x| (min.z..=max.z).map(move |z| Cell { x, z, ..min }))
    }
}

/// A parcel of one realm.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    realm: u64,
    parcel: Parcel,
}

impl Place {
    /// The grid is part of the fingerprint: on another grid, a parcel index means another place.
    pub(super) fn new(grid: &ParcelGrid, realm: &str, parcel: Parcel) -> Self {
        Self { realm: fingerprint(realm.bytes()) ^ grid_fingerprint(grid), parcel }
    }

    /// `None` if the avatar is off the grid.
    pub(super) fn of(grid: &ParcelGrid, avatar: &AvatarRecord) -> Option<Self> {
        Some(Self::new(grid, &avatar.realm, grid.parcel(avatar.latest.state.parcel_index)?))
    }

    pub(super) fn cell(self) -> Cell {
        self.cell_at(0)
    }

    pub(super) fn sight(self) -> Sight {
        Sight { min: self.cell_at(-SIGHT), max: self.cell_at(SIGHT) }
    }

    fn cell_at(self, offset: i32) -> Cell {
        let along = |parcel: i32| parcel.saturating_add(offset).div_euclid(WIDTH);
        Cell { realm: self.realm, x: along(self.parcel.x), z: along(self.parcel.z) }
    }
}

/// Of what gives a parcel index its meaning: the first parcel, and the length of a row.
pub(super) fn grid_fingerprint(grid: &ParcelGrid) -> u64 {
    let first = grid.parcel(0).unwrap_or_default();
    let row = grid.index(Parcel::new(first.x, first.z.saturating_add(1))).unwrap_or(0);
    fingerprint([first.x, first.z, row].into_iter().flat_map(i32::to_le_bytes))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn place(x: f32, z: f32) -> Place {
        Place::new(&ParcelGrid::GENESIS_CITY, "main", Parcel::containing(x, z).unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn whatever_is_in_sight_is_in_one_of_nine_cells(
            [x, z] in [-2000.0f32..2000.0, -2000.0f32..2000.0],
            side in prop::sample::select(vec![-Feed::SIGHT, Feed::SIGHT]),
        ) {
            let cells: Vec<Cell> = place(x, z).sight().cells().collect();
            prop_assert!(cells.len() <= 9);
            prop_assert!(cells.contains(&place(x + side, z).cell()));
            prop_assert!(cells.contains(&place(x, z + side).cell()));
        }
    }
}
