//! An embeddable Pulse relay and a local Decentraland realm.

#[cfg(feature = "realm")]
pub mod realm;
