//! How a stay in a room ends.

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

#[cfg(test)]
mod tests {
    use livekit_protocol::DisconnectReason;

    use super::*;

    #[test]
    fn the_core_numbers_reasons_as_livekit_does() {
        for (theirs, ours) in [
            (DisconnectReason::DuplicateIdentity, LeaveReason::DuplicateIdentity),
            (DisconnectReason::ParticipantRemoved, LeaveReason::Removed),
            (DisconnectReason::RoomDeleted, LeaveReason::RoomClosed),
            (DisconnectReason::RoomClosed, LeaveReason::RoomClosed),
            (DisconnectReason::ServerShutdown, LeaveReason::ServerShutdown),
            (DisconnectReason::ClientInitiated, LeaveReason::Other(1)),
        ] {
            assert_eq!(LeaveReason::from_livekit(theirs as i32), ours);
        }
    }
}
