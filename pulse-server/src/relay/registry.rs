//! What all shards of a relay share: who is signed in, and the latest state of every avatar.
//!
//! Each write stamps its slot. A reader finds what changed by comparing stamps, so nothing queues
//! up for one that is slow.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use pulse_core::link::DisconnectCode;
use pulse_core::{Address, Instant};

use super::Slot;
use super::admission::{Headcount, MAX_REMEMBERED, Origin, Replays, SessionId};
use super::area::Area;
use super::avatar::{Avatar, CheckedRecord, Progress};
use super::feed::RemoteError;
use crate::{BanList, Config};

/// Avatars of other relays. With the most clients, they still leave slots for signing in.
const MAX_REMOTE: usize = 32_000;
/// A slot is reused only once this many are free, so that a late delta rarely meets its next owner.
const MIN_FREE: usize = 16;

/// A shard's index.
pub(super) type Shard = usize;

/// A handle on the registry. No panic can leave it half written, so a poisoned lock is taken.
#[derive(Clone, Debug)]
pub(super) struct Shared(Arc<RwLock<Registry>>);

impl Shared {
    pub(super) fn new(bans: BanList) -> Self {
        Self(Arc::new(RwLock::new(Registry { bans, ..Registry::default() })))
    }

    pub(super) fn read(&self) -> RwLockReadGuard<'_, Registry> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn write(&self) -> RwLockWriteGuard<'_, Registry> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn try_write(&self) -> Option<RwLockWriteGuard<'_, Registry>> {
        self.0.try_write().ok()
    }
}

#[derive(Clone, Copy, Debug, Default)]
enum Holder {
    /// The slot is free, or its shard has yet to learn that the client was evicted.
    #[default]
    Nobody,
    Pending(Origin),
    Local(SessionId, Shard, Origin),
    Remote(SessionId, Progress),
}

/// One slot.
#[derive(Debug, Default)]
pub(super) struct Entry {
    holder: Holder,
    /// Tells this holder from earlier ones.
    pub(super) serial: u64,
    pub(super) avatar: Option<Avatar>,
    pub(super) area: Option<Arc<Area>>,
}

impl Entry {
    pub(super) fn local_session(&self) -> Option<SessionId> {
        if let Holder::Local(session, ..) = self.holder { Some(session) } else { None }
    }
}

#[derive(Debug, Default)]
pub(super) struct Registry {
    entries: Vec<Entry>,
    /// For each slot, the `stamp` of its latest change.
    stamps: Vec<u64>,
    stamp: u64,
    /// Oldest first.
    free: VecDeque<Slot>,
    wallets: BTreeMap<Address, Slot>,
    pending: Headcount,
    signed_in: Headcount,
    pub(super) replays: Replays,
    bans: BanList,
    /// Those of other relays.
    remote_bans: BanList,
    /// For each shard, the clients that it must disconnect. Each holds its slot until then.
    evictions: Vec<Vec<(Slot, DisconnectCode)>>,
    /// The sign-ins that the feed has yet to read. Past a limit, the oldest are dropped.
    pub(super) sign_ins: VecDeque<SessionId>,
}

impl Registry {
    pub(super) fn add_shard(&mut self) -> Shard {
        self.evictions.push(Vec::new());
        self.evictions.len() - 1
    }

    /// Gives a new connection a slot. A full relay admits it too, since it may be a client that
    /// has come to take over its own session.
    pub(super) fn admit(
        &mut self,
        origin: Origin,
        config: &Config,
    ) -> Result<Slot, DisconnectCode> {
        let refusal = if self.pending.of(origin) >= config.max_pending_per_ip {
            Some(DisconnectCode::PreAuthIpLimit)
        } else {
            (self.pending.total() >= config.max_pending).then_some(DisconnectCode::PreAuthBudget)
        };
        if let Some(code) = refusal {
            let is_full = self.pending.total() + self.signed_in.total() >= config.max_clients;
            return Err(if is_full { DisconnectCode::ServerFull } else { code });
        }
        let slot = self.allocate().ok_or(DisconnectCode::ServerFull)?;
        self.entries[usize::from(slot)].holder = Holder::Pending(origin);
        self.pending.add(origin);
        Ok(slot)
    }

