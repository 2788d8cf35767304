//! The hub in a build without the `voice` feature: every plan is to do nothing.

use pulse_core::Client;
use pulse_core::rooms::io::ConnectionId;
use tokio::sync::{broadcast, watch};

use super::{IncomingPacket, OutgoingFrame, Plan, RoomMedia, Speaker};

#[derive(Clone)]
pub(crate) struct Media {
    plan: watch::Sender<Plan>,
    frames: broadcast::Sender<OutgoingFrame>,
}

impl Media {
    pub(crate) fn new() -> Self {
        Self { plan: watch::Sender::default(), frames: broadcast::Sender::new(1) }
    }

    pub(crate) fn open_room(&self, room: u64) -> RoomMedia {
        let (plan, frames) = (self.plan.subscribe(), self.frames.subscribe());
        RoomMedia { media: self.clone(), room, plan, frames }
    }

    pub(crate) fn follow(&self, _: &Client, _: impl Iterator<Item = (ConnectionId, u64)>) {}

    pub(super) fn close_room(&self, _room: u64) {}

    pub(super) fn set_publishers(&self, _room: u64, _all: impl IntoIterator<Item = Speaker>) {}

    pub(super) fn receive(&self, _room: u64, _speaker: &Speaker, _packet: IncomingPacket<'_>) {}
}

/// A socket's part in voice, which is none.
pub(crate) struct SocketVoice;
pub(crate) struct SocketListener;
pub(crate) struct SocketSpeaker;

impl SocketVoice {
    pub(crate) fn new(_media: &Media, _room: u64, _subprotocol: &str) -> Self {
        Self
    }

    pub(crate) fn split(self) -> (SocketListener, SocketSpeaker) {
        (SocketListener, SocketSpeaker)
    }
}

impl SocketListener {
    pub(crate) fn takes(&mut self, _frame: &bytes::Bytes) -> bool {
        false
    }
}

impl SocketSpeaker {
    pub(crate) async fn next(&mut self) -> bytes::Bytes {
        std::future::pending().await
    }
}
