//! A read-only look at the relay, for tests, simulators and admin tools.

use pulse_core::Address;
use pulse_proto::pulse::PlayerState;

use super::avatar::Avatar;
use super::client::{Client, Role};
use super::{Relay, Slot, Stats, TICKS_PER_SECOND};
use crate::ConnectionId;

/// One connection, as the relay knows it.
#[derive(Clone, Copy)]
pub struct ClientInfo<'a> {
    relay: &'a Relay,
    slot: Slot,
    client: &'a Client,
}

impl Relay {
    /// The gauges and counters.
    pub fn stats(&self) -> Stats {
        Stats {
            clients: self.slots.len(),
            listeners: self.listeners.len(),
            visible_pairs: if self.slots.is_empty() { 0 } else { self.stats.visible_pairs },
            delta_allowance: self.shedder.share() * TICKS_PER_SECOND,
            ..self.stats.clone()
        }
    }

    /// Every connection, in the order of their ids.
    pub fn clients(&self) -> impl Iterator<Item = ClientInfo<'_>> {
        self.slots.values().filter_map(|&slot| self.info(slot))
    }

    /// The connection under which `wallet` is signed in.
    pub fn client(&self, wallet: Address) -> Option<ClientInfo<'_>> {
        self.info(self.shared.read().slot_of(wallet)?).filter(|info| info.wallet() == Some(wallet))
    }

    fn info(&self, slot: Slot) -> Option<ClientInfo<'_>> {
        Some(ClientInfo { relay: self, slot, client: self.clients.get(slot)? })
    }
}

impl<'a> ClientInfo<'a> {
    /// The id that its transport gave it.
    pub fn connection(self) -> ConnectionId {
        self.client.connection
    }

    /// The id under which observers know it.
    pub fn subject_id(self) -> u32 {
        self.slot.into()
    }

    /// `None` until it has signed in.
    pub fn wallet(self) -> Option<Address> {
        match self.client.role {
            Role::Pending(_) => None,
            Role::SignedIn { wallet, .. } => Some(wallet),
        }
    }

    /// Whether it signed in as a scene listener, which has no avatar.
    pub fn is_listener(self) -> bool {
        matches!(self.client.role, Role::SignedIn { area: Some(_), .. })
    }

    /// Its avatar's realm. Without one, a player neither sees nor is seen.
    pub fn realm(self) -> Option<&'a str> {
        self.avatar()?.realm().map(|name| &**name)
    }

    /// Its avatar's latest codes. Far observers are not sent all of them.
    pub fn state(self) -> Option<PlayerState> {
        self.posed().map(|avatar| avatar.latest.codes.to_state())
    }

    /// The sequence number of [`state`](Self::state).
    pub fn sequence(self) -> Option<u32> {
        self.posed().map(|avatar| avatar.sequence(avatar.latest.version))
    }

    /// The id of the emote that its avatar is playing.
    pub fn emote(self) -> Option<&'a str> {
        Some(&self.avatar()?.playing()?.id)
    }

    /// The profile version that it last announced.
    pub fn profile_version(self) -> Option<i32> {
        self.avatar().map(|avatar| avatar.profile_version)
    }

    /// The players of this shard that it has been told of, as of the latest tick.
    pub fn sees(self) -> impl Iterator<Item = ClientInfo<'a>> {
        let views = match &self.client.role {
            Role::Pending(_) => &[][..],
            Role::SignedIn { observer, .. } => &observer.views,
        };
        let told_at = self.client.observer().map_or(0, |observer| observer.synced_at);
        // An id that has changed hands since then stands for someone whom it has not met.
        let met = move |other: &Self| {
            other.client.observer().is_some_and(|observer| observer.signed_in_at < told_at)
        };
        views.iter().filter_map(move |view| self.relay.info(view.slot)).filter(met)
    }

    fn avatar(self) -> Option<&'a Avatar> {
        self.client.avatar.as_ref()
    }

    fn posed(self) -> Option<&'a Avatar> {
        self.avatar().filter(|avatar| avatar.latest.version > 0)
    }
}

impl std::fmt::Debug for ClientInfo<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientInfo")
            .field("subject_id", &self.slot)
            .field("wallet", &self.wallet())
            .field("realm", &self.realm())
            .finish_non_exhaustive()
    }
}
