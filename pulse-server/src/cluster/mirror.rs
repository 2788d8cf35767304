//! The avatars of other relays, and which of them this relay shows to its clients.
//!
//! Subjects can overtake each other, so what is known of an avatar is kept for a while after it
//! has gone. An older message then cannot bring it back.

use std::collections::BTreeMap;
use std::time::Duration;

use pulse_core::{Address, Instant};

use super::cell::Place;
use super::interest::Interest;
use super::sessions::Claim;
use super::{ClusterStats, RelayId};
use crate::relay::{AvatarRecord, Feed, RemoteError, Stamped};

/// An avatar that is not heard of for this long leaves. It outlasts two lost repeats.
pub(super) const LEASE: Duration = Duration::from_millis(3500);
/// Avatars known, shown or not; and as many again that have left.
const MAX_AVATARS: usize = 65_536;

/// An avatar's relay, and its id there.
pub(super) type Key = (RelayId, u64);

/// What taking in news of an avatar needs.
pub(super) struct Context<'a> {
    pub(super) now: Instant,
    pub(super) feed: &'a Feed,
    pub(super) interest: &'a Interest,
    pub(super) stats: &'a mut ClusterStats,
}

#[derive(Debug)]
struct Remote {
    claim: Claim,
    revision: u64,
    /// Its ticks are this relay's.
    record: AvatarRecord,
    heard_at: Instant,
    is_shown: bool,
}

#[derive(Debug, Default)]
pub(super) struct Mirror {
    avatars: BTreeMap<Key, Remote>,
    /// Those that have left, and when.
    departed: BTreeMap<Key, Instant>,
    /// While a wallet is on two relays, this is the session that will stay.
    shown: BTreeMap<Address, (Key, Claim)>,
}

impl Mirror {
    pub(super) fn shown(&self) -> usize {
        self.shown.len()
    }

    pub(super) fn is_new(&self, key: Key) -> bool {
        !self.avatars.contains_key(&key) && !self.departed.contains_key(&key)
    }

    pub(super) fn handle_whole(
        &mut self,
        (key, revision): (Key, u64),
        claim: Claim,
        mut record: AvatarRecord,
        context: &mut Context,
    ) {
        let mut is_shown = false;
        if let Some(held) = self.avatars.get(&key) {
            let is_older =
                (revision, record.latest.version) < (held.revision, held.record.latest.version);
            if is_older || held.claim != claim {
                return;
            }
            let AvatarRecord { latest, teleport, emote, emote_stop, .. } = &mut record;
            let started = emote.as_mut().map(|emote| &mut emote.at);
            let stopped = emote_stop.as_mut().map(|(_, at)| at);
            let stamps = [Some(latest), teleport.as_mut(), started, stopped];
            stamps.into_iter().flatten().for_each(|at| keep_order(at, &held.record.latest));
            is_shown = held.is_shown;
        } else if self.departed.contains_key(&key) {
            return;
        } else if self.avatars.len() >= MAX_AVATARS {
            return context.stats.overflows += 1;
        }
        let remote = Remote { claim, revision, record, heard_at: context.now, is_shown };
        self.avatars.insert(key, remote);
        self.show(key, context);
    }

    /// A move of another revision is skipped; the next repeat makes up for it.
    pub(super) fn handle_move(
        &mut self,
        (key, revision): (Key, u64),
        mut latest: Stamped,
        context: &mut Context,
    ) {
        if let Some(held) = self.avatars.get_mut(&key)
            && held.revision == revision
            && latest.version > held.record.latest.version
        {
            keep_order(&mut latest, &held.record.latest);
            (held.record.latest, held.heard_at) = (latest, context.now);
            self.show(key, context);
        }
    }

    pub(super) fn handle_left(&mut self, key: Key, context: &mut Context) {
        self.hide(key, context.feed);
        self.avatars.remove(&key);
        if self.departed.len() < MAX_AVATARS {
            self.departed.insert(key, context.now);
        }
    }

    /// Drops the avatars whose lease has run out, and hides those in cells that nobody watches.
    pub(super) fn expire(&mut self, Context { now, feed, interest, .. }: Context) {
        self.departed.retain(|_, &mut since| now - since < LEASE);
        self.avatars.retain(|_, remote| {
            let stays = now - remote.heard_at < LEASE;
            if !(stays && remote.is_watched(feed, interest)) {
                remote.hide(feed, &mut self.shown);
            }
            stays
        });
    }

    /// Gives the relay the avatar's latest record, if a client here may see it.
    fn show(&mut self, key: Key, Context { feed, interest, stats, .. }: &mut Context) {
        let Some(remote) = self.avatars.get_mut(&key) else { return };
        if !remote.is_watched(feed, interest) {
            return remote.hide(feed, &mut self.shown);
        }
        let claim = remote.claim;
        if !remote.is_shown {
            match self.shown.get(&claim.session.wallet) {
                Some((_, rival)) if !claim.beats(rival) => return,
                Some(&(rival, _)) => self.hide(rival, feed),
                None => {}
            }
        }
        let Some(remote) = self.avatars.get_mut(&key) else { return };
        match feed.put_remote(&remote.record) {
            Ok(()) if remote.is_shown => {}
            Ok(()) => {
                remote.is_shown = true;
                self.shown.insert(claim.session.wallet, (key, claim));
            }
            Err(error) => {
                stats.malformed += u64::from(error == RemoteError::Invalid);
                stats.overflows += u64::from(error == RemoteError::Full);
                remote.hide(feed, &mut self.shown);
            }
        }
    }

    fn hide(&mut self, key: Key, feed: &Feed) {
        if let Some(remote) = self.avatars.get_mut(&key) {
            remote.hide(feed, &mut self.shown);
        }
    }
}

impl Remote {
    fn is_watched(&self, feed: &Feed, interest: &Interest) -> bool {
        Place::of(&feed.grid(), &self.record).is_some_and(|place| interest.contains(place.cell()))
    }

    fn hide(&mut self, feed: &Feed, shown: &mut BTreeMap<Address, (Key, Claim)>) {
        if std::mem::take(&mut self.is_shown) {
            shown.remove(&self.claim.session.wallet);
            feed.remove_remote(self.claim.session);
        }
    }
}

/// A better estimate of the sender's clock must not date a later snapshot before an earlier one.
fn keep_order(at: &mut Stamped, before: &Stamped) {
    if at.version >= before.version && (at.tick.wrapping_sub(before.tick) as i32) < 0 {
        at.tick = before.tick;
    }
}
