//! Tells the application when a room's state, or the scene's ability to talk, has changed.

use crate::rooms::connect::Connections;
use crate::rooms::context::Context;
use crate::rooms::desired::Desired;
use crate::rooms::event::{RoomEvent, RoomKind};
use crate::rooms::io::ConnectionId;
use crate::rooms::status::RoomState;

/// What the application was last told.
#[derive(Debug, Default)]
pub(in crate::rooms) struct Reporter {
    states: [RoomState; 2],
    /// A scene asks for its state again only after hearing false, so a new connection counts as
    /// a change even for the same scene.
    ready: Option<(String, ConnectionId)>,
}

impl Reporter {
    pub(in crate::rooms) fn report(
        &mut self,
        cx: &mut Context,
        desired: &Desired,
        rooms: &Connections,
    ) {
        for &room in RoomKind::ALL {
            let state = rooms.state(room);
            if std::mem::replace(&mut self.states[room as usize], state) != state {
                cx.emit(RoomEvent::State { room, state });
            }
        }
        let carrier = rooms.connected(rooms.scene_carrier());
        let ready = desired.scene_id().zip(carrier.map(|room| room.id()));
        if self.ready.as_ref().map(|(scene, id)| (scene.as_str(), *id)) == ready {
            return;
        }
        if let Some((scene_id, _)) = self.ready.take() {
            cx.emit(RoomEvent::SceneRoomReady { scene_id, ready: false });
        }
        if let Some((scene, id)) = ready {
            self.ready = Some((scene.to_owned(), id));
            cx.emit(RoomEvent::SceneRoomReady { scene_id: scene.to_owned(), ready: true });
        }
    }
}
