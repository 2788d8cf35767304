//! A [`Member`] on a NATS connection and a thread of its own.

mod config;
mod driver;
mod tls;

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use pulse_enet::clock;
use tokio::sync::oneshot;

pub use self::config::{NatsConfig, NatsError};
use super::{ClusterStats, Member};
use crate::{BanList, Server};

/// A [`Server`]'s place in a cluster on NATS. Dropping it leaves the cluster.
///
/// Stop the server first: its avatars then leave the other relays at once, and not after seconds.
///
/// ```no_run
/// # use std::sync::Arc;
/// # fn run(provider: Arc<async_nats::rustls::crypto::CryptoProvider>) -> Result<(), Box<dyn std::error::Error>> {
/// use pulse_server::cluster::{Nats, NatsConfig};
/// use pulse_server::{Config, Server};
///
/// let server = Server::bind("127.0.0.1:7777".parse()?, Config::new())?;
/// // Such as `Arc::new(rustls::crypto::aws_lc_rs::default_provider())`.
/// let config = NatsConfig::new("nats://127.0.0.1:4222", provider)?;
/// let cluster = Nats::join(&server, config)?;
/// println!("{} other relays", cluster.monitor().stats().other_relays);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Nats {
    monitor: NatsMonitor,
    /// The thread ends when the sender is dropped.
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Nats {
    /// Joins `server`, which must be in no other cluster. It does not wait for NATS: whenever
    /// that cannot be reached, the cause is logged and the server serves its own players.
    pub fn join(server: &Server, config: NatsConfig) -> Result<Self, NatsError> {
        let dial = config.prepare()?;
        let id = getrandom::u64().map_err(std::io::Error::from)?;
        let member = Member::on_feed(clock::now(), clock::wall_clock(), id, server.feed());
        let monitor = NatsMonitor(Arc::new(Mutex::new((ClusterStats::default(), member.bans()))));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let work = driver::run(member, dial, monitor.clone(), stopped);
        let thread = std::thread::Builder::new().name("pulse-cluster".into()).spawn(move || {
            runtime.block_on(work);
            // A name that is still being resolved must not hold up the exit.
            runtime.shutdown_background();
        })?;
        Ok(Self { monitor, thread: Some((stop, thread)) })
    }

    /// A handle for reading the cluster's state from any thread.
    pub fn monitor(&self) -> NatsMonitor {
        self.monitor.clone()
    }

    /// False if its thread has failed. NATS being down is no failure.
    pub fn is_running(&self) -> bool {
        self.thread.as_ref().is_some_and(|(_, thread)| !thread.is_finished())
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            if thread.join().is_err() {
                tracing::error!("the cluster's thread had panicked");
            }
        }
    }
}

/// Reads what a [`Nats`] knows. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct NatsMonitor(Arc<Mutex<(ClusterStats, BanList)>>);

impl NatsMonitor {
    /// The gauges and counters.
    pub fn stats(&self) -> ClusterStats {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0
    }

    /// The wallets that this relay or any other has banned.
    pub fn bans(&self) -> BanList {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    fn set(&self, stats: ClusterStats, bans: BanList) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (stats, bans);
    }
}
