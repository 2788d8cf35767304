//! Subjects by id.

use std::collections::BTreeMap;

use super::Subject;

/// Decentraland's server numbers subjects from 0 to 4094. Those index an array; others still work.
const DIRECT_IDS: u32 = 4096;

#[derive(Debug, Default)]
pub(super) struct Table {
    direct: Vec<Option<Box<Subject>>>,
    others: BTreeMap<u32, Box<Subject>>,
    len: usize,
}

impl Table {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get(&self, id: u32) -> Option<&Subject> {
        self.direct
            .get(id as usize)
            .map_or_else(|| self.others.get(&id), Option::as_ref)
            .map(Box::as_ref)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: u32) -> Option<&mut Subject> {
        match self.direct.get_mut(id as usize) {
            Some(slot) => slot.as_deref_mut(),
            None => self.others.get_mut(&id).map(Box::as_mut),
        }
    }

    /// The id must be free.
    pub(super) fn insert(&mut self, subject: Subject) {
        let id = subject.id();
        self.len += 1;
        if id < DIRECT_IDS {
            self.direct.resize_with(self.direct.len().max(id as usize + 1), || None);
            self.direct[id as usize] = Some(Box::new(subject));
        } else {
            self.others.insert(id, Box::new(subject));
        }
    }

    pub(super) fn remove(&mut self, id: u32) -> Option<Box<Subject>> {
        let removed =
            self.direct.get_mut(id as usize).map_or_else(|| self.others.remove(&id), Option::take);
        self.len -= usize::from(removed.is_some());
        removed
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Subject> {
        self.direct.iter().flatten().chain(self.others.values()).map(Box::as_ref)
    }
}
