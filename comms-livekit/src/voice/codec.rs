//! Opus, and the only file that names its libraries.
//!
//! Both are Rust ports of libopus, so no build tool is needed. Each is used for the half at which
//! it matches libopus: `opus-pure` encodes as well, with DTX and in-band FEC, and `opus-rs` decodes
//! and conceals the same samples without allocating.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::media::SAMPLE_RATE;

/// Samples in a millisecond.
pub(crate) const MS: usize = SAMPLE_RATE as usize / 1000;
/// The length of the frames that we send.
pub(crate) const FRAME: usize = 20 * MS;
/// The shortest frame that Opus knows. All its lengths are multiples of this.
pub(crate) const MIN_FRAME: usize = FRAME / 8;
pub(crate) const MAX_PACKET_SAMPLES: usize = 120 * MS;
/// More than one datagram carries.
pub(crate) const MAX_PACKET_BYTES: usize = 1500;
/// Audio above this level counts as speech.
pub(crate) const SPEECH_DB: f32 = -45.0;

/// High enough that speech stays clear beside the copy that FEC adds.
const BITS_PER_SECOND: i32 = 48_000;
/// The server relays to many listeners and does not say what each one loses, so FEC is always on.
const EXPECTED_LOSS_PERCENT: i32 = 10;
const COMPLEXITY: i32 = 9;
/// A packet this short says only that the pause goes on.
const DTX_BYTES: usize = 2;

/// The root mean square in decibels below full scale, down to -127.
pub(crate) fn level(samples: &[f32]) -> f32 {
    let power = samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32;
    (10.0 * power.log10()).max(-127.0)
}

/// How many samples a packet holds, or `None` if it cannot be Opus.
pub(crate) fn packet_samples(packet: &[u8]) -> Option<usize> {
    let samples = opus_pure::packet::samples_48k(packet).ok()?;
    (packet.len() <= MAX_PACKET_BYTES && (1..=MAX_PACKET_SAMPLES).contains(&samples))
        .then_some(samples)
}

pub(crate) struct Encoder {
    opus: opus_pure::OpusEncoder,
    packet: [u8; MAX_PACKET_BYTES],
}

impl Encoder {
    pub(crate) fn new() -> Self {
        let application = opus_pure::Application::Voip;
        let mut opus = opus_pure::OpusEncoder::new(SAMPLE_RATE as i32, 1, application)
            .expect("Opus takes 48 kHz mono");
        opus.bitrate_bps = BITS_PER_SECOND;
        opus.complexity = COMPLEXITY;
        // What it takes for music, such as a held vowel, it would code in a mode that has no FEC.
        opus.signal_type = Some(opus_pure::Signal::Voice);
        opus.use_inband_fec = true;
        opus.packet_loss_perc = EXPECTED_LOSS_PERCENT;
        Self { opus, packet: [0; MAX_PACKET_BYTES] }
    }

    /// The packet for a frame, or `None` if nothing need be sent.
    pub(crate) fn encode(&mut self, frame: &[f32; FRAME]) -> Option<&[u8]> {
        // Left to itself, the encoder would take a held note for background noise.
        self.opus.use_dtx = level(frame) < SPEECH_DB;
        let length = self.opus.encode(frame, FRAME, &mut self.packet).ok()?;
        (length > DTX_BYTES).then(|| &self.packet[..length])
    }
}

/// Fills `out` whatever it is given, with samples from -1 to 1.
pub(crate) struct Decoder(opus_rs::OpusDecoder);

impl Decoder {
    pub(crate) fn new() -> Self {
        Self(opus_rs::OpusDecoder::new(SAMPLE_RATE as i32, 1).expect("Opus takes 48 kHz mono"))
    }

    /// `out` has the packet's length. A malformed packet counts as lost.
    pub(crate) fn decode(&mut self, packet: &[u8], out: &mut [f32]) {
        if !self.attempt(out, |opus, out| opus.decode(packet, out.len(), out)) {
            self.conceal(out);
        }
    }

    /// Rebuilds the packet before `next` from the copy inside it, or conceals if there is none.
    pub(crate) fn recover(&mut self, next: &[u8], out: &mut [f32]) {
        if !self.attempt(out, |opus, out| opus.decode_fec(next, out.len(), out)) {
            self.conceal(out);
        }
    }

    /// Continues the sound through a gap.
    pub(crate) fn conceal(&mut self, out: &mut [f32]) {
        if !self.attempt(out, |opus, out| opus.decode(&[], out.len(), out)) {
            out.fill(0.0);
        }
    }

    /// The bytes are a stranger's and the thread is the engine's, so not even a fault in the
    /// library may unwind it or put a NaN into the mix.
    fn attempt<E>(
        &mut self,
        out: &mut [f32],
        decode: impl FnOnce(&mut opus_rs::OpusDecoder, &mut [f32]) -> Result<usize, E>,
    ) -> bool {
        let decoded = catch_unwind(AssertUnwindSafe(|| decode(&mut self.0, out).ok()));
        out.iter_mut().for_each(|sample| *sample = sanitize(*sample));
        decoded.is_ok_and(|length| length == Some(out.len()))
    }
}

/// The sample within full scale, or silence for NaN.
pub(crate) fn sanitize(sample: f32) -> f32 {
    if sample.is_nan() { 0.0 } else { sample.clamp(-1.0, 1.0) }
}
