//! Opus in RTP, with the redundancy of RFC 2198 (RED).

use std::sync::Arc;
use std::time::{Duration, Instant};

use str0m::Rtc;
use str0m::format::{Codec, PayloadParams};
use str0m::media::Mid;
use str0m::rtp::{ExtensionValues, RedDecoder, RedEncoder, RedundantBlock, RtpPacket, RtpWrite};

use crate::media::{IncomingPacket, OutgoingFrame, Payload, SAMPLE_RATE};

/// How many earlier frames are taken from one packet. LiveKit's server adds two.
const MAX_REDUNDANCY: usize = 4;
/// Keeps a packet with its redundancy within one datagram.
const MAX_PAYLOAD_BYTES: usize = 1100;
/// 20 ms of silence in Opus.
const SILENCE: [u8; 3] = [0xf8, 0xff, 0xfe];
const FRAME_SAMPLES: u64 = SAMPLE_RATE as u64 / 50;
/// The server announces a track only once a packet of it has come. A few of silence do that at
/// once, so that listeners are subscribed before the first word.
const PRIMERS: u32 = 5;
const PRIMER_INTERVAL: Duration = Duration::from_millis(100);

/// An RTP packet of audio, as it arrived.
pub(in crate::room) struct AudioPacket {
    pub(in crate::room) ssrc: u32,
    pub(in crate::room) sequence: u64,
    pub(in crate::room) arrival: Instant,
    timestamp: u32,
    payload: Arc<[u8]>,
    /// If the payload is RED: the payload type of the Opus inside it.
    wrapped_type: Option<u8>,
}

impl AudioPacket {
    pub(super) fn new(rtc: &Rtc, packet: RtpPacket) -> Option<Self> {
        let (opus, kind) = (opus(rtc)?, packet.header.payload_type);
        (kind == opus.pt() || Some(kind) == opus.red()).then(|| Self {
            ssrc: *packet.header.ssrc,
            sequence: *packet.seq_no,
            arrival: packet.timestamp,
            timestamp: packet.header.timestamp,
            payload: packet.payload,
            wrapped_type: (kind != opus.pt()).then_some(*opus.pt()),
        })
    }

    /// Delivers its own frame and then, if asked, the earlier ones that it repeats.
    pub(in crate::room) fn unpack(
        &self,
        with_redundancy: bool,
        mut deliver: impl FnMut(IncomingPacket<'_>),
    ) {
        let mut deliver = |packets_back: usize, samples_back: u32, opus: &[u8]| {
            // The server probes the path with packets that hold only padding.
            if !opus.is_empty() {
                deliver(IncomingPacket {
                    stream: self.ssrc,
                    sequence: (self.sequence as u16).wrapping_sub(packets_back as u16),
                    timestamp: self.timestamp.wrapping_sub(samples_back),
                    arrival: self.arrival,
                    payload: Payload::Opus(opus),
                });
            }
        };
        let Some(opus) = self.wrapped_type else { return deliver(0, 0, &self.payload) };
        let blocks = RedDecoder::decode(&self.payload).unwrap_or_default();
        let wanted = 1 + if with_redundancy { MAX_REDUNDANCY } else { 0 };
        for (back, block) in blocks.iter().rev().take(wanted).enumerate() {
            if block.pt == opus {
                deliver(back, block.timestamp_offset, block.payload);
            }
        }
    }
}

/// Our microphone's section and stream.
pub(super) struct Sender {
    pub(super) cid: String,
    pub(super) mid: Mid,
    /// Whether the server takes RED, or `None` until it has answered.
    uses_red: Option<bool>,
    sequence: u64,
    /// The last packet's time of sending, RTP timestamp and frame.
    last: Option<(Instant, u64, Arc<[u8]>)>,
    /// From a frame's timestamp to its RTP timestamp, which goes on from the primers'.
    offset: Option<u64>,
    primers_left: u32,
}

impl Sender {
    pub(super) fn new(cid: String, mid: Mid) -> Self {
        let (uses_red, last, offset) = (None, None, None);
        Self { cid, mid, uses_red, sequence: 0, last, offset, primers_left: PRIMERS }
    }

    pub(super) fn handle_answer(&mut self, sdp: &str) {
        let mid = format!("a=mid:{}", self.mid);
        let section = sdp.split("\nm=").find(|section| section.lines().any(|line| line == mid));
        self.uses_red = section.map(|section| section.contains(" red/48000"));
    }

    /// Starts over for another node, whose SRTP counts from zero rollovers.
    pub(super) fn migrate(&mut self) {
        self.sequence &= u64::from(u16::MAX) >> 1;
        (self.primers_left, self.offset) = (PRIMERS, None);
    }