    fn allocate(&mut self) -> Option<Slot> {
        let used = self.entries.len();
        let prefers_new = used < Config::MAX_CLIENTS || self.free.len() < MIN_FREE;
        let Some(new) = Slot::try_from(used).ok().filter(|_| prefers_new) else {
            return self.free.pop_front();
        };
        self.entries.push(Entry::default());
        self.stamps.push(0);
        Some(new)
    }

    /// Uses up a handshake whose signature holds.
    pub(super) fn accept(
        &mut self,
        now: Instant,
        session: SessionId,
    ) -> Result<(), DisconnectCode> {
        if self.is_banned(session.wallet) {
            return Err(DisconnectCode::Banned);
        }
        self.replays.insert(now, session).then_some(()).ok_or(DisconnectCode::HandshakeReplay)
    }

    /// Signs in a pending connection, in place of any other session of its wallet.
    pub(super) fn sign_in(
        &mut self,
        (shard, slot): (Shard, Slot),
        session: SessionId,
        config: &Config,
    ) -> Result<(), DisconnectCode> {
        let Holder::Pending(origin) = self.entries[usize::from(slot)].holder else {
            return Err(DisconnectCode::AuthFailed);
        };
        let earlier = self.slot_of(session.wallet);
        let replaced = match earlier.map(|slot| self.entries[usize::from(slot)].holder) {
            Some(Holder::Local(_, _, origin)) => Some(origin),
            _ => None,
        };
        if replaced.is_none() && self.signed_in.total() >= config.max_clients {
            return Err(DisconnectCode::ServerFull);
        } else if replaced != Some(origin) && self.signed_in.of(origin) >= config.max_clients_per_ip
        {
            return Err(DisconnectCode::IpLimit);
        }
        if let Some(earlier) = earlier {
            self.evict(earlier, DisconnectCode::DuplicateSession);
        }
        self.pending.remove(origin);
        self.signed_in.add(origin);
        self.occupy(slot, session.wallet, Holder::Local(session, shard, origin));
        if self.sign_ins.len() == MAX_REMEMBERED {
            self.sign_ins.pop_front();
        }
        self.sign_ins.push_back(session);
        Ok(())
    }

    fn occupy(&mut self, slot: Slot, wallet: Address, holder: Holder) {
        self.wallets.insert(wallet, slot);
        let serial = self.stamp;
        *self.touch(slot) = Entry { holder, serial, avatar: None, area: None };
    }

    fn touch(&mut self, slot: Slot) -> &mut Entry {
        self.stamp += 1;
        self.stamps[usize::from(slot)] = self.stamp;
        &mut self.entries[usize::from(slot)]
    }

    /// Takes in a client's avatar or area, unless the client has been evicted.
    pub(super) fn publish(
        &mut self,
        slot: Slot,
        avatar: Option<&Avatar>,
        area: Option<&Arc<Area>>,
    ) {
        if self.entries[usize::from(slot)].local_session().is_some() {
            let entry = self.touch(slot);
            entry.area = area.cloned();
            match (&mut entry.avatar, avatar) {
                (Some(copy), Some(avatar)) => _ = copy.catch_up_with(avatar),
                (copy, avatar) => *copy = avatar.cloned(),
            }
        }
    }

    /// Ends the session in a slot. Its avatar goes at once, and its client when the shard next looks.
    pub(super) fn evict(&mut self, slot: Slot, code: DisconnectCode) {
        match self.vacate(slot) {
            Holder::Local(_, shard, _) => self.evictions[shard].push((slot, code)),
            Holder::Remote(..) => self.free.push_back(slot),
            Holder::Nobody | Holder::Pending(_) => {}
        }
    }

    pub(super) fn take_evictions(&mut self, shard: Shard) -> Vec<(Slot, DisconnectCode)> {
        std::mem::take(&mut self.evictions[shard])
    }

