//! What can be wrong with a setting.

use std::fmt;

use super::{Deeplink, PulseRealm};
use crate::link::ParseEndpointError;
use crate::text::Escaped;

/// A value that cannot be used. A link with such a value is not applied at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// The text is not a deeplink. Only its scheme and host are kept: the rest may hold a token.
    #[error(
        "\"{}\" is not a Decentraland link: expected decentraland://open?... or \
         https://mobile.dclexplorer.com/?...",
        Escaped(.0)
    )]
    NotALink(String),
    /// The link has this many bytes, which is too many.
    #[error("the link has {0} bytes; the most is {max}", max = Deeplink::MAX_BYTES)]
    LinkLength(usize),
    /// A Pulse server's address is malformed.
    #[error("{name}: {cause}")]
    #[non_exhaustive]
    Endpoint {
        /// The parameter or variable that held it.
        name: &'static str,
        /// What is wrong with it.
        cause: ParseEndpointError,
    },
    /// A `dclenv` holds a word that is not a deployment.
    #[error("bad dclenv: \"{}\" is not one of org, zone, today", Escaped(.0))]
    Deployment(String),
    /// A `dclenv` holds a word that is not a group of services.
    #[error(
        "bad dclenv: \"{}\" is not one of the groups {} (Pulse follows comms)",
        Escaped(.0),
        super::dclenv::group_names()
    )]
    ServiceGroup(String),
    /// A `dclenv` has no default deployment, or several.
    #[error("bad dclenv \"{}\": expected exactly one default, as in comms::zone,org", Escaped(.0))]
    DefaultDeployment(String),
    /// A Pulse realm has this many characters.
    #[error("bad pulse-realm: {0} characters, expected 1 to {max}", max = PulseRealm::MAX_LENGTH)]
    RealmLength(usize),
    /// The text is not a parcel.
    #[error("bad position \"{}\": expected a parcel such as -9,12", Escaped(.0))]
    Parcel(String),
}

/// Something to tell the user that stops nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A link's parameter had a value that means nothing, so the setting was left alone.
    #[non_exhaustive]
    IgnoredValue {
        /// The parameter.
        name: String,
        /// The start of its value.
        value: String,
        /// What it takes.
        expected: &'static str,
    },
    /// Pulse and LiveKit are both off.
    NoAvatarSource,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IgnoredValue { name, value, expected } => {
                write!(f, "ignored {name}={}: expected {expected}", Escaped(value))
            }
            Self::NoAvatarSource => {
                f.write_str("Pulse and LiveKit are both off: avatars sync only in a ws-room realm")
            }
        }
    }
}

/// Enough of a bad value to recognise it by.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(64).collect()
}
