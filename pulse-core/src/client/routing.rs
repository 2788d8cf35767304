//! Passes each machine's output to the machines that need it.

use super::profiles::{Action, Origin};
use super::session_state::session_end_of;
use super::{Client, Event};
use crate::connection::ConnectionEvent;
use crate::identity::{AuthChain, SignError, SignRequest, Ticket};
use crate::profile::Profile;
use crate::rooms::rfc4::Message;
use crate::rooms::{CurrentScene, RoomError, RoomEvent, RoomKind};
use crate::roster::{Peer, PeerEvent};
use crate::scene::SceneEvent;
use crate::session::SessionEvent;
use crate::{Address, Instant};

impl Client {
    /// Runs until no machine has anything to say. Consequences come before further news, so the
    /// roster and the scenes are never behind the event that the application is reading.
    pub(super) fn route(&mut self, now: Instant) {
        loop {
            if let Some(event) = self.roster.poll_event() {
                self.route_peer(now, event);
            } else if let Some(event) = self.scenes.poll_event() {
                self.route_scene(now, event);
            } else if let Some(event) = self.session.poll_event() {
                self.route_pulse(now, event);
            } else if let Some(event) = self.rooms.poll_event() {
                self.route_room(now, event);
            } else if let Some((address, fetched)) = self.rooms.poll_fetched() {
                if let Some(profile) = self.profiles.handle_fetched(now, address, fetched) {
                    self.roster.set_profile(address, profile);
                }
            } else {
                return self.report_unread();
            }
        }
    }

    /// Lets the rooms count the messages that wait here towards their own bound.
    pub(super) fn report_unread(&mut self) {
        let (events, bytes) = self.events.unread_messages();
        self.rooms.set_unread(events, bytes);
    }

    pub(super) fn offer_profile(&mut self, address: Address, profile: Profile, origin: Origin) {
        if let Some(profile) = self.profiles.handle_profile(address, profile, origin) {
            self.roster.set_profile(address, profile);
        }
    }

    pub(super) fn seek_profiles(&mut self, now: Instant) {
        while let Some(action) = self.profiles.poll_action(now) {
            match action {
                Action::Report { address, version } => {
                    self.tell(Event::ProfileNeeded { address, version });
                }
                Action::LookUp(address) => self.rooms.fetch_profile(now, address),
                Action::Ask { address, version, attempt } => {
                    let held_by = self.roster.peer(address).map(Peer::rooms).unwrap_or_default();
                    let shared = RoomKind::ALL.iter().filter(|&&room| held_by.contains(room));
                    // One room will do, and a retry takes the other. So does a failure to send.
                    if let Some(&room) = shared.cycle().nth(attempt as usize % RoomKind::ALL.len())
                    {
                        let _ = self.rooms.request_profile_through(now, &[room], address, version);
                    }
                }
            }
        }
    }

    pub(super) fn ask_for_approval(&mut self) {
        if let Some(endpoint) = self.settings.pending_endpoint() {
            self.events.push(Event::ApprovalNeeded(endpoint.clone()));
        }
    }

    /// Each machine ignores the other's tickets.
    pub(super) fn deliver_signature(
        &mut self,
        now: Instant,
        ticket: Ticket,
        chain: Result<AuthChain, SignError>,
    ) {
        self.session.handle_signature(now, ticket, chain.clone());
        self.rooms.handle_signature(now, ticket, chain);
    }

    fn sign(&mut self, now: Instant, request: SignRequest) {
        match self.account.signer().map(|signer| signer.sign(request.payload())) {
            Some(chain) => self.deliver_signature(now, request.ticket(), Ok(chain)),
            None => self.events.push(Event::SignatureNeeded(request)),
        }
    }

    fn route_pulse(&mut self, now: Instant, event: SessionEvent) {
        match event {
            SessionEvent::Subject(event) => {
                let subject = |wallet| self.session.decoder().subject(wallet);
                if let Some(peer) = self.roster.handle_subject_event(now, &event, subject) {
                    self.scene_feed.handle_move(peer, &mut self.scenes);
                }
            }
            SessionEvent::Connection(event) => match event {
                ConnectionEvent::SignatureNeeded(request) => self.sign(now, request),
                ConnectionEvent::SignerFailed(error) => {
                    self.events.push(Event::SignerFailed(error))
                }
                ConnectionEvent::Established => self.events.push(Event::PulseEstablished),
                ConnectionEvent::Lost(loss) => match session_end_of(&loss) {
                    Some(end) => self.handle_session_end(now, end, Event::PulseLost(loss)),
                    None => self.events.push(Event::PulseLost(loss)),
                },
                // The session has sent the handshake.
                ConnectionEvent::Signed(_) => {}
            },
        }
    }

