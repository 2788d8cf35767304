//! Sleeping until a transport has work.

use std::io;
use std::sync::Arc;

use mio::{Events, Interest, Poll, Registry, Token};
use pulse_core::Instant;

use crate::clock;

const WAKE_UP: Token = Token(usize::MAX);

/// Sleeps until a datagram arrives, a deadline passes or a [`Waker`] is used.
///
/// It shares no state with the transports it watches (see [`Transport::notify`]), so a thread can
/// sleep here while another holds them. One waiter can watch thousands.
///
/// [`Transport::notify`]: crate::Transport::notify
#[derive(Debug)]
pub struct Waiter {
    poll: Poll,
    events: Events,
    registry: Arc<Registry>,
    waker: Waker,
}

impl Waiter {
    /// A waiter that watches nothing yet.
    pub fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        let registry = Arc::new(poll.registry().try_clone()?);
        let waker = Waker(Arc::new(mio::Waker::new(poll.registry(), WAKE_UP)?));
        Ok(Self { poll, events: Events::with_capacity(64), registry, waker })
    }

    /// A handle with which any thread can end a wait.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Sleeps, at most until `deadline` on the [`clock`]. It may return early.
    pub fn wait(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        match self.poll.poll(&mut self.events, deadline.map(|deadline| deadline - clock::now())) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            outcome => outcome,
        }
    }

    /// The keys of the transports whose datagrams ended the last wait. Each arrival is reported
    /// once, so poll them all.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        self.events.iter().map(|event| event.token()).filter(|&t| t != WAKE_UP).map(usize::from)
    }

    pub(crate) fn watch(&self, key: usize) -> Watch {
        Watch { registry: Arc::clone(&self.registry), key }
    }
}

/// Ends the current wait of a [`Waiter`], or else its next one.
#[derive(Clone, Debug)]
pub struct Waker(Arc<mio::Waker>);

impl Waker {
    /// Wakes the waiter. It never blocks.
    pub fn wake(&self) {
        if let Err(error) = self.0.wake() {
            tracing::warn!(%error, "cannot wake the transport's thread");
        }
    }
}

/// A transport's place on a waiter, for each socket it opens.
#[derive(Debug)]
pub(crate) struct Watch {
    registry: Arc<Registry>,
    key: usize,
}

impl Watch {
    pub(crate) fn add(&self, socket: &mut mio::net::UdpSocket) -> io::Result<()> {
        self.registry.register(socket, Token(self.key), Interest::READABLE)
    }
}
