//! What a Pulse server and its transports agree on, so that neither needs to know the other.

/// As many connections as every transport can hold without being told to expect more.
pub const MAX_CONNECTIONS: usize = 4095;

/// The longest message to a server. A client that sends a longer one is disconnected at once.
pub const MAX_MESSAGE: usize = 8192;

/// Names one connection to a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(u64);

impl ConnectionId {
    /// The id that a transport gives a connection.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// The id as a number.
    pub const fn get(self) -> u64 {
        self.0
    }
}
