//! One speaker's jitter buffer: packets in any order go in, and an unbroken stream comes out.
//!
//! Its only clock is the count of samples that it has given out. It allocates only when it is made.
//! The delay moves to its target during pauses, where that is inaudible. During speech it moves
//! only once it is far off, one pitch period at a time.

use std::collections::VecDeque;

use super::codec::{self, Decoder, FRAME, MAX_PACKET_SAMPLES, MIN_FRAME};
use super::delay::{DelayEstimator, millis};
use super::packet::Packet;
use super::stretch;

pub(super) const MAX_PACKETS: usize = 64;
/// A packet this far behind its time belongs to a sender whose timestamps went back.
const MAX_LATENESS: i64 = millis(2000);
/// Having no packet for this long is a pause or a stall, and no longer a loss.
const MIN_GAP: i64 = millis(60);
/// Quiet for this long is a pause between sentences, and not one between syllables.
const MIN_PAUSE: i64 = millis(200);
/// In a pause, a sender describes its background noise every 400 ms.
const MAX_CONCEALMENT: i64 = millis(440);
const QUIET_DB: f32 = -50.0;
const INAUDIBLE_DB: f32 = -75.0;
/// How far the delay may be from its target before a pause corrects it.
const TOLERANCE: i64 = millis(4);
/// How far the delay may be below and above its target before speech is spliced.
const MAX_SHORTFALL: i64 = millis(9);
const MAX_EXCESS: i64 = millis(19);
/// How long an excess may last in the hope of a pause, unless it is larger than the second.
const PATIENCE: i64 = millis(3000);
const MAX_PATIENT_EXCESS: i64 = millis(100);
/// Beyond this excess, a splice no longer waits for a steady pitch.
const URGENT_EXCESS: i64 = millis(40);
/// Beyond this excess, audio is skipped.
const SKIP_EXCESS: i64 = millis(300);
const STEADY_PITCH: f32 = 0.8;

pub(super) struct Playout {
    decoder: Decoder,
    estimator: DelayEstimator,
    /// By rising timestamp, which is unwrapped here.
    queue: VecDeque<(i64, Packet)>,
    /// `None` until the first packet.
    newest: Option<Newest>,
    /// Samples given out so far.
    clock: i64,
    /// The clock when the stream's first packet came.
    started_at: i64,
    /// The sender's timestamp at the end of `block`.
    playhead: i64,
    /// The timestamp and sequence number of the packet that was decoded last.
    played: (i64, u16),
    block: Vec<f32>,
    /// How much of `block` has been given out.
    taken: usize,
    /// The level of the latest block that the decoder made.
    level: f32,
    /// For how long there has been no packet to play, and for how long nothing loud.
    starved: i64,
    quiet: i64,
    /// For how long the delay has been too far above its target.
    overlong: i64,
    is_correcting: bool,
}

#[derive(Clone, Copy)]
struct Newest {
    stream: u64,
    timestamp: i64,
    sequence: u16,
}

impl Playout {
    pub(super) fn new() -> Self {
        Self {
            decoder: Decoder::new(),
            estimator: DelayEstimator::new(),
            queue: VecDeque::with_capacity(MAX_PACKETS),
            newest: None,
            clock: 0,
            started_at: 0,
            playhead: 0,
            played: (i64::MIN, 0),
            block: Vec::with_capacity(MAX_PACKET_SAMPLES + stretch::MAX_PERIOD),
            taken: 0,
            level: f32::NEG_INFINITY,
            starved: MAX_CONCEALMENT,
            quiet: 0,
            overlong: 0,
            is_correcting: false,
        }
    }

    pub(super) fn insert(&mut self, packet: Packet) {
        let Some((newest, timestamp)) = self.place(&packet) else { return self.restart(packet) };
        let (transit, samples) = (self.clock - timestamp, packet.samples as i64);
        let skipped = packet.sequence.wrapping_sub(newest.sequence).cast_signed() > 1;
        if timestamp > newest.timestamp && self.clock == self.started_at {
            // The earlier ones were RED's copies or a backlog, which say nothing of the network.
            self.estimator.restart(self.clock, transit);
        } else if timestamp <= newest.timestamp {
            self.estimator.record(self.clock, transit);
        } else if self.queue.is_empty() && self.starved >= MIN_GAP {
            self.estimator.record_after_pause(self.clock, transit);
        } else {
            // The packet before this one is missing, and only now could FEC rebuild it.
            self.estimator.record(self.clock, if skipped { transit + samples } else { transit });
        }
        if timestamp > newest.timestamp {
            self.newest = Some(Newest { timestamp, sequence: packet.sequence, ..newest });
        }
        if timestamp <= self.played.0 {
            return;
        }
        if self.queue.len() == MAX_PACKETS {
            self.queue.pop_front();
        }
        if let Err(place) = self.queue.binary_search_by_key(&timestamp, |queued| queued.0) {
            self.queue.insert(place, (timestamp, packet));
        }
    }

    /// Takes note of how many samples the engine has pulled in one call.
    pub(super) fn record_pull(&mut self, samples: usize) {
        self.estimator.record_pull(samples as i64);
    }

    /// Fills `out` with the next samples.
    pub(super) fn render(&mut self, mut out: &mut [f32]) {
        while !out.is_empty() {
            if self.taken == self.block.len() {
                self.refill(out.len());
            }
            let count = out.len().min(self.block.len() - self.taken);
            let (now, later) = out.split_at_mut(count);
            now.copy_from_slice(&self.block[self.taken..][..count]);
            (self.taken, self.clock, out) = (self.taken + count, self.clock + count as i64, later);
        }
    }

