//! What the application tells a client. Each call goes to the machines that it concerns.

use super::{Client, Destination, Event};
use crate::identity::Identity;
use crate::link::Endpoint;
use crate::outbound::{EmoteIdError, NonFiniteError, Playback};
use crate::profile::Profile;
use crate::rooms::io::ConnectionId;
use crate::rooms::rfc4::{PacketError, ProfileResponse, Recipients, SceneMessage};
use crate::rooms::{AttachError, RoomKind, SendError};
use crate::scene::Scope;
use crate::settings::{Deeplink, Effects, Switch};
use crate::{Address, AvatarState, Emote, Instant};

/// Who we are, and where.
impl Client {
    /// Signs in with a key held in this process. The client then signs for itself.
    pub fn sign_in(&mut self, now: Instant, identity: Identity) {
        self.rooms.set_guest(identity.is_guest());
        self.set_identity(now, Some(identity.address()), Some(identity));
    }

    /// Signs in with a key held elsewhere. Answer each [`Event::SignatureNeeded`] within 10 s; a
    /// ws-room allows only 1 s.
    pub fn sign_in_external(&mut self, now: Instant, address: Address) {
        self.rooms.set_guest(false);
        self.set_identity(now, Some(address), None);
    }

    /// Leaves Pulse and every room until the next sign-in.
    pub fn sign_out(&mut self, now: Instant) {
        self.set_identity(now, None, None);
    }

    /// Goes to a realm. The Pulse link is kept, and the rooms are replaced.
    pub fn join(&mut self, now: Instant, destination: Destination) {
        let Destination { name, rooms, url } = destination;
        self.realm_url = url;
        self.realm_name = name.or(self.realm_name.take());
        self.rooms.set_realm(now, rooms);
        self.follow_settings(now);
        self.route(now);
    }

    /// Leaves the realm. We neither see nor are seen until the next [`Self::join`].
    pub fn leave(&mut self, now: Instant) {
        self.realm_name = None;
        self.rooms.set_realm(now, None);
        self.follow_settings(now);
        self.route(now);
    }

    /// Sets our profile: its version goes to Pulse and the rooms, its content to peers who ask and
    /// to every scene. It fails only if the profile does not fit a packet.
    pub fn set_profile(&mut self, now: Instant, profile: Profile) -> Result<(), PacketError> {
        self.publish_profile(now, &profile)?;
        self.profile = Some(profile);
        self.route(now);
        Ok(())
    }

    /// Supplies a peer's profile that the application fetched itself, as it must for peers who
    /// share no room with us or do not answer there. A scene sees a player only once it is known.
    pub fn set_peer_profile(&mut self, now: Instant, address: Address, profile: Profile) {
        self.roster.handle_profile(address, profile);
        self.route(now);
    }

    /// Leaves every room until [`Self::resume`], as while loading. Pulse stays.
    pub fn hold(&mut self, now: Instant) {
        self.rooms.hold(now);
        self.route(now);
    }

    /// Ends a hold, or says that the application is back in the foreground. Whatever was given up
    /// is tried again.
    pub fn resume(&mut self, now: Instant) {
        self.session.resume(now);
        self.rooms.resume(now);
        self.route(now);
    }

    fn set_identity(&mut self, now: Instant, address: Option<Address>, signer: Option<Identity>) {
        (self.address, self.signer) = (address, signer);
        self.session.set_identity(now, address);
        self.rooms.set_identity(now, address);
        // A profile's JSON names its owner. It fitted a packet before, so it still does.
        let unnamed = || Profile { version: 0, ..Profile::new("") };
        let _ = self.publish_profile(now, &self.profile.clone().unwrap_or_else(unnamed));
        self.route(now);
    }

    fn publish_profile(&mut self, now: Instant, profile: &Profile) -> Result<(), PacketError> {
        let owner = self.address.unwrap_or(Address::from_bytes([0; 20]));
        self.rooms.set_profile(
            now,
            profile.version,
            Some(ProfileResponse::new(profile.to_json(owner), "")?),
        )?;
        self.session.set_profile_version(profile.version);
        if let Some(address) = self.address {
            self.scenes.handle_host(address, profile);
        }
        Ok(())
    }
}

/// Our avatar.
impl Client {
    /// Sets our avatar's state. Call it on every frame, but not with a provisional position while
    /// loading. The client decides what is sent, where and when.
    pub fn set_state(&mut self, now: Instant, state: &AvatarState) -> Result<(), NonFiniteError> {
        self.move_to(now, state, false)
    }

    /// Like [`Self::set_state`], and observers jump there instead of gliding.
    pub fn teleport(&mut self, now: Instant, state: &AvatarState) -> Result<(), NonFiniteError> {
        self.move_to(now, state, true)
    }

    /// Starts an emote whose clip is playing already.
    pub fn play_emote(&mut self, now: Instant, emote: Emote) -> Result<(), EmoteIdError> {
        self.request_emote(emote)?;
        self.set_emote_playing(now, true);
        Ok(())
    }

    /// Holds an emote whose clip must load first, until [`Self::set_emote_playing`] says `true`.
    pub fn request_emote(&mut self, emote: Emote) -> Result<(), EmoteIdError> {
        self.session.request_emote(emote)
    }

