//! One speaker's way to one output: a wait-free queue from the network to the audio thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use rtrb::{Consumer, Producer, RingBuffer};

use super::codec::{self, SPEECH_DB};
use super::packet::Packet;
use super::playout::{MAX_PACKETS, Playout};

/// Packets that waited this long for an output that was not pulled are not played.
const STALE_AFTER: Duration = Duration::from_millis(500);
/// A speaker still counts as speaking for this long, so that a mark does not flicker between words.
const SPEAKING_HOLD: Duration = Duration::from_millis(300);
/// A change of gain from 0 to 1 is spread over 10 ms, so that it does not click.
const GAIN_STEP: f32 = 1.0 / (10 * codec::MS) as f32;

/// Whether someone is speaking, told by one thread to others.
pub(crate) struct Activity {
    origin: Instant,
    /// In milliseconds from `origin`.
    until: AtomicU64,
}

impl Activity {
    pub(crate) fn new(origin: Instant) -> Self {
        Self { origin, until: AtomicU64::new(0) }
    }

    pub(super) fn measure(&self, now: Instant, samples: &[f32]) {
        if codec::level(samples) > SPEECH_DB {
            self.until.store(self.millis(now + SPEAKING_HOLD), Relaxed);
        }
    }

    pub(crate) fn is_speaking(&self, now: Instant) -> bool {
        self.millis(now) < self.until.load(Relaxed)
    }

    fn millis(&self, at: Instant) -> u64 {
        at.saturating_duration_since(self.origin).as_millis() as u64
    }
}

struct Shared {
    /// The bits of an `f32`.
    gain: AtomicU32,
    activity: Activity,
}

/// The network's end.
pub(super) struct Feed {
    packets: Producer<Packet>,
    shared: Arc<Shared>,
}

/// The audio thread's end.
pub(super) struct Channel {
    packets: Consumer<Packet>,
    shared: Arc<Shared>,
    playout: Playout,
    gain: f32,
    /// When the latest pull began, and its samples so far. A pull is rendered in pieces.
    pull: (Instant, usize),
}

pub(super) fn pair(now: Instant, gain: f32) -> (Feed, Box<Channel>) {
    let (producer, packets) = RingBuffer::new(MAX_PACKETS);
    let shared = Arc::new(Shared { gain: gain.to_bits().into(), activity: Activity::new(now) });
    let feed = Feed { packets: producer, shared: shared.clone() };
    (feed, Box::new(Channel { packets, shared, playout: Playout::new(), gain, pull: (now, 0) }))
}

impl Feed {
    /// Drops the packet if the output is not being pulled.
    pub(super) fn push(&mut self, packet: &Packet) {
        _ = self.packets.push(packet.clone());
    }

    pub(super) fn set_gain(&self, gain: f32) {
        self.shared.gain.store(gain.to_bits(), Relaxed);
    }

    pub(super) fn is_speaking(&self, now: Instant) -> bool {
        self.shared.activity.is_speaking(now)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.packets.is_abandoned()
    }
}

impl Channel {
    pub(super) fn render(&mut self, now: Instant, out: &mut [f32]) {
        self.pull = (now, if self.pull.0 == now { self.pull.1 } else { 0 } + out.len());
        self.playout.record_pull(self.pull.1);
        for _ in 0..self.packets.slots() {
            if let Ok(packet) = self.packets.pop()
                && now.saturating_duration_since(packet.arrival) < STALE_AFTER
            {
                self.playout.insert(packet);
            }
        }
        self.playout.render(out);
        self.shared.activity.measure(now, out);
        let wanted = f32::from_bits(self.shared.gain.load(Relaxed));
        if (self.gain, wanted) != (1.0, 1.0) {
            for sample in out {
                self.gain = wanted.clamp(self.gain - GAIN_STEP, self.gain + GAIN_STEP);
                *sample *= self.gain;
            }
        }
    }

    /// Whether the speaker is gone and has faded out.
    pub(super) fn is_finished(&self) -> bool {
        self.gain == 0.0 && self.packets.is_abandoned()
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.set_gain(0.0);
    }
}
