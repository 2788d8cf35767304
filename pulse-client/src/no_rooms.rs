//! The rooms' side of a turn, in a build without the `rooms` feature.

use pulse_core::rooms::io::RoomInput;
use pulse_core::{Client, Instant};
use pulse_enet::Waker;

use crate::Error;

#[derive(Debug, Default)]
pub(crate) struct RoomOptions {}

#[derive(Debug)]
pub(crate) struct RoomSide;

impl RoomSide {
    pub(crate) fn new(_options: RoomOptions) -> Result<Self, Error> {
        Ok(Self)
    }

    pub(crate) fn notify(&self, _waker: Waker) {}

    /// Returns whether the timers may run.
    pub(crate) fn receive(&mut self, _client: &mut Client, _now: Instant) -> bool {
        true
    }

    /// Fails every connection, so that a realm's URL gives an event that names the cause.
    pub(crate) fn transmit(&mut self, client: &mut Client, now: Instant) {
        while let Some((connection, _)) = client.poll_driver_command() {
            let cause = "this build of pulse-client lacks the `rooms` feature";
            client.handle_room_input(now, connection, RoomInput::Failed(cause.into()));
        }
    }

    pub(crate) fn has_input(&self) -> bool {
        false
    }
}
