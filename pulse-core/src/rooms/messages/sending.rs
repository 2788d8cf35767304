//! The methods of [`Rooms`] that speak.

use super::outbox::send;
use crate::rooms::rfc4::{
    Chat, ChatReaction, Message, PacketError, ProfileResponse, Reaction, Recipients, SceneMessage,
};
use crate::rooms::{RoomKind, Rooms, SendError};
use crate::{Address, AvatarState, Emote, Instant};

/// A send succeeds if at least one of its rooms is connected. A room that is reconnecting still takes
/// chat, reactions and emotes, which its driver holds until it is back.
impl Rooms {
    /// Sends our avatar's state through the chosen rooms. The caller sets the pace: about ten
    /// times a second, and once a second at rest. `is_instant` marks a teleport.
    pub fn send_movement(
        &mut self,
        now: Instant,
        through: &[RoomKind],
        state: &AvatarState,
        is_instant: bool,
    ) -> Result<(), SendError> {
        let message = self.outbox.movement(now, *state, is_instant);
        self.broadcast(now, through, &message)
    }

    /// Starts an emote in both rooms; call it when playback really begins.
    ///
    /// One with a duration is stopped for you. One without is also shown to those who meet us
    /// later, even if no room is connected now.
    pub fn start_emote(&mut self, now: Instant, emote: Emote) -> Result<(), SendError> {
        let message = self.outbox.start_emote(now, emote)?;
        self.broadcast(now, RoomKind::ALL, &message)
    }

    /// Stops the emote that is playing, if any.
    pub fn stop_emote(&mut self, now: Instant) -> Result<(), SendError> {
        let stop = self.outbox.stop_emote(now);
        stop.map_or(Ok(()), |message| self.broadcast(now, RoomKind::ALL, &message))
    }

    /// Sends a line of chat through both rooms.
    pub fn send_chat(&mut self, now: Instant, text: &str) -> Result<(), SendError> {
        self.send_chat_line(now, text).map(drop)
    }

    /// Like [`Self::send_chat`], and returns the line as others receive it, for its [id](Chat::id).
    pub fn send_chat_line(&mut self, now: Instant, text: &str) -> Result<Chat, SendError> {
        let line = self.outbox.chat(self.cx.clock.at(now), text);
        self.broadcast(now, RoomKind::ALL, &Message::Chat(line.clone())).map(|()| line)
    }

    /// Shows `count` of an emoji above our avatar.
    pub fn send_reaction(&mut self, now: Instant, emoji: i32, count: i32) -> Result<(), SendError> {
        let reaction = Reaction::new(emoji, count, self.outbox.unique_timestamp(now));
        self.broadcast(now, RoomKind::ALL, &Message::Reaction(reaction))
    }

    /// Puts an emoji on a line of chat.
    pub fn send_chat_reaction(
        &mut self,
        now: Instant,
        emoji: i32,
        message_id: &str,
    ) -> Result<(), SendError> {
        let reaction = ChatReaction::new(emoji, message_id, self.desired.identity);
        self.broadcast(now, RoomKind::ALL, &Message::ChatReaction(reaction))
    }

    /// Sends a message of the current scene or a [global](Self::set_scene_global) one, reliably and
    /// in order. Any other scene has no room.
    pub fn send_scene_message(
        &mut self,
        now: Instant,
        message: SceneMessage,
        recipients: &Recipients,
    ) -> Result<(), SendError> {
        let carrier = self.connections.carrier_of(&self.desired, &message.scene_id);
        let through = [carrier.ok_or(SendError::NotConnected)?];
        self.change(now, |Self { cx, connections, .. }| {
            send(cx, connections, &through, recipients, &Message::Scene(message))
        })
    }

    /// Sets the profile version that we announce, and the profile that we answer requests with.
    /// The version inside the JSON should be the same. On an error nothing changes.
    pub fn set_profile(
        &mut self,
        now: Instant,
        version: u32,
        profile: Option<ProfileResponse>,
    ) -> Result<(), PacketError> {
        self.change(now, |rooms| rooms.outbox.set_profile(now, version, profile))
    }

    /// Asks a peer in one of our rooms for their profile, even if it has been delivered before.
    /// A version that they announce in a room is asked for without this.
    pub fn request_profile(
        &mut self,
        now: Instant,
        peer: Address,
        version: u32,
    ) -> Result<(), SendError> {
        self.request_profile_through(now, RoomKind::ALL, peer, version)
    }

    pub(crate) fn request_profile_through(
        &mut self,
        now: Instant,
        through: &[RoomKind],
        peer: Address,
        version: u32,
    ) -> Result<(), SendError> {
        self.change(now, |Self { cx, connections, inbox, .. }| {
            inbox.request_profile(cx, connections, through, peer, version)
        })
    }

    /// Sets our metadata in every LiveKit room: JSON such as `{"lambdasEndpoint":"https://…"}`.
    pub fn set_metadata(&mut self, now: Instant, metadata: impl Into<String>) {
        self.replace_metadata(now, Some(metadata.into()));
    }

    pub(crate) fn replace_metadata(&mut self, now: Instant, metadata: Option<String>) {
        self.change(now, |rooms| rooms.outbox.set_metadata(metadata));
    }

    fn broadcast(
        &mut self,
        now: Instant,
        through: &[RoomKind],
        message: &Message,
    ) -> Result<(), SendError> {
        self.change(now, |Self { cx, connections, .. }| {
            send(cx, connections, through, &Recipients::EVERYONE, message)
        })
    }
}
