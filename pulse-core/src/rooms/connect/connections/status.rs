//! What the debug panel shows of the connections.

use super::{About, Archipelago, Connections, RoomSupervisor};
use crate::rooms::adapter::{Adapter, Route};
use crate::rooms::context::Context;
use crate::rooms::desired::Desired;
use crate::rooms::event::{Part, RoomError, RoomKind};
use crate::rooms::realm::RealmInfo;
use crate::rooms::status::{ConnectionState, RoomState, RoomType, RoomsStatus};
use crate::rooms::transport::Room;

impl Connections {
    /// The parts whose latest attempt failed.
    pub(in crate::rooms) fn failing_parts(&self) -> impl Iterator<Item = Part> {
        let room = |kind| self.supervisor(kind).is_some_and(RoomSupervisor::is_failing);
        let parts = [
            (Part::About, self.about.as_ref().is_some_and(About::is_failing)),
            (Part::Archipelago, self.archipelago.as_ref().is_some_and(Archipelago::is_failing)),
            (Part::Room(RoomKind::Realm), room(RoomKind::Realm)),
            (Part::Room(RoomKind::Scene), room(RoomKind::Scene)),
        ];
        parts.into_iter().filter_map(|(part, is_failing)| is_failing.then_some(part))
    }

    pub(in crate::rooms) fn status(&self, cx: &Context, desired: &Desired) -> RoomsStatus {
        let (island, main) = match &self.realm {
            Some(supervisor) if supervisor.island().is_some() => (Some(supervisor), None),
            supervisor => (None, supervisor.as_ref()),
        };
        let main_room = main.and_then(RoomSupervisor::room);
        let connection_state = if self.room(RoomKind::Realm).is_some() {
            ConnectionState::Connected
        } else if self.archipelago.is_some() {
            ConnectionState::Archipelago
        } else if self.state(RoomKind::Realm) == RoomState::Connecting {
            ConnectionState::SignedLogin
        } else if desired.identity.is_none() && self.route().is_some_and(|r| *r != Route::Offline) {
            ConnectionState::WaitingIdentity
        } else {
            ConnectionState::None
        };
        RoomsStatus {
            realm_name: self.info().map_or("", RealmInfo::name).to_owned(),
            adapter: self
                .info()
                .map(RealmInfo::adapter)
                .map(Adapter::to_string)
                .unwrap_or_default(),
            uses_archipelago: matches!(self.route(), Some(Route::Archipelago(_))),
            connection_state,
            main_room_type: main_room.map_or(RoomType::None, Room::room_type),
            main_room_state: main.map(RoomSupervisor::state).unwrap_or_default(),
            archipelago_state: self
                .archipelago
                .as_ref()
                .map(Archipelago::state)
                .unwrap_or_default(),
            island_id: island.and_then(RoomSupervisor::island).unwrap_or_default().to_owned(),
            island_room_state: island.map(RoomSupervisor::state).unwrap_or_default(),
            scene_room: self.scene.as_ref().and(desired.scene_id()).unwrap_or_default().to_owned(),
            scene_room_state: self.state(RoomKind::Scene),
            livekit_enabled: !desired.livekit_off,
            comms_on_hold: self.is_inactive(desired),
            main_connected: main_room.is_some(),
            scene_connected: self.room(RoomKind::Scene).is_some(),
            last_room_error: cx.last_error.as_ref().map(RoomError::to_string).unwrap_or_default(),
            room_counters: cx.counters,
            archipelago_enabled: !desired.archipelago_off,
            ..RoomsStatus::default()
        }
    }
}
