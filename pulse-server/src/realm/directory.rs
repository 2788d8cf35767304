//! Says where things are: the realm's `/about`, the gatekeeper's answers and the way into a room.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use pulse_core::identity::SignedFetch;
use pulse_core::{Address, UnixTime};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::LiveKitServer;

pub(super) const ABOUT: &str = "/about";
pub(super) const ARCHIPELAGO: &str = "/archipelago";
pub(super) const GATEKEEPER: &str = "/get-scene-adapter";
pub(super) const ROOMS: &str = "/rooms/";

/// Every method takes the `host[:port]` by which the client reached us, so that the realm works
/// under each of its names and its gatekeeper is always on the client's own origin.
#[derive(Debug)]
pub(super) struct Directory {
    pub(super) name: String,
    pub(super) pulse: Option<SocketAddr>,
    pub(super) livekit: Option<LiveKitServer>,
}

/// An HTTP status and the reason for it.
pub(super) type Refusal = (u16, String);

impl Directory {
    pub(super) fn about(&self, host: &str) -> Value {
        let mut comms = json!({
            "healthy": true,
            "protocol": "v3",
            "adapter": format!("archipelago:archipelago:ws://{host}{ARCHIPELAGO}"),
            "gatekeeper": format!("http://{host}{GATEKEEPER}"),
        });
        if let Some(pulse) = self.pulse {
            let name =
                host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |at| at.0);
            comms["pulse"] = if pulse.ip().is_unspecified() {
                format!("{name}:{}", pulse.port()).into()
            } else {
                pulse.to_string().into()
            };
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
        })
    }

    /// The gatekeeper: admits whoever signed the request to the room of the scene it names.
    pub(super) fn scene_adapter<'a>(
        &self,
        host: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        now: UnixTime,
    ) -> Result<Value, Refusal> {
        let request = SignedFetch::verify("POST", GATEKEEPER, headers, now)
            .map_err(|error| (401, error.to_string()))?;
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
            None => format!("ws-room:ws://{host}{ROOMS}{room}"),
        }
    }
}
