//! Limits on who may start a handshake, and the memory of those that succeeded.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, Ipv6Addr};

use pulse_core::identity::SignedFetch;
use pulse_core::link::DisconnectCode;
use pulse_core::{Address, Instant, UnixTime};

use crate::Config;

/// Past this, the oldest handshake is forgotten early.
const MAX_REMEMBERED: usize = 65_536;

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

/// Counts the connections that have not signed in.
#[derive(Debug, Default)]
pub(super) struct Pending {
    by_origin: BTreeMap<Origin, usize>,
    total: usize,
}

impl Pending {
    pub(super) fn admit(&mut self, ip: IpAddr, config: &Config) -> Result<Origin, DisconnectCode> {
        let origin = Origin::from(ip);
        let from_there = self.by_origin.get(&origin).copied().unwrap_or(0);
        if from_there >= config.max_pending_per_ip {
            return Err(DisconnectCode::PreAuthIpLimit);
        } else if self.total >= config.max_pending {
            return Err(DisconnectCode::PreAuthBudget);
        }
        self.by_origin.insert(origin, from_there + 1);
        self.total += 1;
        Ok(origin)
    }

    pub(super) fn release(&mut self, origin: Origin) {
        self.total -= 1;
        if let Some(others @ 1..) = self.by_origin.remove(&origin).map(|count| count - 1) {
            self.by_origin.insert(origin, others);
        }
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }
}

/// Remembers each accepted handshake for as long as its timestamp could pass.
#[derive(Debug, Default)]
pub(super) struct Replays {
    seen: BTreeSet<(Address, UnixTime)>,
    expiries: VecDeque<(Instant, (Address, UnixTime))>,
}

impl Replays {
    /// False if this handshake has been seen.
    pub(super) fn insert(&mut self, now: Instant, wallet: Address, signed_at: UnixTime) -> bool {
        let is_new = self.seen.insert((wallet, signed_at));
        if is_new {
            self.expiries.push_back((now + 2 * SignedFetch::MAX_CLOCK_SKEW, (wallet, signed_at)));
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
