//! Emote packets, and the length that our clients add to them.

use std::time::Duration;

use prost::Message as _;
use pulse_proto::rfc4 as wire;

use super::{Message, PacketError, check_size, timestamp_from_wire};
use crate::Emote;
use crate::avatar::ClipLength;

/// rfc4 cannot say whether an emote loops. Joined to a packet, this reads as one more field of
/// that packet, which other clients skip.
#[derive(prost::Message)]
struct Trailer {
    /// Milliseconds, or 0 for a loop.
    #[prost(uint32, optional, tag = "2046")]
    emote_length: Option<u32>,
}

fn check_id(id: &str) -> Result<(), PacketError> {
    if id.is_empty() {
        return Err(PacketError::BadField("emote id"));
    }
    check_size("emote id", id.len(), Emote::MAX_ID_BYTES)
}

pub(super) fn start_to_wire(
    id: u32,
    timestamp: Duration,
    emote: &Emote,
) -> Result<wire::PlayerEmote, PacketError> {
    check_id(emote.id())?;
    Ok(wire::PlayerEmote {
        incremental_id: id,
        urn: emote.id().to_owned(),
        timestamp: timestamp.as_secs_f32(),
        is_stopping: None,
        mask: emote.mask().map(i32::cast_unsigned),
    })
}

/// The bytes to append to the packet that starts this emote.
pub(super) fn trailer(emote: &Emote) -> Vec<u8> {
    let emote_length = match emote.length {
        ClipLength::Unknown => None,
        ClipLength::Loop => Some(0),
        ClipLength::Once(length) => Some(length.as_millis().clamp(1, u32::MAX.into()) as u32),
    };
    Trailer { emote_length }.encode_to_vec()
}

/// The message in `wire`, which was read from `packet`.
pub(super) fn from_wire(wire: wire::PlayerEmote, packet: &[u8]) -> Result<Message, PacketError> {
    let (id, timestamp) = (wire.incremental_id, timestamp_from_wire(wire.timestamp)?);
    if wire.is_stopping == Some(true) {
        return Ok(Message::EmoteStopped { id, timestamp });
    }
    check_id(&wire.urn)?;
    let mask = wire.mask.map(u32::cast_signed);
    let mut emote = mask.into_iter().fold(Emote::new(wire.urn), Emote::with_mask);
    emote.length = match Trailer::decode(packet).ok().and_then(|trailer| trailer.emote_length) {
        None => ClipLength::Unknown,
        Some(0) => ClipLength::Loop,
        Some(millis) => ClipLength::Once(Duration::from_millis(millis.into())),
    };
    Ok(Message::EmoteStarted { id, timestamp, emote })
}
