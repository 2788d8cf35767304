//! Auth chains: each link is signed by the address that the link before it names.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use serde::{Deserialize, Serialize};

use super::key::{self, PrivateKey};
use crate::{Address, UnixTime};

const SIGNER: &str = "SIGNER";
const EPHEMERAL: &str = "ECDSA_EPHEMERAL";
const SIGNED_ENTITY: &str = "ECDSA_SIGNED_ENTITY";
const CONTRACT_PREFIX: &str = "ECDSA_EIP_1654";

/// Each link costs a verifier one signature recovery; real chains have two or three.
pub(super) const MAX_LINKS: usize = 8;
pub(super) const MAX_JSON_BYTES: usize = 16 * 1024;

/// The last millisecond that RFC 3339 can write: the end of the year 9999.
const LATEST_DATE: u64 = 253_402_300_799_999;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Link {
    #[serde(rename = "type")]
    kind: String,
    payload: String,
    #[serde(default)]
    signature: String,
}

/// A wallet, its delegations and, once it proves something, a signed text.
///
/// Links of contract wallets are carried untouched, though only a blockchain node can verify
/// them. `Debug` hides the signatures.
#[derive(Clone, PartialEq, Eq)]
pub struct AuthChain {
    pub(super) links: Vec<Link>,
}

/// Why a chain or a signed request proves nothing. Links are numbered from 0.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// The text is not a chain or a set of identity headers.
    #[error("malformed auth chain: {0}")]
    Malformed(&'static str),
    /// This link is of a type that does not belong where it stands.
    #[error("link {0} of the auth chain has the wrong type for its place")]
    UnexpectedLink(usize),
    /// This link was signed by a contract wallet.
    #[error("link {0} is from a contract wallet, which cannot be verified offline")]
    ContractWallet(usize),
    /// This link lacks a readable address or expiry.
    #[error("link {0} is not a readable delegation")]
    BadDelegation(usize),
    /// This delegation has run out.
    #[error("the delegation in link {0} has expired; sign in again")]
    Expired(usize),
    /// This link was not signed by the address before it.
    #[error("link {0} is not signed by the address that the link before it names")]
    BadSignature(usize),
    /// The chain proves another text than the one expected.
    #[error("the auth chain does not end in the expected text")]
    WrongPayload,
    /// The request's timestamp is this far from the verifier's clock.
    #[error("the request's timestamp is {} s off; check the system clock", .0.as_secs())]
    ClockSkew(Duration),
}

/// What a delegation grants.
pub(super) struct Delegation {
    pub(super) delegate: Address,
    pub(super) expires: UnixTime,
}

impl AuthChain {
    /// Parses the JSON array of `{type, payload, signature}` that wallets and servers exchange.
    pub fn from_json(json: &str) -> Result<Self, VerifyError> {
        if json.len() > MAX_JSON_BYTES {
            return Err(VerifyError::Malformed("longer than 16 KiB"));
        }
        let links = serde_json::from_str(json);
        Self::from_links(links.map_err(|_| VerifyError::Malformed("not a JSON array of links"))?)
    }

    pub(super) fn from_links(links: Vec<Link>) -> Result<Self, VerifyError> {
        match links.len() {
            0 => Err(VerifyError::Malformed("no links")),
            1..=MAX_LINKS => Ok(Self { links }),
            _ => Err(VerifyError::Malformed("more than 8 links")),
        }
    }

    /// The chain as a JSON array.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.links).expect("strings always serialize")
    }

    /// Checks that the chain proves `payload` at `now`, and returns the wallet behind it.
    pub fn verify(&self, payload: &str, now: UnixTime) -> Result<Address, VerifyError> {
        let wallet = self.claimed_wallet()?;
        let last = self.links.len() - 1;
        let proof = &self.links[last];
        // Cheap checks come before any signature is recovered.
        if proof.payload != payload {
            return Err(VerifyError::WrongPayload);
        }
        proof.expect_kind(SIGNED_ENTITY, last)?;
        let mut authority = wallet;
        for (index, link) in self.links[..last].iter().enumerate().skip(1) {
            link.expect_kind(EPHEMERAL, index)?;
            let delegation = link.delegation().ok_or(VerifyError::BadDelegation(index))?;
            if delegation.expires <= now {
                return Err(VerifyError::Expired(index));
            }
            // Some transports turn LF into CRLF; the wallet signed the LF form.
            expect_signer(authority, &link.payload.replace('\r', ""), link, index)?;
            authority = delegation.delegate;
        }
        expect_signer(authority, payload, proof, last)?;
        Ok(wallet)
    }

    /// The wallet that the first link names, proved or not.
    pub(super) fn claimed_wallet(&self) -> Result<Address, VerifyError> {
        let first = &self.links[0];
        first.expect_kind(SIGNER, 0)?;
        let wallet = first.payload.parse().ok().filter(|_| first.signature.is_empty());
        wallet.ok_or(VerifyError::Malformed("the first link must be a bare wallet address"))
    }

    pub(super) fn final_payload(&self) -> &str {
        self.links.last().map_or("", |link| &link.payload)
    }

    pub(super) fn delegating(wallet: &PrivateKey, delegate: Address, expires: UnixTime) -> Self {
        let date = DateTime::from_timestamp_millis(expires.as_millis().min(LATEST_DATE) as i64);
        let date = date.unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true);
        let text = format!("Decentraland Login\nEphemeral address: {delegate}\nExpiration: {date}");
        let signer = Link {
            kind: SIGNER.into(),
            payload: wallet.address().to_string(),
            signature: String::new(),
        };
        Self { links: vec![signer, Link::signed(EPHEMERAL, wallet, text)] }
    }

    pub(super) fn proving(&self, key: &PrivateKey, payload: &str) -> Self {
        let mut chain = self.clone();
        chain.links.push(Link::signed(SIGNED_ENTITY, key, payload.to_owned()));
        chain
    }
}

impl fmt::Debug for AuthChain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AuthChain({} links)", self.links.len())
    }
}

impl Link {
    fn signed(kind: &str, key: &PrivateKey, payload: String) -> Self {
        Self { kind: kind.into(), signature: key.sign(&payload), payload }
    }

    fn expect_kind(&self, kind: &str, index: usize) -> Result<(), VerifyError> {
        if self.kind == kind {
            Ok(())
        } else if self.kind.starts_with(CONTRACT_PREFIX) {
            Err(VerifyError::ContractWallet(index))
        } else {
            Err(VerifyError::UnexpectedLink(index))
        }
    }

    /// The first line is free text for the person who signs, and lines after the third are ignored.
    pub(super) fn delegation(&self) -> Option<Delegation> {
        let mut lines = self.payload.lines().skip(1);
        let delegate = lines.next()?.strip_prefix("Ephemeral address: ")?.parse().ok()?;
        let date =
            DateTime::parse_from_rfc3339(lines.next()?.strip_prefix("Expiration: ")?).ok()?;
        let expires = UnixTime::from_millis(u64::try_from(date.timestamp_millis()).unwrap_or(0));
        Some(Delegation { delegate, expires })
    }
}

fn expect_signer(
    signer: Address,
    text: &str,
    link: &Link,
    index: usize,
) -> Result<(), VerifyError> {
    if key::recover(text, &link.signature) == Some(signer) {
        Ok(())
    } else {
        Err(VerifyError::BadSignature(index))
    }
}
