//! Configuring a client and its drivers.

use js_sys::Function;
use pulse_core::settings::Settings;
use pulse_core::{Client, ClientBuilder, Discovery};

use crate::{GameClient, clock, identity};

/// Configures a [`GameClient`].
#[derive(Debug)]
#[must_use]
pub struct Builder {
    core: ClientBuilder,
    certificate_hashes: Vec<String>,
    livekit: Option<Function>,
}

impl Builder {
    pub(crate) fn new(settings: Settings) -> Self {
        let core = Client::builder(settings).discovery(Discovery::Public).webtransport();
        Self { core, certificate_hashes: Vec::new(), livekit: None }
    }

    /// Sets the client's own options, such as its grid or gatekeeper. As in `pulse-client`, the
    /// default is [`Discovery::Public`].
    pub fn configure(self, change: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Self {
        Self { core: change(self.core), ..self }
    }

    /// Accepts a Pulse server's self-signed certificate by its SHA-256 in hex, and from then on no
    /// certificate by the browser's roots. The hashes that a realm publishes need no call.
    pub fn certificate_hash(mut self, hex: impl Into<String>) -> Self {
        self.certificate_hashes.push(hex.into());
        self
    }

    /// Joins LiveKit rooms with the module that `load` resolves to, as
    /// `() => import("livekit-client")` does. Without it, only ws-rooms can be joined.
    pub fn livekit(self, load: Function) -> Self {
        Self { livekit: Some(load), ..self }
    }

    /// A client that has yet to sign in and join a realm. It connects nowhere until it is polled.
    pub fn build(self) -> GameClient {
        let seed = u64::from_le_bytes(identity::random());
        let core = self.core.build(clock::now(), clock::wall_clock(), seed);
        GameClient::assemble(core, self.certificate_hashes, self.livekit)
    }
}
