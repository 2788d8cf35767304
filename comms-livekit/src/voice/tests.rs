//! Voice between the media seam and the audio thread, on a virtual clock.

mod listening;
mod sending;
mod timing;

use std::f32::consts::TAU;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::codec::{Encoder, FRAME, MS, level};
use super::{Mixer, SpeakerOutput, Voice};
use crate::media::{IncomingPacket, Media, Payload, RoomMedia, Speaker};

/// A second of packets that can be looped. `None` is what DTX leaves out.
type Clip = Vec<Option<Vec<u8>>>;

/// A hum with a loud tenth of a second in it, which marks a moment. It has no pause.
static HUM: LazyLock<Clip> =
    LazyLock::new(|| clip(|ms| if ms / 100 == 5 { 0.6 } else { 0.05 }, 200.0));
/// The same mark, with silence around it.
static BEEP: LazyLock<Clip> =
    LazyLock::new(|| clip(|ms| if ms / 100 == 5 { 0.6 } else { 0.0 }, 200.0));
static NOTE: LazyLock<Clip> = LazyLock::new(|| clip(|_| 0.2, 400.0));
/// The level of [`NOTE`].
const NOTE_DB: f32 = -17.0;
/// Rich in overtones, as the voices are that Opus's concealment is made for.
static VOWEL: LazyLock<Clip> = LazyLock::new(|| encode(|at| (at % 240) as f32 / 600.0 - 0.2));

fn clip(amplitude: impl Fn(usize) -> f32, hertz: f32) -> Clip {
    encode(|at| amplitude(at / MS) * (at as f32 * hertz * TAU / 48_000.0).sin())
}

fn encode(sample: impl Fn(usize) -> f32) -> Clip {
    let mut encoder = Encoder::new();
    let packets = (0..100).map(|frame| {
        let samples = std::array::from_fn(|at| sample(frame % 50 * FRAME + at));
        encoder.encode(&samples).map(<[u8]>::to_vec)
    });
    // The second round, when the encoder has settled.
    Vec::from_iter(packets).split_off(50)
}

fn player(number: u8) -> Speaker {
    Speaker::from_identity(&format!("0xabc{number:037x}")).expect("an address")
}

/// A listener in one room, whose clock is a count of milliseconds.
struct Rig {
    voice: Voice,
    room: RoomMedia,
    start: Instant,
}

impl Rig {
    fn with(publishers: &[Speaker]) -> Self {
        let voice = Voice::of(Media::new());
        let room = voice.media().open_room(0);
        room.set_publishers(publishers.iter().cloned());
        Self { voice, room, start: Instant::now() }
    }

    fn at(&self, ms: usize) -> Instant {
        self.start + Duration::from_millis(ms as u64)
    }

    fn packet<'a>(&self, ms: usize, index: usize, opus: &'a [u8]) -> IncomingPacket<'a> {
        // Both counters wrap within the first seconds.
        let sequence = (index + 65_500) as u16;
        let timestamp = ((index * FRAME) as u32).wrapping_sub(100_000);
        let (arrival, payload) = (self.at(ms), Payload::Opus(opus));
        IncomingPacket { stream: 1, sequence, timestamp, arrival, payload }
    }

    /// Delivers the clip's packet with this number, unless DTX left it out.
    fn send(&self, ms: usize, speaker: &Speaker, clip: &Clip, index: usize) {
        if let Some(opus) = &clip[index % clip.len()] {
            self.room.receive(speaker, self.packet(ms, index, opus));
        }
    }

    fn output(&self, speaker: &Speaker) -> SpeakerOutput {
        self.voice.output(speaker, 48_000, 1).expect("a valid format")
    }

    fn mixer(&self) -> Mixer {
        self.voice.mixer(48_000, 1).expect("a valid format")
    }

    /// Runs in steps of 10 ms. `network` acts at each, and then `pull` fills its samples.
    fn run(
        &self,
        span: std::ops::Range<usize>,
        mut network: impl FnMut(usize),
        mut pull: impl FnMut(Instant, &mut [f32]),
    ) -> Vec<f32> {
        let mut heard = vec![0.0; span.len() * MS];
        for (ms, samples) in span.step_by(10).zip(heard.chunks_mut(10 * MS)) {
            network(ms);
            pull(self.at(ms), samples);
        }
        heard
    }
}

/// The level of each 20 ms.
fn levels(samples: &[f32]) -> Vec<f32> {
    samples.chunks(FRAME).map(level).collect()
}

#[track_caller]
fn assert_level(samples: &[f32], expected: f32) {
    let got = level(samples);
    assert!((got - expected).abs() < 1.0, "{got} dB is not {expected} dB");
}
