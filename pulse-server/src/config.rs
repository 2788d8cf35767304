//! What an operator can set.

use std::time::Duration;

use pulse_core::hosting;
use pulse_quant::ParcelGrid;

use crate::BanList;

/// The settings of a [`Relay`](crate::Relay) or a [`Server`](crate::Server).
///
/// What clients rely on, such as the tick, the tiers and the rate limits, is not settable.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(crate) grid: ParcelGrid,
    pub(crate) max_clients: usize,
    pub(crate) max_clients_per_ip: usize,
    pub(crate) max_pending: usize,
    pub(crate) max_pending_per_ip: usize,
    pub(crate) max_deltas_per_second: u32,
    pub(crate) client_timeout: Duration,
    pub(crate) bans: BanList,
    pub(crate) threads: usize,
    pub(crate) defers_signature_checks: bool,
    pub(crate) first_tick: u32,
    pub(crate) first_sequence: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// As many clients as ENet's peer ids can number. A relay can hold more: see
    /// [`CLIENT_LIMIT`](Self::CLIENT_LIMIT).
    pub const MAX_CLIENTS: usize = hosting::MAX_CONNECTIONS;
    /// The highest that [`max_clients`](Self::max_clients) can be.
    pub const CLIENT_LIMIT: usize = 32_768;
    pub(crate) const MAX_THREADS: usize = 256;

    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self {
            grid: ParcelGrid::GENESIS_CITY,
            max_clients: 4080,
            max_clients_per_ip: usize::MAX,
            max_pending: 512,
            max_pending_per_ip: 32,
            max_deltas_per_second: 2400,
            client_timeout: Duration::from_secs(30),
            bans: BanList::default(),
            threads: 1,
            defers_signature_checks: false,
            first_tick: 0,
            first_sequence: 0,
        }
    }

    /// The parcel grid, which clients must be given too. Default: Genesis City.
    pub fn grid(self, grid: ParcelGrid) -> Self {
        Self { grid, ..self }
    }

    /// How many clients may be signed in, at most [`Self::CLIENT_LIMIT`]. A wallet that is signed
    /// in can always take over its own place. Default: 4,080.
    pub fn max_clients(self, count: usize) -> Self {
        Self { max_clients: count.min(Self::CLIENT_LIMIT), ..self }
    }

    /// How many of those may come from one IPv4 address or IPv6 /64. Default: any number.
    pub fn max_clients_per_ip(self, count: usize) -> Self {
        Self { max_clients_per_ip: count, ..self }
    }

    /// How many connections may be awaiting their handshake. Default: 512.
    pub fn max_pending(self, count: usize) -> Self {
        Self { max_pending: count, ..self }
    }

    /// How many of those may come from one IPv4 address or IPv6 /64. Default: 32.
    pub fn max_pending_per_ip(self, count: usize) -> Self {
        Self { max_pending_per_ip: count, ..self }
    }

    /// How many deltas one player is sent in a second, at least 20. In a larger crowd, far avatars
    /// are updated less often. Default: 2,400, which is about 80 kB.
    pub fn max_deltas_per_second(self, count: u32) -> Self {
        Self { max_deltas_per_second: count, ..self }
    }

    /// How long a [`Server`](crate::Server) keeps a silent client, at least a second. Default: 30 s.
    pub fn client_timeout(self, timeout: Duration) -> Self {
        Self { client_timeout: timeout.max(Duration::from_secs(1)), ..self }
    }

    /// The wallets to turn away. Default: none.
    pub fn bans(self, bans: BanList) -> Self {
        Self { bans, ..self }
    }

    /// How many threads a [`Server`](crate::Server) spreads its clients over, from 1 to 256.
    /// Every limit holds for all of them together. Default: 1.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: count.clamp(1, Self::MAX_THREADS), ..self }
    }

    /// Whether a [`Relay`](crate::Relay) leaves signatures to its driver, which must then drain
    /// [`poll_signature_check`](crate::Relay::poll_signature_check). A [`Server`](crate::Server)
    /// always checks them apart from the tick. Default: false.
    pub fn defer_signature_checks(self, defer: bool) -> Self {
        Self { defers_signature_checks: defer, ..self }
    }

    /// The server tick at start-up. Near `u32::MAX`, it tests clients against the wrap. Default: 0.
    pub fn first_tick(self, tick: u32) -> Self {
        Self { first_tick: tick, ..self }
    }

    /// The sequence number of each avatar's first snapshot, likewise. Default: 0.
    pub fn first_sequence(self, sequence: u32) -> Self {
        Self { first_sequence: sequence, ..self }
    }
}
