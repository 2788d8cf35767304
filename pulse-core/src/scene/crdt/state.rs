//! The conflict rules, as a scene's SDK applies them.

use std::collections::{BTreeMap, VecDeque};

use super::{CrdtError, Entity, Message, decode};
use crate::scene::components::{AvatarEmoteCommand, Component};

/// What a scene holds after the batches it was given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    registers: BTreeMap<(Entity, u32), Register>,
    sets: BTreeMap<(Entity, u32), Set>,
    /// The highest deleted version of each of the scene's own entity numbers.
    barred: BTreeMap<u16, u16>,
    bytes: usize,
}

/// A delete is a write of `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Register {
    timestamp: u32,
    data: Option<Vec<u8>>,
}

/// Values in the order of their timestamps.
type Set = VecDeque<(u32, Vec<u8>)>;

const FIRST_SCENE_NUMBER: u16 = 512;
/// What an entry is taken to cost besides its data.
const ENTRY_BYTES: usize = 64;

impl State {
    /// About the most memory that a state takes.
    pub const MAX_BYTES: usize = 64 << 20;
    /// How many values a grow-only component keeps: the newest.
    pub const MAX_VALUES: usize = 100;

    /// Applies a whole batch, or on an error none of it. Network messages are about another
    /// machine's entities, and are passed over.
    pub fn apply(&mut self, batch: &[u8]) -> Result<(), CrdtError> {
        let mut growth = batch.len();
        for message in decode(batch) {
            if let Message::Append { component, timestamp, data, .. } = message? {
                rank(component, timestamp, data)?;
            }
            growth = growth.saturating_add(ENTRY_BYTES);
        }
        if growth > Self::MAX_BYTES - self.bytes {
            return Err(CrdtError::StateFull);
        }
        let mut deleted = Vec::new();
        for message in decode(batch).flatten() {
            match message {
                Message::Put { entity, component, timestamp, data } => {
                    self.write(entity, component, timestamp, Some(data));
                }
                Message::Delete { entity, component, timestamp } => {
                    self.write(entity, component, timestamp, None);
                }
                Message::Append { entity, component, timestamp, data } => {
                    self.append(entity, component, rank(component, timestamp, data)?, data);
                }
                Message::DeleteEntity { entity } => deleted.push(entity),
                Message::NetworkPut { .. }
                | Message::NetworkDelete { .. }
                | Message::NetworkDeleteEntity { .. } => {}
            }
        }
        deleted.sort_unstable();
        deleted.dedup();
        deleted.into_iter().for_each(|entity| self.delete(entity));
        Ok(())
    }

    /// The data of a last-writer-wins component.
    pub fn get(&self, entity: Entity, component: u32) -> Option<&[u8]> {
        self.registers.get(&(entity, component))?.data.as_deref()
    }

    /// A last-writer-wins component, decoded. `None` if it is absent or malformed.
    pub fn component<C: Component>(&self, entity: Entity) -> Option<C> {
        C::decode(self.get(entity, C::ID)?).ok()
    }

    /// The timestamp of the winning put or delete.
    pub fn timestamp(&self, entity: Entity, component: u32) -> Option<u32> {
        self.registers.get(&(entity, component)).map(|register| register.timestamp)
    }

    /// The values of a grow-only component, oldest first.
    pub fn values(&self, entity: Entity, component: u32) -> impl Iterator<Item = &[u8]> {
        self.sets.get(&(entity, component)).into_iter().flatten().map(|(_, data)| &data[..])
    }

    /// The entities that hold a last-writer-wins component, by id.
    pub fn holders(&self, component: u32) -> impl Iterator<Item = Entity> {
        let held = self.registers.iter().filter(|(_, register)| register.data.is_some());
        held.filter(move |(key, _)| key.1 == component).map(|(key, _)| key.0)
    }

    fn is_barred(&self, entity: Entity) -> bool {
        self.barred.get(&entity.number()).is_some_and(|&version| entity.version() <= version)
    }

    fn write(&mut self, entity: Entity, component: u32, timestamp: u32, data: Option<&[u8]>) {
        let held = self.registers.get(&(entity, component));
        let held = held.map(|held| strength(held.timestamp, held.data.as_deref()));
        if self.is_barred(entity) || held >= Some(strength(timestamp, data)) {
            return;
        }
        let register = Register { timestamp, data: data.map(Vec::from) };
        self.bytes += register.cost();
        self.bytes -= self.registers.insert((entity, component), register).map_or(0, |r| r.cost());
    }

    fn append(&mut self, entity: Entity, component: u32, rank: u32, data: &[u8]) {
        if self.is_barred(entity) {
            return;
        }
        let set = self.sets.entry((entity, component)).or_default();
        set.insert(set.partition_point(|&(other, _)| other <= rank), (rank, data.to_vec()));
        self.bytes += ENTRY_BYTES + data.len();
        if set.len() > Self::MAX_VALUES {
            self.bytes -= set.pop_front().map_or(0, |(_, data)| ENTRY_BYTES + data.len());
        }
    }

    fn delete(&mut self, entity: Entity) {
        let span = (entity, 0)..=(entity, u32::MAX);
        while let Some((&key, _)) = self.sets.range(span.clone()).next() {
            let values = self.sets.remove(&key).into_iter().flatten();
            self.bytes -= values.map(|(_, data)| ENTRY_BYTES + data.len()).sum::<usize>();
        }
        if entity.number() >= FIRST_SCENE_NUMBER {
            while let Some((&key, _)) = self.registers.range(span.clone()).next() {
                self.bytes -= self.registers.remove(&key).map_or(0, |register| register.cost());
            }
            let version = self.barred.entry(entity.number()).or_default();
            *version = entity.version().max(*version);
            return;
        }
        // A reserved entity lives on, and the scene deletes its components as a writer of its own.
        for (_, register) in self.registers.range_mut(span) {
            if let Some(data) = register.data.take() {
                self.bytes -= data.len();
                register.timestamp = register.timestamp.saturating_add(1);
            }
        }
    }
}

impl Register {
    fn cost(&self) -> usize {
        ENTRY_BYTES + self.data.as_ref().map_or(0, Vec::len)
    }
}

/// The later write wins; then a value over none, the longer value, and the greater.
fn strength(timestamp: u32, data: Option<&[u8]>) -> (u32, Option<(usize, &[u8])>) {
    (timestamp, data.map(|data| (data.len(), data)))
}

/// Emotes are ordered by the timestamp inside them.
fn rank(component: u32, timestamp: u32, data: &[u8]) -> Result<u32, CrdtError> {
    match component {
        AvatarEmoteCommand::ID => Ok(AvatarEmoteCommand::decode(data)?.timestamp),
        _ => Ok(timestamp),
    }
}
