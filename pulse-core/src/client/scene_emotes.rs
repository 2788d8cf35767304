//! Tells the scenes of emotes: what the network leaves out, and when our own ends.

use std::collections::BTreeMap;

use crate::avatar::ClipLength;
use crate::roster::{Peer, Roster};
use crate::scene::Scenes;
use crate::{Address, Emote, EmoteEnd, Instant};

/// How many clips the application can describe. One more makes room by forgetting another.
const MAX_CLIPS: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct SceneEmotes {
    /// Whether each clip loops, as the application has said.
    looping: BTreeMap<String, bool>,
    /// The host, and the start and length of its emote.
    own: Option<(Address, Instant, ClipLength)>,
}

impl SceneEmotes {
    pub(super) fn start_own(
        &mut self,
        now: Instant,
        host: Address,
        emote: &Emote,
        scenes: &mut Scenes,
    ) {
        self.handle_timeout(now, scenes);
        let length = emote.clone().announced().length;
        scenes.handle_emote_start(host, emote, length == ClipLength::Loop);
        self.own = Some((host, now, length));
    }

    pub(super) fn stop_own(&mut self, now: Instant, scenes: &mut Scenes) {
        if let Some((host, since, length)) = self.own.take() {
            scenes.handle_emote_end(host, EmoteEnd::after(now - since, length));
        }
    }

    pub(super) fn start_remote(&self, address: Address, emote: &Emote, scenes: &mut Scenes) {
        scenes.handle_emote_start(address, emote, self.is_looping(emote).unwrap_or(false));
    }

    /// Passes on what has become known of a peer's emote since its start.
    pub(super) fn update_remote(&self, peer: &Peer, scenes: &mut Scenes) {
        if let Some(emote) = peer.emote()
            && let Some(looping) = self.is_looping(emote)
        {
            scenes.handle_emote_looping(peer.address(), emote.id(), looping);
        }
    }

    pub(super) fn describe(
        &mut self,
        id: &str,
        looping: bool,
        roster: &Roster,
        scenes: &mut Scenes,
    ) {
        if id.len() > Emote::MAX_ID_BYTES || self.looping.get(id) == Some(&looping) {
            return;
        }
        if self.looping.len() == MAX_CLIPS {
            self.looping.pop_first();
        }
        self.looping.insert(id.to_owned(), looping);
        roster.peers().for_each(|peer| self.update_remote(peer, scenes));
    }

    pub(super) fn handle_timeout(&mut self, now: Instant, scenes: &mut Scenes) {
        if self.poll_timeout().is_some_and(|end| end <= now) {
            self.stop_own(now, scenes);
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let (_, since, ClipLength::Once(length)) = self.own? else { return None };
        Some(since + length)
    }

    /// The performer knows best, since a scene may loop a clip that otherwise plays once.
    fn is_looping(&self, emote: &Emote) -> Option<bool> {
        emote.is_looping().or_else(|| self.looping.get(emote.id()).copied())
    }
}
