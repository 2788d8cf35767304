//! How a stay in a room ends.

use livekit_protocol::DisconnectReason;
use pulse_core::rooms::io::LeaveReason;

/// Why a stay in a room is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum End {
    /// The application closed it.
    Closed,
    /// The server ended the stay.
    Left(LeaveReason),
    /// It cannot go on.
    Failed(String),
}

/// The meaning of one of LiveKit's `DisconnectReason` numbers.
pub(super) fn leave_reason(number: i32) -> LeaveReason {
    match DisconnectReason::try_from(number) {
        Ok(DisconnectReason::DuplicateIdentity) => LeaveReason::DuplicateIdentity,
        Ok(DisconnectReason::ParticipantRemoved) => LeaveReason::Removed,
        Ok(DisconnectReason::RoomDeleted | DisconnectReason::RoomClosed) => LeaveReason::RoomClosed,
        Ok(DisconnectReason::ServerShutdown) => LeaveReason::ServerShutdown,
        _ => LeaveReason::Other(number),
    }
}
