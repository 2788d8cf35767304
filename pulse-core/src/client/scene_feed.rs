//! Tells the scenes where the peers are, no sooner than they need to know.
//!
//! Who is in a scene changes only when a player crosses into another parcel, so that is told at
//! once. Any other step matters only to the next batch, and only if a scene sees the player.

use crate::roster::{Peer, Roster};
use crate::scene::Scenes;
use crate::{AvatarState, Parcel};

/// What the scenes know of the peer in one slot of the roster.
#[derive(Clone, Copy, Debug)]
struct Known {
    /// The south-west corner of their parcel. Not a number without one, so that nothing is inside.
    corner: [f32; 2],
    is_seen: bool,
    /// The slot is in [`SceneFeed::moved`].
    has_moved: bool,
}

impl Known {
    const NOWHERE: Self = Self { corner: [f32::NAN; 2], is_seen: false, has_moved: false };

    #[inline]
    fn contains(&self, state: &AvatarState) -> bool {
        let ([x, _, z], [west, south]) = (state.position, self.corner);
        x >= west && x < west + Parcel::SIZE && z >= south && z < south + Parcel::SIZE
    }
}

#[derive(Debug, Default)]
pub(super) struct SceneFeed {
    known: Vec<Known>,
    /// The slots of the seen peers who have moved since the last batch.
    moved: Vec<u32>,
}

impl SceneFeed {
    /// Returns whether the scenes were told at once, so may have news.
    #[inline]
    pub(super) fn handle_move(&mut self, peer: &Peer, scenes: &mut Scenes) -> bool {
        match (self.known.get_mut(peer.slot()), peer.state()) {
            (Some(known), Some(state)) if known.contains(state) => {
                if known.is_seen && !std::mem::replace(&mut known.has_moved, true) {
                    self.moved.push(peer.slot() as u32);
                }
                false
            }
            _ => {
                self.place(peer, scenes);
                true
            }
        }
    }

    /// Tells the scenes at once where a peer is, or that nobody knows.
    #[inline(never)]
    pub(super) fn place(&mut self, peer: &Peer, scenes: &mut Scenes) {
        let mut parcel = None;
        match peer.state() {
            Some(state) => {
                scenes.handle_move(peer.address(), state.position, state.yaw);
                parcel = Parcel::containing(state.position[0], state.position[2]);
            }
            None => scenes.handle_position_lost(peer.address()),
        }
        self.known_mut(peer).corner = parcel.map_or(Known::NOWHERE.corner, Parcel::origin);
    }

    /// A peer has entered or left a scene, or has just been given its slot.
    pub(super) fn handle_visibility(&mut self, peer: &Peer, scenes: &mut Scenes) {
        self.known_mut(peer).is_seen = scenes.sees(peer.address());
        self.place(peer, scenes);
    }

    /// Tells the scenes of the steps that were held back.
    pub(super) fn flush(&mut self, roster: &Roster, scenes: &mut Scenes) {
        for slot in self.moved.drain(..).map(|slot| slot as usize) {
            self.known[slot].has_moved = false;
            if let Some((peer, state)) =
                roster.peer_in_slot(slot).and_then(|peer| Some((peer, peer.state()?)))
            {
                scenes.handle_move(peer.address(), state.position, state.yaw);
            }
        }
    }

    fn known_mut(&mut self, peer: &Peer) -> &mut Known {
        if self.known.len() <= peer.slot() {
            self.known.resize(peer.slot() + 1, Known::NOWHERE);
            // Every slot fits, so that no step allocates.
            self.moved.reserve(self.known.len() - self.moved.len());
        }
        &mut self.known[peer.slot()]
    }
}
