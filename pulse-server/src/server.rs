//! The relay on a UDP socket and a thread of its own.

mod driver;

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use self::driver::Driver;
use crate::metrics::Metrics;
use crate::{BanList, Config, Stats};

/// What the server's thread and its handles share.
#[derive(Debug, Default)]
struct Shared {
    stopping: AtomicBool,
    new_bans: Mutex<Option<BanList>>,
    metrics: Mutex<Metrics>,
}

/// Nothing behind these locks can be left half written.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks the server as stopped however its thread ends.
struct Running(Arc<Shared>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.stopping.store(true, Ordering::Relaxed);
    }
}

/// A running Pulse server. Stock ENet and ENet-CSharp clients connect to the same port.
///
/// Dropping it stops it as [`stop`](Self::stop) does.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    waker: mio::Waker,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Server {
    /// Starts serving on `address`. Port 0 picks a free one, and `[::]` also serves IPv4.
    pub fn bind(address: SocketAddr, config: Config) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let (driver, waker) = Driver::bind(address, config, Arc::clone(&shared))?;
        let address = driver.local_addr()?;
        let running = Running(Arc::clone(&shared));
        let thread = std::thread::Builder::new().name("pulse-server".into()).spawn(move || {
            let _running = running;
            driver.run()
        })?;
        Ok(Self { address, shared, waker, thread: Some(thread) })
    }

    /// The address in use, with the real port.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// A handle for reading health and metrics from any thread.
    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::clone(&self.shared))
    }

    /// Replaces the ban list, and disconnects whoever is on the new one.
    pub fn set_bans(&self, bans: BanList) {
        *lock(&self.shared.new_bans) = Some(bans);
        self.wake();
    }

    /// Tells every client that the server is stopping, waits up to a second for them to
    /// acknowledge, and frees the port. An error is what had stopped the server earlier.
    pub fn stop(mut self) -> io::Result<()> {
        self.join()
    }

    fn join(&mut self) -> io::Result<()> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        self.shared.stopping.store(true, Ordering::Relaxed);
        self.wake();
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the server's thread panicked")))
    }

    fn wake(&self) {
        if let Err(error) = self.waker.wake() {
            tracing::warn!(%error, "cannot wake the server's thread");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.join() {
            tracing::error!(%error, "the server had failed");
        }
    }
}

/// Reads a [`Server`]'s health and metrics. It is cheap to clone and may outlive the server.
#[derive(Clone, Debug)]
pub struct Monitor(Arc<Shared>);

impl Monitor {
    /// Whether the server is serving: false once it is stopping or has failed.
    pub fn is_healthy(&self) -> bool {
        !self.0.stopping.load(Ordering::Relaxed)
    }

    /// The relay's gauges and counters, at most a tick old.
    pub fn stats(&self) -> Stats {
        lock(&self.0.metrics).relay.clone()
    }

    /// The body of `/metrics`, in Prometheus' text format.
    pub fn metrics(&self) -> String {
        let metrics = lock(&self.0.metrics).clone();
        metrics.to_string()
    }
}
