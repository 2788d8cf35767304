//! An embeddable Pulse relay and a local Decentraland realm.
//!
//! ```
//! use pulse_server::{Config, Server};
//!
//! let server = Server::bind("127.0.0.1:0".parse()?, Config::new().max_clients(100))?;
//! println!("point clients at {}", server.local_addr());
//! assert!(server.monitor().metrics().contains("dcl_pulse_active_peers"));
//! server.stop()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Server`] is the relay on a UDP port and threads of its own. [`Relay`] is the same logic
//! without either: bytes in and bytes out, on any clock and any transport. [`swarm`] loads a
//! server with bots, and [`cluster`] joins the relays of many machines.

mod bans;
pub mod cluster;
mod config;
pub mod memory;
mod metrics;
#[cfg(feature = "realm")]
pub mod realm;
mod relay;
mod server;
pub mod swarm;
#[cfg(feature = "webtransport")]
pub mod webtransport;

pub use bans::{BanFile, BanFileError, BanList, ParseBanListError};
pub use config::Config;
pub use pulse_core::hosting::ConnectionId;
pub use relay::{CheckedSignature, ClientInfo, Relay, RelayCommand, SignatureCheck, Stats};
pub use server::{Monitor, Server};

/// Compiles the code in the manual.
#[cfg(all(doctest, feature = "realm"))]
#[doc = include_str!("../../docs/guides/local-realm.md")]
#[doc = include_str!("../../docs/reference/server.md")]
struct Manual;
