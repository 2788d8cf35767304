//! One running scene: its player entities, and the queue for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::crdt::Entity;
use super::emote::EmoteChange;
use super::event::Events;
use super::player::{EncodedProfile, Place, Player};
use super::realm_feed::RealmFeed;
use super::slot::{Occupant, Slot};
use super::{Presence, SceneEvent, Scenes, Scope};
use crate::Address;

const FIRST_NUMBER: u16 = 32;

#[derive(Clone, Copy, Debug)]
enum Seat {
    Slot(usize),
    Waiting { ticket: u64 },
}

#[derive(Clone, Debug)]
pub(super) struct RunningScene {
    pub(super) id: String,
    pub(super) scope: Scope,
    pub(super) host: Slot,
    pub(super) realm: RealmFeed,
    seats: BTreeMap<Address, Seat>,
    /// As many as were ever in use at once.
    slots: Vec<Slot>,
    free: BTreeSet<usize>,
    changed: SlotSet,
    waiting: BTreeMap<u64, Occupant>,
    next_ticket: u64,
}

impl RunningScene {
    pub(super) fn new(id: String, scope: Scope) -> Self {
        Self {
            id,
            scope,
            host: Slot::new(Entity::HOST),
            realm: RealmFeed::default(),
            seats: BTreeMap::new(),
            slots: Vec::new(),
            free: BTreeSet::new(),
            changed: SlotSet::default(),
            waiting: BTreeMap::new(),
            next_ticket: 0,
        }
    }

    pub(super) fn set_host(&mut self, profile: &Arc<EncodedProfile>) {
        if self.host.occupant().is_some_and(|host| host.profile.address != profile.address) {
            self.host.vacate();
        }
        self.host.set(profile, None);
    }

    /// Lets a player in, moves them or lets them out, as what is known of them demands.
    pub(super) fn observe(&mut self, address: Address, player: &Player, events: &mut Events) {
        let inside = player.place.filter(|&(parcel, _)| self.scope.covers(parcel));
        let (Some(profile), Some((_, Place { position: [x, y, z], yaw }))) =
            (&player.profile, inside)
        else {
            return self.remove(address, events);
        };
        let [origin_x, origin_z] = self.scope.base.origin();
        let place = Some(Place { position: [x - origin_x, y, z - origin_z], yaw });
        let occupant = || Occupant { profile: Arc::clone(profile), place };
        match self.seats.get(&address) {
            Some(&Seat::Slot(index)) => self.edit(index).set(profile, place),
            Some(&Seat::Waiting { ticket }) => drop(self.waiting.insert(ticket, occupant())),
            None => self.admit(occupant(), events),
        }
    }

    pub(super) fn remove(&mut self, address: Address, events: &mut Events) {
        match self.seats.remove(&address) {
            Some(Seat::Slot(index)) => {
                self.edit(index).vacate();
                self.free.insert(index);
                events.push(SceneEvent::Left { scene: self.id.clone(), address });
                if let Some((_, first)) = self.waiting.pop_first() {
                    self.admit(first, events);
                }
            }
            Some(Seat::Waiting { ticket }) => drop(self.waiting.remove(&ticket)),
            None => {}
        }
    }

    pub(super) fn remove_all(&mut self, events: &mut Events) {
        self.waiting.clear();
        for index in 0..self.slots.len() {
            if let Some(occupant) = self.slots[index].occupant() {
                self.remove(occupant.profile.address, events);
            }
        }
        self.seats.clear();
    }

    pub(super) fn emote(&mut self, address: Address, change: EmoteChange<'_>) {
        if let Some(&Seat::Slot(index)) = self.seats.get(&address) {
            self.edit(index).emotes.apply(change);
        }
    }

    /// `None` for a player who is neither in the scene nor in its queue.
    pub(super) fn presence(&self, address: Address) -> Option<Presence> {
        Some(match *self.seats.get(&address)? {
            Seat::Slot(index) => Presence::Present(self.slots[index].entity()),
            Seat::Waiting { .. } => Presence::Waiting,
        })
    }

    pub(super) fn players(&self) -> impl Iterator<Item = (Address, Entity)> {
        self.slots.iter().filter_map(|slot| Some((slot.occupant()?.profile.address, slot.entity())))
    }

    pub(super) fn write_batch(&mut self, batch: &mut Vec<u8>) {
        self.host.write_leave(batch);
        self.host.write_changes(batch);
        let changed = std::mem::take(&mut self.changed);
        changed.indices().for_each(|index| self.slots[index].write_leave(batch));
        changed.indices().for_each(|index| self.slots[index].write_changes(batch));
        // Last, because a scene that hears of its room expects the players to be there.
        self.realm.write(batch);
    }

    fn admit(&mut self, occupant: Occupant, events: &mut Events) {
        let (scene, address) = (self.id.clone(), occupant.profile.address);
        let index = self.free.pop_first().unwrap_or(self.slots.len());
        if index == Scenes::PLAYERS_PER_SCENE {
            if self.waiting.is_empty() {
                events.push(SceneEvent::Overflow { scene, address });
            }
            self.next_ticket += 1;
            self.seats.insert(address, Seat::Waiting { ticket: self.next_ticket });
            self.waiting.insert(self.next_ticket, occupant);
            return;
        }
        if index == self.slots.len() {
            self.slots.push(Slot::new(Entity::new(FIRST_NUMBER + index as u16, 0)));
        }
        self.seats.insert(address, Seat::Slot(index));
        self.edit(index).set(&occupant.profile, occupant.place);
        events.push(SceneEvent::Entered { scene, address, entity: self.slots[index].entity() });
    }

    fn edit(&mut self, index: usize) -> &mut Slot {
        self.changed.insert(index);
        &mut self.slots[index]
    }
}

/// A bit for each slot.
#[derive(Clone, Copy, Debug, Default)]
struct SlotSet([u64; Scenes::PLAYERS_PER_SCENE.div_ceil(64)]);

impl SlotSet {
    fn insert(&mut self, index: usize) {
        self.0[index / 64] |= 1 << (index % 64);
    }

    fn indices(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let (at, word) = self.0.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
            let bit = word.trailing_zeros() as usize;
            *word &= *word - 1;
            Some(at * 64 + bit)
        })
    }
}
