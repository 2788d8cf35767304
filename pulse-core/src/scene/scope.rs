//! Where a scene lies.

use std::collections::BTreeSet;

use crate::Parcel;

/// The ground that a scene covers, which decides whom it sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub(super) base: Parcel,
    /// `None` for a global scene.
    pub(super) parcels: Option<BTreeSet<Parcel>>,
}

impl Scope {
    /// An ordinary scene. Its positions are relative to the south-west corner of `base`.
    pub fn parcels(base: Parcel, parcels: impl IntoIterator<Item = Parcel>) -> Self {
        Self { base, parcels: Some(crate::gather(parcels)) }
    }

    /// A scene without parcels, such as a portable experience. It sees all players wherever they
    /// and the host are, in world coordinates, and is never the current scene.
    pub fn global() -> Self {
        Self { base: Parcel::new(0, 0), parcels: None }
    }

    pub(crate) fn is_global(&self) -> bool {
        self.parcels.is_none()
    }

    /// Any one of its parcels.
    pub(crate) fn first_parcel(&self) -> Option<Parcel> {
        self.parcels.as_ref()?.first().copied()
    }

    pub(super) fn covers(&self, parcel: Parcel) -> bool {
        self.parcels.as_ref().is_none_or(|parcels| parcels.contains(&parcel))
    }
}

/// The parcel scene that the host stands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CurrentScene<'a> {
    /// The id it was started with.
    pub id: &'a str,
    /// Its base parcel.
    pub base: Parcel,
}
