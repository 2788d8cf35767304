//! The routes beside the rooms: profiles, the token for private chat, and the question of a ban.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use pulse_core::profile::Profile;
use pulse_core::{Address, UnixTime};
use serde_json::{Value, json};

use super::directory::{Directory, Refusal};

pub(super) const LAMBDAS: &str = "/lambdas";
/// The longest body that is read, which holds [`MAX_IDS`] with room to spare.
pub(super) const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_IDS: usize = 500;
const CHAT_TOKEN: &str = "/private-messages/token";
const CHAT_ROOM: &str = "private-messages";

impl Directory {
    pub(super) fn set_profile(&self, owner: Address, profile: &Profile) {
        self.profiles.write().unwrap_or_else(PoisonError::into_inner).insert(owner, profile);
    }

    /// The JSON that answers a request to one of these routes.
    pub(super) fn serve<'a>(
        &self,
        (method, path): (&str, &str),
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        body: &[u8],
        now: UnixTime,
    ) -> Result<String, Refusal> {
        let profiles = || self.profiles.read().unwrap_or_else(PoisonError::into_inner);
        match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("GET", ["lambdas", "profiles", id]) => {
                let entry = id.parse().ok().and_then(|owner| profiles().entry(owner));
                entry.ok_or((404, "Profile not found".into()))
            }
            ("POST", ["lambdas", "profiles"]) => {
                let (owners, profiles) = (wallets_in(body)?, profiles());
                let entries: Vec<_> =
                    owners.into_iter().filter_map(|it| profiles.entry(it)).collect();
                Ok(format!("[{}]", entries.join(",")))
            }
            ("GET", ["users", id, "bans"]) => {
                let is_banned = id.parse().is_ok_and(|wallet| self.is_banned(wallet));
                Ok(json!({ "data": { "isBanned": is_banned } }).to_string())
            }
            ("GET", _) if path == CHAT_TOKEN => {
                let no_livekit =
                    || (404, "private chat needs a realm with a LiveKit server".into());
                self.livekit.as_ref().ok_or_else(no_livekit)?;
                let request = self.authenticate(method, path, headers, now)?;
                let adapter = self.room_adapter("", CHAT_ROOM, request.address, now);
                Ok(json!({ "adapter": adapter }).to_string())
            }
            _ => Err((404, "no such path; the realm describes itself at /about".into())),
        }
    }
}

/// An id that is no wallet has no profile, like any other unknown one.
fn wallets_in(body: &[u8]) -> Result<BTreeSet<Address>, Refusal> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let ids = body["ids"].as_array().filter(|ids| ids.len() <= MAX_IDS);
    let usage = || (400, format!(r#"send {{"ids": [...]}} with at most {MAX_IDS} addresses"#));
    Ok(ids.ok_or_else(usage)?.iter().filter_map(|id| id.as_str()?.parse().ok()).collect())
}
