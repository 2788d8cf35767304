//! The rfc4 packets that travel through every kind of room, in our own types.
//!
//! ```
//! use std::time::Duration;
//!
//! use pulse_core::AvatarState;
//! use pulse_core::rooms::rfc4::{Decoder, Message, Movement};
//!
//! let step = Movement::new(Duration::from_secs(2), AvatarState::at([8.0, 0.0, 8.0]));
//! let bytes = Message::Movement(step).encode()?;
//!
//! let mut from_alice = Decoder::default();
//! assert_eq!(from_alice.decode(&bytes)?, Some(Message::Movement(step)));
//! # Ok::<(), pulse_core::rooms::rfc4::PacketError>(())
//! ```

mod compressed;
mod emote;
mod movement;
mod recipients;
mod scene;
mod social;

use std::time::Duration;

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::rfc4::{self as wire, packet::Message as Wire};

use crate::link::Delivery;
use crate::{Address, Emote, ParcelGrid};
pub use compressed::CompressedLayout;
pub use movement::{Movement, Position};
pub use recipients::Recipients;
pub use scene::{SceneMessage, SceneMessageKind, Sender};
pub use social::{Chat, ChatReaction, ProfileResponse, Reaction};

/// The largest packet sent or read. With its envelope it fits one LiveKit message.
pub const MAX_PACKET_BYTES: usize = 60_000;

/// Unity drops packets that carry any other version.
pub(super) const PROTOCOL_VERSION: u32 = 100;

/// The content of one packet. All text in a received one was chosen by a peer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// An avatar's state, whether it travelled plain or compressed.
    Movement(Movement),
    /// The older form of movement.
    Position(Position),
    /// An emote began.
    EmoteStarted {
        /// Rises with each emote of one sender; the copy from a second room repeats it.
        id: u32,
        /// The sender's clock.
        timestamp: Duration,
        /// What plays.
        emote: Emote,
    },
    /// The current emote ended. Act on it whatever its `id`.
    EmoteStopped {
        /// As the sender gave it.
        id: u32,
        /// The sender's clock.
        timestamp: Duration,
    },
    /// A line of chat.
    Chat(Chat),
    /// An emoji shown above the avatar.
    Reaction(Reaction),
    /// An emoji on a line of chat.
    ChatReaction(ChatReaction),
    /// The version of the sender's profile.
    ProfileVersion(u32),
    /// The sender wants a player's profile.
    ProfileRequest {
        /// Whose.
        address: Address,
        /// The version it has heard of.
        version: u32,
    },
    /// A profile.
    ProfileResponse(ProfileResponse),
    /// Data from one copy of a scene to the others.
    Scene(SceneMessage),
}

/// Why a packet could not be written or read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PacketError {
    /// The bytes are not protobuf.
    #[error("the bytes are not an rfc4 packet")]
    Malformed,
    /// A number is NaN, infinite or outside its range.
    #[error("the {0} is not a finite number within its range")]
    BadNumber(&'static str),
    /// A field does not have the form it must.
    #[error("the {0} is missing or malformed")]
    BadField(&'static str),
    /// Something is over its limit.
    #[error("the {what} is {size} bytes; the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The field, or `packet`.
        what: &'static str,
        /// Its size in bytes.
        size: usize,
        /// The most allowed.
        limit: usize,
    },
}

pub(super) fn check_size(what: &'static str, size: usize, limit: usize) -> Result<(), PacketError> {
    if size <= limit { Ok(()) } else { Err(PacketError::TooLarge { what, size, limit }) }
}

fn timestamp_from_wire(seconds: f32) -> Result<Duration, PacketError> {
    Duration::try_from_secs_f32(seconds).map_err(|_| PacketError::BadNumber("timestamp"))
}

impl Message {
    /// How this kind of message travels.
    pub fn delivery(&self) -> Delivery {
        match self {
            Self::Movement(_) | Self::Position(_) => Delivery::Unreliable,
            _ => Delivery::Reliable,
        }
    }

