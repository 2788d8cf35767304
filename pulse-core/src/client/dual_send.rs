//! Which rooms get our movement beside Pulse, and when.

use crate::outbound::{Cadence, Outbound};
use crate::rooms::{RoomKind, Rooms};
use crate::settings::Settings;
use crate::{AvatarState, Codes, Instant};

#[derive(Debug, Default)]
pub(super) struct DualSend {
    cadence: Cadence,
    is_teleport: bool,
    /// The rooms of the last send. One that is new to the set hears from us at once.
    last_rooms: &'static [RoomKind],
}

impl DualSend {
    pub(super) fn note_state(
        &mut self,
        before: Option<&AvatarState>,
        after: &AvatarState,
        is_teleport: bool,
    ) {
        self.is_teleport |= is_teleport;
        if is_teleport || before != Some(after) {
            self.cadence.note_change(before, after);
        }
    }

    pub(super) fn due(
        &self,
        settings: &Settings,
        pulse: &Outbound,
        rooms: &Rooms,
    ) -> Option<Instant> {
        let targets = targets(settings, pulse, rooms);
        if targets != self.last_rooms {
            return Some(Instant::START);
        }
        (!targets.is_empty()).then(|| self.cadence.due())
    }

    pub(super) fn send_due(
        &mut self,
        now: Instant,
        settings: &Settings,
        pulse: &Outbound,
        rooms: &mut Rooms,
    ) {
        if self.due(settings, pulse, rooms).is_none_or(|due| now < due) {
            return;
        }
        let targets = targets(settings, pulse, rooms);
        if std::mem::replace(&mut self.last_rooms, targets) != targets {
            self.cadence.restart();
        }
        self.cadence.note_sent(now);
        // Movement is lossy, so a refusal needs no more than the next one.
        if pulse
            .state()
            .is_some_and(|state| rooms.send_movement(now, targets, state, self.is_teleport).is_ok())
        {
            self.is_teleport = false;
        }
    }
}

/// The scene room always gets movement. The realm room is spared only while Pulse really carries
/// us, so with dual channel off an observer without Pulse sees us only from inside our scene.
fn targets(settings: &Settings, pulse: &Outbound, rooms: &Rooms) -> &'static [RoomKind] {
    let can_send = |room| pulse.state().is_some() && rooms.is_connected(room);
    let is_carried = || {
        pulse.is_carried()
            && pulse.state().is_some_and(|state| Codes::carries_height(state.position[1]))
    };
    let realm = can_send(RoomKind::Realm) && (settings.dual_channel() || !is_carried());
    match (realm, can_send(RoomKind::Scene)) {
        (true, true) => RoomKind::ALL,
        (true, false) => &[RoomKind::Realm],
        (false, true) => &[RoomKind::Scene],
        (false, false) => &[],
    }
}
