//! What a connection reports.

use std::fmt;

use crate::identity::{SignError, SignRequest};
use crate::link::DisconnectCode;
use crate::text::{Escaped, Secret};

/// Something to know or do about the Pulse link.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionEvent {
    /// Sign this, and pass the chain to `handle_signature`.
    SignatureNeeded(SignRequest),
    /// The signer refused or took too long. It is asked again in 2 s.
    SignerFailed(SignError),
    /// Send a handshake with these signed headers, which are JSON.
    Signed(Secret),
    /// The server accepted the handshake.
    Established,
    /// The link or the attempt ended. The state says whether another follows.
    Lost(Loss),
}

/// Why a link or an attempt ended. It prints safely.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Loss {
    /// The server closed the link, or went silent.
    #[error("{0}")]
    Closed(DisconnectCode),
    /// The transport gave up.
    #[error("{}", Escaped(.0))]
    Transport(String),
    /// Nothing answered at the endpoint.
    #[error("no answer from the server in 10 s; check the address, and that UDP is allowed")]
    ConnectTimeout,
    /// The server did not answer the handshake.
    #[error("no answer to the handshake in 5 s")]
    ResponseTimeout,
    /// The server refused the handshake, with this explanation.
    #[error("the server refused the handshake: {}", Escaped(.0))]
    Rejected(String),
    /// We closed it: the endpoint or identity changed, or we left the grid. It is no strike.
    #[error("closed by this client")]
    ClosedByUs,
}

/// Where a Pulse connection stands. It prints and serializes as its name in the debug snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PulseState {
    /// Pulse is not enabled.
    Off,
    /// No link: waiting for an identity, or for the next attempt.
    Down,
    /// The transport is connecting.
    Connecting,
    /// Connected, and waiting to ask the signer again.
    Idle,
    /// Waiting for the signer.
    Signing,
    /// Waiting for the server's verdict.
    AwaitingResponse,
    /// Signed in.
    Established,
    /// A server ended the link or the session for a reason that trying again would not cure.
    Dead,
    /// Five attempts failed and this endpoint has never worked.
    DisabledForSession,
}

impl fmt::Display for PulseState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}
