//! Which realm to be in, and what its `/about` says.

use std::str::FromStr;

use serde_json::Value;

use super::adapter::{Adapter, AdapterError, Route};
use super::context::{Context, Input, backoff};
use super::event::{Part, RoomError, RoomEvent};
use super::fetch::{Fetch, adapter_in};
use super::url::Url;
use crate::Instant;
use crate::link::Endpoint;
use crate::text::Secret;

const MAX_NAME_BYTES: usize = 255;
const PREVIEW_NAME: &str = "LocalPreview";

/// A realm to join.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Realm {
    source: Source,
    pub(super) password: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Source {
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
        let info = RealmInfo { name: name.into(), adapter, gatekeeper: None, pulse: None };
        Self { source: Source::Given(info), password: None }
    }

    /// Adds a world's password, which goes with each signed login.
    #[must_use]
    pub fn with_password(self, password: Secret) -> Self {
        Self { password: Some(password), ..self }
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
    name: String,
    pub(super) adapter: Adapter,
    pub(super) gatekeeper: Option<Gatekeeper>,
    pulse: Option<Endpoint>,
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

    /// The Pulse server it suggests. Whether to connect there is the application's decision.
    pub fn pulse_endpoint(&self) -> Option<&Endpoint> {
        self.pulse.as_ref()
    }

    /// Whether this is a scene author's local preview.
    pub fn is_preview(&self) -> bool {
        self.name == PREVIEW_NAME
    }
}

/// Finds out about one realm.
#[derive(Debug)]
pub(super) enum About {
    Asking { url: Url, fetch: Fetch, failures: u32 },
    Waiting { url: Url, until: Instant, failures: u32 },
    Known(RealmInfo),
}

impl About {
    pub(super) fn start(cx: &mut Context, realm: &Realm) -> Self {
        match &realm.source {
            Source::About(url) => Self::ask(cx, url.clone(), 0),
            Source::Given(info) => Self::known(cx, info.clone()),
        }
    }

    fn ask(cx: &mut Context, url: Url, failures: u32) -> Self {
        Self::Asking { fetch: Fetch::get(cx, &url), url, failures }
    }

    fn known(cx: &mut Context, info: RealmInfo) -> Self {
        cx.emit(RoomEvent::RealmKnown(info.clone()));
        Self::Known(info)
    }

    pub(super) fn handle(&mut self, cx: &mut Context, input: Input<'_>) {
        match self {
            Self::Asking { url, fetch, failures } => {
                let Some(answer) = fetch.handle(cx, input) else { return };
                *self = match answer.and_then(|about| read(cx, url, &about)) {
                    Ok(info) => Self::known(cx, info),
                    Err(error) => {
                        let failures = failures.saturating_add(1);
                        let until = cx.retry(Part::About, error, backoff(failures));
                        Self::Waiting { url: url.clone(), until, failures }
                    }
                };
            }
            Self::Waiting { url, until, failures } if cx.now >= *until => {
                *self = Self::ask(cx, url.clone(), *failures);
            }
            _ => {}
        }
    }

    pub(super) fn close(&self, cx: &mut Context) {
        if let Self::Asking { fetch, .. } = self {
            fetch.close(cx);
        }
    }

    pub(super) fn info(&self) -> Option<&RealmInfo> {
        if let Self::Known(info) = self { Some(info) } else { None }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Asking { fetch, .. } => Some(fetch.deadline()),
            Self::Waiting { until, .. } => Some(*until),
            Self::Known(_) => None,
        }
    }
}

fn read(cx: &mut Context, url: &Url, about: &Value) -> Result<RealmInfo, RoomError> {
    let name = about["configurations"]["realmName"].as_str();
    let name = name.filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
    let name = name.ok_or(RoomError::Protocol("an /about without a usable realmName"))?;
    let comms = &about["comms"];
    let adapter = match (comms["protocol"].as_str(), adapter_in(comms)) {
        (None | Some("v3"), Some(text)) => text.parse().map_err(RoomError::Adapter),
        (_, Some(_)) => Err(RoomError::Protocol("a comms protocol other than v3")),
        (_, None) => Ok(Adapter(Route::Offline)),
    };
    // Without rooms the name is still of use, to Pulse.
    let adapter = adapter.unwrap_or_else(|error| {
        cx.report(Part::About, error, None);
        Adapter(Route::Offline)
    });
    // Only the application may send our signed requests to another host.
    let gatekeeper = comms["gatekeeper"].as_str().and_then(|text| text.parse::<Gatekeeper>().ok());
    let gatekeeper = gatekeeper.filter(|gatekeeper| gatekeeper.0.origin() == url.origin());
    let pulse = comms["pulse"].as_str().and_then(|text| text.parse().ok());
    Ok(RealmInfo { name: name.to_owned(), adapter, gatekeeper, pulse })
}
