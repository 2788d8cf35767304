//! The `RealmInfo` of one scene.

use super::components::{Component, RealmInfo};
use super::crdt::{Entity, Message};
use super::slot::next;

#[derive(Clone, Debug, Default)]
pub(super) struct RealmFeed {
    /// `None` until there is something to say.
    realm: Option<RealmInfo>,
    is_connected: bool,
    has_dropped: bool,
    told: Option<RealmInfo>,
    timestamp: u32,
    is_due: bool,
}

impl RealmFeed {
    pub(super) fn set_realm(&mut self, realm: &RealmInfo) {
        (self.realm, self.is_due) = (Some(realm.clone()), true);
    }

    pub(super) fn set_connected(&mut self, is_connected: bool) {
        if is_connected != self.is_connected {
            self.realm.get_or_insert_default();
            self.has_dropped |= !is_connected;
            (self.is_connected, self.is_due) = (is_connected, true);
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        self.is_connected
    }

    pub(super) fn write(&mut self, batch: &mut Vec<u8>) {
        let Some(realm) = self.realm.as_ref().filter(|_| self.is_due) else { return };
        // The SDK asks for state again only after it has seen false, so a drop gets its own batch.
        let seems_connected = self.told.as_ref().and_then(|told| told.is_connected_scene_room);
        let owes_drop = std::mem::take(&mut self.has_dropped) && seems_connected == Some(true);
        self.is_due = owes_drop && self.is_connected;
        let is_connected_scene_room = Some(self.is_connected && !owes_drop);
        let info = RealmInfo { is_connected_scene_room, ..realm.clone() };
        if self.told.as_ref() != Some(&info) {
            let (timestamp, data) = (next(&mut self.timestamp), &info.encode());
            Message::Put { entity: Entity::ROOT, component: RealmInfo::ID, timestamp, data }
                .encode(batch);
            self.told = Some(info);
        }
    }
}
