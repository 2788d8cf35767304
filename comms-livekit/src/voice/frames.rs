//! The 16-bit calls of the `sdk` backend, on top of the others.

use std::sync::PoisonError;

use pulse_core::Address;

use super::Voice;
use crate::media::Media;

/// Ten milliseconds of one player's voice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VoiceFrame {
    /// Who spoke, as the server stamped it.
    pub speaker: Address,
    /// The audio.
    pub samples: Vec<i16>,
}

impl Voice {
    /// A voice for [`Builder::sdk`](crate::Builder::sdk). It hears everyone until it is given a
    /// [range](Self::set_range).
    pub fn new() -> Self {
        let voice = Self::of(Media::new());
        voice.set_range(f32::INFINITY);
        voice
    }

    /// Sends mono audio at [`SAMPLE_RATE`](Self::SAMPLE_RATE) to every open room. The first call
    /// publishes the track. It takes a lock, so an audio thread uses a
    /// [`microphone`](Self::microphone) instead.
    pub fn speak(&self, samples: &[i16]) {
        let mut microphone = self.spoken.lock().unwrap_or_else(PoisonError::into_inner);
        if microphone.is_none() {
            self.media.change(|settings| settings.speaks_in_every_room = true);
            *microphone = self.microphone(Self::SAMPLE_RATE, 1).ok();
        }
        let samples: Vec<_> = samples.iter().map(|&sample| f32::from(sample) / 32768.0).collect();
        if let Some(microphone) = &mut *microphone {
            microphone.push(&samples);
        }
    }

    /// Withdraws the microphone track until the next [`speak`](Self::speak).
    pub fn mute(&self) {
        self.spoken.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// The next frame of any player, as the SDK decoded it: mono, at
    /// [`SAMPLE_RATE`](Self::SAMPLE_RATE). Of a thousand unread frames the oldest is dropped.
    pub fn poll_frame(&self) -> Option<VoiceFrame> {
        self.media.poll_frame()
    }
}

impl Default for Voice {
    fn default() -> Self {
        Self::new()
    }
}
