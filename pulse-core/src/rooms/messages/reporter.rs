//! Tells the application when a room's state, or a scene's ability to talk, has changed.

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
    /// The scenes that can talk. A scene asks for its state again only after hearing false, so a
    /// new connection counts as a change even for the same scene.
    ready: Vec<(String, ConnectionId)>,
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
        let carrier = |scene: &str| Some(rooms.connected(rooms.carrier_of(desired, scene)?)?.id());
        for (scene_id, _) in self.ready.extract_if(.., |(scene, id)| carrier(scene) != Some(*id)) {
            cx.emit(RoomEvent::SceneRoomReady { scene_id, ready: false });
        }
        let global = desired.global_scenes.iter().map(String::as_str);
        for scene in desired.scene_id().into_iter().chain(global) {
            if !self.ready.iter().any(|(known, _)| known == scene)
                && let Some(id) = carrier(scene)
            {
                self.ready.push((scene.to_owned(), id));
                cx.emit(RoomEvent::SceneRoomReady { scene_id: scene.to_owned(), ready: true });
            }
        }
    }
}