    pub(super) fn write(&mut self, rtc: &mut Rtc, now: Instant, frame: &OutgoingFrame) {
        if self.uses_red.is_none() {
            return;
        }
        let is_first = self.offset.is_none();
        let first_offset = self.timestamp_at(now).wrapping_sub(frame.timestamp);
        let timestamp = frame.timestamp.wrapping_add(*self.offset.get_or_insert(first_offset));
        self.primers_left = 0;
        let (level, marker) = ((frame.level, frame.voice_activity), frame.start_of_talkspurt);
        self.send(rtc, now, timestamp, frame.opus.clone(), level, marker || is_first);
    }

    /// When [`prime`](Self::prime) is next due. `earliest` stands for "at once".
    pub(super) fn next_primer(&self, earliest: Instant) -> Option<Instant> {
        let due = self.last.as_ref().map_or(earliest, |(at, ..)| *at + PRIMER_INTERVAL);
        (self.primers_left > 0 && self.uses_red.is_some()).then_some(due)
    }

    pub(super) fn prime(&mut self, rtc: &mut Rtc, now: Instant) {
        self.primers_left -= 1;
        self.send(rtc, now, self.timestamp_at(now), SILENCE.into(), (-127, false), true);
    }

    /// The timestamp of a frame that starts now, a whole number of frames after the last.
    fn timestamp_at(&self, now: Instant) -> u64 {
        self.last.as_ref().map_or(0, |(at, timestamp, _)| {
            let frames = (now.saturating_duration_since(*at).as_millis() as u64 / 20).max(1);
            timestamp.wrapping_add(frames * FRAME_SAMPLES)
        })
    }

    fn send(
        &mut self,
        rtc: &mut Rtc,
        now: Instant,
        timestamp: u64,
        frame: Arc<[u8]>,
        (level, is_speech): (i8, bool),
        marker: bool,
    ) {
        let last = self.last.replace((now, timestamp, frame.clone()));
        let Some(opus) = opus(rtc) else { return };
        let (kind, payload) = match opus.red().filter(|_| self.uses_red == Some(true)) {
            Some(red) => {
                let earlier = last.and_then(|(_, earlier, payload)| {
                    let timestamp_offset = timestamp.wrapping_sub(earlier).try_into().ok()?;
                    let fits = payload.len() + frame.len() <= MAX_PAYLOAD_BYTES;
                    let payload = payload.to_vec();
                    fits.then_some(RedundantBlock { pt: *opus.pt(), timestamp_offset, payload })
                });
                (red, RedEncoder::encode(*opus.pt(), &frame, earlier.as_slice()).into())
            }
            None => (opus.pt(), frame),
        };
        let extensions = ExtensionValues {
            audio_level: Some(level),
            voice_activity: Some(is_speech),
            ..ExtensionValues::default()
        };
        self.sequence += 1;
        let packet = RtpWrite::new(kind, self.sequence.into(), timestamp as u32, now, payload);
        if let Some(stream) = rtc.direct_api().stream_tx_by_mid(self.mid, None) {
            stream.write_rtp(packet.marker(marker).ext_vals(extensions));
        }
    }
}

fn opus(rtc: &Rtc) -> Option<PayloadParams> {
    rtc.codec_config().find(|params| params.spec().codec == Codec::Opus).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpacked(payload: &[u8], with_redundancy: bool) -> Vec<(u16, u32, Vec<u8>)> {
        let (arrival, payload, wrapped_type) = (Instant::now(), payload.into(), Some(111));
        let packet =
            AudioPacket { ssrc: 7, sequence: 1, arrival, timestamp: 960, payload, wrapped_type };
        let mut frames = Vec::new();
        packet.unpack(with_redundancy, |frame| match frame.payload {
            Payload::Opus(opus) => frames.push((frame.sequence, frame.timestamp, opus.to_vec())),
            #[cfg(feature = "sdk")]
            Payload::Pcm(_) => panic!("not Opus"),
        });
        frames
    }

    #[test]
    fn red_gives_each_frame_its_own_number_and_time_and_damage_gives_no_more_frames() {
        // Laid out by RFC 2198: offsets 1920 and 960, lengths 1 and 2, then the primary's header.
        let red = [0xef, 0x1e, 0x00, 1, 0xef, 0x0f, 0x00, 2, 0x6f, 1, 2, 2, 3, 3, 3];
        let frames =
            [(1, 960, vec![3, 3, 3]), (0, 0, vec![2, 2]), (u16::MAX, -960i32 as u32, vec![1])];
        assert_eq!(unpacked(&red, true), frames);
        assert_eq!(unpacked(&red, false), frames[..1]);
        assert_eq!(unpacked(&red[..10], true), []);
        assert_eq!(unpacked(&[0x00, 9], true), []);
        let stuffed = [[0xef, 0, 0, 1].repeat(7), vec![0x6f], vec![5; 8]].concat();
        assert_eq!(unpacked(&stuffed, true).len(), 1 + MAX_REDUNDANCY);
    }
}
