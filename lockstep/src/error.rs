//! Why a call on a node failed.

use std::io;

use pulse_core::lockstep::{ConfigError, FrameError, Stall, Stop};

/// Why a call on a [`Leader`](crate::Leader) or [`Follower`](crate::Follower) failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The run is over, and the other nodes have been told. Every later call fails in the same way.
    #[error(transparent)]
    Stopped(#[from] Stop),
    /// The application cancelled the wait for these nodes. The run goes on until the node is
    /// closed, so the wait can be resumed.
    #[error("cancelled while waiting for {}", list(.0))]
    Cancelled(Vec<Stall>),
    /// A payload or snapshot was not sent. The run goes on.
    #[error(transparent)]
    Payload(FrameError),
    /// The configuration cannot work.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The address could not be resolved or bound, or the system refused a resource.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<FrameError> for Error {
    fn from(error: FrameError) -> Self {
        match error {
            FrameError::Stopped(stop) => Self::Stopped(stop),
            other => Self::Payload(other),
        }
    }
}

fn list(stalls: &[Stall]) -> String {
    stalls.iter().map(Stall::to_string).collect::<Vec<_>>().join(", ")
}
