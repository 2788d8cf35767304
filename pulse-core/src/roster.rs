//! The one table of remote players, and the gate that gives each avatar a single source.
//!
//! A peer exists while Pulse or a room holds it. While Pulse does, the peer's room movement and
//! emotes are discarded: the two carry different clocks, and merging them would starve one.
//!
//! ```
//! use pulse_core::decoder::DecoderEvent;
//! use pulse_core::rooms::RoomKind;
//! use pulse_core::roster::{Roster, Source};
//! use pulse_core::{Address, Instant};
//!
//! let (now, ada) = (Instant::START, Address::from_bytes([7; 20]));
//! let mut roster = Roster::default();
//! roster.handle_room_join(now, RoomKind::Realm, ada);
//! roster.handle_pulse(now, &DecoderEvent::Joined(ada));
//! assert_eq!(roster.peer(ada).unwrap().rooms().to_string(), "PULSE* + ARCHIPELAGO");
//!
//! roster.handle_pulse(now, &DecoderEvent::Left(ada));
//! assert_eq!(roster.peer(ada).unwrap().source(), Source::Rooms);
//! ```

mod dedupe;
mod emote;
mod peer;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

pub use self::peer::{Peer, RoomLabel, Source};
use crate::decoder::{Cause, DecoderEvent, Update};
use crate::motion::{Sample, ServerClock};
use crate::profile::Profile;
use crate::queue::EventQueue;
use crate::rooms::RoomKind;
use crate::rooms::rfc4::Message;
use crate::{Address, Codes, Emote, Instant};

/// Clients send at least once a second in a room that carries their avatar.
const INACTIVITY_LIMIT: Duration = Duration::from_secs(5);

/// Something that happened to a peer. Movement is no event: ask each [`Peer`] for its pose.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PeerEvent {
    /// The first source has reported this player.
    Joined(Address),
    /// The last source has lost this player.
    Left(Address),
    /// Another source drives the avatar from now on.
    SourceChanged(Address, Source),
    /// An emote began, and replaces any other. It is reported once, whichever ways it came.
    EmoteStarted(Address, Emote),
    /// The emote ended.
    EmoteStopped(Address),
    /// The player announced a profile version other than the last.
    ProfileVersion(Address, u32),
    /// [`Peer::profile`] has changed.
    ProfileChanged(Address),
    /// This many events were dropped because nobody polled them. The peers themselves are right.
    Overflow(u64),
}

/// Every remote player, whichever sources report them.
#[derive(Debug, Default)]
pub struct Roster {
    peers: BTreeMap<Address, Box<Peer>>,
    server_clock: ServerClock,
    on_pulse: usize,
    /// No room falls silent before this.
    next_sweep: Option<Instant>,
    events: EventQueue<PeerEvent>,
}

impl Roster {
    /// The most peers, which is more than a decoder and both rooms can hold together.
    pub const MAX_PEERS: usize = 16_384;

    /// Takes a decoder's event. Returns the peer if it moved.
    pub fn handle_pulse(&mut self, now: Instant, event: &DecoderEvent) -> Option<&Peer> {
        match *event {
            DecoderEvent::Moved(ref update) => return self.handle_update(now, update),
            DecoderEvent::Joined(address) => self.close_gate(address),
            DecoderEvent::Left(address) => self.open_gate(now, address),
            DecoderEvent::EmoteStarted(address, ref emote) => {
                let change = self.peers.get_mut(&address)?.emotes.pulse_started(emote);
                self.report_emote(address, change);
            }
            DecoderEvent::EmoteStopped(address) => {
                let change = self.peers.get_mut(&address)?.emotes.pulse_stopped();
                self.report_emote(address, change);
            }
            DecoderEvent::ProfileVersion(address, version) => self.note_version(address, version),
        }
        None
    }

    /// A player is in a room. Their clock and counters start afresh, as they may have restarted.
    pub fn handle_room_join(&mut self, now: Instant, room: RoomKind, address: Address) {
        if let Some(peer) = self.note_activity(now, room, address) {
            peer.restart_room_stream();
        }
    }

    /// A player left a room, or the room ended.
    pub fn handle_room_leave(&mut self, room: RoomKind, address: Address) {
        if let Some(peer) = self.peers.get_mut(&address) {
            *peer.heard_mut(room) = None;
            self.remove_if_sourceless(address);
        }
    }

    /// Takes a message that a room stamped with `address`. Returns the peer if it moved.
    pub fn handle_room_message(
        &mut self,
        now: Instant,
        room: RoomKind,
        address: Address,
        message: &Message,
    ) -> Option<&Peer> {
        let peer = self.note_activity(now, room, address)?;
        match message {
            Message::EmoteStarted { id, emote, .. } => {
                let is_new = peer.dedupe.admit_emote(*id);
                let change = is_new.then(|| peer.emotes.room_started(emote, peer.on_pulse));
                self.report_emote(address, change?);
            }
            Message::EmoteStopped { .. } => {
                let change = peer.emotes.room_stopped(peer.on_pulse);
                self.report_emote(address, change);
            }
            Message::ProfileVersion(version) => self.note_version(address, *version),
            Message::ProfileResponse(response) => {
                self.handle_profile(address, Profile::from_json(response.serialized()).ok()?);
            }
            _ if peer.on_pulse => {}
            _ => {
                let sample = peer.dedupe.admit_movement(message)?;
                peer.push(now, sample);
                return self.peer(address);
            }
        }
        None
    }

