//! Carries a room's audio on the SDK's tracks. The SDK encodes and decodes by itself.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::{AbortHandle, BoxStream, SelectAll, abortable};
use livekit::options::TrackPublishOptions;
use livekit::prelude::*;
use livekit::webrtc::audio_frame::AudioFrame;
use livekit::webrtc::audio_source::AudioSourceOptions;
use livekit::webrtc::audio_source::native::NativeAudioSource;
use livekit::webrtc::audio_stream::native::NativeAudioStream;
use tokio::sync::{mpsc, watch};

use crate::media::{IncomingPacket, MicrophoneState, Payload, RoomMedia, SAMPLE_RATE, Speaker};

const SOURCE_QUEUE_MS: u32 = 100;
const MAX_UNSENT_FRAMES: usize = 8;

/// Feeds the work that publishes our track, which has to wait for the server now and then.
pub(super) struct Microphone {
    state: watch::Sender<MicrophoneState>,
    frames: mpsc::Sender<Arc<[i16]>>,
}

impl Microphone {
    pub(super) fn new(us: LocalParticipant) -> (Self, impl Future<Output = Infallible>) {
        let (state, states) = watch::channel(MicrophoneState::Absent);
        let (frames, unsent) = mpsc::channel(MAX_UNSENT_FRAMES);
        (Self { state, frames }, publish(us, states, unsent))
    }

    pub(super) fn set_state(&self, state: MicrophoneState) {
        self.state.send_if_modified(|old| std::mem::replace(old, state) != state);
    }

    /// Late audio is worth nothing, so a full queue drops it.
    pub(super) fn send(&self, samples: Arc<[i16]>) {
        _ = self.frames.try_send(samples);
    }
}

async fn publish(
    us: LocalParticipant,
    mut states: watch::Receiver<MicrophoneState>,
    mut frames: mpsc::Receiver<Arc<[i16]>>,
) -> Infallible {
    let source =
        NativeAudioSource::new(AudioSourceOptions::default(), SAMPLE_RATE, 1, SOURCE_QUEUE_MS);
    loop {
        tokio::select! {
            Ok(()) = states.changed() => {
                let state = *states.borrow_and_update();
                enter(&us, &source, state).await;
            }
            Some(samples) = frames.recv() => {
                let frame = AudioFrame {
                    data: (*samples).into(),
                    sample_rate: SAMPLE_RATE,
                    num_channels: 1,
                    samples_per_channel: samples.len() as u32,
                };
                _ = source.capture_frame(&frame).await;
            }
            else => std::future::pending().await,
        }
    }
}

async fn enter(us: &LocalParticipant, source: &NativeAudioSource, state: MicrophoneState) {
    if state != MicrophoneState::Absent && us.track_publications().is_empty() {
        let source = RtcAudioSource::Native(source.clone());
        let track = LocalTrack::Audio(LocalAudioTrack::create_audio_track("mic", source));
        let options = TrackPublishOptions { source: TrackSource::Microphone, ..Default::default() };
        if us.publish_track(track, options).await.is_err() {
            tracing::warn!("LiveKit refused our microphone track");
        }
    }
    for (sid, publication) in us.track_publications() {
        match state {
            MicrophoneState::Absent => _ = us.unpublish_track(&sid).await,
            MicrophoneState::Muted => publication.mute(),
            MicrophoneState::Live => publication.unmute(),
        }
    }
}

/// The audio of every track that we are subscribed to in one room.
#[derive(Default)]
pub(super) struct Listeners {
    streams: SelectAll<BoxStream<'static, Heard>>,
    by_track: HashMap<TrackSid, AbortHandle>,
    streams_opened: u32,
    /// The tracks that we have asked for.
    asked: HashMap<TrackSid, RemoteTrackPublication>,
}

/// 10 ms of one track.
pub(super) struct Heard {
    speaker: Speaker,
    stream: u32,
    number: usize,
    samples: Vec<i16>,
}

impl Listeners {
    /// Cancelling it loses nothing.
    pub(super) async fn next(&mut self) -> Heard {
        match self.streams.next().await {
            Some(heard) => heard,
            None => std::future::pending().await,
        }
    }

    pub(super) fn follow(&mut self, event: &RoomEvent, room: &Room, media: &RoomMedia) {
        match event {
            RoomEvent::TrackSubscribed {
                track: RemoteTrack::Audio(track), participant, ..
            } => {
                if let Some(speaker) = Speaker::from_identity(participant.identity().as_str()) {
                    self.listen(speaker, track);
                }
            }
            RoomEvent::TrackUnsubscribed { track, .. } => {
                self.by_track.remove(&track.sid()).inspect(AbortHandle::abort);
            }
            RoomEvent::Reconnected => {
                self.asked.clear();
                self.subscribe(room, media);
            }
            RoomEvent::Connected { .. }
            | RoomEvent::TrackPublished { .. }
            | RoomEvent::TrackUnpublished { .. } => self.subscribe(room, media),
            RoomEvent::ParticipantDisconnected(gone) if !gone.track_publications().is_empty() => {
                self.subscribe(room, media);
            }
            _ => {}
        }
    }

    /// Says who has audio, and subscribes to exactly those whom the plan names.
    pub(super) fn subscribe(&mut self, room: &Room, media: &RoomMedia) {
        let mut tracks: Vec<_> = room.remote_participants().values().filter_map(audio_of).collect();
        media.set_publishers(tracks.iter().map(|(speaker, _)| speaker.clone()));
        let plan = media.plan();
        tracks.retain(|(speaker, _)| plan.subscriptions.contains(speaker));
        let wanted = tracks.into_iter().map(|(_, track)| (track.sid(), track)).collect();
        let mut earlier = std::mem::replace(&mut self.asked, wanted);
        for (sid, track) in &self.asked {
            if earlier.remove(sid).is_none() {
                track.set_subscribed(true);
            }
        }
        earlier.values().for_each(|track| track.set_subscribed(false));
    }

    fn listen(&mut self, speaker: Speaker, track: &RemoteAudioTrack) {
        self.streams_opened = self.streams_opened.wrapping_add(1);
        let stream = self.streams_opened;
        let frames = NativeAudioStream::new(track.rtc_track(), SAMPLE_RATE as i32, 1).enumerate();
        let (heard, handle) = abortable(frames.map(move |(number, frame)| Heard {
            speaker: speaker.clone(),
            stream,
            number,
            samples: frame.data.into_owned(),
        }));
        self.streams.push(heard.boxed());
        self.by_track.insert(track.sid(), handle).inspect(AbortHandle::abort);
    }
}

impl Heard {
    pub(super) fn deliver(&self, media: &RoomMedia) {
        let packet = IncomingPacket {
            stream: self.stream,
            sequence: self.number as u16,
            timestamp: self.number.wrapping_mul(self.samples.len()) as u32,
            arrival: Instant::now(),
            payload: Payload::Pcm(&self.samples),
        };
        media.receive(&self.speaker, packet);
    }
}

/// A player's microphone, or any audio track of a scene's streamer.
fn audio_of(participant: &RemoteParticipant) -> Option<(Speaker, RemoteTrackPublication)> {
    let speaker = Speaker::from_identity(participant.identity().as_str())?;
    let is_microphone = |track: &RemoteTrackPublication| track.source() == TrackSource::Microphone;
    let playable = participant.track_publications().into_values().filter(|track| {
        track.kind() == TrackKind::Audio
            && (is_microphone(track) || matches!(speaker, Speaker::Streamer(_)))
    });
    let track = playable.max_by_key(|track| (is_microphone(track), track.sid().to_string()))?;
    Some((speaker, track))
}
