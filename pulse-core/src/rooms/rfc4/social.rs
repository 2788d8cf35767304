//! Chat, reactions and profiles.

use std::time::Duration;

use pulse_proto::rfc4 as wire;
use serde::Deserialize;

use super::{PacketError, check_size, timestamp_from_wire};
use crate::{Address, UnixTime};

/// Chat counts days from 30 December 1899.
const UNIX_EPOCH_IN_DAYS: f64 = 25_569.0;
const MILLIS_PER_DAY: f64 = 86_400_000.0;
/// Other clients send emotes, pings and their answers as chat lines that start with these signs.
const CONTROL_MARKS: [char; 3] = ['\u{2410}', '\u{2411}', '\u{2406}'];
/// How many significant digits of a line's timestamp its id holds.
const ID_DIGITS: usize = 15;
const MAX_MESSAGE_ID_BYTES: usize = 256;

/// A line of chat.
#[derive(Clone, Debug, PartialEq)]
pub struct Chat {
    text: String,
    days: f64,
}

impl Chat {
    /// The longest line sent or accepted. Godot shows the first 200 bytes.
    pub const MAX_BYTES: usize = 4096;

    /// A line written at `sent`.
    pub fn new(text: impl Into<String>, sent: UnixTime) -> Self {
        let days = sent.as_millis() as f64 / MILLIS_PER_DAY + UNIX_EPOCH_IN_DAYS;
        Self { text: text.into(), days }
    }

    /// The words. Show a peer's through [`Escaped`](crate::text::Escaped).
    pub fn text(&self) -> &str {
        &self.text
    }

    /// When the sender says it was written. Some clients put another clock here.
    pub fn sent(&self) -> UnixTime {
        UnixTime::from_millis(((self.days - UNIX_EPOCH_IN_DAYS) * MILLIS_PER_DAY).round() as u64)
    }

    /// The timestamp as it travels: days since 30 December 1899, from most clients.
    pub fn timestamp(&self) -> f64 {
        self.days
    }

    /// The name by which a [`ChatReaction`] refers to this line, in every client: the author's
    /// address, a colon and the timestamp.
    pub fn id(&self, author: Address) -> String {
        let rounded = format!("{:.*e}", ID_DIGITS - 1, self.days);
        // `str::parse` would add a table of 10 KB to the wasm.
        let rounded = serde_json::from_str(&rounded).unwrap_or(self.days);
        format!("{author}:{rounded}")
    }

    /// The timestamp exactly as it travels, which is what tells two lines apart.
    pub(crate) fn stamp(&self) -> u64 {
        self.days.to_bits()
    }

    pub(super) fn to_wire(&self) -> Result<wire::Chat, PacketError> {
        check_size("chat line", self.text.len(), Self::MAX_BYTES)?;
        Ok(wire::Chat { message: self.text.clone(), timestamp: self.days, forwarded_from: None })
    }

    /// `forwarded_from` is left unread: only the room says who sent a packet.
    pub(super) fn from_wire(wire: wire::Chat) -> Result<Option<Self>, PacketError> {
        check_size("chat line", wire.message.len(), Self::MAX_BYTES)?;
        if !wire.timestamp.is_finite() {
            return Err(PacketError::BadNumber("timestamp"));
        }
        let is_control = wire.message.starts_with(CONTROL_MARKS);
        Ok((!is_control).then_some(Self { text: wire.message, days: wire.timestamp }))
    }
}

/// An emoji shown above an avatar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reaction {
    /// An index into the client's emoji table.
    pub emoji: i32,
    /// How many to show.
    pub count: i32,
    /// The sender's clock.
    pub timestamp: Duration,
}

impl Reaction {
    /// `count` of one emoji.
    pub fn new(emoji: i32, count: i32, timestamp: Duration) -> Self {
        Self { emoji, count, timestamp }
    }

    pub(super) fn to_wire(self) -> wire::Reaction {
        let timestamp = self.timestamp.as_secs_f32();
        wire::Reaction { emoji_index: self.emoji, count: self.count, timestamp }
    }

    pub(super) fn from_wire(wire: &wire::Reaction) -> Result<Self, PacketError> {
        Ok(Self::new(wire.emoji_index, wire.count, timestamp_from_wire(wire.timestamp)?))
    }
}

/// An emoji on a line of chat.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ChatReaction {
    /// An index into the client's emoji table, or a negative number for a
    /// [removal](Self::removed_emoji).
    pub emoji: i32,
    /// The line's [id](Chat::id).
    pub message_id: String,
    /// The address the packet carries. It proves nothing; the room says who reacted.
    pub address: Option<Address>,
}

impl ChatReaction {
    /// One emoji on one line.
    pub fn new(emoji: i32, message_id: impl Into<String>, address: Option<Address>) -> Self {
        Self { emoji, message_id: message_id.into(), address }
    }

    /// What to send as the emoji in order to take `emoji` off a line: its bitwise complement.
    pub const fn removal_of(emoji: i32) -> i32 {
        !emoji
    }

    /// The emoji that this takes off the line, if it is a removal.
    pub fn removed_emoji(&self) -> Option<i32> {
        (self.emoji < 0).then_some(!self.emoji)
    }

    pub(super) fn to_wire(&self) -> Result<wire::ChatReaction, PacketError> {
        check_size("message id", self.message_id.len(), MAX_MESSAGE_ID_BYTES)?;
        Ok(wire::ChatReaction {
            emoji_index: self.emoji,
            message_id: self.message_id.clone(),
            address: self.address.map(|address| address.to_string()).unwrap_or_default(),
        })
    }

    pub(super) fn from_wire(wire: wire::ChatReaction) -> Result<Self, PacketError> {
        check_size("message id", wire.message_id.len(), MAX_MESSAGE_ID_BYTES)?;
        Ok(Self::new(wire.emoji_index, wire.message_id, wire.address.parse().ok()))
    }
}

/// A profile as JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfileResponse {
    serialized: String,
    base_url: String,
    claims: Claims,
}

/// The little that we read of a profile.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Claims {
    version: Option<u32>,
    user_id: Option<String>,
    eth_address: Option<String>,
}

impl ProfileResponse {
    /// A profile and the URL of its content. Fails unless `serialized` is a JSON object.
    pub fn new(
        serialized: impl Into<String>,
        base_url: impl Into<String>,
    ) -> Result<Self, PacketError> {
        let serialized: String = serialized.into();
        let claims = serde_json::from_str(&serialized)
            .ok()
            .filter(|_| serialized.trim_start().starts_with('{'))
            .ok_or(PacketError::BadField("profile"))?;
        Ok(Self { serialized, base_url: base_url.into(), claims })
    }

    /// The JSON.
    pub fn serialized(&self) -> &str {
        &self.serialized
    }

    /// Where the peer says its content is. Check the host against a list before fetching from it.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// The version inside the JSON, or 0 if it has none.
    pub fn version(&self) -> u32 {
        self.claims.version.unwrap_or_default()
    }

    /// Whether the JSON names nobody but `owner`.
    pub fn describes(&self, owner: Address) -> bool {
        let named = [&self.claims.user_id, &self.claims.eth_address].into_iter().flatten();
        named.filter(|name| !name.is_empty()).all(|name| name.parse() == Ok(owner))
    }

    pub(super) fn to_wire(&self) -> wire::ProfileResponse {
        wire::ProfileResponse {
            serialized_profile: self.serialized.clone(),
            base_url: self.base_url.clone(),
        }
    }

    pub(super) fn from_wire(wire: wire::ProfileResponse) -> Result<Self, PacketError> {
        Self::new(wire.serialized_profile, wire.base_url)
    }
}