    /// Stores a peer's profile, unless a newer one is held.
    pub fn handle_profile(&mut self, address: Address, profile: Profile) {
        let Some(peer) = self.peers.get_mut(&address) else { return };
        if peer.profile().is_none_or(|held| held.version <= profile.version && *held != profile) {
            peer.profile = Some(profile);
            self.events.push(PeerEvent::ProfileChanged(address));
        }
    }

    /// Drops the rooms in which a peer has been silent for 5 s. Pulse is silent about a still
    /// avatar, and its peers need not speak in rooms, so they are exempt.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.next_sweep.take_if(|sweep| *sweep <= now).is_none() {
            return;
        }
        let mut silent = Vec::new();
        for peer in self.peers.values_mut().filter(|peer| !peer.on_pulse) {
            for &room in RoomKind::ALL {
                match peer.heard_mut(room).map(|heard| heard + INACTIVITY_LIMIT) {
                    Some(limit) if limit <= now => silent.push((room, peer.address())),
                    Some(limit) => sweep_by(&mut self.next_sweep, limit),
                    None => {}
                }
            }
        }
        for (room, address) in silent {
            self.handle_room_leave(room, address);
        }
    }

    /// When to call [`Self::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.next_sweep
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<PeerEvent> {
        self.events.pop(PeerEvent::Overflow)
    }

    /// Every peer, in the order of addresses.
    pub fn peers(&self) -> impl ExactSizeIterator<Item = &Peer> {
        self.peers.values().map(Box::as_ref)
    }

    /// The peer with this address.
    pub fn peer(&self, address: Address) -> Option<&Peer> {
        self.peers.get(&address).map(Box::as_ref)
    }

    fn handle_update(&mut self, now: Instant, update: &Update) -> Option<&Peer> {
        let peer = self.peers.get_mut(&update.wallet).filter(|peer| peer.on_pulse)?;
        let stamp = match update.cause {
            Cause::Delta => self.server_clock.stamp_delta(now, update.tick),
            _ => self.server_clock.stamp_state(now, update.tick),
        };
        let sample = Sample {
            precision: Codes::position_precision(),
            snap: update.cause >= Cause::Teleport,
            inexact: !update.is_exact,
            ..Sample::new(update.state, stamp)
        };
        peer.push(now, sample);
        Some(peer)
    }

    fn close_gate(&mut self, address: Address) {
        let was_known = self.peers.contains_key(&address);
        let Some(peer) = self.admit(address).filter(|peer| !peer.on_pulse) else { return };
        peer.on_pulse = true;
        self.on_pulse += 1;
        if was_known {
            self.events.push(PeerEvent::SourceChanged(address, Source::Pulse));
        }
    }

    fn open_gate(&mut self, now: Instant, address: Address) {
        let Some(peer) = self.peers.get_mut(&address).filter(|peer| peer.on_pulse) else { return };
        peer.on_pulse = false;
        self.on_pulse -= 1;
        if self.on_pulse == 0 {
            // The next peer may come from a restarted server.
            self.server_clock = ServerClock::default();
        }
        if peer.has_source() {
            // The peer may only now notice the outage and resume its room movement.
            peer.restart_silence(now);
            peer.restart_room_stream();
            sweep_by(&mut self.next_sweep, now + INACTIVITY_LIMIT);
            let change = peer.emotes.fall_back_to_rooms();
            self.events.push(PeerEvent::SourceChanged(address, Source::Rooms));
            self.report_emote(address, change);
        }
        self.remove_if_sourceless(address);
    }

    fn note_activity(
        &mut self,
        now: Instant,
        room: RoomKind,
        address: Address,
    ) -> Option<&mut Peer> {
        sweep_by(&mut self.next_sweep, now + INACTIVITY_LIMIT);
        let peer = self.admit(address)?;
        *peer.heard_mut(room) = Some(now);
        Some(peer)
    }

    /// A version of 0 means "unknown", so it never replaces a known one.
    fn note_version(&mut self, address: Address, version: u32) {
        if let Some(peer) = self.peers.get_mut(&address).filter(|_| version != 0)
            && std::mem::replace(&mut peer.profile_version, version) != version
        {
            self.events.push(PeerEvent::ProfileVersion(address, version));
        }
    }

    fn admit(&mut self, address: Address) -> Option<&mut Peer> {
        let has_room = self.peers.len() < Self::MAX_PEERS;
        match self.peers.entry(address) {
            Entry::Occupied(known) => Some(known.into_mut()),
            Entry::Vacant(place) if has_room && !address.is_service() => {
                self.events.push(PeerEvent::Joined(address));
                Some(place.insert(Box::new(Peer::new(address))))
            }
            Entry::Vacant(_) => None,
        }
    }

    fn remove_if_sourceless(&mut self, address: Address) {
        if self.peer(address).is_some_and(|peer| !peer.has_source()) {
            self.peers.remove(&address);
            self.events.push(PeerEvent::Left(address));
        }
    }

    fn report_emote(&mut self, address: Address, has_changed: bool) {
        let Some(peer) = self.peer(address).filter(|_| has_changed) else { return };
        let started = peer.emote().map(|emote| PeerEvent::EmoteStarted(address, emote.clone()));
        self.events.push(started.unwrap_or(PeerEvent::EmoteStopped(address)));
    }
}

fn sweep_by(next_sweep: &mut Option<Instant>, deadline: Instant) {
    *next_sweep = Some(next_sweep.map_or(deadline, |sweep| sweep.min(deadline)));
}
