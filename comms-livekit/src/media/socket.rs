//! Voice in a ws-room: it is taken off and put on in the socket's task, past the client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use bytes::Bytes;
use pulse_core::rooms::ws_voice::{WsVoice, WsVoiceEvent};

use super::{IncomingPacket, Media, MediaEvent, Payload, RoomMedia, Speaker};
use crate::voice::{FRAME, packet_samples};

/// A socket's part in voice. It has none unless it is a ws-room's.
pub(crate) struct SocketVoice(Option<RoomMedia>);

/// The reading half.
pub(crate) struct SocketListener {
    room: Option<(Media, u64)>,
    voice: WsVoice,
    is_welcomed: Arc<AtomicBool>,
}

/// The writing half.
pub(crate) struct SocketSpeaker {
    room: Option<RoomMedia>,
    is_welcomed: Arc<AtomicBool>,
}

impl SocketVoice {
    pub(crate) fn new(media: &Media, room: u64, subprotocol: &str) -> Self {
        Self((subprotocol == WsVoice::SUBPROTOCOL).then(|| media.open_room(room)))
    }

    pub(crate) fn split(self) -> (SocketListener, SocketSpeaker) {
        let is_welcomed = Arc::<AtomicBool>::default();
        let listener = SocketListener {
            room: self.0.as_ref().map(|room| (room.media.clone(), room.room)),
            voice: WsVoice::default(),
            is_welcomed: is_welcomed.clone(),
        };
        (listener, SocketSpeaker { room: self.0, is_welcomed })
    }
}

impl SocketListener {
    /// Looks at a frame from the server, and returns whether it was audio, which goes no further.
    pub(crate) fn takes(&mut self, frame: &Bytes) -> bool {
        let Some((media, room)) = &self.room else { return false };
        let event = self.voice.handle_frame(frame);
        self.is_welcomed.store(self.voice.is_welcomed(), Ordering::Relaxed);
        match event {
            Some(WsVoiceEvent::Audio { speaker, alias, index, opus, .. })
                if media.read(|settings| settings.is_on) =>
            {
                // A ws-room has no tracks, so a member publishes from their first packet on.
                let speaker = Speaker::Player(speaker);
                media.edit_publishers(*room, |all| all.insert(speaker.clone()));
                let packet = IncomingPacket {
                    stream: alias,
                    sequence: index as u16,
                    timestamp: index.wrapping_mul(packet_samples(&opus).unwrap_or(0) as u32),
                    arrival: Instant::now(),
                    payload: Payload::Opus(&opus),
                };
                media.receive(*room, &speaker, packet);
                true
            }
            Some(WsVoiceEvent::Left(member)) => {
                media.edit_publishers(*room, |all| all.remove(&member.into()));
                false
            }
            _ => false,
        }
    }
}

impl SocketSpeaker {
    /// The next frame to send. Cancelling it loses nothing.
    pub(crate) async fn next(&mut self) -> Bytes {
        let Some(room) = &mut self.room else { return std::future::pending().await };
        loop {
            if let MediaEvent::Frame(frame) = room.next().await
                && self.is_welcomed.load(Ordering::Relaxed)
            {
                return WsVoice::encode((frame.timestamp / FRAME as u64) as u32, &frame.opus);
            }
        }
    }
}
