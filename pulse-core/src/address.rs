//! Wallet addresses, which name players everywhere.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::text::Escaped;

/// A 20-byte wallet address. It parses in any case and prints as `0x` and lower-case hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
// Aligned, so that the events which carry one are copied in whole words.
#[repr(align(4))]
pub struct Address([u8; 20]);

impl Address {
    /// The stand-in under which a server in self-mirror mode shows a client its own avatar.
    pub const SELF_MIRROR: Self = Self(*b"\0\0\0\0\0\0\0\0\0self_mirror");

    /// The address with these bytes.
    pub const fn from_bytes(bytes: [u8; 20]) -> Self {
        Self(bytes)
    }

    /// The raw bytes.
    pub const fn as_bytes(&self) -> &[u8; 20] {
        &self.0
    }

    /// Whether this is one of the addresses up to `0xff`, which services use. They get no avatar.
    pub fn is_service(&self) -> bool {
        self.0[..19] == [0; 19]
    }

    /// The form for narrow displays, such as `0x1e93..452b`.
    pub fn short(&self) -> String {
        format!("0x{}..{}", hex::encode(&self.0[..2]), hex::encode(&self.0[18..]))
    }
}

/// The order of the bytes. Tables of peers are searched for every delta, so the first eight are
/// compared as one integer, which nearly always settles it.
impl Ord for Address {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let head =
            |address: &Self| u64::from_be_bytes(std::array::from_fn(|index| address.0[index]));
        head(self).cmp(&head(other)).then_with(|| self.0[8..].cmp(&other.0[8..]))
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The text was not `0x` followed by 40 hex digits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{}\" is not a wallet address: expected 0x and 40 hex digits", Escaped(.excerpt))]
pub struct ParseAddressError {
    excerpt: String,
}

impl FromStr for Address {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 20];
        text.strip_prefix("0x")
            .or_else(|| text.strip_prefix("0X"))
            .and_then(|digits| hex::decode_to_slice(digits, &mut bytes).ok())
            .map(|()| Self(bytes))
            .ok_or_else(|| ParseAddressError { excerpt: text.chars().take(64).collect() })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("0x{}", hex::encode(self.0)))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Address {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Address {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
