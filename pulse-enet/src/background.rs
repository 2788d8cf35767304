//! A [`Client`] and its drivers, polled by a thread of their own.

use std::fmt;
use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pulse_core::{Client, Event, Instant};

use crate::{Waiter, Waker};

/// A [`Client`] together with its drivers, as a [`BackgroundClient`] runs it.
pub trait Polled: DerefMut<Target = Client> + fmt::Debug + Send + 'static {
    /// Receives, runs the timers and sends. Returns when to do so again even if nothing arrives.
    fn turn(&mut self) -> Option<Instant>;
}

/// A client whose connections stay up, and whose peers stay current, while the game's thread
/// is stalled. Movement is folded into the peers meanwhile, so no backlog builds.
///
/// ```no_run
/// use pulse_enet::{PulseClient, clock};
///
/// let background = PulseClient::guest("localhost".parse()?, "main".parse()?)?.spawn()?;
/// loop {
///     let mut client = background.lock();
///     while let Some(event) = client.poll_event() {
///         println!("{event:?}");
///     }
///     let poses: Vec<_> = client.peers().filter_map(|peer| peer.pose(clock::now())).collect();
///     drop(client);
///     // Draw `poses`, however long it takes.
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Dropping it stops the thread and tells the server goodbye.
#[derive(Debug)]
pub struct BackgroundClient {
    shared: Arc<Shared<dyn Polled>>,
    waker: Waker,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug)]
struct Shared<T: ?Sized> {
    stop: AtomicBool,
    client: Mutex<T>,
}

impl Shared<dyn Polled> {
    /// A panic of the application under the lock happens between our calls, so the client is whole.
    fn lock(&self) -> MutexGuard<'_, dyn Polled> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, mut waiter: Waiter) {
        while !self.stop.load(Ordering::Acquire) {
            let deadline = self.lock().turn();
            if let Err(error) = waiter.wait(deadline) {
                tracing::warn!("cannot wait for datagrams, so polling instead: {error}");
                thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

impl BackgroundClient {
    /// Runs `client` on a thread with this name, which sleeps on `waiter` between turns. Every
    /// driver must wake that waiter. The clients' own `spawn` methods see to this.
    pub fn spawn(name: &str, client: impl Polled, waiter: Waiter) -> io::Result<Self> {
        let shared: Arc<Shared<dyn Polled>> =
            Arc::new(Shared { stop: AtomicBool::new(false), client: Mutex::new(client) });
        let (waker, theirs) = (waiter.waker(), Arc::clone(&shared));
        let thread = thread::Builder::new().name(name.into()).spawn(move || theirs.run(waiter))?;
        Ok(Self { shared, waker, thread: Some(thread) })
    }

    /// Borrows the client. The thread waits meanwhile, so do not hold it across a frame.
    pub fn lock(&self) -> ClientGuard<'_> {
        ClientGuard { client: self.shared.lock(), waker: &self.waker, may_have_changed: false }
    }
}

impl Drop for BackgroundClient {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Release);
        self.waker.wake();
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

/// The client of a [`BackgroundClient`]. What was asked of it is sent once this is dropped.
#[derive(Debug)]
pub struct ClientGuard<'a> {
    client: MutexGuard<'a, dyn Polled>,
    waker: &'a Waker,
    /// Reading gives the thread nothing to do, so it is left asleep.
    may_have_changed: bool,
}

impl ClientGuard<'_> {
    /// [`Client::poll_event`]. Finding no event leaves the client's thread asleep.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.client.poll_event().inspect(|_| self.may_have_changed = true)
    }
}

impl Deref for ClientGuard<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for ClientGuard<'_> {
    fn deref_mut(&mut self) -> &mut Client {
        self.may_have_changed = true;
        &mut self.client
    }
}

impl Drop for ClientGuard<'_> {
    fn drop(&mut self) {
        if self.may_have_changed {
            self.waker.wake();
        }
    }
}
