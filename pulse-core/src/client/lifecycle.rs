//! Who we are and where. Each change goes to the owner of that fact, and from there to every
//! machine that depends on it.

use super::session_state::Verdict;
use super::{Client, Destination, Event, ProfileSource};
use crate::identity::Identity;
use crate::profile::Profile;
use crate::rooms::RealmInfo;
use crate::rooms::rfc4::{PacketError, ProfileResponse};
use crate::{Address, Instant, SessionEnd};

/// The account.
impl Client {
    /// Signs in with a key held in this process. The client then signs for itself.
    ///
    /// Whatever had given up is tried again, also for the same wallet, whose working connections
    /// are kept; only in a realm with islands does a new delegated key make Pulse and Archipelago
    /// shake hands again. Another wallet gets nothing of the last one's profile, metadata or emote.
    pub fn sign_in(&mut self, now: Instant, identity: Identity) {
        self.set_account(now, Some(identity.address()), Some(identity));
    }

    /// Like [`Self::sign_in`], with a key held elsewhere. Answer each [`Event::SignatureNeeded`]
    /// within 10 s; a ws-room allows only 1 s.
    pub fn sign_in_external(&mut self, now: Instant, address: Address) {
        self.set_account(now, Some(address), None);
    }

    /// Leaves Pulse and every room until the next sign-in.
    pub fn sign_out(&mut self, now: Instant) {
        self.set_account(now, None, None);
    }

    /// Sets our profile: its version goes to Pulse and the rooms, its content to peers who ask and
    /// to every scene. It fails only if the profile does not fit a packet.
    ///
    /// It belongs to the wallet that is signed in or, while none is, to the next one.
    pub fn set_profile(&mut self, now: Instant, profile: Profile) -> Result<(), PacketError> {
        self.publish_profile(now, &self.account.published(Some(&profile)))?;
        self.account.data.profile = Some(profile);
        self.route(now);
        Ok(())
    }

    /// See [`Rooms::set_metadata`](crate::rooms::Rooms::set_metadata). Like the profile, it belongs
    /// to one wallet.
    pub fn set_room_metadata(&mut self, now: Instant, metadata: impl Into<String>) {
        self.account.data.room_metadata = Some(metadata.into());
        self.rooms.replace_metadata(now, self.account.data.room_metadata.clone());
    }

    fn set_account(&mut self, now: Instant, address: Option<Address>, signer: Option<Identity>) {
        let is_renewal = address.is_some() && address == self.address();
        if !is_renewal {
            self.scene_emotes.stop_own(now, &mut self.scenes);
        }
        let keys = self.account.signer().zip(signer.as_ref());
        let is_new_key = keys.is_some_and(|(old, new)| old.session() != new.session());
        self.account.change(address, signer);
        self.session.set_identity(now, address);
        self.rooms.set_guest(self.account.is_guest());
        self.rooms.set_identity(now, address);
        self.rooms.replace_metadata(now, self.account.data.room_metadata.clone());
        // A profile's JSON names its owner. It fitted a packet before, so it still does.
        let _ =
            self.publish_profile(now, &self.account.published(self.account.data.profile.as_ref()));
        if is_renewal {
            self.session.handle_sign_in(now);
            self.rooms.retry(now);
            // An island is sent only to an Archipelago socket that was signed with Pulse's key.
            if is_new_key && self.rooms.restart_archipelago(now) {
                self.session.redial(now);
            }
        }
        self.session_state.reclaim();
        self.follow_session(now);
        self.route(now);
    }

    fn publish_profile(&mut self, now: Instant, profile: &Profile) -> Result<(), PacketError> {
        let owner = self.address().unwrap_or(Address::from_bytes([0; 20]));
        let response = ProfileResponse::new(profile.to_json(owner), &profile.base_url)?;
        self.rooms.set_profile(now, profile.version, Some(response))?;
        self.session.set_profile_version(profile.version);
        if let Some(address) = self.address() {
            self.scenes.handle_host(address, profile);
        }
        Ok(())
    }
}

/// The realm.
impl Client {
    /// Goes to a realm. The old one is left at once, and its players leave every scene.
    ///
    /// A realm given by URL is joined once its `/about` has answered. Otherwise the Pulse link is
    /// kept. Joining the realm that we are in changes nothing.
    pub fn join(&mut self, now: Instant, destination: Destination) {
        if self.realm.destination() != Some(&destination) {
            self.change_realm(now, Some(destination));
        }
    }

    /// Leaves the realm. We neither see nor are seen until the next [`Self::join`].
    pub fn leave(&mut self, now: Instant) {
        self.change_realm(now, None);
    }

    fn change_realm(&mut self, now: Instant, destination: Option<Destination>) {
        let had_realm = self.realm.destination().is_some();
        let rooms = destination.as_ref().and_then(|destination| destination.rooms.clone());
        self.realm.set(destination);
        self.rooms.set_realm(now, None);
        self.follow_realm(now);
        self.route(now);
        if had_realm {
            self.scenes.handle_realm_left();
            // Whoever remains is in both realms: under an override, or in an attached room.
            for peer in self.roster.peers() {
                peer.profile()
                    .inspect(|profile| self.scenes.handle_profile(peer.address(), profile));
                self.scene_feed.handle_visibility(peer, &mut self.scenes);
            }
            self.route(now);
        }
        self.rooms.set_realm(now, rooms);
        self.session_state.retry();
        self.follow_session(now);
        self.follow_realm(now);
        self.place_host();
        self.route(now);
    }

