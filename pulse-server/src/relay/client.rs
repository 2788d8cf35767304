//! A shard's connections.

use std::collections::BTreeSet;
use std::sync::Arc;

use pulse_core::{Address, Instant};

use super::Slot;
use super::area::Area;
use super::avatar::Avatar;
use super::bucket::Bucket;
use super::handshake::Handshake;
use super::hold::Arrivals;
use super::observer::Observer;
use super::registry::Registry;
use crate::ConnectionId;

#[derive(Debug)]
pub(super) struct Client {
    pub(super) connection: ConnectionId,
    pub(super) role: Role,
    /// A player's avatar. Observers see it once it has been published.
    pub(super) avatar: Option<Avatar>,
    pub(super) congested: bool,
    pub(super) arrivals: Arrivals,
    pub(super) inputs: Bucket,
    pub(super) events: Bucket,
    pub(super) corrupt: Bucket,
    /// When its time to sign in, or else its emote, runs out.
    deadline: Option<Instant>,
    is_unpublished: bool,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all clients are signed in")]
pub(super) enum Role {
    Pending(Handshake),
    SignedIn {
        wallet: Address,
        observer: Observer,
        /// A scene listener has an area. A player has an avatar instead.
        area: Option<Arc<Area>>,
    },
}

impl Client {
    pub(super) fn observer(&self) -> Option<&Observer> {
        if let Role::SignedIn { observer, .. } = &self.role { Some(observer) } else { None }
    }

    pub(super) fn area(&self) -> Option<&Arc<Area>> {
        if let Role::SignedIn { area, .. } = &self.role { area.as_ref() } else { None }
    }
}

/// The clients by slot, and which of them need attention.
#[derive(Debug, Default)]
pub(super) struct Clients {
    by_slot: Vec<Option<Box<Client>>>,
    deadlines: BTreeSet<(Instant, Slot)>,
    /// Those that have changed since the registry was last told.
    unpublished: Vec<Slot>,
}

impl Clients {
    #[inline]
    pub(super) fn get(&self, slot: Slot) -> Option<&Client> {
        self.by_slot.get(usize::from(slot))?.as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, slot: Slot) -> Option<&mut Client> {
        self.by_slot.get_mut(usize::from(slot))?.as_deref_mut()
    }

    /// Adds a client that must sign in by `deadline`.
    pub(super) fn insert(&mut self, slot: Slot, connection: ConnectionId, deadline: Instant) {
        let index = usize::from(slot);
        self.by_slot.resize_with(self.by_slot.len().max(index + 1), || None);
        self.by_slot[index] = Some(Box::new(Client {
            connection,
            role: Role::Pending(Handshake::default()),
            avatar: None,
            congested: false,
            arrivals: Arrivals::default(),
            inputs: Bucket::INPUTS,
            events: Bucket::EVENTS,
            corrupt: Bucket::CORRUPT,
            deadline: Some(deadline),
            is_unpublished: false,
        }));
        self.deadlines.insert((deadline, slot));
    }

    pub(super) fn remove(&mut self, slot: Slot) -> Option<Box<Client>> {
        let client = self.by_slot.get_mut(usize::from(slot))?.take()?;
        if let Some(deadline) = client.deadline {
            self.deadlines.remove(&(deadline, slot));
        }
        if client.is_unpublished {
            self.unpublished.retain(|&other| other != slot);
        }
        Some(client)
    }

    /// To be called whenever a signed-in client's avatar or area may have changed.
    pub(super) fn note_change(&mut self, slot: Slot) {
        let Some(Some(client)) = self.by_slot.get_mut(usize::from(slot)) else { return };
        if !std::mem::replace(&mut client.is_unpublished, true) {
            self.unpublished.push(slot);
        }
        let emote_ends = client.avatar.as_ref().and_then(|avatar| avatar.playing()?.ends);
        if client.deadline != emote_ends {
            if let Some(outdated) = std::mem::replace(&mut client.deadline, emote_ends) {
                self.deadlines.remove(&(outdated, slot));
            }
            self.deadlines.extend(emote_ends.map(|ends| (ends, slot)));
        }
    }

    /// A client whose deadline has come.
    pub(super) fn pop_expired(&mut self, now: Instant) -> Option<Slot> {
        self.deadlines.first().filter(|&&(deadline, _)| deadline <= now)?;
        self.deadlines.pop_first().map(|(_, slot)| slot)
    }

    pub(super) fn has_unpublished(&self) -> bool {
        !self.unpublished.is_empty()
    }

    pub(super) fn publish(&mut self, registry: &mut Registry) {
        for slot in self.unpublished.drain(..) {
            if let Some(client) = &mut self.by_slot[usize::from(slot)] {
                client.is_unpublished = false;
                registry.publish(slot, client.avatar.as_ref(), client.area());
            }
        }
    }
}
