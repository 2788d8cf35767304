//! The events that wait for the application, in their order, and what gives way when too many do.

use std::collections::VecDeque;

use super::Event;
use crate::identity::SignRequest;
use crate::link::Delivery;
use crate::rooms::RoomEvent;
use crate::rooms::rfc4::Message;
use crate::roster::PeerEvent;

/// Past either bound the oldest news is dropped.
const MAX_NEWS: usize = 16_384;
const MAX_NEWS_BYTES: usize = 16 << 20;

/// Events with their numbers in the order of all, and the bytes that they hold.
#[derive(Debug, Default)]
struct Lane {
    events: VecDeque<(u64, Event)>,
    bytes: usize,
}

impl Lane {
    fn next_number(&self) -> u64 {
        self.events.front().map_or(u64::MAX, |&(number, _)| number)
    }

    fn pop(&mut self) -> Option<Event> {
        let (_, event) = self.events.pop_front()?;
        self.bytes -= bytes_held(&event);
        Some(event)
    }
}

#[derive(Debug, Default)]
pub(super) struct EventQueue {
    /// What can be read again from the client's state, so may be dropped.
    news: Lane,
    /// What exists only as an event, so is never dropped. The rooms count these towards their own
    /// bound, and stop before it is passed.
    messages: Lane,
    pushed: u64,
    dropped: u64,
}

impl EventQueue {
    pub(super) fn push(&mut self, event: Event) {
        let lane = if is_message(&event) { &mut self.messages } else { &mut self.news };
        self.pushed += 1;
        lane.bytes += bytes_held(&event);
        lane.events.push_back((self.pushed, event));
        while self.news.events.len() > MAX_NEWS || self.news.bytes > MAX_NEWS_BYTES {
            self.news.pop();
            self.dropped += 1;
        }
    }

    pub(super) fn pop(&mut self) -> Option<Event> {
        match std::mem::take(&mut self.dropped) {
            0 if self.news.next_number() < self.messages.next_number() => self.news.pop(),
            0 => self.messages.pop(),
            dropped => Some(Event::Overflow(dropped)),
        }
    }

    /// Takes the oldest [`Event::SignatureNeeded`] out of its turn.
    pub(super) fn pop_sign_request(&mut self) -> Option<SignRequest> {
        let events = &mut self.news.events;
        let place = events.iter().position(|(_, it)| matches!(it, Event::SignatureNeeded(_)))?;
        let (_, Event::SignatureNeeded(request)) = events.remove(place)? else { return None };
        Some(request)
    }

    /// The number and the bytes of the messages that wait.
    pub(super) fn unread_messages(&self) -> (usize, usize) {
        (self.messages.events.len(), self.messages.bytes)
    }
}

fn is_message(event: &Event) -> bool {
    if let Event::Room(RoomEvent::Packet(packet)) = event {
        return packet.delivery() == Delivery::Reliable;
    }
    matches!(
        event,
        Event::Chat(..)
            | Event::SceneMessage(..)
            | Event::Room(
                RoomEvent::Message { .. }
                    | RoomEvent::Stopped(_)
                    | RoomEvent::Refused { .. }
                    | RoomEvent::SceneAccess { .. }
                    | RoomEvent::ChannelChat { .. }
                    | RoomEvent::ChannelReaction { .. }
            )
            | Event::SessionEnded(_)
            | Event::ApprovalNeeded(_)
            | Event::SignedOut
    )
}

/// How much of a peer's or a server's data an event holds.
fn bytes_held(event: &Event) -> usize {
    match event {
        Event::Chat(_, chat) | Event::Room(RoomEvent::ChannelChat { chat, .. }) => {
            chat.text().len()
        }
        Event::Room(RoomEvent::Packet(packet)) => packet.bytes().len(),
        Event::SceneMessage(_, message) => message.scene_id.len() + message.payload.len(),
        Event::Peer(PeerEvent::EmoteStarted(_, emote)) => emote.id().len(),
        Event::Room(
            RoomEvent::Message { message: Message::ChatReaction(reaction), .. }
            | RoomEvent::ChannelReaction { reaction, .. },
        ) => reaction.message_id.len(),
        Event::Room(
            RoomEvent::PeerMetadata { metadata, .. } | RoomEvent::RoomMetadata { metadata, .. },
        ) => metadata.len(),
        _ => 0,
    }
}
