//! The seam between the Pulse machines and a transport: bytes plus a delivery mode.
//!
//! The core emits [`LinkCommand`]s and a driver answers with [`LinkInput`]s. `pulse-enet` is one
//! such driver; anything that carries whole messages reliably and unreliably can be another.

mod disconnect;
mod endpoint;
pub mod framing;

use std::time::Duration;

use bytes::Bytes;

pub use disconnect::DisconnectCode;
pub use endpoint::{Endpoint, ParseEndpointError};

/// Names one connection attempt. Inputs about an earlier attempt are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

impl LinkId {
    /// An id for driving a transport by hand. The core numbers its own attempts.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }
}

/// How a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Delivery {
    /// Arrives once and in order, or the connection ends.
    Reliable,
    /// May be lost, and may overtake reliable messages.
    Unreliable,
}

/// What the core asks of a transport.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkCommand {
    /// Open a connection. Any earlier one has been closed.
    Connect {
        /// The id to report this connection's inputs under.
        link: LinkId,
        /// Where to connect.
        endpoint: Endpoint,
    },
    /// Send one message on the open connection.
    Send {
        /// How it must travel.
        delivery: Delivery,
        /// The encoded message.
        bytes: Bytes,
    },
    /// End the connection or the attempt. No answer is expected.
    Close,
}

/// What a transport reports. Report received messages before the close that follows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkInput<'a> {
    /// The connection is open.
    Connected,
    /// One whole message arrived.
    Message {
        /// How it travelled.
        delivery: Delivery,
        /// The encoded message.
        bytes: &'a [u8],
    },
    /// The transport's current estimate of the round trip. Optional.
    RoundTrip(Duration),
    /// Whether the server has stopped acknowledging what we send. Optional.
    ///
    /// A network that holds our datagrams releases them in one burst, which a server punishes as a
    /// flood. So while this is `true` only the newest state is kept, and it is sent on `false`.
    /// Report a stall within 0.7 s of its start, or else before a dozen messages wait in it.
    Stalled(bool),
    /// The server ended the connection, or went silent ([`DisconnectCode::None`]).
    Closed(DisconnectCode),
    /// The transport gave up for a local reason, such as a name that does not resolve.
    Failed(&'a str),
}
