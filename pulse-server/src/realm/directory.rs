//! Says where things are: the realm's `/about`, the gatekeeper's answers and the way into a room.

use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError, RwLock};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use pulse_core::identity::{SignedFetch, Verified};
use pulse_core::link::Endpoint;
use pulse_core::{Address, UnixTime};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::public_url::PublicUrl;
use super::services::LAMBDAS;
use super::{LiveKitServer, ProfileStore};
use crate::BanList;

pub(super) const ABOUT: &str = "/about";
pub(super) const ARCHIPELAGO: &str = "/archipelago";
pub(super) const GATEKEEPER: &str = "/get-scene-adapter";
pub(super) const ROOMS: &str = "/rooms/";

/// Every method takes the `host[:port]` by which the client reached us, so that the realm works
/// under each of its names and its gatekeeper is always on the client's own origin. A public URL
/// takes that host's place.
#[derive(Debug, Default)]
pub(super) struct Directory {
    pub(super) name: String,
    pub(super) pulse: Option<SocketAddr>,
    pub(super) livekit: Option<LiveKitServer>,
    pub(super) public_url: Option<PublicUrl>,
    pub(super) public_pulse: Option<Endpoint>,
    pub(super) webtransport: Option<SocketAddr>,
    /// Overrides `webtransport`.
    pub(super) public_webtransport: Option<Endpoint>,
    pub(super) certificate_hashes: CertificateHashes,
    pub(super) profiles: RwLock<ProfileStore>,
    bans: RwLock<BanList>,
}

/// An HTTP status and the reason for it.
pub(super) type Refusal = (u16, String);

/// Asked for each `/about`, because certificates are renewed.
pub(super) struct CertificateHashes(Mutex<Box<dyn Fn() -> Vec<String> + Send>>);

impl CertificateHashes {
    pub(super) fn new(current: impl Fn() -> Vec<String> + Send + 'static) -> Self {
        Self(Mutex::new(Box::new(current)))
    }

    fn current(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)()
    }
}

impl Default for CertificateHashes {
    fn default() -> Self {
        Self::new(Vec::new)
    }
}

impl std::fmt::Debug for CertificateHashes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.current().fmt(f)
    }
}

impl Directory {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub(super) fn set_bans(&self, bans: BanList) {
        *self.bans.write().unwrap_or_else(PoisonError::into_inner) = bans;
    }

    pub(super) fn is_banned(&self, wallet: Address) -> bool {
        self.bans.read().unwrap_or_else(PoisonError::into_inner).contains(wallet)
    }

    /// What comes before each of our paths, as clients see them.
    pub(super) fn path_prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| &url.path)
    }

    /// The URL of one of our paths. `scheme` is `http` or `ws`.
    pub(super) fn url(&self, scheme: &str, host: &str, path: &str) -> String {
        match &self.public_url {
            Some(public) => public.join(scheme, path),
            None => format!("{scheme}://{host}{path}"),
        }
    }

    /// Verifies a signed request to one of our paths, and refuses a banned wallet.
    pub(super) fn authenticate<'a>(
        &self,
        method: &str,
        path: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        now: UnixTime,
    ) -> Result<Verified, Refusal> {
        let path = format!("{}{path}", self.path_prefix());
        match SignedFetch::verify(method, &path, headers, now) {
            Ok(request) if self.is_banned(request.address) => {
                Err((403, "this wallet is banned".into()))
            }
            // Worded as the real gatekeeper does, which tells clients that it is worth retrying.
            verified => {
                verified.map_err(|error| (401, format!("invalid signed-fetch request: {error}")))
            }
        }
    }

    /// The `host:port` of a relay's address, for a client that reached the realm by `host`.
    fn dialled_as(&self, address: SocketAddr, host: &str) -> String {
        if !address.ip().is_unspecified() {
            return address.to_string();
        }
        let host = self.public_url.as_ref().map_or(host, |url| &url.authority);
        let name = host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |at| at.0);
        format!("{name}:{}", address.port())
    }

    pub(super) fn about(&self, host: &str) -> Value {
        let mut comms = json!({
            "healthy": true,
            "protocol": "v3",
            "adapter": format!("archipelago:archipelago:{}", self.url("ws", host, ARCHIPELAGO)),
            "gatekeeper": self.url("http", host, GATEKEEPER),
        });
        let pulse = self.pulse.map(|address| self.dialled_as(address, host));
        if let Some(pulse) = self.public_pulse.as_ref().map(Endpoint::to_string).or(pulse) {
            comms["pulse"] = pulse.into();
        }
        let url = self.webtransport.map(|at| format!("https://{}/", self.dialled_as(at, host)));
        if let Some(url) = self.public_webtransport.as_ref().map(Endpoint::to_string).or(url) {
            comms["pulseWebTransport"] = url.into();
            comms["pulseCertificateHashes"] = self.certificate_hashes.current().into();
        }
        json!({
            "healthy": true,
            "acceptingUsers": true,
            "configurations": {
                "realmName": self.name,
                "networkId": 1,
                "scenesUrn": [],
                "globalScenesUrn": [],
            },
            "comms": comms,
            "lambdas": { "healthy": true, "publicUrl": self.url("http", host, LAMBDAS) },
        })
    }

    /// The gatekeeper: admits whoever signed the request to the room of the scene it names.
    pub(super) fn scene_adapter<'a>(
        &self,
        host: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        now: UnixTime,
    ) -> Result<Value, Refusal> {
        let request = self.authenticate("POST", GATEKEEPER, headers, now)?;
        let metadata: Value = serde_json::from_str(&request.metadata).unwrap_or_default();
        let required = |key: &str, status| {
            let text = metadata[key].as_str().filter(|text| !text.is_empty());
            text.ok_or_else(|| (status, format!("the signed metadata has no {key}")))
        };
        let scene = json!([required("realmName", 401)?, required("sceneId", 400)?]);
        // A scene id may be long and hold anything, and a room's name goes into a URL.
        let digest = BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(scene.to_string())[..15]);
        let room = format!("scene-{digest}");
        Ok(json!({ "adapter": self.room_adapter(host, &room, request.address, now) }))
    }

    pub(super) fn room_adapter(
        &self,
        host: &str,
        room: &str,
        player: Address,
        now: UnixTime,
    ) -> String {
        match &self.livekit {
            // Several realms may share one server.
            Some(server) => server.adapter(&format!("{room}@{}", self.name), player, now),
            None => format!("ws-room:{}{room}", self.url("ws", host, ROOMS)),
        }
    }
}
