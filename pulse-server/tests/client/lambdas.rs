//! A stand-in for a catalyst's lambdas service, with the ways in which the real one falls short.

use std::collections::BTreeMap;
use std::time::Duration;

use pulse_core::rooms::io::RoomInput;
use pulse_core::{Address, Instant};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    /// This status and body, whatever was asked.
    Answer(u16, &'static str),
    /// 429, with a `Retry-After` of so many seconds.
    RateLimit(u64),
    /// No answer at all.
    Silence,
}

#[derive(Default)]
pub(crate) struct Lambdas {
    pub(crate) profiles: BTreeMap<Address, Value>,
    pub(crate) fault: Option<Fault>,
    /// Each request's time, URL and wallets.
    pub(crate) requests: Vec<(Instant, String, Vec<Address>)>,
}

impl Lambdas {
    /// Stores a profile in the service's shape, with its address in the mixed case that wallets use.
    pub(crate) fn deploy(&mut self, owner: Address, name: &str, version: u32) {
        let address = owner.to_string().replace('a', "A");
        let avatar = json!({ "wearables": ["urn:hat", "urn:boots"], "forceRender": ["hair"] });
        let profile = json!({
            "name": name, "version": version, "ethAddress": address, "userId": address,
            "hasClaimedName": true, "hobbies": "chess", "avatar": avatar,
        });
        self.profiles.insert(owner, json!({ "timestamp": 1, "avatars": [profile] }));
    }

    /// Unknown wallets are left out, and the rest come in no particular order.
    pub(crate) fn answer(&mut self, now: Instant, url: String, body: &str) -> Option<RoomInput> {
        let body: Value = serde_json::from_str(body).expect("JSON");
        let ids = body["ids"].as_array().expect("a list of ids").iter();
        let ids: Vec<Address> =
            ids.map(|id| id.as_str().and_then(|id| id.parse().ok()).expect("a wallet")).collect();
        let found: Value =
            ids.iter().rev().filter_map(|id| self.profiles.get(id).cloned()).collect();
        self.requests.push((now, url, ids));
        let (status, retry_after, body) = match self.fault {
            None => (200, None, found.to_string()),
            Some(Fault::Answer(status, body)) => (status, None, body.to_owned()),
            Some(Fault::RateLimit(seconds)) => {
                (429, Some(Duration::from_secs(seconds)), "{}".into())
            }
            Some(Fault::Silence) => return None,
        };
        Some(RoomInput::Response { status, retry_after, body: body.into() })
    }

    /// The whole seconds between one request and the next.
    pub(crate) fn pauses(&self) -> Vec<u64> {
        self.requests.windows(2).map(|pair| (pair[1].0 - pair[0].0).as_secs()).collect()
    }
}
