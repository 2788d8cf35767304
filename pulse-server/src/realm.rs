//! A realm on this machine: `/about`, Archipelago, a gatekeeper, profiles and ws-rooms on one port.
//!
//! ```
//! use pulse_server::realm::LocalRealm;
//!
//! let realm = LocalRealm::builder()
//!     .name("workshop")
//!     .text_route("/health", || "ok\n".to_owned())
//!     .bind("127.0.0.1:0".parse()?)?;
//! println!("pulse join --realm {}", realm.url());
//! realm.stop();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It runs on a thread of its own, so the caller needs no async runtime.

mod builder;
mod directory;
mod http;
mod hub;
mod in_memory;
mod islands;
mod listener;
mod livekit;
mod profiles;
mod protocol;
mod public_url;
mod services;
mod status;
mod traffic;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

pub use builder::{RealmBuilder, RealmError};
pub(crate) use in_memory::MemoryRealm;
pub use livekit::LiveKitServer;
pub use profiles::{ProfileFileError, ProfileStore};
pub use status::{StatusRoutes, StatusServer};

use pulse_core::Address;
use pulse_core::profile::Profile;

use self::directory::Directory;
use self::http::Sockets;
use self::listener::HttpThread;
use crate::BanList;

/// A running realm. Dropping it stops it.
#[derive(Debug)]
pub struct LocalRealm {
    thread: HttpThread,
    sockets: Arc<Sockets>,
    directory: Arc<Directory>,
}

impl LocalRealm {
    /// How many connections it holds at once, if the process may open that many files and 64 more.
    pub const MAX_CONNECTIONS: usize = 4096;

    /// A realm named `local`, with ws-rooms and no Pulse server.
    pub fn builder() -> RealmBuilder {
        RealmBuilder::default()
    }

    /// The address it listens on, with the real port.
    pub fn local_addr(&self) -> SocketAddr {
        self.thread.address
    }

    /// The URL by which a client on this machine joins it.
    pub fn url(&self) -> String {
        format!("http://{}", reachable(self.thread.address))
    }

    /// Replaces the ban list, and disconnects whoever is on the new one. A LiveKit server keeps
    /// those who are in its rooms, but they are given no new token.
    pub fn set_bans(&self, bans: BanList) {
        self.sockets.set_bans(bans);
    }

    /// Adds or replaces a profile that the realm serves. Clients fetch it when its owner joins
    /// or announces a higher version.
    pub fn set_profile(&self, owner: Address, profile: &Profile) {
        self.directory.set_profile(owner, profile);
    }

    /// Closes every connection and frees the port before it returns.
    pub fn stop(self) {}
}

/// A wildcard address cannot be dialled, so loopback stands in for it.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let is_v4 = address.is_ipv4();
        address.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
