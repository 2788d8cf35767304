//! Packets as bytes, for the messages that this crate does not model.

use bytes::Bytes;

use super::outbox::send_packet;
use crate::Instant;
use crate::link::Delivery;
use crate::rooms::context::Context;
use crate::rooms::rfc4::{self, MAX_PACKET_BYTES, Recipients, Sender};
use crate::rooms::{RoomEvent, RoomKind, Rooms, SendError};

/// Which received packets are also reported as [`RoomEvent::Packet`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PacketFilter {
    /// None.
    #[default]
    None,
    /// Those that are otherwise dropped: kinds that have no [`Message`](rfc4::Message), packets
    /// that cannot be read, and packets from a sender or for a scene that we do not talk to.
    Unhandled,
    /// Every packet, once for each room that it crossed.
    All,
}

/// A received rfc4 packet. Its bytes are a peer's, and have not been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawPacket {
    pub(super) room: RoomKind,
    pub(super) identity: String,
    pub(super) delivery: Delivery,
    pub(super) bytes: Bytes,
}

impl RawPacket {
    /// The room that it crossed.
    pub fn room(&self) -> RoomKind {
        self.room
    }

    /// The sender as the room stamped it, unless that is a streamer, a bot or the like.
    pub fn sender(&self) -> Option<Sender> {
        Sender::from_identity(&self.identity)
    }

    /// The sender's identity in the room, whoever it is.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// How it travelled. A driver that cannot tell says reliable.
    pub fn delivery(&self) -> Delivery {
        self.delivery
    }

    /// The encoded `Packet`.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Queues it for the application. Like movement, an unreliable one gives way to a backlog.
    pub(super) fn emit(self, cx: &mut Context) {
        if self.delivery == Delivery::Reliable || cx.has_room_for_movement() {
            cx.emit_holding(self.bytes.len(), RoomEvent::Packet(self));
        } else {
            cx.counters.overflowed += 1;
        }
    }
}

impl Rooms {
    /// Says which packets to report as they came. They are handled as usual besides.
    pub fn set_packet_filter(&mut self, now: Instant, filter: PacketFilter) {
        self.change(now, |rooms| {
            rooms.inbox.filter = filter;
            rooms.outbox.wants_delivery = filter != PacketFilter::None;
        });
    }

    /// Sends an encoded rfc4 `Packet` as it is, through those of `through` that are connected. Give
    /// it `protocol_version` 100, or Unity's client drops it.
    ///
    /// It fails for bytes that are not protobuf, or are more than [`MAX_PACKET_BYTES`].
    pub fn send_packet(
        &mut self,
        now: Instant,
        through: &[RoomKind],
        delivery: Delivery,
        recipients: &Recipients,
        packet: Bytes,
    ) -> Result<(), SendError> {
        rfc4::check_size("packet", packet.len(), MAX_PACKET_BYTES)?;
        // A ws-room's receivers look for a recipient list in every packet.
        Recipients::of_packet(&packet)?;
        let can_wait = delivery == Delivery::Reliable;
        self.change(now, |Self { cx, connections, .. }| {
            send_packet(cx, connections, through, recipients, (delivery, &packet), can_wait)
        })
    }
}
