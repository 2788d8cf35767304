//! Turns what the rooms deliver into events: who may say what, and what has been heard before.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::outbox::{Outbox, send};
use crate::link::Delivery;
use crate::rooms::connect::Connections;
use crate::rooms::context::{Context, Notice};
use crate::rooms::desired::Desired;
use crate::rooms::event::{RoomEvent, RoomKind, SendError};
use crate::rooms::rfc4::{CompressedLayout, Decoder, Message, Recipients, Sender};
use crate::{Address, Instant, ParcelGrid};

/// How many lines and reactions one room may lag behind the other.
const REMEMBERED: usize = 64;
const ASK_INTERVAL: Duration = Duration::from_secs(5);
/// Unity never answers a profile request.
const MAX_UNANSWERED: u32 = 3;

#[derive(Debug, Default)]
pub(in crate::rooms) struct Inbox {
    pub(in crate::rooms) layout: CompressedLayout,
    pub(in crate::rooms) grid: ParcelGrid,
    /// The players in at least one room.
    peers: BTreeMap<Address, Peer>,
}

#[derive(Debug, Default)]
struct Peer {
    rooms: u8,
    decoder: Decoder,
    recent: VecDeque<(u64, RoomKind)>,
    profile: Option<u32>,
    asking: Option<Asking>,
}

#[derive(Clone, Copy, Debug)]
struct Asking {
    version: u32,
    times: u32,
    at: Instant,
}

impl Inbox {
    pub(in crate::rooms) fn drain(
        &mut self,
        cx: &mut Context,
        desired: &Desired,
        rooms: &Connections,
        outbox: &mut Outbox,
    ) {
        while let Some((room, notice)) = cx.notices.pop_front() {
            match notice {
                Notice::Joined(sender) => {
                    outbox.greet(cx, room, sender);
                    self.join(cx, room, sender);
                }
                Notice::Left(sender) => {
                    outbox.forget(room, sender);
                    self.leave(cx, room, sender);
                }
                Notice::Metadata(sender, metadata) => {
                    if let Some(peer) = sender.player() {
                        let bytes = metadata.len();
                        cx.emit_holding(bytes, RoomEvent::PeerMetadata { room, peer, metadata });
                    }
                }
                Notice::Packet(sender, packet) => {
                    let Some(message) = self.decode(cx, sender, &packet) else { continue };
                    let arrival = Arrival { desired, rooms, room, sender };
                    if let Some(event) = self.admit(cx, outbox, arrival, message) {
                        cx.emit_holding(packet.len(), event);
                    }
                }
            }
        }
    }

    fn join(&mut self, cx: &mut Context, room: RoomKind, sender: Sender) {
        let Some(peer) = sender.player() else { return };
        let fresh = || Peer { decoder: Decoder::new(self.layout, self.grid), ..Peer::default() };
        self.peers.entry(peer).or_insert_with(fresh).rooms += 1;
        cx.emit(RoomEvent::PeerJoined { room, peer });
    }

    fn leave(&mut self, cx: &mut Context, room: RoomKind, sender: Sender) {
        let Some(peer) = sender.player() else { return };
        match self.peers.get_mut(&peer) {
            Some(known) if known.rooms > 1 => known.rooms -= 1,
            _ => drop(self.peers.remove(&peer)),
        }
        cx.emit(RoomEvent::PeerLeft { room, peer });
    }

    fn decode(&mut self, cx: &mut Context, sender: Sender, packet: &[u8]) -> Option<Message> {
        cx.counters.packets_received += 1;
        cx.counters.bytes_received += packet.len() as u64;
        let decoded = match sender.player().and_then(|peer| self.peers.get_mut(&peer)) {
            Some(peer) => peer.decoder.decode(packet),
            None => Decoder::default().decode(packet),
        };
        decoded.unwrap_or_else(|error| {
            tracing::debug!(%sender, %error, "unreadable packet");
            cx.counters.malformed += 1;
            None
        })
    }

