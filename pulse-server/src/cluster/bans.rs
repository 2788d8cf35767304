//! Every relay's ban list holds on all of them.
//!
//! A heartbeat names its sender's list by content, so a list is fetched only by those who lack it.
//! A relay's earlier list holds until its new one has arrived whole.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pulse_core::{Address, Instant};

use super::outbox::Outbox;
use super::wire::{BATCH_BYTES, BanChunk, BanListId, Body};
use super::{RelayId, fingerprint};
use crate::BanList;
use crate::relay::Feed;

/// In all the different lists together.
const MAX_WALLETS: u64 = 4 << 20;
const WALLET_BYTES: usize = 20;
/// A list that has stopped arriving for this long is asked for again.
const PATIENCE: Duration = Duration::from_millis(900);

#[derive(Debug)]
struct Download {
    wallets: Vec<Address>,
    ask_at: Instant,
}

#[derive(Debug)]
struct Source {
    wanted: BanListId,
    held: Option<BanListId>,
}

#[derive(Debug)]
pub(super) struct Bans {
    own: BanList,
    pub(super) own_id: BanListId,
    /// What holds here: our own list and the other relays'.
    pub(super) all: BanList,
    sources: BTreeMap<RelayId, Source>,
    lists: BTreeMap<BanListId, BanList>,
    downloads: BTreeMap<BanListId, Download>,
    /// The lists that the relay was last given.
    in_force: BTreeSet<BanListId>,
}

impl Bans {
    pub(super) fn new(own: BanList) -> Self {
        Self {
            own_id: id_of(&own),
            all: own.clone(),
            own,
            sources: BTreeMap::new(),
            lists: BTreeMap::new(),
            downloads: BTreeMap::new(),
            in_force: BTreeSet::new(),
        }
    }

    /// Takes in this relay's own list. True if it has changed.
    pub(super) fn follow(&mut self, own: BanList) -> bool {
        let has_changed = own != self.own;
        // Even an equal one is kept, since a list is quick to compare only with its clones.
        self.own = own;
        if has_changed {
            self.own_id = id_of(&self.own);
            self.all = union(self.lists.values().chain([&self.own]));
        }
        has_changed
    }

    pub(super) fn handle_heartbeat(
        &mut self,
        now: Instant,
        (relay, wanted): (RelayId, BanListId),
        feed: &Feed,
        outbox: &mut Outbox,
    ) {
        let source = self.sources.entry(relay).or_insert(Source { wanted, held: None });
        if std::mem::replace(&mut source.wanted, wanted) == wanted && source.held == Some(wanted) {
            return;
        }
        if wanted == self.own_id || wanted.wallets == 0 {
            let list = if wanted == self.own_id { self.own.clone() } else { BanList::default() };
            self.lists.insert(wanted, list);
        }
        self.settle(feed);
        if self.lists.contains_key(&wanted) {
            return;
        }
        let others = self.lists.keys().chain(self.downloads.keys()).filter(|&&id| id != wanted);
        if others.chain([&wanted]).map(|id| u64::from(id.wallets)).sum::<u64>() > MAX_WALLETS {
            return outbox.stats.overflows += 1;
        }
        let new = Download { wallets: Vec::new(), ask_at: now };
        let download = self.downloads.entry(wanted).or_insert(new);
        if download.ask_at <= now {
            download.ask_at = now + PATIENCE;
            outbox.send_to_all(Body::AskBans(relay));
        }
    }

    /// Relays with the same list send the same chunks, so any of them may supply the next.
    pub(super) fn handle_chunk(&mut self, now: Instant, chunk: &BanChunk, feed: &Feed) {
        let Some(download) = self.downloads.get_mut(&chunk.list) else { return };
        if download.wallets.len() != chunk.offset as usize {
            return;
        }
        let (wallets, _) = chunk.wallets.as_chunks::<WALLET_BYTES>();
        download.wallets.extend(wallets.iter().copied().map(Address::from_bytes));
        download.ask_at = now + PATIENCE;
        if download.wallets.len() >= chunk.list.wallets as usize {
            let list: BanList = std::mem::take(&mut download.wallets).into_iter().collect();
            if id_of(&list) == chunk.list {
                self.lists.insert(chunk.list, list);
                self.settle(feed);
            }
        }
    }

    pub(super) fn send(&self, outbox: &mut Outbox) {
        const PER_CHUNK: usize = BATCH_BYTES / WALLET_BYTES;
        let mut rest = self.own.iter().flat_map(|wallet| *wallet.as_bytes());
        for offset in (0..self.own_id.wallets).step_by(PER_CHUNK) {
            let wallets = rest.by_ref().take(PER_CHUNK * WALLET_BYTES).collect();
            outbox.send_to_all(Body::Bans(BanChunk { list: self.own_id, offset, wallets }));
        }
    }

    /// Lifts the bans of the relays that are no longer known.
    pub(super) fn expire(&mut self, is_known: impl Fn(RelayId) -> bool, feed: &Feed) {
        self.sources.retain(|&relay, _| is_known(relay));
        self.settle(feed);
    }

    /// Moves each relay on to its new list if that is here, and drops the lists that none has.
    fn settle(&mut self, feed: &Feed) {
        let mut wanted = BTreeSet::new();
        for source in self.sources.values_mut() {
            if self.lists.contains_key(&source.wanted) {
                source.held = Some(source.wanted);
            } else {
                wanted.insert(source.wanted);
            }
        }
        self.downloads.retain(|id, _| wanted.contains(id));
        let held: BTreeSet<_> = self.sources.values().filter_map(|source| source.held).collect();
        self.lists.retain(|id, _| held.contains(id));
        if held != self.in_force {
            let remote = union(self.lists.values());
            (self.all, self.in_force) = (union([&remote, &self.own]), held);
            feed.set_remote_bans(remote);
        }
    }
}

fn id_of(list: &BanList) -> BanListId {
    let fingerprint = fingerprint(list.iter().flat_map(|wallet| *wallet.as_bytes()));
    BanListId { fingerprint, wallets: list.len() as u32 }
}

/// Where all lists are one, the result shares its memory.
fn union<'a>(lists: impl IntoIterator<Item = &'a BanList>) -> BanList {
    let mut lists: Vec<&BanList> = lists.into_iter().filter(|list| !list.is_empty()).collect();
    lists.dedup();
    match lists[..] {
        [only] => only.clone(),
        _ => lists.into_iter().flat_map(BanList::iter).collect(),
    }
}
