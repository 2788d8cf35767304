//! The sending half of the reliable channel: numbering, a window, and sending again.
//!
//! A crowd's joins and emotes are millions of small messages. `rusty_enet` allocates several times
//! for each and searches a list for each acknowledgement; here they lie back to back in one buffer.

use std::collections::VecDeque;
use std::time::Duration;

use pulse_core::Instant;

use super::outbox::{Lane, Outbox};
use crate::connection::enet_time;
use crate::wire;

/// The most commands in flight. ENet's receivers take seven times as many.
const MAX_IN_FLIGHT: usize = 4096;
/// Bounds on the wait for an acknowledgement, in milliseconds. It doubles with each attempt, but
/// not past the upper bound, so that a connection recovers soon after an outage.
const MIN_WAIT: u32 = 30;
const MAX_WAIT: u32 = 2000;
/// An empty buffer that is larger than this is freed.
const KEPT_BYTES: usize = 256;

#[derive(Clone, Copy, Debug)]
struct Queued {
    length: u16,
    is_acknowledged: bool,
    attempts: u8,
    /// When it was last sent, on ENet's clock.
    sent_at: u32,
}

#[derive(Debug)]
pub(super) struct ReliableSender {
    /// The encoded commands, from `start` on.
    bytes: Vec<u8>,
    start: usize,
    /// From the oldest that is unacknowledged, whose sequence number is `first`.
    commands: VecDeque<Queued>,
    first: u16,
    /// How many of those commands have been sent, and their bytes.
    sent: (usize, usize),
    /// The most bytes in flight.
    window: usize,
    round_trip: RoundTrip,
    /// When the peer last acknowledged a command, or had none to acknowledge.
    progress_at: Instant,
}

impl ReliableSender {
    pub(super) fn new() -> Self {
        Self {
            bytes: Vec::new(),
            start: 0,
            commands: VecDeque::new(),
            first: 1,
            sent: (0, 0),
            window: 0,
            round_trip: RoundTrip::default(),
            progress_at: Instant::START,
        }
    }

    pub(super) fn set_window(&mut self, bytes: usize) {
        self.window = bytes;
    }

    /// Starts the estimate of the round trip from the one that opening the connection took.
    pub(super) fn set_round_trip(&mut self, time: Duration) {
        let mean = time.as_millis().min(u16::MAX.into()) as f32;
        self.round_trip = RoundTrip { mean, deviation: mean / 2.0, last_echo: None };
    }

    /// The memory taken by messages that are not yet acknowledged.
    pub(super) fn backlog(&self) -> usize {
        self.bytes.len() - self.start + self.commands.len() * size_of::<Queued>()
    }

    /// For how long commands have been waiting without any acknowledgement.
    pub(super) fn stalled_for(&self, now: Instant) -> Duration {
        if self.commands.is_empty() { Duration::ZERO } else { now - self.progress_at }
    }

    /// Queues a message, in fragments if it must be, and sends what the window allows.
    pub(super) fn send(&mut self, now: Instant, message: &[u8], lane: &Lane, outbox: &mut Outbox) {
        if self.commands.is_empty() {
            self.progress_at = now;
        }
        let stride = usize::from(lane.mtu) - wire::FRAGMENT_OVERHEAD;
        if message.len() <= stride {
            self.queue(wire::SEND_RELIABLE, &(message.len() as u16).to_be_bytes(), message);
        } else {
            let (first, count) = (self.next_sequence(), message.len().div_ceil(stride));
            for (number, fragment) in message.chunks(stride).enumerate() {
                let first_and_length = usize::from(first) << 16 | fragment.len();
                let fields = [first_and_length, count, number, message.len(), number * stride];
                let fields = fields.map(|field| (field as u32).to_be_bytes());
                self.queue(wire::SEND_FRAGMENT, fields.as_flattened(), fragment);
            }
        }
        self.fill_window(now, lane, outbox);
    }