    /// The packet's unwrapped timestamp, unless it starts a stream.
    fn place(&self, packet: &Packet) -> Option<(Newest, i64)> {
        let newest = self.newest.filter(|newest| newest.stream == packet.stream)?;
        let step = packet.timestamp.wrapping_sub(newest.timestamp as u32).cast_signed();
        let timestamp = newest.timestamp + i64::from(step);
        (newest.timestamp - timestamp < MAX_LATENESS).then_some((newest, timestamp))
    }

    fn restart(&mut self, packet: Packet) {
        let (timestamp, sequence) = (i64::from(packet.timestamp), packet.sequence);
        self.newest = Some(Newest { stream: packet.stream, timestamp, sequence });
        self.estimator.restart(self.clock, self.clock - timestamp);
        self.started_at = self.clock;
        self.played = (i64::MIN, sequence.wrapping_sub(1));
        (self.playhead, self.starved) = (timestamp, MAX_CONCEALMENT);
        self.queue.clear();
        self.queue.push_back((timestamp, packet));
    }

    /// How much later than its target the next sample would be played.
    fn excess(&self) -> i64 {
        self.clock - self.playhead - self.estimator.target()
    }

    /// Makes the next block. Silence is made only as far as `wanted`, since a packet may yet come.
    fn refill(&mut self, wanted: usize) {
        self.taken = 0;
        self.move_playhead();
        let Some((timestamp, next)) = self.queue.front() else {
            return self.fill_gap(FRAME, wanted);
        };
        let gap = (timestamp - self.playhead).clamp(0, MAX_LATENESS) as usize;
        let follows_loss = next.sequence != self.played.1.wrapping_add(1);
        match next.opus().filter(|_| follows_loss && gap >= next.samples) {
            _ if gap < MIN_FRAME => self.play(),
            Some(opus) if gap < next.samples + MIN_FRAME => {
                self.block.resize(next.samples, 0.0);
                self.decoder.recover(opus, &mut self.block);
                (self.playhead, self.starved) = (*timestamp, 0);
                self.measure();
            }
            Some(_) => self.fill_gap(gap - next.samples, wanted),
            None => self.fill_gap(gap, wanted),
        }
    }

    /// Corrects the delay where no audio need be spliced for it, and drops what is then too late.
    fn move_playhead(&mut self) {
        let excess = self.excess();
        let next = self.queue.front().map(|queued| queued.0);
        if excess > SKIP_EXCESS {
            self.playhead += excess;
        } else if let Some(next) = next.filter(|_| self.starved >= MIN_GAP) {
            let is_pause = self.starved.max(self.quiet) >= MIN_PAUSE;
            if is_pause && excess.abs() > TOLERANCE || next < self.playhead {
                self.playhead = next.min(self.playhead + excess);
            }
        }
        let is_over = |(at, packet): &(i64, Packet)| at + packet.samples as i64 <= self.playhead;
        let late = self.queue.iter().take_while(|queued| is_over(queued)).count();
        self.queue.drain(..late);
    }

    fn play(&mut self) {
        let Some((timestamp, packet)) = self.queue.pop_front() else { return };
        self.playhead = timestamp;
        let excess = self.excess();
        packet.decode(&mut self.decoder, &mut self.block);
        self.playhead += packet.samples as i64;
        (self.played, self.starved) = ((timestamp, packet.sequence), 0);
        self.measure();
        if packet.opus().is_none() {
            // The decoder has not seen this audio, so it could not continue it.
            self.level = f32::NEG_INFINITY;
        }
        self.splice(excess);
    }

    fn splice(&mut self, excess: i64) {
        self.overlong =
            if excess > MAX_EXCESS { self.overlong + self.block.len() as i64 } else { 0 };
        self.is_correcting = excess.abs() > TOLERANCE
            && (self.is_correcting
                || self.quiet >= MIN_PAUSE
                || self.overlong >= PATIENCE
                || !(-MAX_SHORTFALL..=MAX_PATIENT_EXCESS).contains(&excess));
        if !self.is_correcting {
            return;
        }
        let period = if self.quiet > 0 {
            let most = stretch::MAX_PERIOD.min(self.block.len() / 2);
            Some(excess.abs().min(most as i64) as usize)
        } else {
            let is_urgent = !(-MAX_SHORTFALL..=URGENT_EXCESS).contains(&excess);
            let found = stretch::period(&self.block);
            found.filter(|found| is_urgent || found.1 > STEADY_PITCH).map(|found| found.0)
        };
        let Some(period) = period else { return };
        self.is_correcting = excess.abs() > period as i64;
        if excess > 0 {
            stretch::shorten(&mut self.block, period);
        } else {
            stretch::lengthen(&mut self.block, period);
        }
    }

    /// Makes a block of up to `gap` samples, for which there is no packet.
    fn fill_gap(&mut self, gap: usize, wanted: usize) {
        self.block.clear();
        if self.starved >= MAX_CONCEALMENT || self.level < INAUDIBLE_DB {
            self.block.resize(gap.min(wanted).min(FRAME), 0.0);
            self.quiet += self.block.len() as i64;
        } else {
            self.block.resize(MIN_FRAME << (gap.min(FRAME) / MIN_FRAME).max(1).ilog2(), 0.0);
            self.decoder.conceal(&mut self.block);
            self.measure();
        }
        self.playhead += self.block.len() as i64;
        self.starved += self.block.len() as i64;
    }

    fn measure(&mut self) {
        self.level = codec::level(&self.block);
        self.quiet = if self.level < QUIET_DB { self.quiet + self.block.len() as i64 } else { 0 };
    }
}
