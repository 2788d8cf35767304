//! The `x-identity-*` headers that sign an HTTP request or a Pulse handshake.

use std::collections::BTreeMap;
use std::time::Duration;

use super::chain::{AuthChain, Link, MAX_JSON_BYTES, MAX_LINKS, VerifyError};
use crate::{Address, UnixTime};

const LINK_HEADER: &str = "x-identity-auth-chain-";
const TIMESTAMP_HEADER: &str = "x-identity-timestamp";
const METADATA_HEADER: &str = "x-identity-metadata";

/// A request waiting for its signature: sign [`Self::payload`], then send [`Self::headers`].
#[derive(Clone, PartialEq, Eq)]
pub struct SignedFetch {
    payload: String,
    timestamp: UnixTime,
    metadata: String,
}

/// What a verified request proves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The wallet that signed.
    pub address: Address,
    /// When it says it signed.
    pub timestamp: UnixTime,
    /// The metadata header as sent, normally a JSON object.
    pub metadata: String,
}

impl SignedFetch {
    /// How far a timestamp may lie from the verifier's clock, either way.
    pub const MAX_CLOCK_SKEW: Duration = Duration::from_secs(60);

    /// An HTTP request. `path` has no query, and `metadata` is the text of a JSON object.
    ///
    /// Older verifiers expect the metadata signed in lower case and newer ones as sent. Capitals
    /// and non-ASCII characters are therefore rewritten as JSON escapes, which both accept.
    pub fn new(method: &str, path: &str, metadata: &str, now: UnixTime) -> Self {
        let metadata = without_capitals(metadata);
        let payload = payload(method, path, &now.as_millis().to_string(), &metadata);
        Self { payload, timestamp: now, metadata }
    }

    /// A Pulse handshake.
    pub fn connect(now: UnixTime) -> Self {
        Self::new("connect", "/", "{}", now)
    }

    /// The text that the chain must end in.
    pub fn payload(&self) -> &str {
        &self.payload
    }

    /// The headers, given the chain that signs [`Self::payload`].
    pub fn headers(&self, chain: &AuthChain) -> Vec<(String, String)> {
        let links = chain.links.iter().enumerate().map(|(index, link)| {
            let json = serde_json::to_string(link).expect("strings always serialize");
            (format!("{LINK_HEADER}{index}"), json)
        });
        let timestamp = (TIMESTAMP_HEADER.into(), self.timestamp.as_millis().to_string());
        links.chain([timestamp, (METADATA_HEADER.into(), self.metadata.clone())]).collect()
    }

    /// The headers as one JSON object, which is what a Pulse handshake carries.
    pub fn headers_json(&self, chain: &AuthChain) -> String {
        serde_json::Value::from_iter(self.headers(chain)).to_string()
    }

    /// Verifies an HTTP request. Header names match in any case, and the metadata may be signed
    /// as sent or in lower case.
    pub fn verify<'a>(
        method: &str,
        path: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        now: UnixTime,
    ) -> Result<Verified, VerifyError> {
        let mut links = BTreeMap::new();
        let (mut timestamp_text, mut metadata) = ("", "");
        for (name, value) in headers {
            match name.to_ascii_lowercase().as_str() {
                TIMESTAMP_HEADER => timestamp_text = value,
                METADATA_HEADER => metadata = value,
                name => {
                    let number = name.strip_prefix(LINK_HEADER).and_then(|n| n.parse::<u32>().ok());
                    // One link too many is kept, so that the chain is refused rather than cut.
                    if let Some(number) = number.filter(|_| links.len() <= MAX_LINKS) {
                        links.insert(number, value);
                    }
                }
            }
        }
        let links = links.into_values().map(serde_json::from_str::<Link>).collect::<Result<_, _>>();
        let links = links.map_err(|_| VerifyError::Malformed("a header is not a JSON link"))?;
        let chain = AuthChain::from_links(links)?;
        let timestamp = timestamp_text.parse().map(UnixTime::from_millis);
        let timestamp = timestamp.map_err(|_| VerifyError::Malformed("no timestamp in Unix ms"))?;
        if timestamp.abs_diff(now) > Self::MAX_CLOCK_SKEW {
            return Err(VerifyError::ClockSkew(timestamp.abs_diff(now)));
        }
        let as_sent = payload(method, path, timestamp_text, metadata);
        let signed =
            if chain.final_payload() == as_sent { as_sent } else { as_sent.to_lowercase() };
        Ok(Verified { address: chain.verify(&signed, now)?, timestamp, metadata: metadata.into() })
    }

    /// Verifies the `auth_chain` bytes of a Pulse handshake.
    pub fn verify_connect(json: &[u8], now: UnixTime) -> Result<Verified, VerifyError> {
        if json.len() > MAX_JSON_BYTES {
            return Err(VerifyError::Malformed("longer than 16 KiB"));
        }
        let headers: BTreeMap<String, String> = serde_json::from_slice(json)
            .map_err(|_| VerifyError::Malformed("not a JSON object of strings"))?;
        Self::verify("connect", "/", headers.iter().map(|(k, v)| (k.as_str(), v.as_str())), now)
    }
}

impl std::fmt::Debug for SignedFetch {
    /// The metadata may hold a world's password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SignedFetch").field("timestamp", &self.timestamp).finish_non_exhaustive()
    }
}

fn payload(method: &str, path: &str, timestamp: &str, metadata: &str) -> String {
    format!("{}:{}:{timestamp}:{metadata}", method.to_lowercase(), path.to_lowercase())
}

/// The same JSON value, in ASCII text that lower-casing leaves unchanged.
fn without_capitals(json: &str) -> String {
    let mut plain = String::with_capacity(json.len());
    let mut in_string = false;
    let mut chars = json.chars();
    while let Some(c) = chars.next() {
        if c == '\\' {
            let kind = chars.next();
            let digits = chars.by_ref().take(if kind == Some('u') { 4 } else { 0 });
            plain.extend([c].into_iter().chain(kind).chain(digits).map(|c| c.to_ascii_lowercase()));
        } else if in_string && (c.is_ascii_uppercase() || c > '~') {
            plain.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            in_string ^= c == '"';
            // A header value cannot hold a line break.
            plain.push(if c.is_control() { ' ' } else { c.to_ascii_lowercase() });
        }
    }
    plain
}
