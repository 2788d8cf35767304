//! The visibility machine: it follows the host, and shows players to the scenes that may see them.

use std::collections::BTreeMap;
use std::sync::Arc;

use pulse_quant::wrap_degrees;

use super::components::RealmInfo;
use super::crdt::Entity;
use super::emote::EmoteChange;
use super::event::Events;
use super::player::{EncodedProfile, Place, Player, parcel_under};
use super::running::RunningScene;
use super::{CurrentScene, Presence, SceneEvent, Scope};
use crate::profile::Profile;
use crate::{Address, Emote, EmoteEnd, Parcel};

/// All running scenes and the players in them. See the [module](super) for an example.
#[derive(Clone, Debug, Default)]
pub struct Scenes {
    host: Option<Arc<EncodedProfile>>,
    host_parcel: Option<Parcel>,
    realm: Option<RealmInfo>,
    players: BTreeMap<Address, Player>,
    players_met: u64,
    refused: u64,
    /// The scenes that see remote players are kept apart, so that a step visits no other.
    current: Option<RunningScene>,
    global: Vec<RunningScene>,
    dormant: BTreeMap<String, RunningScene>,
    /// The ids of the scenes on each parcel, the newest last.
    claims: BTreeMap<Parcel, Vec<String>>,
    events: Events,
}

impl Scenes {
    /// How many remote players a scene can see. Others wait in order of arrival.
    pub const PLAYERS_PER_SCENE: usize = 224;
    /// How many remote players are followed. Reports of others count as [`Self::refused_reports`].
    pub const MAX_PLAYERS: usize = 16_384;
    /// How many events wait to be polled. The oldest then count as [`Self::dropped_events`].
    pub const MAX_EVENTS: usize = 16_384;

    /// Starts a scene, or reloads the one of this id. Its first batch is its initial state.
    ///
    /// Where scenes overlap, as during a redeployment, the parcel belongs to the newer one.
    pub fn start(&mut self, id: impl Into<String>, scope: Scope) {
        let mut scene = RunningScene::new(id.into(), scope);
        let before = self.current_key();
        let replaced = self.take(&scene.id);
        if let Some(host) = &self.host {
            scene.set_host(host);
        }
        if let Some(realm) = &self.realm {
            scene.realm.set_realm(realm);
        }
        for &parcel in scene.scope.parcels.iter().flatten() {
            self.claims.entry(parcel).or_default().push(scene.id.clone());
        }
        // The room outlives a reload, unless the scene has moved from under the host.
        let keeps_room = replaced.is_some_and(|old| old.realm.is_connected());
        let has_room = scene.scope.is_global() || self.scene_under_host() == Some(&scene.id);
        scene.realm.set_connected(keeps_room && has_room);
        if scene.scope.is_global() {
            self.populate(&mut scene);
            self.global.push(scene);
        } else {
            self.dormant.insert(scene.id.clone(), scene);
        }
        self.follow_host(before);
    }

    /// Forgets a scene and whatever it had yet to hear. Returns whether it was running.
    pub fn stop(&mut self, id: &str) -> bool {
        let before = self.current_key();
        let was_running = self.take(id).is_some();
        self.follow_host(before);
        was_running
    }

    /// Says who the host is, or that their profile changed.
    pub fn handle_host(&mut self, address: Address, profile: &Profile) {
        self.handle_gone(address);
        let profile = EncodedProfile::new(address, profile);
        self.all_mut().for_each(|scene| scene.set_host(&profile));
        self.host = Some(profile);
    }

    /// Says where the host is, in world metres. A position that is not finite is ignored.
    pub fn handle_host_move(&mut self, position: [f32; 3]) {
        let parcel = parcel_under(position);
        if parcel.is_some() && parcel != self.host_parcel {
            self.host_parcel = parcel;
            if self.scene_under_host() != self.current.as_ref().map(|scene| &scene.id) {
                self.follow_host(self.current_key());
            }
        }
    }

    /// Says what a remote player looks like.
    pub fn handle_profile(&mut self, address: Address, profile: &Profile) {
        self.update(address, |player| player.profile = Some(EncodedProfile::new(address, profile)));
    }

    /// Says where a remote player is, in world metres, and their heading in degrees. A position
    /// that is not finite is ignored. Allocates nothing unless the player enters or leaves.
    pub fn handle_move(&mut self, address: Address, position: [f32; 3], yaw: f32) {
        if let Some(parcel) = parcel_under(position) {
            let place = Place { position, yaw: wrap_degrees(yaw) };
            self.update(address, |player| player.place = Some((parcel, place)));
        }
    }

