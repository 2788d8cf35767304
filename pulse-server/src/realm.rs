//! A realm on this machine: `/about`, Archipelago, a gatekeeper and ws-rooms on one port.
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
mod protocol;
mod traffic;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::thread::JoinHandle;

use tokio::sync::oneshot;

pub use builder::{RealmBuilder, RealmError};
pub(crate) use in_memory::MemoryRealm;
pub use livekit::LiveKitServer;

/// A running realm. Dropping it stops it.
#[derive(Debug)]
pub struct LocalRealm {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl LocalRealm {
    /// A realm named `local`, with ws-rooms and no Pulse server.
    pub fn builder() -> RealmBuilder {
        RealmBuilder::default()
    }

    /// The address it listens on, with the real port.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The URL by which a client on this machine joins it.
    pub fn url(&self) -> String {
        format!("http://{}", reachable(self.address))
    }

    /// Closes every connection and frees the port before it returns.
    pub fn stop(self) {}
}

impl Drop for LocalRealm {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            if thread.join().is_err() {
                tracing::error!("the realm's thread panicked");
            }
        }
    }
}

/// A wildcard address cannot be dialled, so loopback stands in for it.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let is_v4 = address.is_ipv4();
        address.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
