//! One stay in one room, whichever transport carries it.

use bytes::Bytes;

use super::livekit::LiveKitRoom;
use super::ws_room::WsRoom;
use crate::link::Delivery;
use crate::rooms::context::{Context, Input, Notice};
use crate::rooms::event::{RoomError, RoomKind};
use crate::rooms::io::ConnectionId;
use crate::rooms::rfc4::{PacketError, Recipients};
use crate::rooms::status::{RoomState, RoomType};
use crate::{Address, Instant};

/// Members beyond this many are ignored.
pub(in crate::rooms) const MAX_MEMBERS: usize = 4096;

#[derive(Debug)]
pub(in crate::rooms) enum Room {
    LiveKit(LiveKitRoom),
    Ws(WsRoom),
}

impl Room {
    /// After an error the stay is over, and the caller closes it.
    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
        me: Option<Address>,
    ) -> Result<(), RoomError> {
        match self {
            Self::LiveKit(room) => room.handle(cx, input, me),
            Self::Ws(room) => room.handle(cx, input),
        }
    }

    pub(in crate::rooms) fn send(
        &self,
        cx: &mut Context,
        delivery: Delivery,
        recipients: &Recipients,
        packet: &Bytes,
    ) -> Result<(), PacketError> {
        match self {
            Self::LiveKit(room) => room.send(cx, delivery, recipients, packet),
            Self::Ws(room) => room.send(cx, delivery, recipients, packet)?,
        }
        cx.counters.packets_sent += 1;
        cx.counters.bytes_sent += packet.len() as u64;
        Ok(())
    }

    /// Leaves the room, so that everyone in it leaves us.
    pub(in crate::rooms) fn close(&self, cx: &mut Context, kind: RoomKind) {
        cx.close(self.id());
        let left = |sender| (kind, Notice::Left(sender));
        match self {
            Self::LiveKit(room) => cx.notices.extend(room.members().map(left)),
            Self::Ws(room) => cx.notices.extend(room.members().map(left)),
        }
    }

    pub(in crate::rooms) fn id(&self) -> ConnectionId {
        match self {
            Self::LiveKit(room) => room.id(),
            Self::Ws(room) => room.socket().id(),
        }
    }

    pub(in crate::rooms) fn state(&self) -> RoomState {
        match self {
            Self::LiveKit(room) => room.state(),
            Self::Ws(room) => room.socket().state(),
        }
    }

    pub(in crate::rooms) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::LiveKit(room) => room.deadline(),
            Self::Ws(room) => room.socket().deadline(),
        }
    }

    pub(in crate::rooms) fn room_type(&self) -> RoomType {
        match self {
            Self::LiveKit(_) => RoomType::LiveKit,
            Self::Ws(_) => RoomType::WebSocket,
        }
    }
}
