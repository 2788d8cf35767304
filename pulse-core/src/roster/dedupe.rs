//! A peer's movement crosses both rooms, so most of it arrives twice, and some out of order.

use std::time::Duration;

use crate::motion::{Sample, Stamp};
use crate::rooms::rfc4::Message;

/// A clock that steps back by more than this belongs to a sender that has restarted.
const RESTART: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Dedupe {
    movement_time: Option<Duration>,
    position_index: Option<u32>,
    /// The marks date from before a rejoin or a flip of the gate. A packet below one is then from
    /// a restarted sender, whereas a packet equal to one is still a copy.
    is_stale: bool,
}

impl Dedupe {
    pub(super) fn restart(&mut self) {
        self.is_stale = true;
    }

    /// The sample in a message, if it is movement that has not been seen.
    pub(super) fn admit_movement(&mut self, message: &Message) -> Option<Sample> {
        let is_stale = self.is_stale;
        let sample = match message {
            Message::Movement(movement) => {
                let step_back =
                    self.movement_time.and_then(|last| last.checked_sub(movement.timestamp));
                if step_back.is_some_and(|step| step <= RESTART && !is_stale) {
                    return None;
                }
                self.movement_time = Some(movement.timestamp);
                let snap = movement.is_instant || step_back.is_some_and(|step| !step.is_zero());
                Sample { snap, ..Sample::new(movement.state, Stamp::sender(movement.timestamp)) }
            }
            // Some clients send both kinds; the richer one wins.
            Message::Position(position) => {
                let is_old = self.position_index.is_some_and(|last| position.index <= last);
                if (is_old || self.movement_time.is_some()) && !is_stale {
                    return None;
                }
                (self.position_index, self.movement_time) = (Some(position.index), None);
                Sample::new(position.state, Stamp::UNTIMED)
            }
            _ => return None,
        };
        self.is_stale = false;
        Some(sample)
    }
}
