//! Why a client could not be made.

use std::io;

use pulse_core::rooms::AdapterError;
use pulse_core::rooms::rfc4::PacketError;

/// Why a client could not be made. A server that cannot be reached is no error here: that is an
/// [`Event`](crate::Event), and the client tries again by itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The realm is not an `http` or `https` URL.
    #[error(transparent)]
    Realm(#[from] AdapterError),
    /// The profile does not fit a packet.
    #[error(transparent)]
    Profile(#[from] PacketError),
    /// The room driver could not be built.
    #[cfg(feature = "rooms")]
    #[error(transparent)]
    RoomDriver(#[from] comms_livekit::BuildError),
    /// The system refused random numbers, a thread or an event queue.
    #[error("cannot start the client: {0}")]
    System(#[from] io::Error),
}
