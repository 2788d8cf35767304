//! Configures a realm and starts its thread.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::{fmt, io};

use pulse_core::link::Endpoint;
use pulse_core::text::Escaped;

use super::directory::{CertificateHashes, Directory};
use super::http::{self, Route, Sockets};
use super::hub::Hub;
use super::islands::IslandRules;
use super::listener::Listener;
use super::public_url::PublicUrl;
use super::{LiveKitServer, LocalRealm, ProfileStore, StatusRoutes};
use crate::BanList;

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
    /// An added route could never be reached.
    #[error("\"{}\" must start with / and not be one of the realm's own paths", Escaped(.0))]
    Route(String),
    /// The LiveKit settings are incomplete.
    #[error("the LiveKit server needs {0}")]
    LiveKit(&'static str),
    /// The public URL is not one that a realm can have.
    #[error("the public URL {0}")]
    PublicUrl(&'static str),
}

/// The settings of a [`LocalRealm`].
#[must_use]
pub struct RealmBuilder {
    directory: Directory,
    islands: IslandRules,
    routes: BTreeMap<String, Route>,
    status: Option<StatusRoutes>,
    public_url: Option<String>,
}

impl Default for RealmBuilder {
    fn default() -> Self {
        Self {
            directory: Directory::new("local"),
            islands: IslandRules::default(),
            routes: BTreeMap::new(),
            status: None,
            public_url: None,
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

    /// Names this Pulse server in `/about`, for a relay that clients reach by another host or port
    /// than the one it listens on. It overrides [`pulse`](Self::pulse).
    pub fn public_pulse(mut self, server: Endpoint) -> Self {
        self.directory.public_pulse = Some(server);
        self
    }

    /// Names a relay's WebTransport address in `/about`, as [`pulse`](Self::pulse) does its other,
    /// with the hashes by which browsers are to accept its certificate at that moment.
    pub fn webtransport(
        mut self,
        address: SocketAddr,
        certificate_hashes: impl Fn() -> Vec<String> + Send + 'static,
    ) -> Self {
        self.directory.webtransport = Some(address);
        self.directory.certificate_hashes = CertificateHashes::new(certificate_hashes);
        self
    }

    /// Names this URL in place of the address given to [`webtransport`](Self::webtransport).
    pub fn public_webtransport(mut self, server: Endpoint) -> Self {
        self.directory.public_webtransport = Some(server.to_webtransport());
        self
    }

    /// The URL by which clients reach a realm that is behind a proxy, such as
    /// `https://example.org/realm`. Every address that the realm hands out starts with it, and
    /// signed requests are verified against its path. The proxy may strip that path or keep it.
    pub fn public_url(mut self, url: impl Into<String>) -> Self {
        self.public_url = Some(url.into());
        self
    }

    /// The wallets to turn away, until [`LocalRealm::set_bans`] replaces them.
    pub fn bans(self, bans: BanList) -> Self {
        self.directory.set_bans(bans);
        self
    }

    /// The profiles to serve at `/lambdas/profiles`. Without them, every wallet is unknown there.
    pub fn profiles(mut self, profiles: ProfileStore) -> Self {
        self.directory.profiles = profiles.into();
        self
    }

    /// Also serves a relay's `/health` and `/metrics`.
    pub fn status(mut self, routes: StatusRoutes) -> Self {
        self.status = Some(routes);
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
        self.routes.insert(path.into(), (http::TEXT, Box::new(move || text().into())));
        self
    }

    /// Answers `GET path` with a file, such as a part of a page that joins this realm.
    pub fn file_route(
        mut self,
        path: impl Into<String>,
        content_type: &'static str,
        content: Vec<u8>,
    ) -> Self {
        let content = bytes::Bytes::from(content);
        self.routes.insert(path.into(), (content_type, Box::new(move || content.clone())));
        self
    }

    /// Listens on `address` and starts serving. Port 0 takes a free one.
    pub fn bind(mut self, address: SocketAddr) -> Result<LocalRealm, RealmError> {
        self.check()?;
        let public_url = self.public_url.as_deref().map(PublicUrl::parse).transpose();
        self.directory.public_url = public_url.map_err(RealmError::PublicUrl)?;
        let listener = Listener::bind(address, LocalRealm::MAX_CONNECTIONS)?;
        let directory = Arc::new(self.directory);
        let hub = Hub::new(directory.clone(), self.islands);
        let sockets = Arc::new(Sockets::new(hub, listener.max_websockets()));
        let router = http::router(
            listener.address,
            directory.clone(),
            sockets.clone(),
            self.routes,
            self.status,
        );
        let timers = sockets.clone();
        let thread =
            listener.start("pulse-realm", router, async move { timers.keep_time().await })?;
        Ok(LocalRealm { thread, sockets, directory })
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
}

impl fmt::Debug for RealmBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RealmBuilder")
            .field("directory", &self.directory)
            .field("islands", &self.islands)
            .field("routes", &self.routes.keys())
            .finish_non_exhaustive()
    }
}
