//! Which realm to join, and with what.

use std::str::FromStr;

use crate::rooms::{AdapterError, Realm};
use crate::settings::{PulseRealm, SettingsError};

/// A realm to join. It parses from a URL, which brings the realm's rooms, or from a bare name,
/// which is Pulse alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub(super) name: Option<PulseRealm>,
    pub(super) rooms: Option<Realm>,
}

impl Destination {
    /// Whether joining it needs a room driver.
    pub fn has_rooms(&self) -> bool {
        self.rooms.is_some()
    }
}

/// The text is neither a realm's URL nor a realm's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DestinationError {
    /// It looks like a URL, but is not a usable one.
    #[error(transparent)]
    Url(#[from] AdapterError),
    /// It is empty or too long.
    #[error(transparent)]
    Name(#[from] SettingsError),
}

impl From<PulseRealm> for Destination {
    fn from(name: PulseRealm) -> Self {
        Self { name: Some(name), rooms: None }
    }
}

impl From<Realm> for Destination {
    fn from(realm: Realm) -> Self {
        Self { name: None, rooms: Some(realm) }
    }
}

impl FromStr for Destination {
    type Err = DestinationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if !text.contains("://") {
            return Ok(text.parse::<PulseRealm>()?.into());
        }
        Ok(Realm::from_url(text)?.into())
    }
}
