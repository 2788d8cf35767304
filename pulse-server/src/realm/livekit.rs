//! Access tokens for a real LiveKit server.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use pulse_core::rooms::Adapter;
use pulse_core::text::Secret;
use pulse_core::{Address, UnixTime};
use serde_json::json;
use sha2::Sha256;

use super::RealmError;

const TOKEN_LIFETIME_SECONDS: u64 = 300;
/// The LiveKit server's clock may be behind ours.
const CLOCK_SLACK_SECONDS: u64 = 60;

/// A LiveKit server and the API key with which the realm may admit players to it.
#[derive(Clone, Debug)]
pub struct LiveKitServer {
    url: String,
    key: String,
    secret: Secret,
}

impl LiveKitServer {
    /// The server at `url`, such as `ws://127.0.0.1:7880`, as clients will dial it.
    pub fn new(url: &str, key: &str, secret: Secret) -> Result<Self, RealmError> {
        let url = url.trim();
        let is_usable = format!("livekit:{url}?access_token=t").parse::<Adapter>().is_ok();
        if !is_usable || !url.contains("://") || url.contains('?') {
            Err(RealmError::LiveKit("a URL of the form ws://host:port or wss://host"))
        } else if key.is_empty() || secret.expose().is_empty() {
            Err(RealmError::LiveKit("both an API key and its secret"))
        } else {
            Ok(Self { url: url.to_owned(), key: key.to_owned(), secret })
        }
    }

    /// The adapter string that lets `player` into `room`.
    pub(super) fn adapter(&self, room: &str, player: Address, now: UnixTime) -> String {
        let seconds = now.as_millis() / 1000;
        let claims = json!({
            "iss": self.key,
            "sub": player,
            "nbf": seconds.saturating_sub(CLOCK_SLACK_SECONDS),
            "exp": seconds + TOKEN_LIFETIME_SECONDS,
            "video": {
                "room": room,
                "roomJoin": true,
                "canPublish": true,
                "canPublishData": true,
                "canSubscribe": true,
                "canUpdateOwnMetadata": true,
            },
        });
        let token =
            hs256(r#"{"alg":"HS256","typ":"JWT"}"#, &claims.to_string(), self.secret.expose());
        format!("livekit:{}?access_token={token}", self.url)
    }
}

fn hs256(header: &str, claims: &str, secret: &str) -> String {
    let signed = [header, claims].map(|json| BASE64_URL_SAFE_NO_PAD.encode(json)).join(".");
    let mac =
        Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any size");
    let signature = mac.chain_update(&signed).finalize().into_bytes();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_matches_the_one_from_pythons_hmac_module() {
        let expected =
            "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.UUtsUaeO3koQylSZ3wxP4lqVvgFw6mGsVzGNBNF_1sQ";
        assert_eq!(super::hs256(r#"{"alg":"HS256"}"#, r#"{"sub":"a"}"#, "secret"), expected);
    }
}
