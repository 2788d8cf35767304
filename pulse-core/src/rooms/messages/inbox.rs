//! Turns what the rooms deliver into events: who may say what, and what has been heard before.

use std::collections::{BTreeMap, VecDeque};

use super::history::History;
use super::outbox::{Outbox, send};
use super::raw::{PacketFilter, RawPacket};
use crate::link::Delivery;
use crate::profile::ProfileRequest;
use crate::rooms::connect::Connections;
use crate::rooms::context::{Context, Notice};
use crate::rooms::desired::Desired;
use crate::rooms::event::{RoomEvent, RoomKind, SendError};
use crate::rooms::rfc4::{CompressedLayout, Decoder, Message, Recipients, Sender};
use crate::{Address, Instant, ParcelGrid};

/// Of how many players who have left the lines are remembered.
const MAX_DEPARTED: usize = 128;

#[derive(Debug, Default)]
pub(in crate::rooms) struct Inbox {
    pub(in crate::rooms) layout: CompressedLayout,
    pub(in crate::rooms) grid: ParcelGrid,
    /// Our owner decides when to ask for profiles, so it gets every answer and we ask for none.
    pub(in crate::rooms) passes_profiles_on: bool,
    pub(super) filter: PacketFilter,
    /// The players in at least one room.
    peers: BTreeMap<Address, Peer>,
    /// What those who left last had said, the oldest first. If they or we return at once, the
    /// slower room may still bring its copy.
    departed: VecDeque<(Address, History)>,
}

#[derive(Debug, Default)]
struct Peer {
    rooms: u8,
    decoder: Decoder,
    lines: History,
    reactions: History,
    chat_reactions: History,
    /// The version of the profile last delivered.
    profile: Option<u32>,
    request: ProfileRequest,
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
                Notice::Packet(sender, delivery, bytes) => {
                    let (arrival, size) = (Arrival { desired, rooms, room, sender }, bytes.len());
                    let message = self.decode(cx, sender, &bytes).filter(|message| {
                        let is_trusted = arrival.may_carry(message);
                        cx.counters.untrusted += u64::from(!is_trusted);
                        is_trusted
                    });
                    if self.reports(message.is_some()) {
                        RawPacket { room, identity: sender.to_string(), delivery, bytes }.emit(cx);
                    }
                    if let Some(event) = message.and_then(|it| self.admit(cx, outbox, arrival, it))
                    {
                        cx.emit_holding(size, event);
                    }
                }
                Notice::ForeignPacket(identity, delivery, bytes) => {
                    cx.counters.untrusted += 1;
                    if self.reports(false) {
                        RawPacket { room, identity, delivery, bytes }.emit(cx);
                    }
                }
            }
        }
    }

    fn reports(&self, is_handled: bool) -> bool {
        self.filter == PacketFilter::All || self.filter == PacketFilter::Unhandled && !is_handled
    }

    /// Reads compressed movement on this grid from now on.
    pub(in crate::rooms) fn set_grid(&mut self, grid: ParcelGrid) {
        if std::mem::replace(&mut self.grid, grid) != grid {
            self.peers.values_mut().for_each(|peer| peer.decoder = Decoder::new(self.layout, grid));
        }
    }

    fn join(&mut self, cx: &mut Context, room: RoomKind, sender: Sender) {
        let Some(peer) = sender.player() else { return report_server(cx, room, sender, true) };
        let fresh = || {
            let earlier = self.departed.iter().position(|(departed, _)| *departed == peer);
            let lines =
                earlier.and_then(|index| self.departed.remove(index)).map(|(_, lines)| lines);
            let decoder = Decoder::new(self.layout, self.grid);
            Peer { decoder, lines: lines.unwrap_or_default(), ..Peer::default() }
        };
        self.peers.entry(peer).or_insert_with(fresh).rooms += 1;
        cx.emit(RoomEvent::PeerJoined { room, peer });
    }

    fn leave(&mut self, cx: &mut Context, room: RoomKind, sender: Sender) {
        let Some(peer) = sender.player() else { return report_server(cx, room, sender, false) };
        match self.peers.get_mut(&peer) {
            Some(known) if known.rooms > 1 => known.rooms -= 1,
            _ => {
                let lines = self.peers.remove(&peer).map(|gone| gone.lines);
                self.departed
                    .extend(lines.filter(|lines| !lines.is_empty()).map(|lines| (peer, lines)));
                if self.departed.len() > MAX_DEPARTED {
                    self.departed.pop_front();
                }
            }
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
        match message {
            Message::Scene(message) => return Some(RoomEvent::SceneMessage { sender, message }),
            Message::ProfileRequest { address, .. } => {
                if desired.identity == Some(address) {
                    outbox.queue_profile(room, sender);
                }
                return None;
            }
            _ => {}
        }
        let address = sender.player()?;
        let peer = self.peers.get_mut(&address)?;
        let is_news = match &message {
            Message::Chat(chat) => !peer.lines.is_repeat((chat.stamp(), chat.text()), room),
            Message::Reaction(reaction) => !peer.reactions.is_repeat(reaction, room),
            Message::ChatReaction(reaction) => !peer.chat_reactions.is_second_copy(reaction, room),
            Message::ProfileVersion(_) | Message::ProfileResponse(_) if self.passes_profiles_on => {
                true
            }
            Message::ProfileVersion(version) => {
                if peer.wants_profile(cx.now, *version) {
                    // If this cannot be sent, the peer's next announcement brings us back here.
                    peer.ask(cx, rooms, &[room], address, *version).ok();
                }
                true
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
        through: &[RoomKind],
        address: Address,
        version: u32,
    ) -> Result<(), SendError> {
        let peer = self.peers.get_mut(&address).ok_or(SendError::NotConnected)?;
        peer.profile = None;
        peer.ask(cx, rooms, through, address, version)
    }
}

fn report_server(cx: &mut Context, room: RoomKind, member: Sender, is_present: bool) {
    if member == Sender::AuthoritativeServer {
        cx.emit(RoomEvent::SceneServer { room, is_present });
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
                self.rooms.carrier_of(self.desired, &scene.scene_id) == Some(self.room)
            }
            (Message::ProfileResponse(profile), Some(player)) => profile.describes(player),
            // A scene's server has no other way to a guest's profile.
            (Message::ProfileRequest { .. }, None) => self.sender == Sender::AuthoritativeServer,
            (_, player) => player.is_some(),
        }
    }
}

impl Peer {
    fn wants_profile(&self, now: Instant, version: u32) -> bool {
        self.profile < Some(version)
            && self.request.next_attempt(version).is_some_and(|at| at <= now)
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
        self.request.note_sent(cx.now, version);
        Ok(())
    }

    fn takes_profile(&mut self, version: u32) -> bool {
        let is_newer = self.profile < Some(version);
        if is_newer {
            (self.profile, self.request) = (Some(version), ProfileRequest::default());
        }
        is_newer
    }
}
