//! The calls that reach past the two rooms' ordinary messages: raw packets, the access check, and
//! private and community chat.

use bytes::Bytes;

use super::Client;
use crate::link::Delivery;
use crate::rooms::rfc4::{Chat, Recipients};
use crate::rooms::{Channel, PacketFilter, RoomKind, SendError};
use crate::{Instant, ParcelGrid};

/// Packets as bytes.
impl Client {
    /// Says which received packets are also reported as they came, in
    /// [`RoomEvent::Packet`](crate::rooms::RoomEvent::Packet).
    pub fn set_packet_filter(&mut self, now: Instant, filter: PacketFilter) {
        self.rooms.set_packet_filter(now, filter);
    }

    /// Sends any encoded rfc4 `Packet`; see [`Rooms::send_packet`](crate::rooms::Rooms::send_packet).
    pub fn send_packet(
        &mut self,
        now: Instant,
        through: &[RoomKind],
        delivery: Delivery,
        recipients: &Recipients,
        packet: Bytes,
    ) -> Result<(), SendError> {
        self.rooms.send_packet(now, through, delivery, recipients, packet)
    }

    /// Reads compressed room movement on this grid, as in a world with bounds of its own. Pulse
    /// keeps the [grid of its server](super::ClientBuilder::grid).
    pub fn set_compressed_grid(&mut self, grid: ParcelGrid) {
        self.rooms.set_compressed_grid(grid);
    }
}

/// The gatekeeper's other services.
impl Client {
    /// Asks whether we may enter a scene; see
    /// [`Rooms::check_scene_access`](crate::rooms::Rooms::check_scene_access).
    pub fn check_scene_access(
        &mut self,
        now: Instant,
        realm_name: &str,
        scene_id: &str,
    ) -> Result<(), SendError> {
        let outcome = self.rooms.check_scene_access(now, realm_name, scene_id);
        self.route(now);
        outcome
    }

    /// Joins or leaves the room of private and community chat. It is off by default. Lines arrive
    /// as [`RoomEvent::ChannelChat`](crate::rooms::RoomEvent::ChannelChat).
    pub fn set_private_chat(&mut self, now: Instant, enabled: bool) {
        self.rooms.set_private_chat(now, enabled);
        self.route(now);
    }

    /// Sends a line to one player or to a community, and returns it as others receive it.
    pub fn send_channel_chat(
        &mut self,
        now: Instant,
        channel: &Channel,
        text: &str,
    ) -> Result<Chat, SendError> {
        self.rooms.send_channel_chat(now, channel, text)
    }

    /// Puts an emoji on the line with this [id](Chat::id) in a private or community chat.
    pub fn send_channel_reaction(
        &mut self,
        now: Instant,
        channel: &Channel,
        emoji: i32,
        message_id: &str,
    ) -> Result<(), SendError> {
        self.rooms.send_channel_reaction(now, channel, emoji, message_id)
    }
}
