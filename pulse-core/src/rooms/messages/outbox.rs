//! What we say in the rooms: the application's messages, and those that the protocol asks of us.

use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

use bytes::Bytes;

use super::emote::PlayingEmote;
use crate::link::Delivery;
use crate::rooms::connect::Connections;
use crate::rooms::context::Context;
use crate::rooms::event::{RoomKind, SendError};
use crate::rooms::io::{ConnectionId, RoomCommand};
use crate::rooms::rfc4::{
    Chat, Message, Movement, PacketError, ProfileResponse, Recipients, Sender,
};
use crate::rooms::status::RoomState;
use crate::rooms::transport::Room;
use crate::{Address, AvatarState, Emote, Instant, UnixTime};

const ANNOUNCE_INTERVAL: Duration = Duration::from_secs(10);
/// A crowd that joins at once is greeted once.
const GREETING_GAP: Duration = Duration::from_millis(250);
/// A profile is large and a request is small, so answers are batched.
const ANSWER_GAP: Duration = Duration::from_secs(1);

/// Sends a message through those of `through` that are connected, and fails if none is.
pub(in crate::rooms) fn send(
    cx: &mut Context,
    rooms: &Connections,
    through: &[RoomKind],
    recipients: &Recipients,
    message: &Message,
) -> Result<(), SendError> {
    // A reconnecting room keeps its peers, and its driver keeps what is reliable for them. A scene
    // has been told that its room is down, and syncs anew when it is back.
    let can_wait =
        message.delivery() == Delivery::Reliable && !matches!(message, Message::Scene(_));
    send_packet(cx, rooms, through, recipients, (message.delivery(), &message.encode()?), can_wait)
}

/// Like [`send`], for an encoded packet. If it `can_wait`, a reconnecting room takes it too.
pub(super) fn send_packet(
    cx: &mut Context,
    rooms: &Connections,
    through: &[RoomKind],
    recipients: &Recipients,
    (delivery, packet): (Delivery, &Bytes),
    can_wait: bool,
) -> Result<(), SendError> {
    let chosen = RoomKind::ALL.iter().filter(|kind| through.contains(kind));
    let chosen = chosen.filter_map(|&kind| rooms.room(kind));
    if chosen.clone().any(|room| cx.is_backlogged(room.id())) {
        return Err(SendError::Backlog);
    }
    let mut outcome = Err(SendError::NotConnected);
    let takes_it = |room: &&Room| match room.state() {
        RoomState::Reconnecting => can_wait,
        state => state == RoomState::Connected,
    };
    for room in chosen.filter(takes_it) {
        room.send(cx, delivery, recipients, packet)?;
        outcome = Ok(());
    }
    outcome
}

#[derive(Debug, Default)]
pub(in crate::rooms) struct Outbox {
    /// Whether LiveKit rooms are to say how each packet travelled.
    pub(super) wants_delivery: bool,
    profile_version: u32,
    profile: Option<Message>,
    metadata: Option<String>,
    /// Our clock starts at the first message, as `f32` seconds grow coarse with age.
    epoch: Option<Instant>,
    last_timestamp: Option<Duration>,
    last_chat: UnixTime,
    last_emote_id: u32,
    playing: Option<PlayingEmote>,
    pending: [PendingSends; 2],
}

/// What has yet to be sent to one room.
#[derive(Debug, Default)]
struct PendingSends {
    /// The connection, while it can carry data.
    connection: Option<ConnectionId>,
    /// The latest connection that was asked to report delivery.
    reports_delivery: Option<ConnectionId>,
    has_our_metadata: bool,
    announced_at: Instant,
    announce_at: Instant,
    newcomers: BTreeSet<Sender>,
    answer_at: Instant,
    askers: BTreeSet<Sender>,
}

impl Outbox {
    /// Peers keep only strictly newer movement and tell reactions apart by their time, so no two
    /// messages share an `f32` timestamp.
    pub(in crate::rooms) fn unique_timestamp(&mut self, now: Instant) -> Duration {
        let after_last = self.last_timestamp.map_or(Duration::ZERO, |last| {
            let next_float = Duration::from_secs_f32(last.as_secs_f32().next_up());
            next_float.max(last + Duration::from_micros(1))
        });
        let timestamp = after_last.max(now - *self.epoch.get_or_insert(now));
        *self.last_timestamp.insert(timestamp)
    }

    pub(in crate::rooms) fn movement(
        &mut self,
        now: Instant,
        state: AvatarState,
        is_instant: bool,
    ) -> Message {
        let timestamp = self.unique_timestamp(now);
        let is_emoting = self.playing.is_some();
        Message::Movement(Movement { timestamp, state, is_instant, is_emoting })
    }

    /// Peers tell lines apart by their timestamps, so no two share one.
    pub(in crate::rooms) fn chat(&mut self, now: UnixTime, text: &str) -> Chat {
        self.last_chat = now.max(self.last_chat + Duration::from_millis(1));
        Chat::new(text, self.last_chat)
    }

    pub(in crate::rooms) fn start_emote(
        &mut self,
        now: Instant,
        emote: Emote,
    ) -> Result<Message, PacketError> {
        let (duration, emote) = (emote.duration(), emote.announced());
        let id = self.last_emote_id.saturating_add(1);
        let start = Message::EmoteStarted { id, timestamp: self.unique_timestamp(now), emote };
        start.encode()?;
        self.last_emote_id = id;
        self.playing = Some(PlayingEmote::new(now, start.clone(), duration));
        Ok(start)
    }