    /// Says that a remote player's position is no longer known, so that no scene sees them.
    pub fn handle_position_lost(&mut self, address: Address) {
        if self.players.contains_key(&address) {
            self.update(address, |player| player.place = None);
        }
    }

    /// Says that the host or a remote player began an emote, which interrupts their last. Only the
    /// scenes that see the player now hear of it. An id longer than [`Emote::MAX_ID_BYTES`] is ignored.
    pub fn handle_emote_start(&mut self, address: Address, emote: &Emote, looping: bool) {
        if emote.id().len() <= Emote::MAX_ID_BYTES {
            self.tell_emote(address, EmoteChange::Started { emote, looping });
        }
    }

    /// Says how a player's emote ended, to the scenes that heard of its start.
    pub fn handle_emote_end(&mut self, address: Address, end: EmoteEnd) {
        self.tell_emote(address, EmoteChange::Ended(end));
    }

    /// Like [`Self::handle_emote_start`], for an emote without a mask whose end will not be reported.
    pub fn handle_emote(&mut self, address: Address, id: &str, looping: bool) {
        if id.len() <= Emote::MAX_ID_BYTES {
            self.tell_emote(address, EmoteChange::Played { urn: id, looping });
        }
    }

    /// Corrects the loop flag of a player's emote, in whatever the scenes have yet to hear of it.
    pub(crate) fn handle_emote_looping(&mut self, address: Address, id: &str, looping: bool) {
        self.tell_emote(address, EmoteChange::Loops { urn: id, looping });
    }

    /// Says that no room or transport knows this player any more.
    pub fn handle_gone(&mut self, address: Address) {
        self.players.remove(&address);
        for scene in self.current.iter_mut().chain(&mut self.global) {
            scene.remove(address, &mut self.events);
        }
    }

    /// Tells every scene about the realm. The flag for the scene room is filled in for each.
    pub fn handle_realm(&mut self, realm: RealmInfo) {
        self.all_mut().for_each(|scene| scene.realm.set_realm(&realm));
        self.realm = Some(realm);
    }

    /// Says that the host changed realm or signed out. Every remote player leaves and is
    /// forgotten, and no scene is current until the host is placed again.
    pub fn handle_realm_left(&mut self) {
        self.players.clear();
        self.global.iter_mut().for_each(|scene| scene.remove_all(&mut self.events));
        self.host_parcel = None;
        self.follow_host(self.current_key());
    }

    /// Says whether a scene's room can carry data. Only the current scene and global ones have a
    /// room: news of another's is ignored, and a scene that the host leaves is told that it has dropped.
    pub fn handle_scene_room(&mut self, id: &str, is_connected: bool) {
        if let Some(scene) =
            self.current.iter_mut().chain(&mut self.global).find(|scene| scene.id == id)
        {
            scene.realm.set_connected(is_connected);
        }
    }

    /// Appends to `batch` what a scene has yet to hear, and returns whether there was anything.
    ///
    /// However long it has not been polled, a scene gets only the net change: leaves first, then
    /// one Transform for each player who moved.
    pub fn poll_batch(&mut self, id: &str, batch: &mut Vec<u8>) -> bool {
        let length = batch.len();
        let watching = self.current.iter_mut().chain(&mut self.global).find(|scene| scene.id == id);
        if let Some(scene) = watching.or_else(|| self.dormant.get_mut(id)) {
            scene.write_batch(batch);
        }
        batch.len() > length
    }

    /// The next event. Batches do not depend on events being polled.
    pub fn poll_event(&mut self) -> Option<SceneEvent> {
        self.events.pop()
    }

