//! Which realm to be in, and what its `/about` says.

use std::str::FromStr;

use super::adapter::{Adapter, AdapterError, Route};
use super::url::{Url, segment};
use crate::link::Endpoint;
use crate::settings::{DclEnv, Deployment, ServiceGroup};
use crate::text::Secret;

const PREVIEW_NAME: &str = "LocalPreview";
const SCENE_LOGIN: &str = "/get-scene-adapter";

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

    /// The world with this name, such as `example.dcl.eth`, on Decentraland's public worlds server.
    /// There is none on `today`, which uses that of `zone`.
    pub fn world(name: &str, dclenv: DclEnv) -> Result<Self, AdapterError> {
        let deployment = match dclenv.deployment(ServiceGroup::Catalyst) {
            Deployment::Org => Deployment::Org,
            _ => Deployment::Zone,
        };
        let name = segment(&name.trim().to_lowercase());
        let server = format!("https://worlds-content-server.decentraland.{deployment}");
        Self::from_url(&format!("{server}/world/{name}/about"))
    }

    /// A realm whose `/about` the application has read itself.
    pub fn from_adapter(name: impl Into<String>, adapter: Adapter) -> Self {
        let is_offline = adapter.0 == Route::Offline;
        let name = name.into();
        let info = RealmInfo {
            name,
            adapter,
            gatekeeper: None,
            lambdas: None,
            content_url: String::new(),
            pulse: None,
            webtransport: None,
            certificate_hashes_url: None,
            network_id: None,
            is_offline,
        };
        Self { source: Source::Given(info), password: None }
    }

    /// Adds a world's password, which is sent only to the server that the realm names for its login.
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
pub struct Gatekeeper(pub(super) Box<Url>);

impl FromStr for Gatekeeper {
    type Err = AdapterError;

    /// Takes its URL, with or without the final `/get-scene-adapter`.
    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let url = Url::http(url.trim()).ok_or(AdapterError::BadUrl("gatekeeper"))?;
        Ok(Self(url.ending_in(SCENE_LOGIN).into()))
    }
}

impl Gatekeeper {
    /// Another of its routes.
    pub(super) fn route(&self, path: &str) -> Url {
        self.0.with_ending(SCENE_LOGIN, path)
    }
}

/// A service that answers `POST /profiles`: a catalyst's lambdas, or the asset bundle registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfileService(pub(super) Box<Url>);

impl FromStr for ProfileService {
    type Err = AdapterError;

    /// Takes its URL, such as `https://host/lambdas`, with or without the final `/profiles`.
    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let url = Url::http(url.trim()).ok_or(AdapterError::BadUrl("profile service"))?;
        Ok(Self(url.ending_in("/profiles").into()))
    }
}

/// What a realm says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RealmInfo {
    pub(super) name: String,
    pub(super) adapter: Adapter,
    pub(super) gatekeeper: Option<Gatekeeper>,
    pub(super) lambdas: Option<ProfileService>,
    /// Where content hashes are fetched from, or empty.
    pub(super) content_url: String,
    pub(super) pulse: Option<Endpoint>,
    pub(super) webtransport: Option<Box<Endpoint>>,
    pub(super) certificate_hashes_url: Option<Box<str>>,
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

    /// The same for a browser: the URL in `comms.pulseWebTransport`.
    pub fn webtransport_endpoint(&self) -> Option<&Endpoint> {
        self.webtransport.as_deref()
    }

    /// The URL of its `/about`, if that lists `comms.pulseCertificateHashes`. A transport reads them
    /// there before each attempt, because a self-signed certificate does not last.
    pub fn certificate_hashes_url(&self) -> Option<&str> {
        self.certificate_hashes_url.as_deref()
    }

    /// The lambdas service that it names, which has its players' profiles.
    pub fn profile_service(&self) -> Option<&ProfileService> {
        self.lambdas.as_ref()
    }

    /// The login for a scene's room, if this is a world: its server hands those out itself.
    pub(super) fn world_scene_login(&self, scene_id: &str) -> Option<Url> {
        let Route::SignedLogin(login) = &self.adapter.0 else { return None };
        let (above, _world) = login.path().strip_suffix("/comms")?.rsplit_once('/')?;
        let ending = format!("/scenes/{}/comms", segment(scene_id));
        above.ends_with("/worlds").then(|| login.with_ending("/comms", &ending))
    }

    /// Whether a login at this URL is the realm's own, so may be told its password.
    pub(super) fn owns_login(&self, url: &Url) -> bool {
        matches!(&self.adapter.0, Route::SignedLogin(login) if login.origin() == url.origin())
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
