//! Voice: our microphone out, and each speaker's audio in.
//!
//! Audio has its own queues, which know no backend. It never passes through the room inputs.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pulse_core::Address;
use tokio::sync::broadcast;

/// Half a second of twenty speakers, in frames of 10 ms.
const MAX_HEARD_FRAMES: usize = 1000;
const MAX_UNSENT_BUFFERS: usize = 32;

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
    /// The sink that has each speaker, who would sound twice if we shared two rooms.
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

    /// What a room is to send from now on. `None` withdraws the track.
    pub(crate) fn microphone(&self) -> broadcast::Receiver<Option<Arc<[i16]>>> {
        self.microphone.subscribe()
    }

    /// Where one of a speaker's tracks delivers its audio.
    pub(crate) fn sink(&self, speaker: Address) -> SpeakerSink {
        SpeakerSink { voice: self.clone(), speaker, claim: Arc::new(()) }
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

/// Takes one track's audio. Of a speaker's sinks, the first to deliver is heard until it is dropped.
pub(crate) struct SpeakerSink {
    voice: Voice,
    speaker: Address,
    claim: Arc<()>,
}

impl SpeakerSink {
    pub(crate) fn push(&self, samples: Vec<i16>) {
        let (mut heard, speaker) = (self.voice.heard(), self.speaker);
        if heard.claims.get(&speaker).is_none_or(|claim| claim.strong_count() == 0) {
            heard.claims.retain(|_, claim| claim.strong_count() > 0);
            heard.claims.insert(speaker, Arc::downgrade(&self.claim));
        }
        if heard.claims[&speaker].as_ptr() == Arc::as_ptr(&self.claim) {
            if heard.frames.len() == MAX_HEARD_FRAMES {
                heard.frames.pop_front();
            }
            heard.frames.push_back(VoiceFrame { speaker, samples });
        }
    }
}