    fn next_sequence(&self) -> u16 {
        self.first.wrapping_add(self.commands.len() as u16)
    }

    fn queue(&mut self, kind: u8, fields: &[u8], payload: &[u8]) {
        let [high, low] = self.next_sequence().to_be_bytes();
        let header = [kind | wire::NEEDS_ACKNOWLEDGEMENT, wire::RELIABLE_CHANNEL, high, low];
        [&header, fields, payload].iter().for_each(|part| self.bytes.extend_from_slice(part));
        let length = (header.len() + fields.len() + payload.len()) as u16;
        self.commands.push_back(Queued { length, is_acknowledged: false, attempts: 0, sent_at: 0 });
    }

    /// Sends the commands that have waited for room in the window.
    pub(super) fn fill_window(&mut self, now: Instant, lane: &Lane, outbox: &mut Outbox) {
        while let Some(command) = self.commands.get_mut(self.sent.0) {
            let (count, end) = (self.sent.0 + 1, self.sent.1 + usize::from(command.length));
            if count > MAX_IN_FLIGHT || end > self.window {
                return;
            }
            command.sent_at = enet_time(now) as u32;
            let bytes = &self.bytes[self.start..][self.sent.1..end];
            outbox.append_reliable(lane, command.sent_at as u16, bytes);
            self.sent = (count, end);
        }
    }

    /// `echo` is the sent time of the datagram that carried the command.
    pub(super) fn handle_acknowledgement(&mut self, now: Instant, sequence: u16, echo: u16) {
        let index = usize::from(sequence.wrapping_sub(self.first));
        if index >= self.sent.0 || self.commands[index].is_acknowledged {
            return;
        }
        self.commands[index].is_acknowledged = true;
        self.round_trip.add(enet_time(now) as u16, echo);
        self.progress_at = now;
        while let Some(&Queued { length, is_acknowledged: true, .. }) = self.commands.front() {
            self.commands.pop_front();
            self.first = self.first.wrapping_add(1);
            self.start += usize::from(length);
            self.sent = (self.sent.0 - 1, self.sent.1 - usize::from(length));
        }
        if self.start > self.bytes.len() / 2 {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        if self.bytes.is_empty() && self.bytes.capacity() > KEPT_BYTES {
            (self.bytes, self.commands) = Default::default();
        }
    }

    /// Sends again each command whose acknowledgement is overdue.
    pub(super) fn handle_timeout(&mut self, now: Instant, lane: &Lane, outbox: &mut Outbox) {
        let (time, mut at) = (enet_time(now) as u32, self.start);
        let first_wait = self.round_trip.wait();
        for command in self.commands.range_mut(..self.sent.0) {
            let bytes = &self.bytes[at..][..command.length.into()];
            at += bytes.len();
            let wait = (first_wait << command.attempts.min(8)).min(MAX_WAIT.max(first_wait));
            if !command.is_acknowledged && time.wrapping_sub(command.sent_at) >= wait {
                (command.sent_at, command.attempts) = (time, command.attempts.saturating_add(1));
                outbox.append_reliable(lane, time as u16, bytes);
            }
        }
    }
}

/// A running estimate in milliseconds, with the weights that TCP uses.
#[derive(Debug, Default)]
struct RoundTrip {
    mean: f32,
    deviation: f32,
    /// The commands of one datagram all give the same sample, which counts once.
    last_echo: Option<u16>,
}

impl RoundTrip {
    fn add(&mut self, time: u16, echo: u16) {
        if self.last_echo.replace(echo) != Some(echo) {
            // What a held network lets go of at last says nothing about the path.
            let sample = f32::from(time.wrapping_sub(echo)).min(MAX_WAIT as f32);
            self.deviation += ((sample - self.mean).abs() - self.deviation) / 4.0;
            self.mean += (sample - self.mean) / 8.0;
        }
    }

    fn wait(&self) -> u32 {
        self.mean as u32 + MIN_WAIT.max((4.0 * self.deviation) as u32)
    }
}
