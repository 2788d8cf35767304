//! What the copies of a scene say to each other.

use std::fmt;

use bytes::Bytes;
use pulse_proto::rfc4 as wire;

use super::{PacketError, check_size};
use crate::Address;

const AUTHORITATIVE_SERVER: &str = "authoritative-server";

/// Someone who can send and receive scene messages. It prints as a scene knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Sender {
    /// A player, or a service if [`Address::is_service`].
    Wallet(Address),
    /// The server that runs a scene marked `authoritativeMultiplayer`.
    AuthoritativeServer,
}

impl Sender {
    /// Who holds an identity that a room stamped. `None` for streamers, routers and the like.
    pub fn from_identity(identity: &str) -> Option<Self> {
        if identity == AUTHORITATIVE_SERVER {
            return Some(Self::AuthoritativeServer);
        }
        identity.parse().ok().map(Self::Wallet)
    }

    /// The address, if this is someone with an avatar.
    pub fn player(self) -> Option<Address> {
        match self {
            Self::Wallet(address) if !address.is_service() => Some(address),
            _ => None,
        }
    }
}

impl From<Address> for Sender {
    fn from(address: Address) -> Self {
        Self::Wallet(address)
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wallet(address) => address.fmt(f),
            Self::AuthoritativeServer => f.pad(AUTHORITATIVE_SERVER),
        }
    }
}

/// Which of a scene's interfaces a message belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SceneMessageKind {
    /// The message bus.
    Text,
    /// State sync.
    Binary,
    /// Data published under a topic.
    Topic,
    /// A wire value this version does not know.
    Unknown(u8),
}

/// Data from one copy of a scene to the others. The payload is never looked into.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SceneMessage {
    /// The scene's entity id.
    pub scene_id: String,
    /// Which interface it belongs to.
    pub kind: SceneMessageKind,
    /// The scene's bytes, without the kind.
    pub payload: Bytes,
}

impl SceneMessage {
    /// The largest payload we send. Unity drops anything longer.
    pub const MAX_PAYLOAD_BYTES: usize = 13_269;

    /// A message for the copies of `scene_id`.
    pub fn new(
        scene_id: impl Into<String>,
        kind: SceneMessageKind,
        payload: impl Into<Bytes>,
    ) -> Self {
        Self { scene_id: scene_id.into(), kind, payload: payload.into() }
    }

    /// A binary message as the scene takes it: one length byte, the sender as text, the payload.
    pub fn for_scene(&self, sender: Sender) -> Vec<u8> {
        let sender = sender.to_string();
        [&[sender.len() as u8], sender.as_bytes(), &self.payload].concat()
    }

    pub(super) fn to_wire(&self) -> Result<wire::Scene, PacketError> {
        check_size("scene payload", self.payload.len(), Self::MAX_PAYLOAD_BYTES)?;
        let kind = match self.kind {
            SceneMessageKind::Text => 1,
            SceneMessageKind::Binary => 2,
            SceneMessageKind::Topic => 3,
            SceneMessageKind::Unknown(code) => code,
        };
        let data = [&[kind], &self.payload[..]].concat().into();
        Ok(wire::Scene { scene_id: self.scene_id.clone(), data })
    }

    pub(super) fn from_wire(wire: wire::Scene) -> Result<Self, PacketError> {
        let kind = match wire.data.first().ok_or(PacketError::BadField("scene data"))? {
            1 => SceneMessageKind::Text,
            2 => SceneMessageKind::Binary,
            3 => SceneMessageKind::Topic,
            &code => SceneMessageKind::Unknown(code),
        };
        Ok(Self::new(wire.scene_id, kind, wire.data.slice(1..)))
    }
}
