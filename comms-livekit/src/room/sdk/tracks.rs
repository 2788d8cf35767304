//! Carries a [`Voice`] on the SDK's audio tracks.

use std::collections::HashMap;
use std::convert::Infallible;

use futures_util::StreamExt;
use livekit::options::TrackPublishOptions;
use livekit::prelude::*;
use livekit::webrtc::audio_frame::AudioFrame;
use livekit::webrtc::audio_source::AudioSourceOptions;
use livekit::webrtc::audio_source::native::NativeAudioSource;
use livekit::webrtc::audio_stream::native::NativeAudioStream;
use pulse_core::Address;
use tokio::task::{AbortHandle, JoinSet};

use crate::voice::{SpeakerSink, Voice};

const SOURCE_QUEUE_MS: u32 = 100;

pub(super) async fn publish(voice: &Voice, room: &Room) -> Infallible {
    let mut microphone = voice.microphone();
    let options = AudioSourceOptions::default();
    let source = NativeAudioSource::new(options, Voice::SAMPLE_RATE, 1, SOURCE_QUEUE_MS);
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
                    sample_rate: Voice::SAMPLE_RATE,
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

async fn listen(sink: SpeakerSink, track: RemoteAudioTrack) {
    let mut stream = NativeAudioStream::new(track.rtc_track(), Voice::SAMPLE_RATE as i32, 1);
    while let Some(frame) = stream.next().await {
        sink.push(frame.data.into_owned());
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
                    let listening = listen(self.voice.sink(speaker), track.clone());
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
