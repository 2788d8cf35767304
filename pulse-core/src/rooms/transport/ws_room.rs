//! A room over one WebSocket (rfc5), where members go by numbered aliases.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::rfc5::ws_packet::Message as Frame;
use pulse_proto::rfc5::{self as wire, WsPacket};

use super::room::MAX_MEMBERS;
use super::socket::{HandshakeCodec, Socket};
use crate::Address;
use crate::link::Delivery;
use crate::rooms::context::{Context, Input, Notice};
use crate::rooms::event::{RoomError, RoomKind};
use crate::rooms::rfc4::{PacketError, Recipients, Sender};
use crate::rooms::url::Url;
use crate::text::excerpt;

const HANDSHAKE: HandshakeCodec = HandshakeCodec {
    subprotocol: "rfc5",
    identify: |address| frame(Frame::PeerIdentification(wire::WsIdentification { address })),
    prove: |auth_chain_json| {
        frame(Frame::SignedChallengeForServer(wire::WsSignedChallenge { auth_chain_json }))
    },
};

fn frame(message: Frame) -> Bytes {
    WsPacket { message: Some(message) }.encode_to_vec().into()
}

#[derive(Debug)]
pub(in crate::rooms) struct WsRoom {
    kind: RoomKind,
    me: Address,
    socket: Socket,
    /// One alias for each address, its latest.
    members: BTreeMap<u32, Address>,
}

impl WsRoom {
    pub(in crate::rooms) fn open(cx: &mut Context, kind: RoomKind, url: &Url, me: Address) -> Self {
        Self { kind, me, socket: Socket::open(cx, url, &HANDSHAKE, me), members: BTreeMap::new() }
    }

    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
    ) -> Result<(), RoomError> {
        match self.socket.handle::<WsPacket>(cx, input)?.and_then(|packet| packet.message) {
            Some(Frame::ChallengeMessage(asked)) => {
                self.socket.challenged(cx, &asked.challenge_to_sign)?;
            }
            Some(Frame::WelcomeMessage(welcome)) => {
                self.socket.welcomed()?;
                for (alias, address) in welcome.peer_identities {
                    self.join(cx, alias, &address);
                }
            }
            Some(Frame::PeerKicked(kick)) => return Err(RoomError::Kicked(excerpt(&kick.reason))),
            _ if !self.socket.is_welcomed() => {}
            Some(Frame::PeerJoinMessage(peer)) => self.join(cx, peer.alias, &peer.address),
            Some(Frame::PeerLeaveMessage(peer)) => self.leave(cx, peer.alias),
            Some(Frame::PeerUpdateMessage(update)) => self.receive(cx, update),
            _ => {}
        }
        Ok(())
    }

    fn join(&mut self, cx: &mut Context, alias: u32, address: &str) {
        let address = address.parse().ok().filter(|address| *address != self.me);
        if self.members.get(&alias) == address.as_ref() {
            return;
        }
        self.leave(cx, alias);
        let Some(address) = address else { return };
        // The leave of a wallet's old alias may come after this join, and more than once.
        if let Some((&old, _)) = self.members.iter().find(|(_, member)| **member == address) {
            self.leave(cx, old);
        }
        if self.members.len() < MAX_MEMBERS {
            self.members.insert(alias, address);
            cx.notices.push_back((self.kind, Notice::Joined(address.into())));
        } else {
            cx.counters.overflowed += 1;
        }
    }

    fn leave(&mut self, cx: &mut Context, alias: u32) {
        if let Some(address) = self.members.remove(&alias) {
            cx.notices.push_back((self.kind, Notice::Left(address.into())));
        }
    }

    fn receive(&self, cx: &mut Context, update: wire::WsPeerUpdate) {
        let Some(&sender) = self.members.get(&update.from_alias) else {
            cx.counters.untrusted += 1;
            return;
        };
        match Recipients::of_packet(&update.body) {
            Ok(recipients) if recipients.includes(self.me) => {
                let delivery =
                    if update.unreliable { Delivery::Unreliable } else { Delivery::Reliable };
                let notice = Notice::Packet(sender.into(), delivery, update.body);
                cx.notices.push_back((self.kind, notice));
            }
            Ok(_) => {}
            Err(_) => cx.counters.malformed += 1,
        }
    }

    pub(in crate::rooms) fn send(
        &self,
        cx: &mut Context,
        delivery: Delivery,
        recipients: &Recipients,
        packet: &Bytes,
    ) -> Result<(), PacketError> {
        let unreliable = delivery == Delivery::Unreliable;
        for batch in recipients.batches() {
            let body = batch.append_to(packet.clone())?;
            let update = wire::WsPeerUpdate { from_alias: 0, body, unreliable };
            self.socket.send(cx, frame(Frame::PeerUpdateMessage(update)));
        }
        Ok(())
    }

    pub(in crate::rooms) fn socket(&self) -> &Socket {
        &self.socket
    }

    pub(in crate::rooms) fn members(&self) -> impl Iterator<Item = Sender> {
        self.members.values().map(|&address| address.into())
    }
}
