//! The frames of Archipelago and of a ws-room, which open with the same handshake.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message as _;
use pulse_core::link::Delivery;
use pulse_core::{Address, SessionEnd};
use pulse_proto::archipelago::client_packet::Message as Up;
use pulse_proto::archipelago::server_packet::Message as Down;
use pulse_proto::rfc5::ws_packet::Message as Ws;
use pulse_proto::{archipelago, rfc5};

/// What a socket connected to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SocketKind {
    Archipelago,
    Room(String),
}

/// What a client's frame says.
#[derive(Debug)]
pub(super) enum Request {
    Identify(String),
    Prove(String),
    Heartbeat {
        x: f32,
        z: f32,
    },
    Update {
        body: Bytes,
        delivery: Delivery,
    },
    /// A kind that we do not know, or that only a server sends.
    Other,
}

impl SocketKind {
    /// `None` if the frame is not of this socket's protocol.
    pub(super) fn read(&self, frame: Bytes) -> Option<Request> {
        Some(match self {
            Self::Archipelago => match archipelago::ClientPacket::decode(frame).ok()?.message {
                Some(Up::ChallengeRequest(claim)) => Request::Identify(claim.address),
                Some(Up::SignedChallenge(proof)) => Request::Prove(proof.auth_chain_json),
                Some(Up::Heartbeat(beat)) => beat
                    .position
                    .map_or(Request::Other, |at| Request::Heartbeat { x: at.x, z: at.z }),
                None => Request::Other,
            },
            Self::Room(_) => match rfc5::WsPacket::decode(frame).ok()?.message {
                Some(Ws::PeerIdentification(claim)) => Request::Identify(claim.address),
                Some(Ws::SignedChallengeForServer(proof)) => Request::Prove(proof.auth_chain_json),
                Some(Ws::PeerUpdateMessage(update)) => Request::Update {
                    body: update.body,
                    delivery: if update.unreliable {
                        Delivery::Unreliable
                    } else {
                        Delivery::Reliable
                    },
                },
                _ => Request::Other,
            },
        })
    }

    pub(super) fn challenge(&self, challenge_to_sign: String, already_connected: bool) -> Bytes {
        match self {
            Self::Archipelago => {
                down(Down::ChallengeResponse(archipelago::ChallengeResponseMessage {
                    challenge_to_sign,
                    already_connected,
                }))
            }
            Self::Room(_) => ws(Ws::ChallengeMessage(rfc5::WsChallengeRequired {
                challenge_to_sign,
                already_connected,
            })),
        }
    }

    pub(super) fn welcome(
        &self,
        player: Address,
        alias: u32,
        others: &BTreeMap<Address, u32>,
    ) -> Bytes {
        match self {
            Self::Archipelago => {
                down(Down::Welcome(archipelago::WelcomeMessage { peer_id: player.to_string() }))
            }
            Self::Room(_) => {
                let others = others.iter().map(|(address, &alias)| (alias, address.to_string()));
                ws(Ws::WelcomeMessage(rfc5::WsWelcome { alias, peer_identities: others.collect() }))
            }
        }
    }

    /// Tells a session that its wallet has signed in again.
    pub(super) fn kick(&self) -> Bytes {
        match self {
            Self::Archipelago => down(Down::Kicked(archipelago::KickedMessage::default())),
            Self::Room(_) => ws(Ws::PeerKicked(rfc5::WsKicked {
                reason: "this wallet signed in elsewhere".into(),
            })),
        }
    }

    /// Tells a session that its wallet is banned. On Archipelago it must take the welcome's place.
    pub(super) fn ban(&self) -> Bytes {
        match self {
            Self::Archipelago => self.kick(),
            Self::Room(_) => {
                ws(Ws::PeerKicked(rfc5::WsKicked { reason: SessionEnd::Banned.to_string() }))
            }
        }
    }
}

pub(super) fn island_changed(
    island_id: String,
    from_island_id: Option<String>,
    conn_str: String,
) -> Bytes {
    // Clients take an island's members from its room.
    let peers = BTreeMap::new();
    down(Down::IslandChanged(archipelago::IslandChangedMessage {
        island_id,
        conn_str,
        from_island_id,
        peers,
    }))
}

pub(super) fn peer_joined(alias: u32, address: Address) -> Bytes {
    ws(Ws::PeerJoinMessage(rfc5::WsPeerJoin { alias, address: address.to_string() }))
}

pub(super) fn peer_left(alias: u32) -> Bytes {
    ws(Ws::PeerLeaveMessage(rfc5::WsPeerLeave { alias }))
}

pub(super) fn peer_update(from_alias: u32, body: Bytes, delivery: Delivery) -> Bytes {
    let unreliable = delivery == Delivery::Unreliable;
    ws(Ws::PeerUpdateMessage(rfc5::WsPeerUpdate { from_alias, body, unreliable }))
}

fn down(message: Down) -> Bytes {
    archipelago::ServerPacket { message: Some(message) }.encode_to_vec().into()
}

fn ws(message: Ws) -> Bytes {
    rfc5::WsPacket { message: Some(message) }.encode_to_vec().into()
}
