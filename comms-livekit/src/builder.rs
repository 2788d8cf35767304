//! Configuring a driver.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tokio::runtime::Handle;

use crate::RoomDriver;
use crate::inbox::{Inbox, Waker};
use crate::net::Dialer;
use crate::room::Backend;
use crate::runtime::Runtime;

/// Configures a [`RoomDriver`].
#[must_use]
pub struct Builder {
    runtime: Option<Handle>,
    waker: Option<Waker>,
    roots: Vec<Vec<u8>>,
    timeout: Duration,
    mode: ConnectionMode,
    backend: Backend,
}

/// How many WebRTC connections a LiveKit room uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionMode {
    /// One for both directions, or two if the server is too old for that.
    #[default]
    Single,
    /// One for each direction, which every server offers.
    SubscriberPrimary,
}

/// Why a driver could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The system refused a thread or an event queue.
    #[error("cannot start the thread for room connections: {0}")]
    Thread(#[source] io::Error),
    /// What was given to [`Builder::trust_root`] is not a certificate.
    #[error("a trusted root is not a DER certificate (convert PEM first): {0}")]
    Certificate(String),
}

/// What every connection of one driver shares.
pub(crate) struct Options {
    pub(crate) dialer: Dialer,
    pub(crate) timeout: Duration,
    pub(crate) mode: ConnectionMode,
    pub(crate) backend: Backend,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            runtime: None,
            waker: None,
            roots: Vec::new(),
            timeout: Duration::from_secs(15),
            mode: ConnectionMode::default(),
            backend: Backend::Native,
        }
    }

    /// Runs connections on this tokio runtime, which must have I/O and time enabled. Without it,
    /// they run on one thread that all drivers of the process share.
    pub fn runtime(mut self, runtime: Handle) -> Self {
        self.runtime = Some(runtime);
        self
    }

    /// Calls `waker` when an input arrives and none was waiting, for a loop that sleeps on
    /// something else. It may run on the connections' thread, so it must return at once.
    pub fn waker(mut self, waker: impl Fn() + Send + Sync + 'static) -> Self {
        self.waker = Some(Box::new(waker));
        self
    }

    /// Trusts this DER certificate for `https` and `wss`, besides Mozilla's roots.
    pub fn trust_root(mut self, der: impl Into<Vec<u8>>) -> Self {
        self.roots.push(der.into());
        self
    }

    /// The time allowed for a whole HTTP request, for opening a WebSocket, and for each attempt to
    /// join a LiveKit room. The default is 15 seconds; more than an hour counts as an hour.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(Duration::from_secs(3600));
        self
    }

    /// How to connect to LiveKit rooms.
    pub fn connection_mode(mut self, mode: ConnectionMode) -> Self {
        self.mode = mode;
        self
    }

    /// Joins LiveKit rooms through the official SDK. [`RoomDriver::voice`] then returns `voice`,
    /// which must serve no other driver. The SDK has its own TLS, which
    /// [`trust_root`](Self::trust_root) does not reach. It turns on rustls's `ring` feature, so a
    /// program that turns on `aws-lc-rs` too must install a default provider first.
    ///
    /// This backend is type-checked but has not been run.
    #[cfg(feature = "sdk")]
    pub fn sdk(mut self, voice: crate::Voice) -> Self {
        self.backend = Backend::Sdk(voice);
        self
    }

    /// Builds the driver. It connects nowhere until it is told to.
    pub fn build(self) -> Result<RoomDriver, BuildError> {
        let Self { runtime, waker, roots, timeout, mode, backend } = self;
        let dialer = Dialer::new(roots).map_err(|e| BuildError::Certificate(e.to_string()))?;
        let runtime = match runtime {
            Some(handle) => Runtime::Lent(handle),
            None => Runtime::shared().map_err(BuildError::Thread)?,
        };
        let options = Options { dialer, timeout, mode, backend };
        Ok(RoomDriver::assemble(runtime, Arc::new(options), Arc::new(Inbox::new(waker))))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Builder");
        shown.field("timeout", &self.timeout).field("mode", &self.mode).finish_non_exhaustive()
    }
}
