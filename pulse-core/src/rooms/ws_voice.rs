//! Voice in a ws-room, for a driver that takes it off the socket before the client sees it.
//!
//! Audio must not wait for a game's frame, so [`WsVoice`] runs beside the socket. It sees every
//! frame that the server sends, and keeps its own list of the room's members.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::rfc4::{self, voice::VoiceCodec};
use pulse_proto::rfc5::ws_packet::Message as Frame;
use pulse_proto::rfc5::{WsPacket, WsPeerUpdate};

use super::rfc4::{PROTOCOL_VERSION, Recipients};
use super::transport::MAX_MEMBERS;
use crate::Address;

/// An rfc4 packet, read for its voice alone.
#[derive(prost::Message)]
struct VoicePacket {
    #[prost(message, optional, tag = "7")]
    voice: Option<rfc4::Voice>,
    #[prost(uint32, tag = "11")]
    protocol_version: u32,
}

/// Reads and writes the voice frames of one ws-room socket.
#[derive(Debug, Default)]
pub struct WsVoice {
    members: BTreeMap<u32, Address>,
    is_welcomed: bool,
}

/// What a frame from the server means for voice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WsVoiceEvent {
    /// The frame is a member's audio, and the client has no use for it.
    #[non_exhaustive]
    Audio {
        /// Who spoke, as the server stamped it.
        speaker: Address,
        /// The speaker's number in the room. A new one means that `index` starts afresh.
        alias: u32,
        /// The packet's place in the stream, counted in packets of its own length.
        index: u32,
        /// What claims to be one Opus packet.
        opus: Bytes,
    },
    /// This member left. The client needs the frame too.
    Left(Address),
}

impl WsVoice {
    /// The subprotocol by which a driver knows a ws-room's socket.
    pub const SUBPROTOCOL: &str = "rfc5";

    /// Takes note of a frame from the server. All but audio must go on to the client.
    pub fn handle_frame(&mut self, frame: &Bytes) -> Option<WsVoiceEvent> {
        match WsPacket::decode(frame.clone()).ok()?.message? {
            Frame::WelcomeMessage(welcome) => {
                self.is_welcomed = true;
                for (alias, address) in &welcome.peer_identities {
                    self.join(*alias, address);
                }
                None
            }
            Frame::PeerJoinMessage(peer) => self.join(peer.alias, &peer.address),
            Frame::PeerLeaveMessage(peer) => {
                self.members.remove(&peer.alias).map(WsVoiceEvent::Left)
            }
            Frame::PeerUpdateMessage(update) => self.audio(&update),
            _ => None,
        }
    }

    /// Whether the sign-in is over. A server hangs up on audio that comes before that.
    pub fn is_welcomed(&self) -> bool {
        self.is_welcomed
    }

    /// The frame that sends one Opus packet to the room. Let `index` rise through pauses too, so
    /// that listeners keep their timing.
    pub fn encode(index: u32, opus: &[u8]) -> Bytes {
        let encoded_samples = Bytes::copy_from_slice(opus);
        let voice = rfc4::Voice { encoded_samples, index, codec: VoiceCodec::VcOpus.into() };
        let packet = VoicePacket { voice: Some(voice), protocol_version: PROTOCOL_VERSION };
        let body = packet.encode_to_vec().into();
        let update = WsPeerUpdate { from_alias: 0, body, unreliable: true };
        WsPacket { message: Some(Frame::PeerUpdateMessage(update)) }.encode_to_vec().into()
    }

    fn join(&mut self, alias: u32, address: &str) -> Option<WsVoiceEvent> {
        let (before, address) = (self.members.remove(&alias), address.parse().ok());
        if let Some(address) = address {
            // The leave of a wallet's old alias may come after this join.
            self.members.retain(|_, member| *member != address);
            if self.members.len() < MAX_MEMBERS {
                self.members.insert(alias, address);
            }
        }
        before.filter(|_| before != address).map(WsVoiceEvent::Left)
    }

    fn audio(&self, update: &WsPeerUpdate) -> Option<WsVoiceEvent> {
        let (alias, body) = (update.from_alias, &update.body);
        let voice = VoicePacket::decode(body.clone()).ok()?.voice?;
        let speaker = *self.members.get(&alias)?;
        let is_playable = voice.codec == i32::from(VoiceCodec::VcOpus)
            && Recipients::of_packet(body) == Ok(Recipients::EVERYONE);
        let (index, opus) = (voice.index, voice.encoded_samples);
        is_playable.then_some(WsVoiceEvent::Audio { speaker, alias, index, opus })
    }
}

#[cfg(test)]
mod tests {
    use pulse_proto::rfc5::{WsPeerJoin, WsPeerLeave, WsWelcome};

    use super::*;

    const ADA: &str = "0x00000000000000000000000000000000adadadad";
    /// `Packet.encode` of @dcl/protocol, for samples f8 ff fe, index 300 and version 100.
    const PUBLISHED: &[u8] = &[0x3a, 8, 0x0a, 3, 0xf8, 0xff, 0xfe, 0x10, 0xac, 2, 0x58, 100];

    fn frame(message: Frame) -> Bytes {
        WsPacket { message: Some(message) }.encode_to_vec().into()
    }

    fn from(from_alias: u32, body: &[u8]) -> Bytes {
        let body = Bytes::copy_from_slice(body);
        frame(Frame::PeerUpdateMessage(WsPeerUpdate { from_alias, body, unreliable: true }))
    }

    fn room_with_ada() -> WsVoice {
        let mut room = WsVoice::default();
        assert!(!room.is_welcomed());
        let welcome = WsWelcome { alias: 1, peer_identities: [(2, ADA.into())].into() };
        assert_eq!(room.handle_frame(&frame(Frame::WelcomeMessage(welcome))), None);
        assert!(room.is_welcomed());
        room
    }

    #[test]
    fn packets_are_as_decentraland_publishes_them() {
        let (speaker, opus) = (ADA.parse().expect("an address"), Bytes::from(&PUBLISHED[4..7]));
        assert_eq!(WsVoice::encode(300, &opus), from(0, PUBLISHED));
        let heard = room_with_ada().handle_frame(&from(2, PUBLISHED));
        assert_eq!(heard, Some(WsVoiceEvent::Audio { speaker, alias: 2, index: 300, opus }));
    }

    #[test]
    fn strangers_other_codecs_and_private_packets_are_not_audio() {
        let mut room = room_with_ada();
        let private = Recipients::parse([ADA]).and_then(|to| to.append_to(PUBLISHED.into()));
        assert_eq!(room.handle_frame(&from(3, PUBLISHED)), None);
        assert_eq!(room.handle_frame(&from(2, &[0x3a, 5, 0x0a, 1, 0xf8, 0x18, 1])), None);
        assert_eq!(room.handle_frame(&from(2, &private.expect("one recipient"))), None);
        assert_eq!(room.handle_frame(&from(2, &PUBLISHED[..6])), None);
    }

    #[test]
    fn the_late_leave_of_an_old_alias_does_not_silence_the_new_one() {
        let mut room = room_with_ada();
        let leave = |alias| frame(Frame::PeerLeaveMessage(WsPeerLeave { alias }));
        let join = frame(Frame::PeerJoinMessage(WsPeerJoin { alias: 5, address: ADA.into() }));
        assert_eq!([room.handle_frame(&join), room.handle_frame(&leave(2))], [None, None]);
        assert!(room.handle_frame(&from(5, PUBLISHED)).is_some());
        assert_eq!(room.handle_frame(&leave(5)), ADA.parse().ok().map(WsVoiceEvent::Left));
    }
}
