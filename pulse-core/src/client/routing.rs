//! Passes each machine's output to the machines that need it.

use super::{Client, Event};
use crate::Instant;
use crate::connection::ConnectionEvent;
use crate::identity::{AuthChain, SignError, SignRequest, Ticket};
use crate::rooms::rfc4::Message;
use crate::rooms::{CurrentScene, Part, RealmInfo, RoomEvent};
use crate::roster::{Peer, PeerEvent};
use crate::scene::{SceneEvent, Scenes, components};
use crate::session::SessionEvent;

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
            } else {
                return;
            }
        }
    }

    pub(super) fn follow_settings(&mut self, now: Instant) {
        let settings = &self.settings;
        let realm = settings
            .pulse_realm()
            .map_or_else(|| self.realm_name.clone(), |name| name.parse().ok());
        self.session.set_realm(now, realm);
        self.session.set_endpoint(now, settings.pulse_enabled().then(|| settings.pulse_endpoint()));
        self.rooms.set_livekit_enabled(now, settings.livekit_enabled());
        if self.uses_public_gatekeeper {
            self.rooms.set_gatekeeper(now, settings.dclenv().gatekeeper_url().parse().ok());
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
        match self.signer.as_ref().map(|signer| signer.sign(request.payload())) {
            Some(chain) => self.deliver_signature(now, request.ticket(), Ok(chain)),
            None => self.events.push(Event::SignatureNeeded(request)),
        }
    }

    fn route_pulse(&mut self, now: Instant, event: SessionEvent) {
        match event {
            SessionEvent::Subject(event) => {
                show_move(self.roster.handle_pulse(now, &event), &mut self.scenes)
            }
            SessionEvent::Connection(event) => match event {
                ConnectionEvent::SignatureNeeded(request) => self.sign(now, request),
                ConnectionEvent::SignerFailed(error) => {
                    self.events.push(Event::SignerFailed(error))
                }
                ConnectionEvent::Established => self.events.push(Event::PulseEstablished),
                ConnectionEvent::Lost(loss) => self.events.push(Event::PulseLost(loss)),
                // The session has sent the handshake.
                ConnectionEvent::Signed(_) => {}
            },
        }
    }

    fn route_room(&mut self, now: Instant, event: RoomEvent) {
        match event {
            RoomEvent::SignatureNeeded(request) => return self.sign(now, request),
            RoomEvent::PeerJoined { room, peer } => {
                return self.roster.handle_room_join(now, room, peer);
            }
            RoomEvent::PeerLeft { room, peer } => return self.roster.handle_room_leave(room, peer),
            RoomEvent::SceneMessage { sender, message } => {
                return self.events.push(Event::SceneMessage(sender, message));
            }
            RoomEvent::Message { room, peer, ref message } => {
                let is_returning = self.roster.peer(peer).is_none();
                show_move(
                    self.roster.handle_room_message(now, room, peer, message),
                    &mut self.scenes,
                );
                if is_returning {
                    // The profile was forgotten with the silent peer, and rooms deliver it once.
                    let _ = self.rooms.request_profile(now, peer, 0);
                }
                match message {
                    Message::Chat(chat) => {
                        return self.events.push(Event::Chat(peer, chat.clone()));
                    }
                    Message::Reaction(_) | Message::ChatReaction(_) => {}
                    _ => return,
                }
            }
            RoomEvent::RealmKnown(ref realm) => self.enter_realm(now, realm),
            RoomEvent::SceneRoomReady { ref scene_id, ready } => {
                self.scenes.handle_scene_room(scene_id, ready)
            }
            // The realm we were heading for is unknown, so stop showing ourselves in the old one.
            RoomEvent::Failed { part: Part::About, .. } => {
                self.realm_name = None;
                self.follow_settings(now);
            }
            _ => {}
        }
        self.events.push(Event::Room(event));
    }

    fn enter_realm(&mut self, now: Instant, realm: &RealmInfo) {
        self.realm_name = realm.name().parse().ok();
        self.follow_settings(now);
        self.scenes.handle_realm(components::RealmInfo {
            base_url: self.realm_url.clone(),
            realm_name: realm.name().to_owned(),
            comms_adapter: realm.adapter().to_string(),
            is_preview: realm.is_preview(),
            ..Default::default()
        });
    }

    fn route_peer(&mut self, now: Instant, event: PeerEvent) {
        match event {
            PeerEvent::Left(address) => self.scenes.handle_gone(address),
            PeerEvent::EmoteStarted(address, ref emote) => {
                self.scenes.handle_emote(address, emote.id(), false)
            }
            PeerEvent::ProfileChanged(address) => {
                if let Some(profile) = self.roster.peer(address).and_then(Peer::profile) {
                    self.scenes.handle_profile(address, profile);
                }
            }
            // Rooms ask about the versions that they hear themselves, but not about Pulse's. The
            // request fails if the peer shares no room with us, and then nobody could answer.
            PeerEvent::ProfileVersion(address, version) => {
                let held = self.roster.peer(address).and_then(Peer::profile);
                if held.is_some_and(|profile| profile.version < version) {
                    let _ = self.rooms.request_profile(now, address, version);
                }
            }
            _ => {}
        }
        self.events.push(Event::Peer(event));
    }

    fn route_scene(&mut self, now: Instant, event: SceneEvent) {
        if matches!(event, SceneEvent::CurrentChanged { .. }) {
            let current =
                self.scenes.current().map(|scene| CurrentScene::new(scene.id, scene.base));
            self.rooms.set_scene(now, current);
        }
        self.events.push(Event::Scene(event));
    }
}

fn show_move(moved: Option<&Peer>, scenes: &mut Scenes) {
    if let Some((peer, state)) = moved.and_then(|peer| Some((peer, peer.state()?))) {
        scenes.handle_move(peer.address(), state.position, state.yaw);
    }
}
