//! What the audio thread pushes, and the thread that encodes it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, io};

use rtrb::{Consumer, Producer, RingBuffer};

use super::Format;
use super::channel::Activity;
use super::codec::{self, Encoder, FRAME, SPEECH_DB};
use super::resample::Resampler;
use crate::media::{Media, MicrophoneStatus, OutgoingFrame, SAMPLE_RATE};

const FRAME_LENGTH: Duration = Duration::from_millis(20);
/// No samples for this long means that the application has stopped pushing, as for push-to-talk.
const PAUSE: Duration = Duration::from_millis(250);

/// Takes our voice. See [`Voice::microphone`](crate::Voice::microphone).
///
/// Dropping it withdraws the track. Make it and drop it on any thread but the audio thread.
pub struct Microphone {
    samples: Producer<f32>,
    format: Format,
    status: Arc<MicrophoneStatus>,
    encoder: Thread,
}

impl Microphone {
    pub(super) fn start(media: &Media, format: Format) -> io::Result<Self> {
        let (samples, queued) = RingBuffer::new(format.sample_rate as usize / 2);
        let claim = Claim { id: media.open_microphone(), media: media.clone() };
        let thread = thread::Builder::new().name("pulse-voice".into());
        let encoder = thread.spawn(move || encode(&claim, queued, format))?.thread().clone();
        Ok(Self { samples, format, status: media.microphone_status().clone(), encoder })
    }

    /// Sends interleaved samples from -1 to 1, in whole frames of all channels. Call it at the
    /// device's pace, with up to 200 ms at a time. It takes no lock, never waits and
    /// allocates nothing.
    ///
    /// Returns how many samples it took. That is fewer only if half a second is still unsent.
    pub fn push(&mut self, samples: &[f32]) -> usize {
        // Muting is applied here too, so that nothing said while muted is sent after it.
        let is_muted = self.status.is_muted.load(Relaxed);
        let channels = self.format.channels;
        let mono = samples.chunks_exact(channels).map(|frame| match is_muted {
            true => 0.0,
            false => codec::sanitize(frame.iter().sum::<f32>() / channels as f32),
        });
        let room = self.samples.write_chunk_uninit(mono.len().min(self.samples.slots()));
        let taken = room.map_or(0, |room| room.fill_from_iter(mono));
        self.encoder.unpark();
        taken * channels
    }
}

impl fmt::Debug for Microphone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Microphone").field("format", &self.format).finish_non_exhaustive()
    }
}

/// Holds the track for one microphone.
struct Claim {
    media: Media,
    id: u64,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.media.close_microphone(self.id);
    }
}

fn encode(claim: &Claim, mut queued: Consumer<f32>, format: Format) {
    let mut resampler = Resampler::new(format.sample_rate, SAMPLE_RATE, FRAME);
    let (mut encoder, status) = (Encoder::new(), claim.media.microphone_status());
    let mut latest_frame = Instant::now();
    loop {
        let is_last = queued.is_abandoned();
        while queued.slots() >= resampler.needed() {
            resampler.advance(|input| _ = queued.pop_partial_slice(input));
            latest_frame = Instant::now();
            let frame = resampler.chunk().try_into().expect("chunks are frames");
            let packet = (!status.is_muted.load(Relaxed))
                .then(|| packetize(&mut encoder, &status.activity, latest_frame, frame))
                .flatten();
            claim.media.send(claim.id, latest_frame, packet);
        }
        if is_last {
            return;
        }
        let waiting = queued.slots();
        thread::park_timeout(PAUSE);
        // The end of what was said before a pause must not open the next sentence.
        if latest_frame.elapsed() >= PAUSE && queued.slots() == waiting {
            queued.read_chunk(waiting).into_iter().for_each(|rest| rest.commit_all());
        }
    }
}

/// The frame as rooms send it, but for its place in time.
fn packetize(
    encoder: &mut Encoder,
    activity: &Activity,
    now: Instant,
    frame: &[f32; FRAME],
) -> Option<OutgoingFrame> {
    activity.measure(now, frame);
    let level = codec::level(frame);
    Some(OutgoingFrame {
        opus: encoder.encode(frame)?.into(),
        #[cfg(feature = "sdk")]
        pcm: frame.iter().map(|sample| (sample * 32768.0) as i16).collect(),
        timestamp: 0,
        level: level.min(0.0).round() as i8,
        voice_activity: level > SPEECH_DB,
        start_of_talkspurt: false,
    })
}

/// Numbers the frames of all of a driver's microphones, one after another.
#[derive(Default)]
pub(crate) struct Timeline {
    next: u64,
    latest: Option<Instant>,
    is_talking: bool,
}

impl Timeline {
    /// Gives a frame its place. One that is not sent takes up time all the same.
    pub(crate) fn stamp(
        &mut self,
        now: Instant,
        frame: Option<OutgoingFrame>,
    ) -> Option<OutgoingFrame> {
        let gap = now.saturating_duration_since(self.latest.replace(now).unwrap_or(now));
        if gap >= PAUSE {
            self.next += (gap.div_duration_f64(FRAME_LENGTH) as u64 - 1) * FRAME as u64;
            self.is_talking = false;
        }
        let timestamp = self.next;
        self.next += FRAME as u64;
        let start_of_talkspurt = !std::mem::replace(&mut self.is_talking, frame.is_some());
        frame.map(|frame| OutgoingFrame { timestamp, start_of_talkspurt, ..frame })
    }
}
