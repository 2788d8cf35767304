//! Voice: our microphone out, and each speaker's audio in.
//!
//! The audio thread holds a [`Microphone`], a [`Mixer`] or [`SpeakerOutput`]s, which reach the rest
//! through wait-free queues and atomics alone. Packets are checked on the connections' thread,
//! decoded on the audio thread as they fall due, and encoded on a thread of the microphone's.

mod channel;
pub(crate) mod codec;
mod delay;
#[cfg(feature = "sdk")]
mod frames;
mod microphone;
mod output;
mod packet;
mod playout;
mod resample;
mod router;
mod stretch;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::time::Instant;
use std::{fmt, io};

use pulse_core::debug::Snapshot;

pub(crate) use self::channel::Activity;
pub(crate) use self::codec::{FRAME, packet_samples};
#[cfg(feature = "sdk")]
pub use self::frames::VoiceFrame;
pub use self::microphone::Microphone;
pub(crate) use self::microphone::Timeline;
pub use self::output::{Mixer, SpeakerOutput};
pub(crate) use self::router::{Gains, Router};
use crate::media::{self, Media, Speaker};

const SAMPLE_RATES: RangeInclusive<u32> = 8_000..=192_000;
const CHANNELS: RangeInclusive<u16> = 1..=32;
const MAX_VOLUME: f32 = 4.0;

/// The voice chat of one client: its controls, and the source of what the audio thread holds.
///
/// Clones share everything, and none needs the client's lock. The methods take a short lock of
/// their own, so call them from the game's thread and not from the audio thread.
///
/// We speak in the realm's room, and hear every room. A player whom the client has blocked or muted
/// is not heard.
#[derive(Clone)]
pub struct Voice {
    media: Media,
    #[cfg(feature = "sdk")]
    spoken: std::sync::Arc<std::sync::Mutex<Option<Microphone>>>,
}

/// Why a microphone or an output could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum VoiceError {
    /// The sample rate is out of range.
    #[error("a sample rate of {0} Hz is not between 8,000 and 192,000")]
    SampleRate(u32),
    /// The number of channels is out of range.
    #[error("{0} channels are not between 1 and 32")]
    Channels(u16),
    /// The system refused a thread.
    #[error("cannot start the thread that encodes the microphone: {0}")]
    Thread(#[source] io::Error),
}

/// A device's sample rate and channels, both within range.
#[derive(Clone, Copy, Debug)]
struct Format {
    sample_rate: u32,
    channels: usize,
}

impl Format {
    fn new(sample_rate: u32, channels: u16) -> Result<Self, VoiceError> {
        if !SAMPLE_RATES.contains(&sample_rate) {
            return Err(VoiceError::SampleRate(sample_rate));
        }
        if !CHANNELS.contains(&channels) {
            return Err(VoiceError::Channels(channels));
        }
        Ok(Self { sample_rate, channels: channels.into() })
    }
}

impl Voice {
    /// The rate at which voice travels. A device at this rate needs no resampling.
    pub const SAMPLE_RATE: u32 = media::SAMPLE_RATE;

    /// Switches voice on.
    pub(crate) fn of(media: Media) -> Self {
        media.change(|settings| settings.is_on = true);
        Self {
            media,
            #[cfg(feature = "sdk")]
            spoken: std::sync::Arc::default(),
        }
    }

    #[cfg(any(feature = "sdk", test))]
    pub(crate) fn media(&self) -> &Media {
        &self.media
    }

    /// Publishes our microphone, for a device with this format. It takes the place of an earlier
    /// one, whose samples are ignored from then on.
    pub fn microphone(&self, sample_rate: u32, channels: u16) -> Result<Microphone, VoiceError> {
        let format = Format::new(sample_rate, channels)?;
        Microphone::start(&self.media, format).map_err(VoiceError::Thread)
    }

