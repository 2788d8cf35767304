//! What an operator can set.

use std::time::Duration;

use pulse_enet::host::Host;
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
    pub(crate) max_pending: usize,
    pub(crate) max_pending_per_ip: usize,
    pub(crate) max_deltas_per_second: u32,
    pub(crate) client_timeout: Duration,
    pub(crate) bans: BanList,
    pub(crate) first_tick: u32,
    pub(crate) first_sequence: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// The most clients that one relay can hold, which is as many as ENet can number.
    pub const MAX_CLIENTS: usize = Host::MAX_CONNECTIONS;

    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self {
            grid: ParcelGrid::GENESIS_CITY,
            // The spare connections are for telling latecomers that the server is full.
            max_clients: Self::MAX_CLIENTS - 15,
            max_pending: 512,
            max_pending_per_ip: 32,
            max_deltas_per_second: 2400,
            client_timeout: Duration::from_secs(30),
            bans: BanList::default(),
            first_tick: 0,
            first_sequence: 0,
        }
    }

    /// The parcel grid, which clients must be given too. Default: Genesis City.
    pub fn grid(self, grid: ParcelGrid) -> Self {
        Self { grid, ..self }
    }

    /// How many connections there may be, at most [`Self::MAX_CLIENTS`]. Default: 4,080.
    pub fn max_clients(self, count: usize) -> Self {
        Self { max_clients: count.min(Self::MAX_CLIENTS), ..self }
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

    /// The server tick at start-up. Near `u32::MAX`, it tests clients against the wrap. Default: 0.
    pub fn first_tick(self, tick: u32) -> Self {
        Self { first_tick: tick, ..self }
    }

    /// The sequence number of each avatar's first snapshot, likewise. Default: 0.
    pub fn first_sequence(self, sequence: u32) -> Self {
        Self { first_sequence: sequence, ..self }
    }
}
