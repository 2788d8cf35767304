//! One player entity of one scene: who should be on it, and what the scene was last told.
//!
//! A batch is the difference between the two. That folds any number of steps into a bounded batch.

use std::collections::VecDeque;
use std::sync::Arc;

use super::components::{AvatarEmoteCommand, Component, Transform};
use super::crdt::{Entity, Message};
use super::emote::{EmoteLog, write_commands};
use super::player::{EncodedProfile, Place};

#[derive(Clone, Debug)]
pub(super) struct Occupant {
    pub(super) profile: Arc<EncodedProfile>,
    /// Relative to the scene. The host has none: its Transform belongs to the engine.
    pub(super) place: Option<Place>,
}

#[derive(Clone, Debug)]
pub(super) struct Slot {
    /// The entity that the scene last heard of.
    entity: Entity,
    /// The last occupant that it heard of, even if they have left.
    told: Option<Occupant>,
    stay: Stay,
    wanted: Option<Occupant>,
    pub(super) emotes: EmoteLog,
    /// For the three components of a profile, then the Transform. They never restart.
    timestamps: [u32; 4],
}

/// Where the stay of the `told` occupant stands.
#[derive(Clone, Debug, PartialEq)]
enum Stay {
    Over,
    Lasting,
    /// It is over but the scene has yet to hear so, and of these last emotes.
    Ending(VecDeque<AvatarEmoteCommand>),
}

const TRANSFORM: usize = 3;

impl Slot {
    pub(super) fn new(entity: Entity) -> Self {
        Self {
            entity,
            told: None,
            stay: Stay::Over,
            wanted: None,
            emotes: EmoteLog::default(),
            timestamps: [0; 4],
        }
    }

    pub(super) fn occupant(&self) -> Option<&Occupant> {
        self.wanted.as_ref()
    }

    /// The occupant's entity. A new holder gets a new version, or they would inherit emotes.
    pub(super) fn entity(&self) -> Entity {
        let has_changed_hands = (self.told.as_ref().zip(self.wanted.as_ref()))
            .is_some_and(|(told, wanted)| told.profile.address != wanted.profile.address);
        let is_raised = has_changed_hands && self.entity != Entity::HOST;
        Entity::new(self.entity.number(), self.entity.version().wrapping_add(is_raised.into()))
    }

    pub(super) fn set(&mut self, profile: &Arc<EncodedProfile>, place: Option<Place>) {
        match &mut self.wanted {
            Some(occupant) if Arc::ptr_eq(&occupant.profile, profile) => occupant.place = place,
            wanted => *wanted = Some(Occupant { profile: Arc::clone(profile), place }),
        }
    }

    pub(super) fn vacate(&mut self) {
        self.wanted = None;
        let emotes = self.emotes.vacate();
        if self.stay == Stay::Lasting {
            self.stay = Stay::Ending(emotes);
        }
    }

    /// Writes the deletes of a stay that has ended. Puts in their place would fire no event.
    pub(super) fn write_leave(&mut self, batch: &mut Vec<u8>) {
        let Stay::Ending(emotes) = &mut self.stay else { return };
        let entity = self.entity;
        write_commands(entity, emotes, batch);
        self.stay = Stay::Over;
        let has_transform = self.told.as_ref().is_some_and(|told| told.place.is_some());
        let components =
            EncodedProfile::IDS.into_iter().chain(has_transform.then_some(Transform::ID));
        for (component, timestamp) in components.zip(&mut self.timestamps) {
            Message::Delete { entity, component, timestamp: next(timestamp) }.encode(batch);
        }
    }

    /// Writes all of a new occupant, or what has changed about a known one.
    pub(super) fn write_changes(&mut self, batch: &mut Vec<u8>) {
        let Some(wanted) = &self.wanted else { return };
        let entity = self.entity();
        let known = self.told.as_ref().filter(|_| self.stay == Stay::Lasting);
        let mut put = |index: usize, component, data: &[u8]| {
            let timestamp = next(&mut self.timestamps[index]);
            Message::Put { entity, component, timestamp, data }.encode(batch);
        };
        if known.is_none_or(|known| !Arc::ptr_eq(&known.profile, &wanted.profile)) {
            for (index, data) in wanted.profile.components.iter().enumerate() {
                if known.is_none_or(|known| known.profile.components[index] != *data) {
                    put(index, EncodedProfile::IDS[index], data);
                }
            }
        }
        let has_moved = known.is_none_or(|known| known.place != wanted.place);
        if let Some(Place { position, yaw }) = wanted.place.filter(|_| has_moved) {
            put(TRANSFORM, Transform::ID, &Transform::upright(position, yaw).to_bytes());
        }
        self.emotes.write(entity, batch);
        (self.entity, self.told, self.stay) = (entity, Some(wanted.clone()), Stay::Lasting);
    }
}

pub(super) fn next(timestamp: &mut u32) -> u32 {
    *timestamp = timestamp.saturating_add(1);
    *timestamp
}
