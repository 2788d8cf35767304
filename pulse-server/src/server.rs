//! The relay on a UDP port and threads of its own.

mod driver;
mod enet;
mod listener;
mod udp;
mod verifier;

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use mio::{Registry, Waker};
use pulse_core::Instant;
use pulse_enet::clock;

use self::driver::Driver;
use self::enet::EnetListener;
#[cfg_attr(not(feature = "webtransport"), allow(unused_imports))]
pub(crate) use self::listener::{Event, Listener, OnEvent};
use self::udp::Alarm;
use self::verifier::Verifier;
use crate::metrics::{Metrics, SocketStats};
use crate::relay::Feed;
use crate::{BanList, Config, Relay, Stats};

type ExtraListener = Box<dyn Listener + Send>;

/// What the server's threads and its handles share.
#[derive(Debug)]
struct Shared {
    stopping: AtomicBool,
    /// One for each thread.
    reports: Vec<Report>,
}

/// What one thread last said about itself.
#[derive(Debug)]
struct Report {
    metrics: Mutex<Metrics>,
    /// When it last finished a turn, in microseconds on the clock.
    turned_at: AtomicU64,
}

impl Report {
    fn new(relay: &Relay) -> Self {
        let metrics = Metrics { relay: relay.stats(), socket: SocketStats::default() };
        let report = Self { metrics: Mutex::new(metrics), turned_at: AtomicU64::new(0) };
        report.note_turn(clock::now());
        report
    }

    fn note_turn(&self, now: Instant) {
        self.turned_at.store(now.since_start().as_micros() as u64, Ordering::Relaxed);
    }

    fn age(&self, now: Instant) -> Duration {
        now - Instant::from_start(Duration::from_micros(self.turned_at.load(Ordering::Relaxed)))
    }
}

fn add_up(total: &mut SocketStats, part: &SocketStats) {
    total.received += part.received;
    total.sent += part.sent;
    total.skipped += part.skipped;
    total.send_failures += part.send_failures;
    total.busy += part.busy;
}

fn wake(waker: &Waker) {
    if let Err(error) = waker.wake() {
        tracing::warn!(%error, "cannot wake a thread of the server");
    }
}

/// Nothing behind these locks can be left half written.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops the whole server, however one of its threads ends.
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
    feed: Feed,
    threads: Vec<(Arc<Waker>, JoinHandle<io::Result<()>>)>,
}

impl Server {
    /// Starts serving on `address`. Port 0 picks a free one, and `[::]` also serves IPv4.
    pub fn bind(address: SocketAddr, config: Config) -> io::Result<Self> {
        Self::bind_with(address, config, |_, _, _| Ok(None))
    }

    /// [`bind`](Self::bind), with a second transport on the threads for which `extra` makes a
    /// listener. It is given the thread's index, its poll (tokens from 2 up are free) and its waker.
    pub(crate) fn bind_with(
        address: SocketAddr,
        config: Config,
        mut extra: impl FnMut(usize, &Registry, &Arc<Waker>) -> io::Result<Option<ExtraListener>>,
    ) -> io::Result<Self> {
        let config = config.defer_signature_checks(true);
        let alarms = (0..config.threads).map(|_| Alarm::new()).collect::<io::Result<Vec<_>>>()?;
        let (sockets, address) = udp::bind(address, &alarms)?;
        let extras = (alarms.iter().enumerate())
            .map(|(thread, alarm)| extra(thread, alarm.poll.registry(), &alarm.waker))
            .collect::<io::Result<Vec<_>>>()?;
        let mut relays = vec![Relay::new(clock::now(), clock::wall_clock(), config.clone())];
        (1..config.threads).for_each(|_| relays.push(relays[0].add_shard()));
        let reports = relays.iter().map(Report::new).collect();
        let shared = Arc::new(Shared { stopping: AtomicBool::new(false), reports });
        // If a thread cannot start, dropping this stops those before it.
        let mut server = Self { address, shared, feed: relays[0].feed(), threads: Vec::new() };

        for (shard, (((relay, socket), alarm), extra)) in
            (0..=u8::MAX).zip(relays.into_iter().zip(sockets).zip(alarms).zip(extras))
        {
            let verifier = Verifier::spawn(Arc::clone(&alarm.waker))?;
            let (shared, config) = (Arc::clone(&server.shared), config.clone());
            let thread =
                std::thread::Builder::new().name("pulse-server".into()).spawn(move || {
                    let mut listeners: Vec<Box<dyn Listener>> =
                        vec![Box::new(EnetListener::new(socket, &config))];
                    listeners.extend(extra.map(|listener| listener as Box<dyn Listener>));
                    let _running = Running(Arc::clone(&shared));
                    Driver::new(shard, relay, listeners, verifier, alarm.poll, shared).run()
                })?;
            server.threads.push((alarm.waker, thread));
        }
        Ok(server)
    }

    #[cfg(feature = "nats")]
    pub(crate) fn feed(&self) -> Feed {
        self.feed.clone()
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
        self.feed.set_bans(bans);
    }

    /// Tells every client that the server is stopping, waits up to a second for them to
    /// acknowledge, and frees the port. An error is what had stopped the server earlier.
    pub fn stop(mut self) -> io::Result<()> {
        self.join()
    }

    fn join(&mut self) -> io::Result<()> {
        self.shared.stopping.store(true, Ordering::Relaxed);
        self.threads.iter().for_each(|(waker, _)| wake(waker));
        let mut outcome = Ok(());
        for (_, thread) in self.threads.drain(..) {
            let panicked = |_| Err(io::Error::other("a thread of the server panicked"));
            outcome = outcome.and(thread.join().unwrap_or_else(panicked));
        }
        outcome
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
    /// Whether the server is serving: false once it is stopping or has failed. For a thread that
    /// is stuck, see [`tick_ages`](Self::tick_ages).
    pub fn is_healthy(&self) -> bool {
        !self.0.stopping.load(Ordering::Relaxed)
    }

    /// For each thread, how long ago it finished its last turn, which includes any tick that was
    /// due. An idle thread turns every 250 ms, so seconds mean that it is stuck. It takes no lock.
    pub fn tick_ages(&self) -> Vec<Duration> {
        let now = clock::now();
        self.0.reports.iter().map(|report| report.age(now)).collect()
    }

    /// The relay's gauges and counters, at most a tick old. They are sums over the threads, except
    /// for the ticks, which are the most of any, and the allowance, which is the lowest.
    pub fn stats(&self) -> Stats {
        self.total().relay
    }

    /// The body of `/metrics`, in Prometheus' text format.
    pub fn metrics(&self) -> String {
        self.total().to_string()
    }

    fn total(&self) -> Metrics {
        let parts = self.0.reports.iter().map(|report| lock(&report.metrics).clone());
        let add = |mut total: Metrics, part: Metrics| {
            total.relay.merge(&part.relay);
            add_up(&mut total.socket, &part.socket);
            total
        };
        parts.reduce(add).unwrap_or_default()
    }
}
