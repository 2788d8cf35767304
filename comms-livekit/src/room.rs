//! LiveKit rooms: the seam in front of the two backends, and what they have in common.
//!
//! A backend is one async function that takes commands from a [`TaskEnd`], reports to it, and
//! returns how the stay ended.

mod native;
#[cfg(feature = "sdk")]
mod sdk;

use livekit_protocol::DisconnectReason;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{LeaveReason, RoomInput};
use pulse_core::text::Secret;

use crate::builder::Options;
use crate::net::{NetError, Target};
use crate::queues::{Overflow, Reporter, TaskEnd};

/// A larger message closes the data channel of a receiver, so LiveKit's SDKs refuse it too.
const MAX_PACKET_BYTES: usize = 64_000;
const MISUSE: &str = "a room takes only SendData, SetMetadata and Close";

pub(crate) enum Backend {
    Native,
    #[cfg(feature = "sdk")]
    Sdk(crate::Voice),
}

/// Why a connection to a room is over.
#[derive(Debug, PartialEq, Eq)]
enum End {
    /// The application closed it.
    Closed,
    /// The server ended the stay.
    Left(LeaveReason),
    /// It broke, and another attempt may succeed.
    Lost(String),
    /// It cannot go on.
    Failed(String),
}

/// Returns the last input, or `None` if the application closed the room.
pub(crate) async fn run(
    options: &Options,
    url: &str,
    token: Secret,
    task_end: &mut TaskEnd,
) -> Option<RoomInput> {
    let target = match Target::parse(url) {
        Ok(target) => target,
        Err(error) => return Some(RoomInput::Failed(error.to_string())),
    };
    let end = match &options.backend {
        Backend::Native => native::run(options, &target, token, task_end).await,
        #[cfg(feature = "sdk")]
        Backend::Sdk(voice) => sdk::run(options, url, token, voice, task_end).await,
    };
    match end {
        End::Closed => None,
        End::Left(reason) => Some(RoomInput::Left(reason)),
        End::Lost(cause) | End::Failed(cause) => Some(RoomInput::Failed(target.blame(cause))),
    }
}

/// Whether a packet of this size may be sent. Refusing a reliable one ends the connection.
fn admit(delivery: Delivery, size: usize, reporter: &Reporter) -> Result<bool, End> {
    match delivery {
        _ if size <= MAX_PACKET_BYTES => Ok(true),
        Delivery::Unreliable => {
            reporter.count_drop();
            Ok(false)
        }
        Delivery::Reliable => Err(End::Failed(format!(
            "a packet of {size} bytes with its recipients is over LiveKit's {MAX_PACKET_BYTES}"
        ))),
    }
}

fn leave_reason(number: i32) -> LeaveReason {
    match DisconnectReason::try_from(number) {
        Ok(DisconnectReason::DuplicateIdentity) => LeaveReason::DuplicateIdentity,
        Ok(DisconnectReason::ParticipantRemoved) => LeaveReason::Removed,
        Ok(DisconnectReason::RoomDeleted | DisconnectReason::RoomClosed) => LeaveReason::RoomClosed,
        Ok(DisconnectReason::ServerShutdown) => LeaveReason::ServerShutdown,
        _ => LeaveReason::Other(number),
    }
}

impl From<NetError> for End {
    fn from(error: NetError) -> Self {
        match error {
            NetError::Refused(401 | 403) => Self::Left(LeaveReason::Unauthorized),
            error => Self::Lost(error.to_string()),
        }
    }
}

impl From<Overflow> for End {
    fn from(overflow: Overflow) -> Self {
        Self::Failed(overflow.to_string())
    }
}