    /// Frees the slot of a connection that has ended.
    pub(super) fn release(&mut self, shard: Shard, slot: Slot) {
        self.vacate(slot);
        self.evictions[shard].retain(|&(evicted, _)| evicted != slot);
        self.free.push_back(slot);
    }

    fn vacate(&mut self, slot: Slot) -> Holder {
        let Entry { holder, .. } = std::mem::take(self.touch(slot));
        match holder {
            Holder::Nobody => {}
            Holder::Pending(origin) => self.pending.remove(origin),
            Holder::Local(session, _, origin) => {
                self.signed_in.remove(origin);
                self.wallets.remove(&session.wallet);
            }
            Holder::Remote(session, _) => _ = self.wallets.remove(&session.wallet),
        }
        holder
    }

    pub(super) fn put_remote(
        &mut self,
        checked: &CheckedRecord,
        first_sequence: u32,
    ) -> Result<(), RemoteError> {
        let session = checked.record.session;
        let held = self.slot_of(session.wallet);
        let slot = match held.map(|slot| (slot, self.entries[usize::from(slot)].holder)) {
            Some((slot, Holder::Remote(held, _))) if held == session => slot,
            Some((_, Holder::Local(..))) => return Err(RemoteError::Local),
            _ if self.is_banned(session.wallet) => return Err(RemoteError::Banned),
            _ => {
                held.into_iter().for_each(|slot| self.evict(slot, DisconnectCode::None));
                let has_room = self.wallets.len() - self.signed_in.total() < MAX_REMOTE;
                let slot = has_room.then(|| self.allocate()).flatten().ok_or(RemoteError::Full)?;
                self.occupy(slot, session.wallet, Holder::Remote(session, Progress::default()));
                slot
            }
        };
        if let Entry { holder: Holder::Remote(_, progress), avatar, .. } = self.touch(slot) {
            let avatar = avatar.get_or_insert_with(|| Avatar::new(session, None, first_sequence));
            avatar.apply(checked, progress);
        }
        Ok(())
    }

    pub(super) fn slot_of(&self, wallet: Address) -> Option<Slot> {
        self.wallets.get(&wallet).copied()
    }

    /// The wallet's slot and session, if it is signed in here.
    pub(super) fn local(&self, wallet: Address) -> Option<(Slot, SessionId)> {
        let slot = self.slot_of(wallet)?;
        Some((slot, self.entries[usize::from(slot)].local_session()?))
    }

    /// The slot of this very session, if it is another relay's.
    pub(super) fn remote(&self, session: SessionId) -> Option<Slot> {
        self.slot_of(session.wallet).filter(|&slot| {
            matches!(self.entries[usize::from(slot)].holder, Holder::Remote(s, _) if s == session)
        })
    }

    pub(super) fn bans(&self) -> &BanList {
        &self.bans
    }

    fn is_banned(&self, wallet: Address) -> bool {
        self.bans.contains(wallet) || self.remote_bans.contains(wallet)
    }

    pub(super) fn set_bans(&mut self, bans: BanList) {
        self.bans = bans;
        self.evict_banned();
    }

    pub(super) fn set_remote_bans(&mut self, bans: BanList) {
        self.remote_bans = bans;
        self.evict_banned();
    }

    fn evict_banned(&mut self) {
        let banned = self.wallets.iter().filter(|&(&wallet, _)| self.is_banned(wallet));
        for slot in banned.map(|(_, &slot)| slot).collect::<Vec<_>>() {
            self.evict(slot, DisconnectCode::Banned);
        }
    }

    /// How many slots have ever been used.
    pub(super) fn slots(&self) -> usize {
        self.entries.len()
    }

    /// The slots that changed after the stamp `seen`, in order. It moves `seen` up to date.
    pub(super) fn changes<'a>(
        &'a self,
        seen: &mut u64,
    ) -> impl Iterator<Item = (Slot, &'a Entry)> + use<'a> {
        let since = std::mem::replace(seen, self.stamp);
        let stamps = if since == self.stamp { &[] } else { &self.stamps[..] };
        let changed = stamps.iter().enumerate().filter(move |&(_, &stamp)| stamp > since);
        changed.map(|(index, _)| (index as Slot, &self.entries[index]))
    }
}
