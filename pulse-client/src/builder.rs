//! Configuring a client and its drivers.

use std::fmt;

use pulse_core::decoder::TraceEntry;
use pulse_core::settings::Settings;
use pulse_core::{Client, ClientBuilder, Discovery};
use pulse_enet::{PulseClient, Transport};

use crate::rooms::{RoomOptions, RoomSide};
use crate::{Error, GameClient};

/// Configures a [`GameClient`].
///
/// ```
/// use pulse_client::{GameClient, Settings, clock, identity};
///
/// // Pulse alone: a server of our choice, and a realm that is only a name.
/// let settings = Settings::default().with_pulse_server("localhost:7777".parse()?);
/// let mut client = GameClient::builder(settings).build()?;
/// client.sign_in(clock::now(), identity::guest()?);
/// client.join(clock::now(), "main".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder {
    core: ClientBuilder,
    transport: Transport,
    rooms: RoomOptions,
    recorder: Option<Box<dyn FnMut(TraceEntry) + Send>>,
}

impl Builder {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            core: Client::builder(settings).discovery(Discovery::Public),
            transport: Transport::new(),
            rooms: RoomOptions::default(),
            recorder: None,
        }
    }

    /// Sets the client's own options, such as its grid or gatekeeper. The one default that differs
    /// from the core's is [`Discovery::Public`].
    pub fn configure(self, change: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Self {
        Self { core: change(self.core), ..self }
    }

    /// Uses a Pulse transport with other settings.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// Uses a room driver with other settings, such as the game's own tokio runtime. Its waker is
    /// replaced by the client's.
    #[cfg(feature = "rooms")]
    pub fn room_driver(self, driver: comms_livekit::Builder) -> Self {
        Self { rooms: RoomOptions(driver), ..self }
    }

    /// Hands everything that the Pulse server sends to `sink`, as the lines of a trace.
    pub fn recorder(self, sink: impl FnMut(TraceEntry) + Send + 'static) -> Self {
        Self { recorder: Some(Box::new(sink)), ..self }
    }

    /// A client that has yet to sign in and join a realm. It connects nowhere until it is polled.
    pub fn build(self) -> Result<GameClient, Error> {
        let pulse = PulseClient::new(self.core)?.with_transport(self.transport);
        let pulse = self.recorder.into_iter().fold(pulse, PulseClient::with_recorder);
        Ok(GameClient::assemble(pulse, RoomSide::new(self.rooms)?))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Builder");
        shown.field("core", &self.core).field("rooms", &self.rooms).finish_non_exhaustive()
    }
}
