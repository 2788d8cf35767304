//! The local signer, and the file form that stores it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::chain::{AuthChain, Link, MAX_LINKS, VerifyError};
use super::key::PrivateKey;
use crate::{Address, UnixTime};

/// A guest's wallet key is thrown away, so its one delegation has to outlast any stored copy.
const GUEST_LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

const FORMAT_VERSION: u32 = 1;

/// A delegated key and the chain that vouches for it: all that is needed to sign as a wallet.
#[derive(Clone, Debug)]
pub struct Identity {
    address: Address,
    key: PrivateKey,
    delegation: AuthChain,
    expires: UnixTime,
    is_guest: bool,
}

/// Why an identity could not be built or read. No message holds any part of a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IdentityError {
    /// The text is not JSON, or is cut off.
    #[error("not valid JSON at line {line}, column {column}")]
    #[non_exhaustive]
    Syntax {
        /// Counted from 1.
        line: usize,
        /// Counted from 1.
        column: usize,
    },
    /// The JSON has other keys or types than an identity.
    #[error("expected an object with ephemeralIdentity.privateKey and authChain (line {line})")]
    #[non_exhaustive]
    Shape {
        /// Counted from 1.
        line: usize,
    },
    /// A later release wrote the file.
    #[error("format version {0} is newer than this program reads; upgrade it")]
    Version(u32),
    /// There is no text at all.
    #[error("it is empty, and holds no identity")]
    Empty,
    /// The `version` is not a whole number, with or without quotes.
    #[error("\"version\" must be a whole number, such as 1")]
    VersionType,
    /// The private key is not one.
    #[error("ephemeralIdentity.privateKey is not a secp256k1 key of 64 hex digits")]
    Key,
    /// The chain is not a wallet followed by delegations.
    #[error(transparent)]
    Chain(#[from] VerifyError),
    /// The chain does not end in a delegation to the key.
    #[error("the auth chain does not end in a delegation to the key of {0}")]
    NotDelegated(Address),
}

/// The shape that Decentraland's own sign-in gives out, plus two keys of ours.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    #[serde(skip_deserializing)]
    version: u32,
    #[serde(default)]
    guest: bool,
    ephemeral_identity: StoredKey,
    auth_chain: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredKey {
    private_key: String,
}

impl Identity {
    /// A new throwaway wallet. `entropy` must be random: whoever knows it can sign as this guest.
    pub fn guest(entropy: [u8; 32], now: UnixTime) -> Self {
        let wallet = PrivateKey::derive(&entropy, "wallet");
        let key = PrivateKey::derive(&entropy, "delegate");
        Self { is_guest: true, ..Self::delegate(&wallet, key, now + GUEST_LIFETIME) }
    }

    /// The address of the delegated key, by which servers tell a wallet's sessions apart.
    pub(crate) fn session(&self) -> Address {
        self.key.address()
    }

    /// Lets `key` sign for `wallet` until `expires`. The wallet's key is not kept.
    pub fn delegate(wallet: &PrivateKey, key: PrivateKey, expires: UnixTime) -> Self {
        let delegation = AuthChain::delegating(wallet, key.address(), expires);
        Self { address: wallet.address(), key, delegation, expires, is_guest: false }
    }

    /// Adopts a delegation that an outside wallet signed for `key`. Its signatures are left for
    /// servers to check, so contract wallets work.
    pub fn from_delegation(delegation: AuthChain, key: PrivateKey) -> Result<Self, IdentityError> {
        let address = delegation.claimed_wallet()?;
        if delegation.links.len() >= MAX_LINKS {
            return Err(VerifyError::Malformed("no room left for a signed link").into());
        }
        let grants = (delegation.links.iter().enumerate().skip(1))
            .map(|(index, link)| link.delegation().ok_or(VerifyError::BadDelegation(index)))
            .collect::<Result<Vec<_>, _>>()?;
        if grants.last().is_none_or(|grant| grant.delegate != key.address()) {
            return Err(IdentityError::NotDelegated(key.address()));
        }
        let expires = grants.iter().map(|grant| grant.expires).min().unwrap_or_default();
        Ok(Self { address, key, delegation, expires, is_guest: false })
    }

    /// Reads what [`Self::to_json`] wrote, or the `AuthIdentity` JSON of Decentraland's sign-in.
    pub fn from_json(json: &str) -> Result<Self, IdentityError> {
        let json = json.trim_start_matches('\u{feff}');
        if json.trim().is_empty() {
            return Err(IdentityError::Empty);
        }
        // The version is read first, since a later format may have any shape.
        let loose: serde_json::Value = serde_json::from_str(json)
            .map_err(|e| IdentityError::Syntax { line: e.line(), column: e.column() })?;
        let version = match &loose["version"] {
            serde_json::Value::Null => Some(0.0),
            other => other.as_f64().or_else(|| other.as_str()?.trim().parse().ok()),
        };
        let version = version.filter(|version| *version >= 0.0 && version.fract() == 0.0);
        let version = version.ok_or(IdentityError::VersionType)? as u32;
        if version > FORMAT_VERSION {
            return Err(IdentityError::Version(version));
        }
        let stored: Stored =
            serde_json::from_str(json).map_err(|e| IdentityError::Shape { line: e.line() })?;
        let key = PrivateKey::from_hex(stored.ephemeral_identity.private_key.trim());
        let chain = AuthChain::from_links(stored.auth_chain)?;
        let identity = Self::from_delegation(chain, key.ok_or(IdentityError::Key)?)?;
        Ok(Self { is_guest: stored.guest, ..identity })
    }

    /// The identity as JSON. It holds the delegated private key, so store it like a password.
    pub fn to_json(&self) -> String {
        let stored = Stored {
            version: FORMAT_VERSION,
            guest: self.is_guest,
            ephemeral_identity: StoredKey { private_key: self.key.to_hex() },
            auth_chain: self.delegation.links.clone(),
        };
        serde_json::to_string_pretty(&stored).expect("strings always serialize") + "\n"
    }

    /// The wallet that this identity signs for.
    pub fn address(&self) -> Address {
        self.address
    }

    /// When servers stop accepting its signatures.
    pub fn expires(&self) -> UnixTime {
        self.expires
    }

    /// Whether it was made by [`Self::guest`].
    pub fn is_guest(&self) -> bool {
        self.is_guest
    }

    /// A chain that proves `payload`.
    pub fn sign(&self, payload: &str) -> AuthChain {
        self.delegation.proving(&self.key, payload)
    }
}
