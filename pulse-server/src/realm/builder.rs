//! Configures a realm and starts its thread.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::{fmt, io, thread};

use pulse_core::text::Escaped;
use tokio::sync::oneshot;

use super::directory::Directory;
use super::http::{self, TextRoute};
use super::islands::IslandRules;
use super::{LiveKitServer, LocalRealm};

const MAX_NAME_BYTES: usize = 255;

/// Why a realm did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RealmError {
    /// The port is taken or not ours to use.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Bind {
        /// What was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The system gave no thread or event queue.
    #[error("cannot start the realm: {0}")]
    Start(io::Error),
    /// The name is empty or too long.
    #[error("a realm's name must be 1 to {MAX_NAME_BYTES} bytes long")]
    Name,
    /// The island distances or size make no sense.
    #[error("islands need 0 < merge distance <= split distance, and room for at least one peer")]
    Islands,
    /// A text route could never be reached.
    #[error("\"{}\" must start with / and not be one of the realm's own paths", Escaped(.0))]
    Route(String),
    /// The LiveKit settings are incomplete.
    #[error("the LiveKit server needs {0}")]
    LiveKit(&'static str),
}

/// The settings of a [`LocalRealm`].
#[must_use]
pub struct RealmBuilder {
    directory: Directory,
    islands: IslandRules,
    routes: BTreeMap<String, TextRoute>,
}

impl Default for RealmBuilder {
    fn default() -> Self {
        Self {
            directory: Directory { name: "local".into(), pulse: None, livekit: None },
            islands: IslandRules::default(),
            routes: BTreeMap::new(),
        }
    }
}

impl RealmBuilder {
    /// Names the realm. Clients use the same name on Pulse.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.directory.name = name.into();
        self
    }

    /// Suggests a Pulse server in `/about`. For a wildcard address, each client is given the host
    /// by which it reached the realm.
    pub fn pulse(mut self, address: SocketAddr) -> Self {
        self.directory.pulse = Some(address);
        self
    }

    /// Hands out rooms on this LiveKit server instead of ws-rooms.
    pub fn livekit(mut self, server: LiveKitServer) -> Self {
        self.directory.livekit = Some(server);
        self
    }

    /// Islands merge within `merge` metres, split beyond `split` and hold `capacity` peers,
    /// instead of 64, 80 and 100.
    pub fn islands(mut self, merge: f32, split: f32, capacity: usize) -> Self {
        self.islands = IslandRules { merge, split, capacity };
        self
    }

    /// Answers `GET path` with plain text. `text` runs on the realm's thread and must not block.
    pub fn text_route(
        mut self,
        path: impl Into<String>,
        text: impl Fn() -> String + Send + Sync + 'static,
    ) -> Self {
        self.routes.insert(path.into(), Box::new(text));
        self
    }

    /// Listens on `address` and starts serving. Port 0 takes a free one.
    pub fn bind(self, address: SocketAddr) -> Result<LocalRealm, RealmError> {
        self.check()?;
        let socket =
            TcpListener::bind(address).map_err(|cause| RealmError::Bind { address, cause })?;
        self.start(socket).map_err(RealmError::Start)
    }

    fn check(&self) -> Result<(), RealmError> {
        let IslandRules { merge, split, capacity } = self.islands;
        if !(1..=MAX_NAME_BYTES).contains(&self.directory.name.len()) {
            Err(RealmError::Name)
        } else if !(0.0 < merge && merge <= split && capacity > 0) {
            Err(RealmError::Islands)
        } else if let Some(path) = self.routes.keys().find(|path| !http::is_free(path)) {
            Err(RealmError::Route(path.clone()))
        } else {
            Ok(())
        }
    }

    fn start(self, socket: TcpListener) -> io::Result<LocalRealm> {
        let address = socket.local_addr()?;
        socket.set_nonblocking(true)?;
        let (stop, stopped) = oneshot::channel::<()>();
        let (report, started) = std::sync::mpsc::channel();
        // The runtime lives and dies on this thread: an async caller could not drop it.
        let thread = thread::Builder::new().name("pulse-realm".into()).spawn(move || {
            let run = || {
                tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                    let socket = tokio::net::TcpListener::from_std(socket)?;
                    report.send(Ok(())).ok();
                    tokio::select! {
                        () = http::serve(socket, address, self.directory, self.islands, self.routes) => {}
                        _ = stopped => {}
                    }
                    Ok(())
                })
            };
            report.send(run()).ok();
        })?;
        started.recv().unwrap_or_else(|gone| Err(io::Error::other(gone)))?;
        Ok(LocalRealm { address, running: Some((stop, thread)) })
    }
}

impl fmt::Debug for RealmBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RealmBuilder")
            .field("directory", &self.directory)
            .field("islands", &self.islands)
            .field("routes", &self.routes.keys())
            .finish()
    }
}
