//! A WebSocket that opens with a signed challenge, as Archipelago's and a ws-room's both do.

use std::time::Duration;

use bytes::Bytes;

use crate::identity::Ticket;
use crate::rooms::context::{Context, Input};
use crate::rooms::event::RoomError;
use crate::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use crate::rooms::status::RoomState;
use crate::rooms::url::Url;
use crate::{Address, Instant};

const TIMEOUT: Duration = Duration::from_secs(20);
/// Without this prefix, a server could have us sign a request meant for another.
const CHALLENGE_PREFIX: &str = "dcl-";
const MAX_CHALLENGE_BYTES: usize = 256;
const MAX_FRAME_BYTES: usize = 1 << 20;

/// How one protocol words the handshake.
#[derive(Debug)]
pub(in crate::rooms) struct HandshakeCodec {
    pub(in crate::rooms) subprotocol: &'static str,
    /// The frame that claims an address.
    pub(in crate::rooms) identify: fn(String) -> Bytes,
    /// The frame that carries an auth chain.
    pub(in crate::rooms) prove: fn(String) -> Bytes,
}

#[derive(Debug)]
pub(in crate::rooms) struct Socket {
    id: ConnectionId,
    codec: &'static HandshakeCodec,
    stage: Stage,
    deadline: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Opening(Address),
    Identifying,
    Signing(Ticket),
    ChallengeSent,
    Welcomed,
}

impl Socket {
    pub(in crate::rooms) fn open(
        cx: &mut Context,
        url: &Url,
        codec: &'static HandshakeCodec,
        me: Address,
    ) -> Self {
        let subprotocol = codec.subprotocol;
        let id = cx.open(RoomCommand::OpenSocket { url: url.expose(), subprotocol });
        Self { id, codec, stage: Stage::Opening(me), deadline: cx.now + TIMEOUT }
    }

    /// Moves the handshake on, and returns a frame from the server if the input was one.
    pub(in crate::rooms) fn handle<Packet: prost::Message + Default>(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
    ) -> Result<Option<Packet>, RoomError> {
        match input {
            Input::Io(id, input) if id == self.id => match (input, self.stage) {
                (RoomInput::Opened, Stage::Opening(me)) => {
                    self.send(cx, (self.codec.identify)(me.to_string()));
                    self.stage = Stage::Identifying;
                }
                (RoomInput::Frame(frame), _) => {
                    let packet = (frame.len() <= MAX_FRAME_BYTES)
                        .then(|| Packet::decode(frame.clone()).ok())
                        .flatten();
                    return packet.map(Some).ok_or(RoomError::Protocol("an unreadable frame"));
                }
                (other, _) => return RoomError::ending(other).map_or(Ok(None), Err),
            },
            Input::Signature(ticket, chain) if self.stage == Stage::Signing(ticket) => {
                self.send(cx, (self.codec.prove)(chain.as_ref().map_err(Clone::clone)?.to_json()));
                self.stage = Stage::ChallengeSent;
            }
            Input::Timeout if self.deadline().is_some_and(|at| cx.now >= at) => {
                return Err(RoomError::Timeout);
            }
            _ => {}
        }
        Ok(None)
    }

    pub(in crate::rooms) fn challenged(
        &mut self,
        cx: &mut Context,
        text: &str,
    ) -> Result<(), RoomError> {
        if self.stage != Stage::Identifying {
            return Err(RoomError::Protocol("a challenge out of turn"));
        }
        if !text.starts_with(CHALLENGE_PREFIX) || text.len() > MAX_CHALLENGE_BYTES {
            return Err(RoomError::Protocol("a challenge that is not safe to sign"));
        }
        self.stage = Stage::Signing(cx.request_signature(text));
        Ok(())
    }

    pub(in crate::rooms) fn welcomed(&mut self) -> Result<(), RoomError> {
        if self.stage != Stage::ChallengeSent {
            return Err(RoomError::Protocol("a welcome out of turn"));
        }
        self.stage = Stage::Welcomed;
        Ok(())
    }

    pub(in crate::rooms) fn send(&self, cx: &mut Context, frame: Bytes) {
        cx.command(self.id, RoomCommand::SendFrame(frame));
    }

    pub(in crate::rooms) fn id(&self) -> ConnectionId {
        self.id
    }

    pub(in crate::rooms) fn is_welcomed(&self) -> bool {
        self.stage == Stage::Welcomed
    }

    pub(in crate::rooms) fn deadline(&self) -> Option<Instant> {
        (!self.is_welcomed()).then_some(self.deadline)
    }

    pub(in crate::rooms) fn state(&self) -> RoomState {
        match self.stage {
            Stage::Opening(_) => RoomState::Connecting,
            Stage::Identifying | Stage::Signing(_) => RoomState::Identifying,
            Stage::ChallengeSent => RoomState::ChallengeSent,
            Stage::Welcomed => RoomState::Connected,
        }
    }
}
