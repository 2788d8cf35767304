//! The microphone, as a room sees it.

use super::*;
use crate::media::{MediaEvent, MicrophoneState, OutgoingFrame};
use crate::voice::Timeline;
use crate::voice::codec::Decoder;

async fn next(room: &mut RoomMedia) -> MediaEvent {
    tokio::time::timeout(Duration::from_secs(20), room.next()).await.expect("an event in time")
}

async fn next_frames(room: &mut RoomMedia, count: usize) -> Vec<OutgoingFrame> {
    let mut frames: Vec<OutgoingFrame> = Vec::new();
    while frames.len() < count {
        if let MediaEvent::Frame(frame) = next(room).await {
            frames.push(frame);
        }
    }
    frames
}

fn note(rate: usize, ms: usize) -> Vec<f32> {
    (0..rate * ms / 1000).map(|at| 0.2 * (at as f32 * 400.0 * TAU / rate as f32).sin()).collect()
}

#[tokio::test]
async fn a_stereo_device_at_another_rate_is_sent_as_mono_opus() {
    let mut rig = Rig::with(&[]);
    let mut microphone = rig.voice.microphone(44_100, 2).expect("valid");
    let left_only: Vec<_> = note(44_100, 410).into_iter().flat_map(|it| [it, 0.0]).collect();
    assert_eq!(microphone.push(&left_only), left_only.len());

    let frames = next_frames(&mut rig.room, 20).await;
    let (mut decoder, mut heard) = (Decoder::new(), vec![0.0; 20 * FRAME]);
    for (frame, samples) in frames.iter().zip(heard.chunks_mut(FRAME)) {
        decoder.decode(&frame.opus, samples);
    }
    let later = &heard[10 * FRAME..];
    assert_level(later, NOTE_DB - 6.0);
    let periods = later.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0).count();
    assert!(periods.abs_diff(80) <= 1, "{periods}");
    assert!(frames[0].start_of_talkspurt && frames[9].voice_activity && frames[9].level == -23);
}

#[tokio::test]
async fn the_track_follows_the_microphone_and_nothing_muted_is_sent() {
    let mut rig = Rig::with(&[]);
    assert_eq!(rig.room.plan().microphone, MicrophoneState::Absent);
    let mut replaced = rig.voice.microphone(48_000, 1).expect("valid");
    let mut microphone = rig.voice.microphone(48_000, 1).expect("valid");
    replaced.push(&note(48_000, 100));
    drop(replaced);
    rig.voice.set_muted(true);
    assert_eq!(rig.room.plan().microphone, MicrophoneState::Muted);
    microphone.push(&note(48_000, 110));
    rig.voice.set_muted(false);
    microphone.push(&[f32::NAN; 5 * FRAME]);
    assert!(next_frames(&mut rig.room, 5).await.iter().all(|frame| frame.level == -127));

    drop(microphone);
    while rig.room.plan().microphone != MicrophoneState::Absent {
        next(&mut rig.room).await;
    }
}

#[test]
fn silence_sends_few_packets_and_a_held_note_sends_all() {
    assert!(BEEP.iter().flatten().count() < 25);
    let (mut encoder, frame) = (Encoder::new(), note(48_000, 20).try_into().expect("one frame"));
    assert!((0..500).all(|_| encoder.encode(&frame).is_some()));
}

#[test]
fn timestamps_rise_through_dtx_and_through_a_stopped_device() {
    let rig = Rig::with(&[]);
    let frame = OutgoingFrame {
        opus: [0].into(),
        #[cfg(feature = "sdk")]
        pcm: [].into(),
        timestamp: 0,
        level: 0,
        voice_activity: true,
        start_of_talkspurt: false,
    };
    let mut timeline = Timeline::default();
    let steps = [(0, true), (20, true), (40, false), (60, true), (60, true), (1060, true)];
    let sent = steps.into_iter().filter_map(|(ms, is_sent)| {
        let frame = timeline.stamp(rig.at(ms), is_sent.then(|| frame.clone()))?;
        Some((frame.timestamp as usize / FRAME, frame.start_of_talkspurt))
    });
    assert_eq!(Vec::from_iter(sent), [(0, true), (1, false), (3, true), (4, false), (54, true)]);
}
