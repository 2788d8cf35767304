//! Adapter strings: how a realm, a login or Archipelago says where to go next.

use std::fmt;
use std::str::FromStr;

use super::url::Url;
use crate::text::{Escaped, Secret};

const MAX_WRAPPERS: usize = 4;

/// A parsed adapter string, such as `livekit:wss://host?access_token=…`.
///
/// It prints without its token or any other query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adapter(pub(super) Route);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Archipelago(Url),
    SignedLogin(Url),
    LiveKit(Url, Secret),
    WsRoom(Url),
    Offline,
}

/// Why an adapter string or a URL cannot be used. It never holds a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AdapterError {
    /// The part before the first colon is not one we know.
    #[error(
        "\"{}\" is not a supported adapter: expected archipelago, signed-login, livekit, ws-room or offline",
        Escaped(.0)
    )]
    Unsupported(String),
    /// A URL has the wrong scheme, no host, a bad port, credentials or a stray character.
    #[error("the {0} URL is not usable: expected scheme://host[:port][/path] in printable ASCII")]
    BadUrl(&'static str),
    /// A LiveKit URL came without its token.
    #[error("the livekit adapter has no access_token")]
    NoToken,
    /// Wrappers or logins lead to more of the same.
    #[error("the adapter is nested too deeply")]
    TooDeep,
}

impl FromStr for Adapter {
    type Err = AdapterError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut text = text.trim();
        for _ in 0..=MAX_WRAPPERS {
            let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
            let socket = |what| Url::socket(rest).ok_or(AdapterError::BadUrl(what));
            return Ok(Self(match scheme.to_ascii_lowercase().as_str() {
                name if name == "fixed-adapter"
                    || (name == "archipelago" && rest.starts_with("archipelago:")) =>
                {
                    text = rest;
                    continue;
                }
                "archipelago" => Route::Archipelago(socket("archipelago")?),
                "signed-login" => {
                    Route::SignedLogin(Url::http(rest).ok_or(AdapterError::BadUrl("signed-login"))?)
                }
                "livekit" => {
                    let mut url = socket("livekit")?;
                    let token = url.take_parameter("access_token").filter(|t| !t.is_empty());
                    Route::LiveKit(url, Secret::new(token.ok_or(AdapterError::NoToken)?))
                }
                "ws-room" => Route::WsRoom(socket("ws-room")?),
                "offline" => Route::Offline,
                _ => return Err(AdapterError::Unsupported(scheme.chars().take(16).collect())),
            }));
        }
        Err(AdapterError::TooDeep)
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Route::Archipelago(url) => write!(f, "archipelago:{url}"),
            Route::SignedLogin(url) => write!(f, "signed-login:{url}"),
            Route::LiveKit(url, _) => write!(f, "livekit:{url}?access_token=<hidden>"),
            Route::WsRoom(url) => write!(f, "ws-room:{url}"),
            Route::Offline => f.write_str("offline:offline"),
        }
    }
}
