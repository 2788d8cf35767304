//! Why a service turns a player away for good.

use serde_json::Value;

/// A refusal that trying again will not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The wallet is banned from this scene or world.
    #[error("banned from this place")]
    Banned,
    /// The wallet is banned from the whole platform.
    #[error("this wallet is banned everywhere")]
    WalletBanned,
    /// The world has a password, and ours is wrong or missing. Ask the user, and join again
    /// [with it](super::Realm::with_password).
    #[error("the password is wrong or missing")]
    Password,
    /// The place admits only certain wallets, and ours is not among them.
    #[error("this wallet has no access")]
    NoAccess,
    /// The service does not know the world or the scene.
    #[error("no such world or scene")]
    NotFound,
    /// A moderator or the service removed us from the room. A ban from a scene begins so.
    #[error("removed from the room")]
    Removed,
}

impl Refusal {
    /// What an HTTP answer amounts to. The gatekeeper and the worlds service use the same statuses
    /// for different things, so their wording has to decide.
    pub(super) fn of_answer(status: u16, body: &Value) -> Option<Self> {
        let error = body["error"].as_str().map(str::to_ascii_lowercase);
        let says = |words: &str| error.as_ref().is_some_and(|error| error.contains(words));
        // A signature may be refused because a clock is off, and an answer without `error` may
        // come from a proxy in front of a service that is restarting.
        let is_passing = error.is_none() || says("signed-fetch") || !body["message"].is_null();
        Some(match status {
            401 | 404 if is_passing => return None,
            401 | 403 if says("platform-banned") || says("deny-listed") => Self::WalletBanned,
            401 if says("banned from") => Self::Banned,
            401 => Self::NoAccess,
            403 if says("not allowed to access world") => Self::Password,
            403 => Self::Banned,
            404 => Self::NotFound,
            _ => return None,
        })
    }
}
