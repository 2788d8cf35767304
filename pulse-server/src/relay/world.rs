//! One shard's copy of every placed avatar, its own or not. It stands still for a whole tick.

use super::Slot;
use super::avatar::Avatar;
use super::registry::{Entry, Registry};
use super::space::{Cell, Realm, RealmId, Realms, Space, distance_squared};

/// A longer move within one tick, in metres, is treated like a teleport.
pub(super) const JUMP: f32 = 16.0;

/// The little that is needed to tell whether an avatar calls for a message.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spot {
    pub(super) ground: [f32; 2],
    /// The low half of its version.
    pub(super) version: u32,
    pub(super) parcel_index: i32,
    /// 0 if the slot has no placed avatar.
    pub(super) realm: RealmId,
    /// The latest tick at which it came, or had an event or a new profile.
    pub(super) news_at: u64,
}

impl Spot {
    #[inline]
    pub(super) fn cell(&self) -> Cell {
        Cell::at(self.realm, self.ground)
    }
}

#[derive(Debug)]
pub(super) struct Subject {
    pub(super) avatar: Avatar,
    serial: u64,
    realm: Realm,
    /// The ticks at which it came into this slot, and at which its profile last changed.
    pub(super) came_at: u64,
    pub(super) profile_at: u64,
}

#[derive(Debug, Default)]
pub(super) struct World {
    pub(super) spots: Vec<Spot>,
    subjects: Vec<Option<Subject>>,
    /// For each slot, the latest tick at which its avatar changed in any way.
    changed_at: Vec<u64>,
    pub(super) space: Space,
    /// The avatars that did more than walk in this tick: they came, went, jumped or had news. Sorted.
    pub(super) notable: Vec<Slot>,
    /// The registry's stamp at the last copy.
    seen: u64,
}

impl World {
    #[inline]
    pub(super) fn spot(&self, slot: Slot) -> &Spot {
        &self.spots[usize::from(slot)]
    }

    #[inline]
    pub(super) fn subject(&self, slot: Slot) -> Option<&Subject> {
        self.subjects[usize::from(slot)].as_ref()
    }

    /// Copies what has changed. [`index`](Self::index) must follow, and needs no lock.
    pub(super) fn copy(&mut self, tick: u64, registry: &Registry, realms: &mut Realms) {
        self.spots.resize(registry.slots(), Spot::default());
        self.subjects.resize_with(registry.slots(), || None);
        self.changed_at.resize(registry.slots(), 0);
        self.notable.clear();
        for (slot, entry) in registry.changes(&mut self.seen) {
            let index = usize::from(slot);
            let before = self.spots[index];
            let after = self.copy_subject(index, entry, tick, realms).unwrap_or_default();
            (self.spots[index], self.changed_at[index]) = (after, tick);
            if before.cell() != after.cell() {
                self.space.remove(before.cell(), slot, tick);
                if after.realm != 0 {
                    self.space.insert(after.cell(), slot);
                }
            }
            let jumped = distance_squared(before.ground, after.ground) > JUMP * JUMP;
            if jumped || after.news_at == tick || before.realm != after.realm {
                self.notable.push(slot);
            }
        }
    }

    fn copy_subject(
        &mut self,
        index: usize,
        entry: &Entry,
        tick: u64,
        realms: &mut Realms,
    ) -> Option<Spot> {
        let (held, mut news_at) = (&mut self.subjects[index], self.spots[index].news_at);
        held.take_if(|subject| subject.serial != entry.serial || entry.avatar.is_none());
        let avatar = entry.avatar.as_ref()?;
        let subject = if let Some(subject) = held {
            if subject.avatar.profile_version != avatar.profile_version {
                (subject.profile_at, news_at) = (tick, tick);
            }
            if subject.avatar.catch_up_with(avatar) {
                (subject.realm, news_at) = (realms.get(avatar.realm()?)?, tick);
            }
            subject
        } else {
            let (realm, serial) = (realms.get(avatar.realm()?)?, entry.serial);
            news_at = tick;
            held.insert(Subject {
                avatar: avatar.clone(),
                serial,
                realm,
                came_at: tick,
                profile_at: 0,
            })
        };
        Some(Spot {
            ground: avatar.ground,
            version: avatar.latest.version as u32,
            parcel_index: avatar.latest.codes.parcel_index(),
            realm: subject.realm.id,
            news_at,
        })
    }

    pub(super) fn index(&mut self, tick: u64) {
        let (spots, changed_at) = (&self.spots, &self.changed_at);
        self.space.refresh(tick, |slot| {
            (spots[usize::from(slot)].ground, changed_at[usize::from(slot)] == tick)
        });
    }
}
