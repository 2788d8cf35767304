//! A WebSocket that opens with a signed challenge, as Archipelago's and a ws-room's both do.

use std::time::Duration;

use bytes::Bytes;

use super::context::{Context, Input};
use super::event::RoomError;
use super::io::{ConnectionId, RoomCommand, RoomInput};
use super::status::RoomState;
use super::url::Url;
use crate::identity::Ticket;
use crate::{Address, Instant};

const PATIENCE: Duration = Duration::from_secs(20);
/// Without this prefix, a server could have us sign a request meant for another.
const CHALLENGE_PREFIX: &str = "dcl-";
const MAX_CHALLENGE_BYTES: usize = 256;
const MAX_FRAME_BYTES: usize = 1 << 20;

/// How one protocol words the handshake.
#[derive(Debug)]
pub(super) struct Dialect {
    pub(super) subprotocol: &'static str,
    /// The frame that claims an address.
    pub(super) identify: fn(String) -> Bytes,
    /// The frame that carries an auth chain.
    pub(super) prove: fn(String) -> Bytes,
}

#[derive(Debug)]
pub(super) struct Socket {
    id: ConnectionId,
    dialect: &'static Dialect,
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
    pub(super) fn open(
        cx: &mut Context,
        url: &Url,
        dialect: &'static Dialect,
        me: Address,
    ) -> Self {
        let subprotocol = dialect.subprotocol;
        let id = cx.open(RoomCommand::OpenSocket { url: url.expose(), subprotocol });
        Self { id, dialect, stage: Stage::Opening(me), deadline: cx.now + PATIENCE }
    }

    /// Moves the handshake on, and returns a frame from the server if the input was one.
    pub(super) fn handle<Packet: prost::Message + Default>(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
    ) -> Result<Option<Packet>, RoomError> {
        match input {
            Input::Io(id, input) if id == self.id => match (input, self.stage) {
                (RoomInput::Opened, Stage::Opening(me)) => {
                    self.send(cx, (self.dialect.identify)(me.to_string()));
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
                self.send(
                    cx,
                    (self.dialect.prove)(chain.as_ref().map_err(Clone::clone)?.to_json()),
                );
                self.stage = Stage::ChallengeSent;
            }
            Input::Timeout if self.deadline().is_some_and(|at| cx.now >= at) => {
                return Err(RoomError::Timeout);
            }
            _ => {}
        }
        Ok(None)
    }

    pub(super) fn challenged(&mut self, cx: &mut Context, text: &str) -> Result<(), RoomError> {
        if self.stage != Stage::Identifying {
            return Err(RoomError::Protocol("a challenge out of turn"));
        }
        if !text.starts_with(CHALLENGE_PREFIX) || text.len() > MAX_CHALLENGE_BYTES {
            return Err(RoomError::Protocol("a challenge that is not safe to sign"));
        }
        self.stage = Stage::Signing(cx.request_signature(text));
        Ok(())
    }

    pub(super) fn welcomed(&mut self) -> Result<(), RoomError> {
        if self.stage != Stage::ChallengeSent {
            return Err(RoomError::Protocol("a welcome out of turn"));
        }
        self.stage = Stage::Welcomed;
        Ok(())
    }

    pub(super) fn send(&self, cx: &mut Context, frame: Bytes) {
        cx.command(self.id, RoomCommand::SendFrame(frame));
    }

    pub(super) fn id(&self) -> ConnectionId {
        self.id
    }

    pub(super) fn is_welcomed(&self) -> bool {
        self.stage == Stage::Welcomed
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        (!self.is_welcomed()).then_some(self.deadline)
    }

    pub(super) fn state(&self) -> RoomState {
        match self.stage {
            Stage::Opening(_) => RoomState::Connecting,
            Stage::Identifying | Stage::Signing(_) => RoomState::Identifying,
            Stage::ChallengeSent => RoomState::ChallengeSent,
            Stage::Welcomed => RoomState::Connected,
        }
    }
}
