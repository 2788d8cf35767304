//! What all rooms of one driver share about audio.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{broadcast, watch};

use super::{IncomingPacket, OutgoingFrame, Plan, RoomMedia, Speaker};

const MAX_UNSENT_FRAMES: usize = 8;

#[derive(Clone)]
pub(crate) struct Media {
    plans: Arc<Mutex<BTreeMap<u64, watch::Sender<Plan>>>>,
    frames: broadcast::Sender<OutgoingFrame>,
}

impl Media {
    pub(crate) fn new() -> Self {
        Self { plans: Arc::default(), frames: broadcast::Sender::new(MAX_UNSENT_FRAMES) }
    }

    pub(crate) fn open_room(&self, room: u64) -> RoomMedia {
        let (sender, plan) = watch::channel(Plan::default());
        self.plans().insert(room, sender);
        RoomMedia { media: self.clone(), room, plan, frames: self.frames.subscribe() }
    }

    pub(super) fn close_room(&self, room: u64) {
        self.plans().remove(&room);
    }

    pub(super) fn set_publishers(&self, _room: u64, _all: impl IntoIterator<Item = Speaker>) {}

    pub(super) fn receive(&self, _room: u64, _speaker: &Speaker, _packet: IncomingPacket<'_>) {}

    fn plans(&self) -> MutexGuard<'_, BTreeMap<u64, watch::Sender<Plan>>> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
