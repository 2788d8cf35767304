//! Recipient lists for transports that have none.

use bytes::Bytes;
use prost::Message as _;

use super::{PacketError, Sender, check_size};

/// Joined to a packet, this reads as more fields of that packet. Other clients skip them.
#[derive(prost::Message)]
struct Trailer {
    #[prost(string, repeated, tag = "2047")]
    recipients: Vec<String>,
}

/// Whom a packet is for.
///
/// A ws-room sends every packet to everyone, so there the list travels inside the packet, as
/// `repeated string` field 2047. Our clients and our local realm filter on it. It is no secrecy:
/// through another server, other clients still receive the packet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipients(Vec<Sender>);

impl Recipients {
    /// Everyone in the room.
    pub const EVERYONE: Self = Self(Vec::new());
    /// The longest list.
    pub const MAX: usize = 64;
    /// What the longest list adds to a packet: a tag, a length and an address for each entry.
    pub(super) const MAX_BYTES: usize = Self::MAX * 45;

    /// Only these. An empty list means everyone, as it does to a scene.
    pub fn only<S: Into<Sender>>(recipients: impl IntoIterator<Item = S>) -> Self {
        let mut list: Vec<Sender> = recipients.into_iter().map(Into::into).collect();
        list.sort_unstable();
        list.dedup();
        Self(list)
    }

    /// The list as a scene gives it. A name that is nobody's is an error, since leaving it out
    /// could turn a private message into a broadcast.
    pub fn parse<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Result<Self, PacketError> {
        let list = names.into_iter().map(|name| Sender::from_identity(name.as_ref()));
        list.collect::<Option<Vec<_>>>().map(Self::only).ok_or(PacketError::BadField("recipient"))
    }

    /// The list inside a packet; everyone if it has none.
    pub fn of_packet(packet: &[u8]) -> Result<Self, PacketError> {
        Self::parse(Trailer::decode(packet).map_err(|_| PacketError::Malformed)?.recipients)
    }

    /// Whether the packet is for `reader`.
    pub fn includes(&self, reader: impl Into<Sender>) -> bool {
        self.0.is_empty() || self.0.binary_search(&reader.into()).is_ok()
    }

    /// The packet with this list inside it. Fails for a list longer than [`Self::MAX`].
    pub fn append_to(&self, packet: Bytes) -> Result<Bytes, PacketError> {
        if self.0.is_empty() {
            return Ok(packet);
        }
        let trailer = Trailer { recipients: self.0.iter().map(Sender::to_string).collect() };
        check_size("recipient list", trailer.encoded_len(), Self::MAX_BYTES)?;
        Ok([&packet[..], &trailer.encode_to_vec()].concat().into())
    }

    pub(crate) fn as_slice(&self) -> &[Sender] {
        &self.0
    }

    /// The same recipients in lists short enough for one packet each.
    pub(crate) fn batches(&self) -> impl Iterator<Item = Self> {
        let everyone = self.0.is_empty().then_some(Self::EVERYONE);
        self.0.chunks(Self::MAX).map(|batch| Self(batch.to_vec())).chain(everyone)
    }
}