    fn route_room(&mut self, now: Instant, event: RoomEvent) {
        match event {
            RoomEvent::SignatureNeeded(request) => return self.sign(now, request),
            RoomEvent::PeerJoined { room, peer } => return self.route_room_join(now, room, peer),
            RoomEvent::PeerLeft { room, peer } => return self.roster.handle_room_leave(room, peer),
            RoomEvent::SceneMessage { sender, message } => {
                return self.events.push(Event::SceneMessage(sender, message));
            }
            RoomEvent::Message { room, peer, message } => {
                return self.route_message(now, room, peer, message);
            }
            RoomEvent::RealmKnown(ref info) => {
                self.realm.handle_info(info);
                self.follow_realm(now);
                self.place_host();
                let unapproved = self.realm.unapproved_server();
                if let Some(endpoint) = unapproved.filter(|_| !self.settings.names_pulse_server()) {
                    self.events.push(Event::ApprovalNeeded(endpoint.clone()));
                }
            }
            RoomEvent::State { room: RoomKind::Realm, .. }
            | RoomEvent::Failed { error: RoomError::NoIsland, .. } => self.follow_realm(now),
            RoomEvent::SceneRoomReady { ref scene_id, ready } => {
                self.scenes.handle_scene_room(scene_id, ready)
            }
            RoomEvent::Stopped(ref error) => {
                self.rooms_wait_for_reader = *error == RoomError::Overflow;
                if let Some(end) = error.session_end() {
                    return self.handle_session_end(now, end, Event::Room(event));
                }
            }
            _ => {}
        }
        self.tell(Event::Room(event));
    }

    fn route_room_join(&mut self, now: Instant, room: RoomKind, address: Address) {
        let held_by = self.roster.peer(address).map(Peer::rooms).unwrap_or_default();
        self.roster.handle_room_listing(room, address);
        // The profiles must hear of the join before they hear of the room.
        while let Some(event) = self.roster.poll_event() {
            self.route_peer(now, event);
        }
        let is_change_of_scene = room == RoomKind::Scene && held_by.contains(RoomKind::Realm);
        self.profiles.handle_room_join(now, address, !is_change_of_scene);
    }

    fn route_message(&mut self, now: Instant, room: RoomKind, address: Address, message: Message) {
        if let Message::ProfileResponse(response) = &message {
            if let Ok(profile) = Profile::from_response(response) {
                self.offer_profile(address, profile, Origin::Peer);
            }
            return;
        }
        if let Some(peer) = self.roster.handle_room_message(now, room, address, &message) {
            self.scene_feed.handle_move(peer, &mut self.scenes);
        }
        match message {
            Message::Chat(chat) => self.tell(Event::Chat(address, chat)),
            Message::Reaction(_) | Message::ChatReaction(_) => {
                self.tell(Event::Room(RoomEvent::Message { room, peer: address, message }));
            }
            Message::ProfileVersion(version) => self.profiles.handle_version(now, address, version),
            Message::EmoteStarted { .. } => {
                if let Some(peer) = self.roster.peer(address) {
                    self.scene_emotes.update_remote(peer, &mut self.scenes);
                }
            }
            _ => {}
        }
    }

    fn route_peer(&mut self, now: Instant, event: PeerEvent) {
        match event {
            PeerEvent::Joined(address) => {
                self.follow_visibility(address);
                if let Some(profile) = self.profiles.handle_join(address) {
                    self.roster.set_profile(address, profile);
                }
            }
            PeerEvent::Left(address) => {
                self.profiles.handle_leave(address, self.rooms.cancel_profile_fetch(address));
                self.scenes.handle_gone(address);
            }
            PeerEvent::SourceChanged(address, _) | PeerEvent::PositionLost(address) => {
                self.follow_visibility(address);
            }
            PeerEvent::EmoteStarted(address, ref emote) => {
                self.scene_emotes.start_remote(address, emote, &mut self.scenes);
            }
            PeerEvent::EmoteStopped(address) => {
                let end = self.roster.peer(address).map(Peer::emote_end).unwrap_or_default();
                self.scenes.handle_emote_end(address, end);
            }
            PeerEvent::ProfileChanged(address) => {
                // A scene sees no player without a profile, which keeps a blocked one out.
                let shown = self.roster.peer(address).filter(|_| !self.roster.is_hidden(address));
                if let Some(profile) = shown.and_then(Peer::profile) {
                    self.scenes.handle_profile(address, profile);
                }
            }
            PeerEvent::ProfileVersion(address, version) => {
                self.profiles.handle_version(now, address, version);
            }
            PeerEvent::Overflow(_) => {}
        }
        self.tell(Event::Peer(event));
    }

    fn route_scene(&mut self, now: Instant, event: SceneEvent) {
        match event {
            SceneEvent::CurrentChanged { .. } => {
                let current =
                    self.scenes.current().map(|scene| CurrentScene::new(scene.id, scene.base));
                self.rooms.set_scene(now, current);
            }
            SceneEvent::Entered { address, .. } | SceneEvent::Left { address, .. } => {
                self.follow_visibility(address);
            }
            SceneEvent::Overflow { .. } => {}
        }
        self.events.push(Event::Scene(event));
    }

    fn follow_visibility(&mut self, address: Address) {
        if let Some(peer) = self.roster.peer(address) {
            self.scene_feed.handle_visibility(peer, &mut self.scenes);
        }
    }
}