    /// An output with all players in it, each at their volume and [faded](Self::distance_gain) by
    /// their distance. Streamers are not in it: give each an [`output`](Self::output).
    pub fn mixer(&self, sample_rate: u32, channels: u16) -> Result<Mixer, VoiceError> {
        let (mixer, inlet) = Mixer::new(Format::new(sample_rate, channels)?);
        self.media.with_router(|router| router.add_mixer(inlet));
        Ok(mixer)
    }

    /// An output with one speaker in it, at their volume and whatever their distance. It is silent
    /// while they are not among the [`speakers`](Self::speakers), so it can last as long as their
    /// avatar does.
    pub fn output(
        &self,
        speaker: impl Into<Speaker>,
        sample_rate: u32,
        channels: u16,
    ) -> Result<SpeakerOutput, VoiceError> {
        let (speaker, format) = (speaker.into(), Format::new(sample_rate, channels)?);
        let channel = self.media.with_router(|router| router.add_output(Instant::now(), speaker));
        Ok(SpeakerOutput::new(channel, format))
    }

    /// Stops or resumes sending. The track stays, so that resuming is immediate.
    pub fn set_muted(&self, is_muted: bool) {
        self.media.change(|settings| settings.is_muted = is_muted);
    }

    /// Whether our microphone is muted.
    pub fn is_muted(&self) -> bool {
        self.media.read(|settings| settings.is_muted)
    }

    /// Whether our microphone is open, not muted and picking up speech.
    pub fn is_transmitting(&self) -> bool {
        !self.is_muted() && self.media.microphone_status().activity.is_speaking(Instant::now())
    }

    /// Everyone who can be heard now, speaking or not: at most the 64 nearest.
    pub fn speakers(&self) -> Vec<Speaker> {
        self.media.with_router(|router| router.heard().cloned().collect())
    }

    /// Whether a speaker who can be heard has made a sound in the last 300 ms.
    pub fn is_speaking(&self, speaker: impl Into<Speaker>) -> bool {
        let speaker = speaker.into();
        self.media.with_router(|router| router.is_speaking(Instant::now(), &speaker))
    }

    /// Fills in who is speaking, for the debug panel.
    pub fn mark_speaking(&self, snapshot: &mut Snapshot) {
        snapshot.peers.iter_mut().for_each(|peer| peer.speaking = self.is_speaking(peer.address));
    }

    /// Sets a speaker's volume, from 0 to 4. The default is 1, which NaN restores.
    pub fn set_volume(&self, speaker: impl Into<Speaker>, volume: f32) {
        let speaker = speaker.into();
        self.media.change(|settings| match volume {
            _ if volume == 1.0 || volume.is_nan() => _ = settings.volumes.remove(&speaker),
            _ => _ = settings.volumes.insert(speaker, volume.clamp(0.0, MAX_VOLUME)),
        });
    }

    /// Stops or resumes hearing one speaker. Their audio is then not received at all.
    pub fn set_speaker_muted(&self, speaker: impl Into<Speaker>, is_muted: bool) {
        let speaker = speaker.into();
        self.media.change(|settings| match is_muted {
            true => _ = settings.muted.insert(speaker),
            false => _ = settings.muted.remove(&speaker),
        });
    }

    /// Sets the distance in metres at which players fall silent. The default is 16, as in the Unity
    /// client. A player is received from 9/8 of it until they are beyond 11/8 of it.
    ///
    /// With [`f32::INFINITY`] all are heard at full volume, also those whose position is unknown.
    /// With 0, or NaN, only streamers are heard.
    pub fn set_range(&self, metres: f32) {
        self.media.change(|settings| settings.range = metres.max(0.0));
    }

    /// The Unity client's curve, scaled to the [range](Self::set_range): by default 1 up to 3 m,
    /// a half at 8 m and 0 from 16 m on.
    pub fn distance_gain(&self, metres: f32) -> f32 {
        self.media.read(|settings| settings.distance_gain(metres))
    }
}

impl fmt::Debug for Voice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Voice").finish_non_exhaustive()
    }
}
