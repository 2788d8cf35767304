//! Which realm to be in, and what its `/about` says.

use std::str::FromStr;

use super::adapter::{Adapter, AdapterError, Route};
use super::url::Url;
use crate::link::Endpoint;
use crate::text::Secret;

const PREVIEW_NAME: &str = "LocalPreview";

/// A realm to join.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Realm {
    pub(super) source: Source,
    pub(super) password: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    About(Url),
    Given(RealmInfo),
}

impl Realm {
    /// The realm at an `http` or `https` URL, with or without the final `/about`.
    pub fn from_url(url: &str) -> Result<Self, AdapterError> {
        let url = Url::http(url.trim()).ok_or(AdapterError::BadUrl("realm"))?;
        Ok(Self { source: Source::About(url.ending_in("/about")), password: None })
    }

    /// A realm whose `/about` the application has read itself.
    pub fn from_adapter(name: impl Into<String>, adapter: Adapter) -> Self {
        let is_offline = adapter.0 == Route::Offline;
        let name = name.into();
        let info = RealmInfo {
            name,
            adapter,
            gatekeeper: None,
            pulse: None,
            network_id: None,
            is_offline,
        };
        Self { source: Source::Given(info), password: None }
    }

    /// Adds a world's password, which goes with each signed login.
    #[must_use]
    pub fn with_password(self, password: Secret) -> Self {
        Self { password: Some(password), ..self }
    }

    /// The URL of its `/about`, unless the application has read that itself.
    pub(crate) fn url(&self) -> Option<&Url> {
        if let Source::About(url) = &self.source { Some(url) } else { None }
    }

    /// What the application has read of it.
    pub(crate) fn given_info(&self) -> Option<&RealmInfo> {
        if let Source::Given(info) = &self.source { Some(info) } else { None }
    }
}

/// The service that hands out scene rooms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gatekeeper(pub(super) Url);

impl FromStr for Gatekeeper {
    type Err = AdapterError;

    /// Takes its URL, with or without the final `/get-scene-adapter`.
    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let url = Url::http(url.trim()).ok_or(AdapterError::BadUrl("gatekeeper"))?;
        Ok(Self(url.ending_in("/get-scene-adapter")))
    }
}

/// What a realm says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RealmInfo {
    pub(super) name: String,
    pub(super) adapter: Adapter,
    pub(super) gatekeeper: Option<Gatekeeper>,
    pub(super) pulse: Option<Endpoint>,
    pub(super) network_id: Option<i32>,
    pub(super) is_offline: bool,
}

impl RealmInfo {
    /// The realm's name, which is also its name on Pulse.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How to reach its rooms. Offline if it named no adapter that we can use.
    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// The Pulse server it suggests. See [`Discovery`](crate::Discovery) for when it is used.
    pub fn pulse_endpoint(&self) -> Option<&Endpoint> {
        self.pulse.as_ref()
    }

    /// The Ethereum network that it names.
    pub fn network_id(&self) -> Option<i32> {
        self.network_id
    }

    /// Whether the realm means its players to be alone. One whose adapter we merely cannot use is
    /// not offline, and neither is one that names only a Pulse server.
    pub fn is_offline(&self) -> bool {
        self.is_offline
    }

    /// Whether this is a scene author's local preview.
    pub fn is_preview(&self) -> bool {
        self.name == PREVIEW_NAME
    }
}