    /// Puts the host back into the scenes, which forget its place on a change of realm.
    pub(super) fn place_host(&mut self) {
        let avatar = self.session.outbound().state().map(|state| state.position);
        if let Some(position) = self.server_position.or(avatar).filter(|_| self.realm.is_known()) {
            self.scenes.handle_host_move(position);
        }
    }

    /// Tells Pulse, the rooms and the scenes what the realm and the settings now add up to.
    pub(super) fn follow_realm(&mut self, now: Instant) {
        let Self { settings, realm, session, rooms, scenes, .. } = self;
        realm.handle_scenes(scenes.parcel_scenes());
        settings.set_discovered_server(realm.pulse_server());
        let knows_server = settings.names_pulse_server() || !realm.may_name_server();
        let server = (settings.pulse_enabled() && knows_server).then(|| settings.pulse_endpoint());
        session.set_endpoint(now, server);
        session.set_realm(
            now,
            realm.pulse_realm(settings.pulse_realm()).filter(|_| !rooms.is_offline()),
        );

        // Where Pulse alone forms the islands, giving up on it would cost the rooms too.
        session.set_required(now, rooms.lacks_island());

        rooms.set_livekit_enabled(now, settings.livekit_enabled());
        rooms.set_archipelago_enabled(now, settings.archipelago_enabled());
        let public = self.uses_public_gatekeeper.then(|| settings.dclenv().gatekeeper_url());
        let chosen = self.gatekeeper.clone().or_else(|| public?.parse().ok());
        rooms.set_gatekeeper(now, chosen.or_else(|| realm.gatekeeper()));

        let service = match &self.profile_source {
            ProfileSource::Realm => realm.info().and_then(RealmInfo::profile_service),
            ProfileSource::Service(service) => Some(service),
            ProfileSource::Application => None,
        };
        if rooms.set_profile_service(service) {
            self.profiles.handle_service_change(service.is_some());
        }

        if let Some(info) = realm.for_scenes(rooms.realm_room_name()) {
            scenes.handle_realm(info);
        }
    }
}

/// The session.
impl Client {
    /// Leaves every room until [`Self::release_hold`], as while loading. Pulse stays.
    pub fn hold(&mut self, now: Instant) {
        self.rooms.hold(now);
        self.route(now);
    }

    /// Ends a [hold](Self::hold).
    pub fn release_hold(&mut self, now: Instant) {
        self.rooms.release_hold(now);
        self.route(now);
    }

    /// Tries again, at once, whatever has given up or is waiting to retry, also after a kick or a
    /// ban. It never takes the session from another device.
    pub fn retry(&mut self, now: Instant) {
        self.session_state.retry();
        self.follow_session(now);
        self.session.retry(now);
        self.rooms.retry(now);
        self.route(now);
    }

    /// Says that the application is back in the foreground. For 30 s, one report that the wallet
    /// signed in elsewhere is taken for our own stale connection, and both transports reconnect.
    /// A session that has already ended stays so.
    pub fn handle_foreground(&mut self, now: Instant) {
        self.session_state.handle_foreground(now);
    }

    /// [`Self::handle_foreground`], [`Self::retry`] and [`Self::release_hold`] together.
    pub fn resume(&mut self, now: Instant) {
        self.handle_foreground(now);
        self.retry(now);
        self.release_hold(now);
    }

    /// Connects again after any [`Event::SessionEnded`]. If the wallet had signed in elsewhere,
    /// this ends the session there, so call it only when the user asks.
    pub fn reclaim_session(&mut self, now: Instant) {
        self.session_state.reclaim();
        self.retry(now);
    }

    /// Takes one transport's word that we were sent away. `news` is how that transport put it.
    pub(super) fn handle_session_end(&mut self, now: Instant, end: SessionEnd, news: Event) {
        let verdict = self.session_state.judge(now, &end);
        // Rooms that reconnect at once have not stopped.
        if !matches!((&verdict, &news), (Verdict::Reconnect, Event::Room(_))) {
            self.events.push(news);
        }
        match verdict {
            Verdict::End => self.events.push(Event::SessionEnded(end)),
            // Neither old connection may stay, or the other's report would end the session after all.
            Verdict::Reconnect => self.set_halted(now, true),
            Verdict::AlreadyEnded => {}
        }
        self.follow_session(now);
    }

    /// Stops or starts both transports, as the session now stands.
    pub(super) fn follow_session(&mut self, now: Instant) {
        self.set_halted(now, self.session_state.end().is_some());
    }

    fn set_halted(&mut self, now: Instant, is_halted: bool) {
        self.session.set_halted(now, is_halted);
        self.rooms.set_halted(now, is_halted);
    }
}