    /// The packet. Movement is never compressed, since not all clients read that alike.
    pub fn encode(&self) -> Result<Bytes, PacketError> {
        let message = match self {
            Self::Movement(movement) => Wire::Movement(movement.to_wire()?),
            Self::Position(position) => Wire::Position(position.to_wire()?),
            Self::EmoteStarted { id, timestamp, emote } => {
                Wire::PlayerEmote(emote::start_to_wire(*id, *timestamp, emote)?)
            }
            Self::EmoteStopped { id, timestamp } => Wire::PlayerEmote(wire::PlayerEmote {
                incremental_id: *id,
                timestamp: timestamp.as_secs_f32(),
                is_stopping: Some(true),
                ..Default::default()
            }),
            Self::Chat(chat) => Wire::Chat(chat.to_wire()?),
            Self::Reaction(reaction) => Wire::Reaction(reaction.to_wire()),
            Self::ChatReaction(reaction) => Wire::ChatReaction(reaction.to_wire()?),
            Self::ProfileVersion(version) => {
                Wire::ProfileVersion(wire::AnnounceProfileVersion { profile_version: *version })
            }
            Self::ProfileRequest { address, version } => {
                Wire::ProfileRequest(wire::ProfileRequest {
                    address: address.to_string(),
                    profile_version: *version,
                })
            }
            Self::ProfileResponse(profile) => Wire::ProfileResponse(profile.to_wire()),
            Self::Scene(scene) => Wire::Scene(scene.to_wire()?),
        };
        let packet = wire::Packet { message: Some(message), protocol_version: PROTOCOL_VERSION };
        check_size("packet", packet.encoded_len(), MAX_PACKET_BYTES)?;
        let mut bytes = packet.encode_to_vec();
        if let Self::EmoteStarted { emote, .. } = self {
            bytes.extend(emote::trailer(emote));
        }
        Ok(bytes.into())
    }
}

/// The author whom a forwarding service names in a packet of chat. Anyone can write this field, so
/// it counts only from that service.
pub(super) fn forwarded_author(packet: &[u8]) -> Option<Address> {
    match wire::Packet::decode(packet).ok()?.message? {
        Wire::Chat(chat) => chat.forwarded_from?.parse().ok(),
        Wire::ChatReaction(reaction) => reaction.address.parse().ok(),
        _ => None,
    }
}

/// Reads the packets of one sender. Keep one for each: compressed timestamps wrap after eleven
/// minutes, and the decoder counts that sender's laps.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    compressed: compressed::Expander,
}

impl Decoder {
    /// A decoder for compressed movement in this layout, on this grid.
    pub fn new(layout: CompressedLayout, grid: ParcelGrid) -> Self {
        Self { compressed: compressed::Expander::new(layout, grid) }
    }

    /// The message in a packet, or `None` for a kind that clients ignore.
    pub fn decode(&mut self, packet: &[u8]) -> Result<Option<Message>, PacketError> {
        check_size("packet", packet.len(), MAX_PACKET_BYTES + Recipients::MAX_BYTES)?;
        let decoded = wire::Packet::decode(packet).map_err(|_| PacketError::Malformed)?;
        Ok(Some(match decoded.message {
            Some(Wire::Movement(plain)) => Message::Movement(Movement::from_wire(&plain)?),
            Some(Wire::MovementCompressed(bits)) => {
                Message::Movement(self.compressed.expand(&bits)?)
            }
            Some(Wire::Position(position)) => Message::Position(Position::from_wire(&position)?),
            Some(Wire::PlayerEmote(emote)) => emote::from_wire(emote, packet)?,
            Some(Wire::Chat(chat)) => return Ok(Chat::from_wire(chat)?.map(Message::Chat)),
            Some(Wire::Reaction(reaction)) => Message::Reaction(Reaction::from_wire(&reaction)?),
            Some(Wire::ChatReaction(reaction)) => {
                Message::ChatReaction(ChatReaction::from_wire(reaction)?)
            }
            Some(Wire::ProfileVersion(profile)) => Message::ProfileVersion(profile.profile_version),
            Some(Wire::ProfileRequest(request)) => Message::ProfileRequest {
                address: request.address.parse().map_err(|_| PacketError::BadField("address"))?,
                version: request.profile_version,
            },
            Some(Wire::ProfileResponse(profile)) => {
                Message::ProfileResponse(ProfileResponse::from_wire(profile)?)
            }
            Some(Wire::Scene(scene)) => Message::Scene(SceneMessage::from_wire(scene)?),
            _ => return Ok(None),
        }))
    }
}