    /// The event that a message deserves, if any.
    fn admit(
        &mut self,
        cx: &mut Context,
        outbox: &mut Outbox,
        arrival: Arrival<'_>,
        message: Message,
    ) -> Option<RoomEvent> {
        let Arrival { desired, rooms, room, sender } = arrival;
        if !arrival.may_carry(&message) {
            cx.counters.untrusted += 1;
            return None;
        }
        if let Message::Scene(message) = message {
            return Some(RoomEvent::SceneMessage { sender, message });
        }
        let address = sender.player()?;
        let peer = self.peers.get_mut(&address)?;
        let is_news = match &message {
            Message::Chat(chat) => !peer.has_said((chat.stamp(), chat.text()), room),
            Message::Reaction(reaction) => !peer.has_said(reaction, room),
            Message::ChatReaction(reaction) => !peer.is_second_copy(reaction, room),
            Message::ProfileVersion(version) => {
                if peer.wants_profile(cx.now, *version) {
                    // If this cannot be sent, the peer's next announcement brings us back here.
                    peer.ask(cx, rooms, &[room], address, *version).ok();
                }
                true
            }
            Message::ProfileRequest { address: whose, .. } => {
                if desired.identity == Some(*whose) {
                    outbox.owe_profile(room, sender);
                }
                false
            }
            Message::ProfileResponse(profile) => peer.takes_profile(profile.version()),
            _ if message.delivery() == Delivery::Unreliable && !cx.has_room_for_movement() => {
                cx.counters.overflowed += 1;
                false
            }
            _ => true,
        };
        is_news.then_some(RoomEvent::Message { room, peer: address, message })
    }

    /// Asks for a profile whatever we have seen of it, and lets the answer through.
    pub(in crate::rooms) fn request_profile(
        &mut self,
        cx: &mut Context,
        rooms: &Connections,
        address: Address,
        version: u32,
    ) -> Result<(), SendError> {
        let peer = self.peers.get_mut(&address).ok_or(SendError::NotConnected)?;
        peer.profile = None;
        peer.ask(cx, rooms, RoomKind::ALL, address, version)
    }
}

/// Where a message came from.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    desired: &'a Desired,
    rooms: &'a Connections,
    room: RoomKind,
    sender: Sender,
}

impl Arrival<'_> {
    fn may_carry(self, message: &Message) -> bool {
        match (message, self.sender.player()) {
            (Message::Scene(scene), _) => {
                self.room == self.rooms.scene_carrier()
                    && self.desired.scene_id() == Some(&scene.scene_id)
            }
            (Message::ProfileResponse(profile), Some(player)) => profile.describes(player),
            (_, player) => player.is_some(),
        }
    }
}

impl Peer {
    /// For messages with a timestamp, which are never rightly repeated.
    fn has_said(&mut self, message: impl Hash, room: RoomKind) -> bool {
        let print = fingerprint(message);
        let is_repeat = self.recent.iter().any(|(heard, _)| *heard == print);
        if !is_repeat {
            self.remember(print, room);
        }
        is_repeat
    }

    /// For messages that may rightly come again: each pairs off with one from the other room.
    fn is_second_copy(&mut self, message: impl Hash, room: RoomKind) -> bool {
        let print = fingerprint(message);
        let twin = self.recent.iter().position(|&(heard, via)| heard == print && via != room);
        match twin {
            Some(index) => drop(self.recent.remove(index)),
            None => self.remember(print, room),
        }
        twin.is_some()
    }

    fn remember(&mut self, print: u64, room: RoomKind) {
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back((print, room));
    }

    fn wants_profile(&self, now: Instant, version: u32) -> bool {
        self.profile < Some(version)
            && self.asking.is_none_or(|asked| {
                now - asked.at >= ASK_INTERVAL
                    && (asked.version < version || asked.times < MAX_UNANSWERED)
            })
    }

    fn ask(
        &mut self,
        cx: &mut Context,
        rooms: &Connections,
        through: &[RoomKind],
        address: Address,
        version: u32,
    ) -> Result<(), SendError> {
        let request = Message::ProfileRequest { address, version };
        send(cx, rooms, through, &Recipients::only([address]), &request)?;
        let before = self.asking.filter(|asked| asked.version >= version).map_or(0, |a| a.times);
        self.asking = Some(Asking { version, times: before.saturating_add(1), at: cx.now });
        Ok(())
    }

    fn takes_profile(&mut self, version: u32) -> bool {
        let is_newer = self.profile < Some(version);
        if is_newer {
            (self.profile, self.asking) = (Some(version), None);
        }
        is_newer
    }
}

fn fingerprint(message: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    message.hash(&mut hasher);
    hasher.finish()
}