    /// The parcel scene that the host stands in, whose room the client should hold.
    pub fn current(&self) -> Option<CurrentScene<'_>> {
        self.current.as_ref().map(|scene| CurrentScene { id: &scene.id, base: scene.scope.base })
    }

    /// The remote players that a scene sees, by entity number.
    pub fn players<'a>(&'a self, id: &str) -> impl Iterator<Item = (Address, Entity)> + use<'a> {
        self.find(id).into_iter().flat_map(RunningScene::players)
    }

    /// Whether a scene sees a player, and if not, why.
    pub fn presence(&self, id: &str, address: Address) -> Presence {
        let Some(scene) = self.find(id) else { return Presence::NotRunning };
        if self.is_host(address) {
            return Presence::Present(Entity::HOST);
        }
        let place = self.players.get(&address).and_then(|player| player.place);
        scene.presence(address).unwrap_or(match place {
            None => Presence::NoPosition,
            Some((parcel, _)) if !scene.scope.covers(parcel) => Presence::Outside,
            Some(_) if self.dormant.contains_key(id) => Presence::NotCurrent,
            Some(_) => Presence::NoProfile,
        })
    }

    /// How many events were discarded because nobody polled them.
    pub fn dropped_events(&self) -> u64 {
        self.events.dropped
    }

    /// How many reports were about a player beyond [`Self::MAX_PLAYERS`].
    pub fn refused_reports(&self) -> u64 {
        self.refused
    }

    /// Whether any scene has an entity for this remote player.
    pub(crate) fn sees(&self, address: Address) -> bool {
        let mut scenes = self.current.iter().chain(&self.global);
        scenes.any(|scene| matches!(scene.presence(address), Some(Presence::Present(_))))
    }

    /// The ids of the running scenes that have parcels.
    pub(crate) fn parcel_scenes(&self) -> impl Iterator<Item = &str> {
        self.current.iter().chain(self.dormant.values()).map(|scene| scene.id.as_str())
    }

    fn tell_emote(&mut self, address: Address, change: EmoteChange<'_>) {
        if self.is_host(address) {
            self.all_mut().for_each(|scene| scene.host.emotes.apply(change));
        }
        for scene in self.current.iter_mut().chain(&mut self.global) {
            scene.emote(address, change);
        }
    }

    fn is_host(&self, address: Address) -> bool {
        self.host.as_ref().is_some_and(|host| host.address == address)
    }

    fn update(&mut self, address: Address, change: impl FnOnce(&mut Player)) {
        if self.is_host(address) {
            return;
        }
        if self.players.len() == Self::MAX_PLAYERS && !self.players.contains_key(&address) {
            self.refused += 1;
            return;
        }
        let player = self.players.entry(address).or_insert_with(|| {
            self.players_met += 1;
            Player { arrival_order: self.players_met, ..Player::default() }
        });
        change(player);
        for scene in self.current.iter_mut().chain(&mut self.global) {
            scene.observe(address, player, &mut self.events);
        }
    }

    fn find(&self, id: &str) -> Option<&RunningScene> {
        let watching = self.current.iter().chain(&self.global).find(|scene| scene.id == id);
        watching.or_else(|| self.dormant.get(id))
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut RunningScene> {
        self.current.iter_mut().chain(&mut self.global).chain(self.dormant.values_mut())
    }

    /// Removes a scene from wherever it is kept, with its claims.
    fn take(&mut self, id: &str) -> Option<RunningScene> {
        let scene = (self.current.take_if(|scene| scene.id == id))
            .or_else(|| self.global.extract_if(.., |scene| scene.id == id).next())
            .or_else(|| self.dormant.remove(id))?;
        for parcel in scene.scope.parcels.iter().flatten() {
            let claims = self.claims.entry(*parcel).or_default();
            claims.retain(|claim| claim != id);
            if claims.is_empty() {
                self.claims.remove(parcel);
            }
        }
        Some(scene)
    }

    fn scene_under_host(&self) -> Option<&String> {
        self.claims.get(&self.host_parcel?)?.last()
    }

    fn current_key(&self) -> Option<(String, Parcel)> {
        self.current().map(|scene| (scene.id.to_owned(), scene.base))
    }

    /// Makes the scene under the host the current one, and reports it if it differs from `before`.
    fn follow_host(&mut self, before: Option<(String, Parcel)>) {
        let wanted = self.scene_under_host().cloned();
        if let Some(mut left) = self.current.take_if(|scene| Some(&scene.id) != wanted.as_ref()) {
            left.remove_all(&mut self.events);
            left.realm.set_connected(false);
            self.dormant.insert(left.id.clone(), left);
        }
        let entered = wanted.as_ref().and_then(|id| self.dormant.remove(id));
        let after = entered.as_ref().or(self.current.as_ref());
        if before != after.map(|scene| (scene.id.clone(), scene.scope.base)) {
            self.events.push(SceneEvent::CurrentChanged { scene: wanted });
        }
        if let Some(mut scene) = entered {
            self.populate(&mut scene);
            self.current = Some(scene);
        }
    }

    fn populate(&mut self, scene: &mut RunningScene) {
        let is_inside = |player: &Player| player.place.is_some_and(|at| scene.scope.covers(at.0));
        let mut inside: Vec<_> =
            self.players.iter().filter(|(_, known)| is_inside(known)).collect();
        inside.sort_unstable_by_key(|(_, player)| player.arrival_order);
        for (&address, player) in inside {
            scene.observe(address, player, &mut self.events);
        }
    }
}
