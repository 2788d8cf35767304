//! A checked packet, in a form that crosses to the audio thread without an allocation.

use std::time::Instant;

use super::codec::{self, Decoder, MAX_PACKET_BYTES};
use crate::media::{IncomingPacket, Payload};

#[derive(Clone)]
pub(super) struct Packet {
    /// Changes when timestamps start afresh.
    pub(super) stream: u64,
    pub(super) sequence: u16,
    pub(super) timestamp: u32,
    pub(super) arrival: Instant,
    /// How much audio it holds.
    pub(super) samples: usize,
    is_opus: bool,
    length: usize,
    bytes: [u8; MAX_PACKET_BYTES],
}

impl Packet {
    /// `None` if the payload cannot be audio.
    pub(super) fn new(stream: u64, incoming: IncomingPacket<'_>) -> Option<Self> {
        let IncomingPacket { sequence, timestamp, arrival, payload, .. } = incoming;
        let mut bytes = [0; MAX_PACKET_BYTES];
        let (is_opus, samples, length) = match payload {
            Payload::Opus(opus) => {
                let samples = codec::packet_samples(opus)?;
                bytes[..opus.len()].copy_from_slice(opus);
                (true, samples, opus.len())
            }
            #[cfg(feature = "sdk")]
            Payload::Pcm(pcm) => {
                let place = bytes.get_mut(..size_of_val(pcm)).filter(|place| !place.is_empty())?;
                for (pair, sample) in place.chunks_exact_mut(2).zip(pcm) {
                    pair.copy_from_slice(&sample.to_le_bytes());
                }
                (false, pcm.len(), size_of_val(pcm))
            }
        };
        Some(Self { stream, sequence, timestamp, arrival, samples, is_opus, length, bytes })
    }

    /// The Opus packet, unless a backend has decoded it already.
    pub(super) fn opus(&self) -> Option<&[u8]> {
        self.is_opus.then(|| &self.bytes[..self.length])
    }

    /// Replaces what is in `out` with the packet's audio.
    pub(super) fn decode(&self, decoder: &mut Decoder, out: &mut Vec<f32>) {
        out.resize(self.samples, 0.0);
        match self.opus() {
            Some(opus) => decoder.decode(opus, out),
            None => {
                for (sample, pair) in out.iter_mut().zip(self.bytes.chunks_exact(2)) {
                    *sample = f32::from(i16::from_le_bytes([pair[0], pair[1]])) / 32768.0;
                }
            }
        }
    }
}