    pub(in crate::rooms) fn stop_emote(&mut self, now: Instant) -> Option<Message> {
        self.playing.take()?;
        // A stop takes an id of its own, in case a client checks ids before `is_stopping`.
        self.last_emote_id = self.last_emote_id.saturating_add(1);
        Some(Message::EmoteStopped {
            id: self.last_emote_id,
            timestamp: self.unique_timestamp(now),
        })
    }

    pub(in crate::rooms) fn set_profile(
        &mut self,
        now: Instant,
        version: u32,
        profile: Option<ProfileResponse>,
    ) -> Result<(), PacketError> {
        let profile = profile.map(Message::ProfileResponse);
        profile.as_ref().map(Message::encode).transpose()?;
        self.profile = profile;
        if std::mem::replace(&mut self.profile_version, version) != version {
            self.pending.iter_mut().for_each(|pending| pending.announce_soon(now));
        }
        Ok(())
    }

    /// Forgets what would show the last wallet under the `next` one.
    pub(in crate::rooms) fn change_wallet(&mut self, next: Option<Address>) {
        self.playing = None;
        self.profile.take_if(|profile| {
            matches!((profile, next), (Message::ProfileResponse(it), Some(next)) if !it.describes(next))
        });
    }

    pub(in crate::rooms) fn set_metadata(&mut self, metadata: Option<String>) {
        if self.metadata != metadata {
            self.metadata = metadata;
            self.pending.iter_mut().for_each(|pending| pending.has_our_metadata = false);
        }
    }

    /// With Pulse up, Unity sends avatar state through a room only to those who announced a
    /// profile version there, so every newcomer has to hear ours.
    pub(in crate::rooms) fn greet(&mut self, cx: &Context, room: RoomKind, newcomer: Sender) {
        let pending = &mut self.pending[room as usize];
        pending.newcomers.insert(newcomer);
        pending.announce_soon(cx.now);
        self.playing.iter_mut().for_each(|playing| playing.note_newcomer(cx.now));
    }

    pub(in crate::rooms) fn queue_profile(&mut self, room: RoomKind, asker: Sender) {
        if self.profile.is_some() {
            self.pending[room as usize].askers.insert(asker);
        }
    }

    pub(in crate::rooms) fn forget(&mut self, room: RoomKind, member: Sender) {
        let pending = &mut self.pending[room as usize];
        pending.newcomers.remove(&member);
        pending.askers.remove(&member);
    }

    /// Sends what has fallen due. A backlog skips a turn; announcements and requests recur.
    pub(in crate::rooms) fn flush(&mut self, cx: &mut Context, rooms: &Connections) {
        if self.playing.as_ref().is_some_and(|playing| playing.is_over(cx.now))
            && let Some(stop) = self.stop_emote(cx.now)
        {
            send(cx, rooms, RoomKind::ALL, &Recipients::EVERYONE, &stop).ok();
        }
        if let Some(start) = self.playing.as_mut().and_then(|playing| playing.poll_repeat(cx.now)) {
            send(cx, rooms, RoomKind::ALL, &Recipients::EVERYONE, start).ok();
        }
        for &kind in RoomKind::ALL {
            let pending = &mut self.pending[kind as usize];
            if let Some(room @ Room::LiveKit(_)) = rooms.room(kind).filter(|_| self.wants_delivery)
                && pending.reports_delivery.replace(room.id()) != Some(room.id())
            {
                cx.command(room.id(), RoomCommand::ReportDelivery);
            }
            let room = rooms.connected(kind);
            if pending.connection != room.map(Room::id) {
                pending.connection = room.map(Room::id);
                (pending.announce_at, pending.has_our_metadata) = (cx.now, false);
            }
            let Some(room) = room else { continue };
            if let (Room::LiveKit(_), Some(metadata)) = (room, &self.metadata)
                && !pending.has_our_metadata
                && !cx.is_backlogged(room.id())
            {
                pending.has_our_metadata = true;
                cx.command(room.id(), RoomCommand::SetMetadata(metadata.clone()));
            }
            if cx.now >= pending.announce_at {
                (pending.announced_at, pending.announce_at) = (cx.now, cx.now + ANNOUNCE_INTERVAL);
                let version = Message::ProfileVersion(self.profile_version);
                send(cx, rooms, &[kind], &Recipients::EVERYONE, &version).ok();
                // A one-shot would start over, out of step with its stop.
                let looping = self.playing.as_ref().filter(|playing| playing.is_loop());
                send_to(cx, rooms, kind, take(&mut pending.newcomers), looping.map(|p| &p.start));
            }
            if cx.now >= pending.answer_at && !pending.askers.is_empty() {
                pending.answer_at = cx.now + ANSWER_GAP;
                send_to(cx, rooms, kind, take(&mut pending.askers), self.profile.as_ref());
            }
        }
    }

    pub(in crate::rooms) fn deadline(&self) -> Option<Instant> {
        let due =
            self.pending.iter().filter(|pending| pending.connection.is_some()).map(|pending| {
                let answer_at = (!pending.askers.is_empty()).then_some(pending.answer_at);
                answer_at.map_or(pending.announce_at, |at| at.min(pending.announce_at))
            });
        due.chain(self.playing.as_ref().map(PlayingEmote::deadline)).min()
    }
}

impl PendingSends {
    fn announce_soon(&mut self, now: Instant) {
        self.announce_at = self.announce_at.min(now.max(self.announced_at + GREETING_GAP));
    }
}

fn send_to(
    cx: &mut Context,
    rooms: &Connections,
    room: RoomKind,
    members: BTreeSet<Sender>,
    message: Option<&Message>,
) {
    if let Some(message) = message.filter(|_| !members.is_empty()) {
        send(cx, rooms, &[room], &Recipients::only(members), message).ok();
    }
}
