//! What the roster does with the rooms' news, and with their silence.

use std::time::Duration;

use super::peer::Membership;
use super::{Peer, PeerEvent, Roster, Source, TICK, report_emote};
use crate::profile::Profile;
use crate::rooms::RoomKind;
use crate::rooms::rfc4::Message;
use crate::{Address, Instant};

/// Clients send at least once a second in a room that carries their avatar.
const INACTIVITY_LIMIT: Duration = Duration::from_secs(5);
const INACTIVITY_TICKS: u32 = (INACTIVITY_LIMIT.as_millis() / TICK.as_millis()) as u32;

impl Roster {
    /// A room lists a player. It holds them until [`Self::handle_room_leave`], however silent they
    /// are. Their clock and counters start afresh, as they may have restarted.
    pub fn handle_room_listing(&mut self, room: RoomKind, address: Address) {
        if let Some(peer) = self.admit(address) {
            peer.membership[room as usize] = Some(Membership::Listed);
            peer.restart_room_stream();
        }
    }

    /// Like [`Self::handle_room_listing`], for a room that may not report the leave: it holds the
    /// player only until they have been silent for 5 s.
    pub fn handle_room_join(&mut self, now: Instant, room: RoomKind, address: Address) {
        if let Some(peer) = self.note_activity(now, room, address) {
            peer.restart_room_stream();
        }
    }

    /// A player left a room, or the room ended.
    pub fn handle_room_leave(&mut self, room: RoomKind, address: Address) {
        if let Some(peer) = self.peers.get_mut(address) {
            peer.membership[room as usize] = None;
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
        let is_gated = peer.is_gated();
        let has_changed = match *message {
            Message::Movement(_) | Message::Position(_) => {
                return self.handle_movement(now, address, message);
            }
            Message::EmoteStarted { id, timestamp, ref emote } => {
                let has_changed = peer.emotes.room_started(now, (id, timestamp), emote, is_gated);
                self.start_ticking(now);
                has_changed
            }
            Message::EmoteStopped { id, timestamp } => {
                peer.emotes.room_stopped((id, timestamp), is_gated)
            }
            Message::ProfileVersion(version) => {
                self.note_version(address, version);
                false
            }
            Message::ProfileResponse(ref response) => {
                self.handle_profile(address, Profile::from_response(response).ok()?);
                false
            }
            _ => false,
        };
        report_emote(&mut self.events, self.peers.get(address)?, has_changed);
        None
    }

    fn handle_movement(
        &mut self,
        now: Instant,
        address: Address,
        message: &Message,
    ) -> Option<&Peer> {
        let Self { peers, events, pulse_time, next_tick, .. } = self;
        let peer = peers.get_mut(address)?;
        let mut sample = peer.dedupe.admit_movement(message)?;
        peer.silent_ticks = 0;
        if let Message::Movement(movement) = message {
            let has_changed = peer.emotes.room_moved(now, movement, peer.is_gated());
            report_emote(events, peer, has_changed);
        }
        if peer.is_gated() {
            let on_pulse = peer.state().copied().filter(|_| peer.is_listed())?;
            peer.gate.disputes(now, &on_pulse, &sample.state).then_some(())?;
            events.push(PeerEvent::SourceChanged(address, Source::Rooms));
            let has_changed = peer.emotes.fall_back_to_rooms();
            report_emote(events, peer, has_changed);
        } else if peer.gate.is_settled(&sample.state) {
            pulse_time.restore(now, peer, events);
            return Some(peer);
        }
        if let Message::Movement(movement) = message {
            sample.idle = peer.gait.handle_state(&movement.state);
            if movement.is_instant {
                peer.teleported_at = Some(now);
            }
        }
        peer.push(now, &sample);
        next_tick.get_or_insert(now + TICK);
        Some(peer)
    }

    fn note_activity(
        &mut self,
        now: Instant,
        room: RoomKind,
        address: Address,
    ) -> Option<&mut Peer> {
        let membership = &mut self.admit(address)?.membership[room as usize];
        if *membership != Some(Membership::Listed) {
            *membership = Some(Membership::Heard(now));
            self.watch_for_silence(now);
        }
        self.peers.get_mut(address)
    }

    /// Makes sure of a sweep when a peer last heard at `heard` would have been silent too long.
    pub(super) fn watch_for_silence(&mut self, heard: Instant) {
        let limit = heard + INACTIVITY_LIMIT;
        self.next_sweep = Some(self.next_sweep.map_or(limit, |sweep| sweep.min(limit)));
    }

    pub(super) fn drop_unlisted(&mut self, now: Instant) {
        let mut unlisted = Vec::new();
        for peer in self.peers.iter().filter(|peer| !peer.gate.is_on_pulse()) {
            for &room in RoomKind::ALL {
                if let Some(Membership::Heard(heard)) = peer.membership[room as usize] {
                    unlisted.push((room, peer.address(), heard));
                }
            }
        }
        for (room, address, heard) in unlisted {
            if heard + INACTIVITY_LIMIT <= now {
                self.handle_room_leave(room, address);
            } else {
                self.watch_for_silence(heard);
            }
        }
    }

    pub(super) fn tick(&mut self, now: Instant) {
        let Self { peers, events, pulse_time, next_tick, .. } = self;
        for peer in peers.iter_mut() {
            let is_room_driven = |peer: &Peer| !peer.is_gated() && peer.state().is_some();
            if is_room_driven(peer) {
                peer.silent_ticks += 1;
                let is_silent = peer.silent_ticks >= INACTIVITY_TICKS;
                if peer.gate.is_overruled() && (is_silent || !peer.is_listed()) {
                    pulse_time.restore(now, peer, events);
                } else if is_silent && peer.is_listed() {
                    peer.forget_position();
                    events.push(PeerEvent::PositionLost(peer.address()));
                }
            }
            let has_changed = peer.emotes.tick(now, peer.is_gated());
            report_emote(events, peer, has_changed);
            if is_room_driven(peer) || peer.emotes.needs_ticks(peer.is_gated()) {
                *next_tick = Some(now + TICK);
            }
        }
    }
}
