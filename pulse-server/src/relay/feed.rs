//! A relay's avatars and sessions, for whatever joins it to other relays.

use std::sync::Arc;

use pulse_core::link::DisconnectCode;
use pulse_core::{Address, Instant};
use pulse_quant::{Parcel, ParcelGrid};

use super::Relay;
use super::admission::SessionId;
use super::avatar::{AvatarRecord, CheckedRecord};
use super::registry::Shared;
use super::view::EDGE;
use crate::BanList;

/// Something that happened among this relay's own clients.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "nearly all changes are of the large kind")]
pub(crate) enum Change {
    /// A player or a listener signed in.
    SignedIn(SessionId),
    /// An avatar that has a place is new or has changed.
    Avatar(AvatarRecord),
    /// A listener's whole area, new or replaced.
    Watching { session: SessionId, parcels: Vec<(Arc<str>, Parcel)> },
    /// A session whose avatar or area was reported has ended.
    Left(SessionId),
}

/// Why another relay's avatar was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("a value is out of range")]
    Invalid,
    #[error("the wallet is signed in here")]
    Local,
    #[error("the wallet is banned")]
    Banned,
    #[error("there is no room for another remote avatar")]
    Full,
}

/// Reads the changes of a relay's own clients, on all its shards, and puts in the avatars of other
/// relays. It may be used from any thread. Only one should be polled.
#[derive(Clone, Debug)]
pub(crate) struct Feed {
    shared: Shared,
    grid: ParcelGrid,
    started: Instant,
    first_tick: u32,
    first_sequence: u32,
    /// The registry's stamp at the last poll.
    seen: u64,
    /// For each slot, the session that has been reported there.
    reported: Vec<Option<SessionId>>,
}

impl Relay {
    pub(crate) fn feed(&self) -> Feed {
        Feed {
            shared: self.shared.clone(),
            grid: self.config.grid,
            started: self.started,
            first_tick: self.config.first_tick,
            first_sequence: self.config.first_sequence,
            seen: 0,
            reported: Vec::new(),
        }
    }
}

impl Feed {
    /// No player sees farther than this, in metres.
    pub(crate) const SIGHT: f32 = EDGE;

    /// Appends what has changed since the last call: sign-ins, then departures, then the rest.
    pub(crate) fn poll(&mut self, changes: &mut Vec<Change>) {
        let mut registry = self.shared.read();
        while !registry.sign_ins.is_empty() {
            drop(registry);
            changes.extend(self.shared.write().sign_ins.drain(..).map(Change::SignedIn));
            registry = self.shared.read();
        }
        self.reported.resize(registry.slots(), None);
        let (first, mut left) = (changes.len(), Vec::new());
        for (slot, entry) in registry.changes(&mut self.seen) {
            let reported = &mut self.reported[usize::from(slot)];
            let session = entry.local_session();
            left.extend(reported.take_if(|reported| Some(*reported) != session).map(Change::Left));
            let Some(session) = session else { continue };
            let change = match (&entry.avatar, &entry.area) {
                (Some(avatar), _) => avatar.to_record().map(Change::Avatar),
                (_, Some(area)) => {
                    Some(Change::Watching { session, parcels: area.parcels(&self.grid) })
                }
                (None, None) => None,
            };
            if let Some(change) = change {
                *reported = Some(session);
                changes.push(change);
            }
        }
        drop(registry);
        changes.splice(first..first, left);
    }

    pub(crate) fn grid(&self) -> ParcelGrid {
        self.grid
    }

    /// This relay's clock, which the ticks in a remote record must be on.
    pub(crate) fn server_tick(&self, now: Instant) -> u32 {
        self.first_tick.wrapping_add((now - self.started).as_millis() as u32)
    }

    /// Inserts or updates another relay's avatar. Another session of the wallet is replaced, and
    /// an older record of the same one is ignored.
    pub(crate) fn put_remote(&self, record: &AvatarRecord) -> Result<(), RemoteError> {
        let checked = CheckedRecord::new(record, &self.grid).ok_or(RemoteError::Invalid)?;
        self.shared.write().put_remote(&checked, self.first_sequence)
    }

    /// Does nothing unless this very session's avatar is held for another relay.
    pub(crate) fn remove_remote(&self, session: SessionId) {
        let mut registry = self.shared.write();
        if let Some(slot) = registry.remote(session) {
            registry.evict(slot, DisconnectCode::None);
        }
    }

    pub(crate) fn local_session(&self, wallet: Address) -> Option<SessionId> {
        self.shared.read().local(wallet).map(|(_, session)| session)
    }

    /// Does nothing unless this very session is one of this relay's.
    pub(crate) fn evict(&self, session: SessionId, code: DisconnectCode) {
        let mut registry = self.shared.write();
        if let Some((slot, _)) = registry.local(session.wallet).filter(|&(_, s)| s == session) {
            registry.evict(slot, code);
        }
    }

    /// Refuses this handshake from now on. False if it was known already.
    pub(crate) fn record_handshake(&self, now: Instant, session: SessionId) -> bool {
        self.shared.write().replays.insert(now, session)
    }

    /// Replaces this relay's own ban list, and removes whoever is on the new one.
    pub(crate) fn set_bans(&self, bans: BanList) {
        self.shared.write().set_bans(bans);
    }

    /// Replaces the other relays' bans, which hold here as its own do.
    pub(crate) fn set_remote_bans(&self, bans: BanList) {
        self.shared.write().set_remote_bans(bans);
    }

    /// This relay's own ban list.
    pub(crate) fn bans(&self) -> BanList {
        self.shared.read().bans().clone()
    }
}
