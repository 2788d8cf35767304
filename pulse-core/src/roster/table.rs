//! Peers by address, and by the number that Pulse gives them.

use std::collections::BTreeSet;

use super::Peer;
use crate::Address;

/// Decentraland's server numbers subjects from 0 to 4094. Any other number is found by a search.
const DIRECT_IDS: usize = 4096;

/// Starts a peer on a cache line.
#[derive(Debug)]
#[repr(align(64))]
struct Slot(Peer);

/// Each peer keeps one slot for its whole stay, so that others can index their own tables by it.
#[derive(Debug, Default)]
pub(super) struct Table {
    /// Each peer's address and slot, in the order of addresses.
    index: Vec<(Address, u32)>,
    /// The part of `index` that is not in `hidden`.
    shown: Vec<(Address, u32)>,
    hidden: BTreeSet<Address>,
    /// A slot in `free` holds a blank peer.
    slots: Vec<Slot>,
    free: Vec<u32>,
    /// The slot last found for each subject id. It is only a guess, as ids and slots are reused.
    by_subject: Vec<u32>,
}

impl Table {
    pub(super) fn len(&self) -> usize {
        self.index.len()
    }

    pub(super) fn get(&self, address: Address) -> Option<&Peer> {
        Some(&self.slots[self.slot_of(address)?].0)
    }

    pub(super) fn get_mut(&mut self, address: Address) -> Option<&mut Peer> {
        let slot = self.slot_of(address)?;
        Some(&mut self.slots[slot].0)
    }

    #[inline]
    pub(super) fn in_slot(&self, slot: usize) -> Option<&Peer> {
        self.slots.get(slot).map(|slot| &slot.0).filter(|peer| peer.has_source())
    }

    /// The peer that Pulse holds under this id and wallet.
    #[inline]
    pub(super) fn of_subject(&mut self, id: u32, wallet: Address) -> Option<&mut Peer> {
        let guess = self.by_subject.get(id as usize).map_or(usize::MAX, |&slot| slot as usize);
        let is_right = self.slots.get(guess).is_some_and(|slot| slot.0.address() == wallet);
        let slot = if is_right { guess } else { self.learn_subject(id as usize, wallet)? };
        Some(&mut self.slots[slot].0).filter(|peer| peer.gate.is_on_pulse())
    }

    #[cold]
    fn learn_subject(&mut self, id: usize, wallet: Address) -> Option<usize> {
        let slot = self.slot_of(wallet)?;
        if id < DIRECT_IDS {
            self.by_subject.resize(self.by_subject.len().max(id + 1), u32::MAX);
            self.by_subject[id] = slot as u32;
        }
        Some(slot)
    }

    /// Adds a peer unless it is there, and says whether it was added.
    pub(super) fn insert(&mut self, address: Address) -> bool {
        let Err(place) = self.search(address) else { return false };
        let slot = self.free.pop().unwrap_or(self.slots.len() as u32);
        let peer = Slot(Peer::new(address, slot));
        match self.slots.get_mut(slot as usize) {
            Some(blank) => *blank = peer,
            None => self.slots.push(peer),
        }
        self.index.insert(place, (address, slot));
        if !self.is_hidden(address) {
            let place = self.shown.partition_point(|&(other, _)| other < address);
            self.shown.insert(place, (address, slot));
        }
        true
    }

    pub(super) fn remove(&mut self, address: Address) {
        if let Ok(place) = self.search(address) {
            let (_, slot) = self.index.remove(place);
            self.slots[slot as usize] = Slot(Peer::new(Address::from_bytes([0; 20]), slot));
            self.free.push(slot);
        }
        if let Ok(place) = self.shown.binary_search_by_key(&address, |&(address, _)| address) {
            self.shown.remove(place);
        }
    }

    /// Leaves these addresses out of [`Self::shown`], whether or not they are here yet.
    pub(super) fn set_hidden(&mut self, hidden: BTreeSet<Address>) {
        self.shown.clone_from(&self.index);
        self.shown.retain(|(address, _)| !hidden.contains(address));
        self.hidden = hidden;
    }

    pub(super) fn is_hidden(&self, address: Address) -> bool {
        self.hidden.contains(&address)
    }

    /// Those who are not hidden, in the order of addresses.
    #[inline]
    pub(super) fn shown(&self) -> impl ExactSizeIterator<Item = &Peer> {
        self.shown.iter().map(|&(_, slot)| &self.slots[slot as usize].0)
    }

    /// In the order of addresses.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Peer> {
        self.index.iter().map(|&(_, slot)| &self.slots[slot as usize].0)
    }

    /// In the order of slots.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Peer> {
        self.slots.iter_mut().map(|slot| &mut slot.0).filter(|peer| peer.has_source())
    }

    fn search(&self, address: Address) -> Result<usize, usize> {
        self.index.binary_search_by_key(&address, |&(address, _)| address)
    }

    fn slot_of(&self, address: Address) -> Option<usize> {
        Some(self.index[self.search(address).ok()?].1 as usize)
    }
}
