//! The name by which Pulse decides who sees whom.

use std::str::FromStr;

use k256::sha2::{Digest, Sha256};

use super::SettingsError;

/// A realm name that a Pulse server accepts. Players see each other only if theirs match exactly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PulseRealm(String);

impl PulseRealm {
    /// The longest name, in UTF-16 code units.
    pub const MAX_LENGTH: usize = 255;

    /// The name that all clients previewing this local scene agree on.
    pub fn local_preview(scene_id: &str) -> Self {
        let hashed = |_| Self(format!("lsd:sha256:{}", hex::encode(Sha256::digest(scene_id))));
        format!("lsd:{scene_id}").parse().unwrap_or_else(hashed)
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PulseRealm {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim();
        match name.encode_utf16().count() {
            1..=Self::MAX_LENGTH => Ok(Self(name.to_owned())),
            length => Err(SettingsError::RealmLength(length)),
        }
    }
}