    /// Says whether our avatar is playing an emote; it may be called on every frame.
    pub fn set_emote_playing(&mut self, now: Instant, playing: bool) {
        match self.session.set_emote_playing(now, playing) {
            Some(Playback::Started(emote)) => {
                if let Some(address) = self.address {
                    self.scenes.handle_emote(address, emote.id(), emote.duration().is_none());
                }
                // Without a room, Pulse alone carries it.
                let _ = self.rooms.start_emote(now, emote);
            }
            Some(Playback::Stopped) => self.stop_emote(now),
            None => {}
        }
    }

    /// Ends the playing emote and discards a held one.
    pub fn stop_emote(&mut self, now: Instant) {
        self.session.stop_emote();
        let _ = self.rooms.stop_emote(now);
    }

    fn move_to(
        &mut self,
        now: Instant,
        state: &AvatarState,
        is_teleport: bool,
    ) -> Result<(), NonFiniteError> {
        let before = self.session.outbound().state().copied();
        if is_teleport {
            self.session.teleport(now, state)?
        } else {
            self.session.set_state(now, state)?
        }
        self.dual_send.note_state(before.as_ref(), state, is_teleport);
        self.rooms.set_position(now, state.position);
        self.scenes.handle_host_move(state.position);
        self.route(now);
        Ok(())
    }
}

/// Rooms and scenes.
impl Client {
    /// Sends a line of chat through the rooms.
    pub fn send_chat(&mut self, now: Instant, text: &str) -> Result<(), SendError> {
        self.rooms.send_chat(now, text)
    }

    /// Shows `count` of an emoji above our avatar.
    pub fn send_reaction(&mut self, now: Instant, emoji: i32, count: i32) -> Result<(), SendError> {
        self.rooms.send_reaction(now, emoji, count)
    }

    /// Puts an emoji on a line of chat.
    pub fn send_chat_reaction(
        &mut self,
        now: Instant,
        emoji: i32,
        message_id: &str,
    ) -> Result<(), SendError> {
        self.rooms.send_chat_reaction(now, emoji, message_id)
    }

    /// Sends the current scene's message to its other copies, reliably and in order.
    pub fn send_scene_message(
        &mut self,
        now: Instant,
        message: SceneMessage,
        recipients: &Recipients,
    ) -> Result<(), SendError> {
        self.rooms.send_scene_message(now, message, recipients)
    }

    /// See [`Rooms::set_metadata`](crate::rooms::Rooms::set_metadata).
    pub fn set_room_metadata(&mut self, now: Instant, metadata: impl Into<String>) {
        self.rooms.set_metadata(now, metadata);
    }

    /// Uses a LiveKit room that the application owns. Feed it to [`Self::handle_room_input`] under
    /// the returned id; see [`Rooms::attach`](crate::rooms::Rooms::attach).
    pub fn attach_room(
        &mut self,
        now: Instant,
        room: RoomKind,
    ) -> Result<ConnectionId, AttachError> {
        let connection = self.rooms.attach(now, room);
        self.route(now);
        connection
    }

    /// Stops using an attached room.
    pub fn detach_room(&mut self, now: Instant, room: RoomKind) {
        self.rooms.detach(now, room);
        self.route(now);
    }

    /// Says that a scene is running, or has reloaded. While we stand in it, its room is joined.
    pub fn start_scene(&mut self, now: Instant, scene_id: impl Into<String>, scope: Scope) {
        self.scenes.start(scene_id, scope);
        self.route(now);
    }

    /// Says that a scene has stopped.
    pub fn stop_scene(&mut self, now: Instant, scene_id: &str) {
        self.scenes.stop(scene_id);
        self.route(now);
    }
}

/// Settings, all of which may change while running.
impl Client {
    /// Applies a deeplink's settings, before or after sign-in. Going to its realm and position is
    /// the application's part.
    pub fn apply_link(&mut self, now: Instant, link: &Deeplink) {
        let effects = self.settings.apply_link(link);
        self.carry_out(now, effects);
    }

    /// Answers [`Event::ApprovalNeeded`] with yes.
    pub fn approve_endpoint(&mut self, now: Instant, endpoint: &Endpoint) {
        let effects = self.settings.approve_endpoint(endpoint);
        self.carry_out(now, effects);
    }

    /// Answers [`Event::ApprovalNeeded`] with no.
    pub fn reject_endpoint(&mut self, endpoint: &Endpoint) {
        self.settings.reject_endpoint(endpoint);
    }

    /// Applies a change that the user made in the application.
    pub fn switch(&mut self, now: Instant, switch: Switch) {
        let effects = self.settings.switch(switch);
        self.carry_out(now, effects);
    }

    /// Takes the remote feature flag for Pulse, which counts while nothing else has a say.
    pub fn set_remote_flag(&mut self, now: Instant, enabled: bool) {
        self.settings.set_remote_flag(enabled);
        self.carry_out(now, Effects::default());
    }

    fn carry_out(&mut self, now: Instant, effects: Effects) {
        if effects.signs_out && self.address.is_some() {
            self.sign_out(now);
            self.events.push(Event::SignedOut);
        }
        if effects.needs_approval {
            self.ask_for_approval();
        }
        self.follow_settings(now);
        if effects.clears_strikes {
            self.session.retry(now);
        }
        self.route(now);
    }
}
