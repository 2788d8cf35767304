//! What the audio thread pulls: one speaker, or all players mixed.

use std::fmt;
use std::time::Instant;

use rtrb::{Consumer, Producer, RingBuffer};

use super::Format;
use super::channel::Channel;
use super::codec::FRAME;
use super::resample::Resampler;
use crate::media::{MAX_HEARD, SAMPLE_RATE};

/// Those who are heard, and as many who are fading out.
const MAX_CHANNELS: usize = 2 * MAX_HEARD;
/// Above this, the mix is bent towards full scale instead of being cut off there.
const KNEE: f32 = 0.8;

/// One speaker's voice, for an engine that places it in the world. See
/// [`Voice::output`](crate::Voice::output).
///
/// Make it and drop it on any thread but the audio thread.
pub struct SpeakerOutput {
    channel: Box<Channel>,
    device: Device,
}

/// The voices of all players who are heard, faded by distance. See
/// [`Voice::mixer`](crate::Voice::mixer).
///
/// Make it and drop it on any thread but the audio thread.
pub struct Mixer {
    #[allow(clippy::vec_box, reason = "freeing a box is left to another thread")]
    channels: Vec<Box<Channel>>,
    added: Consumer<Box<Channel>>,
    finished: Producer<Box<Channel>>,
    one_voice: Box<[f32; FRAME]>,
    device: Device,
}

/// The network's end of a [`Mixer`], which makes and frees its channels.
pub(super) struct MixerInlet {
    pub(super) added: Producer<Box<Channel>>,
    pub(super) finished: Consumer<Box<Channel>>,
}

impl SpeakerOutput {
    pub(super) fn new(channel: Box<Channel>, format: Format) -> Self {
        Self { channel, device: Device::new(format) }
    }

    /// Fills `samples` with the next interleaved audio, the same in every channel, or with
    /// silence. Call it at the device's pace. It takes no lock, never waits and allocates nothing.
    pub fn pull(&mut self, samples: &mut [f32]) {
        self.pull_at(Instant::now(), samples);
    }

    pub(crate) fn pull_at(&mut self, now: Instant, samples: &mut [f32]) {
        self.device.fill(samples, |mono| self.channel.render(now, mono));
    }
}

impl Mixer {
    pub(super) fn new(format: Format) -> (Self, MixerInlet) {
        let (adder, added) = RingBuffer::new(MAX_CHANNELS);
        let (finished, collector) = RingBuffer::new(MAX_CHANNELS);
        let (channels, one_voice) = (Vec::with_capacity(MAX_CHANNELS), Box::new([0.0; FRAME]));
        let mixer = Self { channels, added, finished, one_voice, device: Device::new(format) };
        (mixer, MixerInlet { added: adder, finished: collector })
    }

    /// Fills `samples` with the next interleaved audio, the same in every channel, or with
    /// silence. Call it at the device's pace. It takes no lock, never waits and allocates nothing.
    pub fn pull(&mut self, samples: &mut [f32]) {
        self.pull_at(Instant::now(), samples);
    }

    pub(crate) fn pull_at(&mut self, now: Instant, samples: &mut [f32]) {
        while !self.finished.is_full()
            && let Some(at) = self.channels.iter().position(|channel| channel.is_finished())
        {
            _ = self.finished.push(self.channels.swap_remove(at));
        }
        while self.channels.len() < MAX_CHANNELS
            && let Ok(channel) = self.added.pop()
        {
            self.channels.push(channel);
        }
        self.device.fill(samples, |mono| {
            for mix in mono.chunks_mut(FRAME) {
                mix.fill(0.0);
                let voice = &mut self.one_voice[..mix.len()];
                for channel in &mut self.channels {
                    channel.render(now, voice);
                    mix.iter_mut().zip(&*voice).for_each(|(sum, sample)| *sum += sample);
                }
                mix.iter_mut().for_each(|sample| *sample = soft_clip(*sample));
            }
        });
    }
}

fn soft_clip(sample: f32) -> f32 {
    let over = (sample.abs() - KNEE) / (1.0 - KNEE);
    if over <= 0.0 { sample } else { (KNEE + (1.0 - KNEE) * over.tanh()).copysign(sample) }
}

/// Turns mono audio at the rate of Opus into a device's format, in pulls of any size.
struct Device {
    format: Format,
    resampler: Resampler,
    /// How much of the resampler's chunk has been given out.
    taken: usize,
}

impl Device {
    fn new(format: Format) -> Self {
        // What is left of a chunk waits for the next pull, so it is short: 2.5 ms.
        let chunk = format.sample_rate as usize / 400;
        let resampler = Resampler::new(SAMPLE_RATE, format.sample_rate, chunk);
        Self { format, resampler, taken: chunk }
    }

    fn fill(&mut self, samples: &mut [f32], mut source: impl FnMut(&mut [f32])) {
        let mut frames = samples.chunks_exact_mut(self.format.channels);
        for frame in &mut frames {
            if self.taken == self.resampler.chunk().len() {
                self.resampler.advance(&mut source);
                self.taken = 0;
            }
            frame.fill(self.resampler.chunk()[self.taken].clamp(-1.0, 1.0));
            self.taken += 1;
        }
        frames.into_remainder().fill(0.0);
    }
}

impl fmt::Debug for SpeakerOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpeakerOutput").field("format", &self.device.format).finish_non_exhaustive()
    }
}

impl fmt::Debug for Mixer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mixer").field("format", &self.device.format).finish_non_exhaustive()
    }
}
