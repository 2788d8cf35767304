//! Limits on who may start a handshake, and the memory of those that succeeded.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, Ipv6Addr};

use pulse_core::identity::SignedFetch;
use pulse_core::{Address, Instant, UnixTime};

/// Past this, the oldest handshake is forgotten early.
pub(super) const MAX_REMEMBERED: usize = 65_536;

/// An IPv4 address, or the /64 of an IPv6 one, since a subscriber has all of that to choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin(IpAddr);

impl From<IpAddr> for Origin {
    fn from(ip: IpAddr) -> Self {
        Self(match ip.to_canonical() {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            ip => ip,
        })
    }
}

/// Counts connections, in all and by origin.
#[derive(Debug, Default)]
pub(super) struct Headcount {
    by_origin: BTreeMap<Origin, usize>,
    total: usize,
}

impl Headcount {
    pub(super) fn add(&mut self, origin: Origin) {
        *self.by_origin.entry(origin).or_default() += 1;
        self.total += 1;
    }

    pub(super) fn remove(&mut self, origin: Origin) {
        self.total -= 1;
        if let Some(others @ 1..) = self.by_origin.remove(&origin).map(|count| count - 1) {
            self.by_origin.insert(origin, others);
        }
    }

    pub(super) fn of(&self, origin: Origin) -> usize {
        self.by_origin.get(&origin).copied().unwrap_or(0)
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }
}

/// Names one sign-in, on any relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SessionId {
    pub(crate) wallet: Address,
    /// The handshake's timestamp.
    pub(crate) signed_at: UnixTime,
}

/// Remembers each accepted handshake for as long as its timestamp could pass.
#[derive(Debug, Default)]
pub(super) struct Replays {
    seen: BTreeSet<SessionId>,
    expiries: VecDeque<(Instant, SessionId)>,
}

impl Replays {
    /// False if this handshake has been seen.
    pub(super) fn insert(&mut self, now: Instant, session: SessionId) -> bool {
        let is_new = self.seen.insert(session);
        if is_new {
            self.expiries.push_back((now + 2 * SignedFetch::MAX_CLOCK_SKEW, session));
            self.expire(now);
        }
        is_new
    }

    pub(super) fn expire(&mut self, now: Instant) {
        while let Some(&(expiry, handshake)) = self.expiries.front()
            && (now > expiry || self.expiries.len() > MAX_REMEMBERED)
        {
            self.expiries.pop_front();
            self.seen.remove(&handshake);
        }
    }
}
