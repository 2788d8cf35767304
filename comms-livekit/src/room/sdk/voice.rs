//! Voice: our microphone out, and each speaker's audio in.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use futures_util::StreamExt;
use livekit::options::TrackPublishOptions;
use livekit::prelude::*;
use livekit::webrtc::audio_frame::AudioFrame;
use livekit::webrtc::audio_source::AudioSourceOptions;
use livekit::webrtc::audio_source::native::NativeAudioSource;
use livekit::webrtc::audio_stream::native::NativeAudioStream;
use pulse_core::Address;
use tokio::sync::broadcast;
use tokio::task::{AbortHandle, JoinSet};

/// Half a second of twenty speakers, in frames of 10 ms.
const MAX_HEARD_FRAMES: usize = 1000;
const MAX_UNSENT_BUFFERS: usize = 32;
const SOURCE_QUEUE_MS: u32 = 100;

/// The microphone and the speakers of every room of a driver built with
/// [`Builder::sdk`](crate::Builder::sdk). Clones share them, so one can live on an audio thread.
///
/// Audio is mono, 16-bit, at [`SAMPLE_RATE`](Self::SAMPLE_RATE). Late audio is worth nothing, so
/// when either direction falls behind, the oldest is dropped.
#[derive(Clone, Debug)]
pub struct Voice {
    /// `None` withdraws the track.
    microphone: broadcast::Sender<Option<Arc<[i16]>>>,
    heard: Arc<Mutex<Heard>>,
}

/// Ten milliseconds of one player's voice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VoiceFrame {
    /// Who spoke, as the server stamped it.
    pub speaker: Address,
    /// The audio.
    pub samples: Vec<i16>,
}

#[derive(Debug, Default)]
struct Heard {
    frames: VecDeque<VoiceFrame>,
    /// The listener that has each speaker, who would sound twice if we shared two rooms.
    claims: BTreeMap<Address, Weak<()>>,
}

impl Voice {
    /// Samples a second, in both directions.
    pub const SAMPLE_RATE: u32 = 48_000;

    /// A silent microphone, and nobody heard yet.
    pub fn new() -> Self {
        Self { microphone: broadcast::Sender::new(MAX_UNSENT_BUFFERS), heard: Arc::default() }
    }

    /// Sends microphone audio to every open room. The first call publishes the track.
    pub fn speak(&self, samples: &[i16]) {
        _ = self.microphone.send(Some(samples.into()));
    }

    /// Withdraws the microphone track until the next [`speak`](Self::speak).
    pub fn mute(&self) {
        _ = self.microphone.send(None);
    }

    /// The next frame of any speaker.
    pub fn poll_frame(&self) -> Option<VoiceFrame> {
        self.heard().frames.pop_front()
    }

    pub(super) async fn publish(&self, room: &Room) -> Infallible {
        let mut microphone = self.microphone.subscribe();
        let options = AudioSourceOptions::default();
        let source = NativeAudioSource::new(options, Self::SAMPLE_RATE, 1, SOURCE_QUEUE_MS);
        let us = room.local_participant();
        let mut asked = false;
        loop {
            match microphone.recv().await {
                Ok(Some(samples)) => {
                    if !std::mem::replace(&mut asked, true) {
                        publish_microphone(&us, source.clone()).await;
                    }
                    let frame = AudioFrame {
                        data: (*samples).into(),
                        sample_rate: Self::SAMPLE_RATE,
                        num_channels: 1,
                        samples_per_channel: samples.len() as u32,
                    };
                    _ = source.capture_frame(&frame).await;
                }
                Ok(None) => {
                    asked = false;
                    for sid in us.track_publications().keys() {
                        _ = us.unpublish_track(sid).await;
                    }
                }
                Err(_lagged) => {}
            }
        }
    }

    async fn listen(self, speaker: Address, track: RemoteAudioTrack) {
        let us = Arc::new(());
        let mut stream = NativeAudioStream::new(track.rtc_track(), Self::SAMPLE_RATE as i32, 1);
        while let Some(frame) = stream.next().await {
            let mut heard = self.heard();
            if heard.claims.get(&speaker).is_none_or(|claim| claim.strong_count() == 0) {
                heard.claims.retain(|_, claim| claim.strong_count() > 0);
                heard.claims.insert(speaker, Arc::downgrade(&us));
            }
            if heard.claims[&speaker].as_ptr() == Arc::as_ptr(&us) {
                if heard.frames.len() == MAX_HEARD_FRAMES {
                    heard.frames.pop_front();
                }
                heard.frames.push_back(VoiceFrame { speaker, samples: frame.data.into_owned() });
            }
        }
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for Voice {
    fn default() -> Self {
        Self::new()
    }
}

async fn publish_microphone(us: &LocalParticipant, source: NativeAudioSource) {
    let track = LocalAudioTrack::create_audio_track("microphone", RtcAudioSource::Native(source));
    let options = TrackPublishOptions { source: TrackSource::Microphone, ..Default::default() };
    if us.publish_track(LocalTrack::Audio(track), options).await.is_err() {
        tracing::warn!("LiveKit refused our microphone track");
    }
}

/// A task for each player's microphone in one room. They end when this is dropped.
pub(super) struct Listeners {
    voice: Voice,
    tasks: JoinSet<()>,
    by_track: HashMap<TrackSid, AbortHandle>,
}

impl Listeners {
    pub(super) fn new(voice: &Voice) -> Self {
        Self { voice: voice.clone(), tasks: JoinSet::new(), by_track: HashMap::new() }
    }

    pub(super) fn follow(&mut self, event: &RoomEvent) {
        match event {
            RoomEvent::Connected { participants_with_tracks } => {
                for (participant, publications) in participants_with_tracks {
                    publications.iter().for_each(|publication| subscribe(participant, publication));
                }
            }
            RoomEvent::TrackPublished { participant, publication } => {
                subscribe(participant, publication);
            }
            RoomEvent::TrackSubscribed {
                track: RemoteTrack::Audio(track), participant, ..
            } => {
                if let Some(speaker) = address(participant) {
                    self.stop(&track.sid());
                    let listening = self.voice.clone().listen(speaker, track.clone());
                    self.by_track.insert(track.sid(), self.tasks.spawn(listening));
                }
            }
            RoomEvent::TrackUnsubscribed { track, .. } => self.stop(&track.sid()),
            _ => {}
        }
    }

    fn stop(&mut self, track: &TrackSid) {
        self.by_track.remove(track).inspect(AbortHandle::abort);
        while self.tasks.try_join_next().is_some() {}
    }
}

fn subscribe(participant: &RemoteParticipant, publication: &RemoteTrackPublication) {
    if publication.source() == TrackSource::Microphone && address(participant).is_some() {
        publication.set_subscribed(true);
    }
}

fn address(participant: &RemoteParticipant) -> Option<Address> {
    participant.identity().as_str().parse().ok()
}
