//! What the application tells a client. Each call goes to the machines that it concerns.

use super::profiles::Origin;
use super::{Client, Event, ProfileSource};
use crate::link::Endpoint;
use crate::outbound::{EmoteIdError, NonFiniteError, Playback};
use crate::profile::Profile;
use crate::rooms::io::ConnectionId;
use crate::rooms::rfc4::{Chat, Recipients, SceneMessage};
use crate::rooms::{AttachError, RoomKind, SendError};
use crate::scene::Scope;
use crate::settings::{Deeplink, Effects, Switch};
use crate::{Address, AvatarState, Emote, Instant, Parcel};

/// What the application knows of other players.
impl Client {
    /// Supplies a profile that the application fetched, before or after its player joins. That is
    /// the answer to [`Event::ProfileNeeded`]. A scene sees a player only once the profile is known.
    pub fn set_peer_profile(&mut self, now: Instant, address: Address, profile: Profile) {
        self.offer_profile(address, profile, Origin::Application);
        self.route(now);
    }

    /// Changes where profiles are fetched from. Those that are held stay.
    pub fn set_profile_source(&mut self, now: Instant, source: ProfileSource) {
        self.profile_source = source;
        self.follow_realm(now);
        self.route(now);
    }

    /// Says whether a clip loops, for the scenes that watch others play it. The protocols do not
    /// carry that, so call this when an emote's metadata has loaded. Without it, an emote counts
    /// as a one-shot unless its player [says otherwise](Emote::is_looping).
    pub fn set_emote_looping(&mut self, id: &str, looping: bool) {
        self.scene_emotes.describe(id, looping, &self.roster, &mut self.scenes);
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
                if let Some(address) = self.address() {
                    self.scene_emotes.start_own(now, address, &emote, &mut self.scenes);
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
        self.scene_emotes.stop_own(now, &mut self.scenes);
        let _ = self.rooms.stop_emote(now);
    }

    fn move_to(
        &mut self,
        now: Instant,
        state: &AvatarState,
        is_teleport: bool,
    ) -> Result<(), NonFiniteError> {
        if self.rooms.is_scene_server() {
            return Ok(());
        }
        let before = self.session.outbound().state().copied();
        if is_teleport {
            self.session.teleport(now, state)?
        } else {
            self.session.set_state(now, state)?
        }
        self.dual_send.note_state(before.as_ref(), state, is_teleport);
        self.rooms.set_position(now, state.position);
        self.roster.set_viewpoint(state.position);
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

    /// Like [`Self::send_chat`], and returns the line as others receive it, for its [id](Chat::id).
    pub fn send_chat_line(&mut self, now: Instant, text: &str) -> Result<Chat, SendError> {
        self.rooms.send_chat_line(now, text)
    }

    /// Shows `count` of an emoji above our avatar.
    pub fn send_reaction(&mut self, now: Instant, emoji: i32, count: i32) -> Result<(), SendError> {
        self.rooms.send_reaction(now, emoji, count)
    }

    /// Puts an emoji on the line of chat with this [id](Chat::id).
    pub fn send_chat_reaction(
        &mut self,
        now: Instant,
        emoji: i32,
        message_id: &str,
    ) -> Result<(), SendError> {
        self.rooms.send_chat_reaction(now, emoji, message_id)
    }

    /// Sends a message of the current scene, or of a global one, to its other copies, reliably and
    /// in order.
    pub fn send_scene_message(
        &mut self,
        now: Instant,
        message: SceneMessage,
        recipients: &Recipients,
    ) -> Result<(), SendError> {
        self.rooms.send_scene_message(now, message, recipients)
    }

    /// Uses a LiveKit room that the application owns. Feed it to [`Self::handle_room_input`] under
    /// the returned id, and carry out what [`Self::poll_room_command`] gives; see [`Rooms::attach`](crate::rooms::Rooms::attach).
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
        let (scene_id, is_global) = (scene_id.into(), scope.is_global());
        let served = scope.first_parcel().filter(|_| self.rooms.is_scene_server());
        self.scenes.start(&scene_id, scope);
        if let Some([west, south]) = served.map(Parcel::origin) {
            self.server_position =
                Some([west + Parcel::SIZE / 2.0, 0.0, south + Parcel::SIZE / 2.0]);
            self.place_host();
        }
        self.rooms.set_scene_global(now, &scene_id, is_global);
        self.follow_realm(now);
        self.route(now);
    }

    /// Says that a scene has stopped.
    pub fn stop_scene(&mut self, now: Instant, scene_id: &str) {
        self.scenes.stop(scene_id);
        self.rooms.set_scene_global(now, scene_id, false);
        self.follow_realm(now);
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
        self.realm.approve(endpoint);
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
        if effects.signs_out && self.address().is_some() {
            self.sign_out(now);
            self.events.push(Event::SignedOut);
        }
        if effects.needs_approval {
            self.ask_for_approval();
        }
        self.follow_realm(now);
        if effects.clears_strikes {
            self.session_state.retry();
            self.follow_session(now);
            self.session.retry(now);
        }
        self.route(now);
    }
}
