//! Asks a realm for its `/about` until it answers.

use serde_json::Value;

use crate::Instant;
use crate::link::Endpoint;
use crate::rooms::adapter::{Adapter, Route};
use crate::rooms::context::{Context, Input, backoff};
use crate::rooms::event::{Part, RoomError, RoomEvent};
use crate::rooms::realm::{Gatekeeper, Realm, RealmInfo, Source};
use crate::rooms::transport::{Fetch, adapter_in};
use crate::rooms::url::Url;

const MAX_NAME_BYTES: usize = 255;

/// Finds out about one realm.
#[derive(Debug)]
pub(in crate::rooms) enum About {
    Asking { url: Url, fetch: Fetch, failures: u32 },
    Waiting { url: Url, until: Instant, failures: u32 },
    Known(Box<RealmInfo>),
}

impl About {
    pub(in crate::rooms) fn start(cx: &mut Context, realm: &Realm) -> Self {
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
        Self::Known(Box::new(info))
    }

    pub(in crate::rooms) fn handle(&mut self, cx: &mut Context, input: Input<'_>) {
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

    pub(in crate::rooms) fn close(&self, cx: &mut Context) {
        if let Self::Asking { fetch, .. } = self {
            fetch.close(cx);
        }
    }

    pub(in crate::rooms) fn info(&self) -> Option<&RealmInfo> {
        if let Self::Known(info) = self { Some(info) } else { None }
    }

    pub(in crate::rooms) fn is_failing(&self) -> bool {
        matches!(self, Self::Asking { failures: 1.., .. } | Self::Waiting { .. })
    }

    pub(in crate::rooms) fn deadline(&self) -> Option<Instant> {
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
    let endpoint = |key: &str| comms[key].as_str()?.parse::<Endpoint>().ok();
    let pulse = endpoint("pulse").filter(|named| !named.is_webtransport());
    let webtransport =
        endpoint("pulseWebTransport").filter(Endpoint::is_webtransport).map(Box::new);
    let has_hashes = comms["pulseCertificateHashes"][0].is_string();
    let has_server = pulse.is_some() || webtransport.is_some();
    let is_offline =
        adapter == Ok(Adapter(Route::Offline)) && (adapter_in(comms).is_some() || !has_server);
    // Without rooms the name is still of use, to Pulse.
    let adapter = adapter.unwrap_or_else(|error| {
        cx.report(Part::About, error, None);
        Adapter(Route::Offline)
    });
    // Only the application may send our signed requests to another host.
    let gatekeeper = comms["gatekeeper"].as_str().and_then(|text| text.parse::<Gatekeeper>().ok());
    let gatekeeper = gatekeeper.filter(|gatekeeper| gatekeeper.0.origin() == url.origin());
    let network_id =
        about["configurations"]["networkId"].as_i64().and_then(|id| id.try_into().ok());
    let public_url = |service: &str| about[service]["publicUrl"].as_str();
    let content = public_url("content").and_then(Url::http).map(|url| url.ending_in("/contents"));
    Ok(RealmInfo {
        name: name.to_owned(),
        adapter,
        gatekeeper,
        lambdas: public_url("lambdas").and_then(|url| url.parse().ok()),
        content_url: content.map(|url| format!("{url}/")).unwrap_or_default(),
        pulse,
        webtransport,
        certificate_hashes_url: has_hashes.then(|| url.to_string().into()),
        network_id,
        is_offline,
    })
}
