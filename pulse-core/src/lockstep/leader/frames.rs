//! The course of a frame: open, draw, barrier, present, compare.

use std::cmp::Reverse;
use std::time::Duration;

use super::seat::{Seat, Step};
use super::{HEARTBEAT_INTERVAL, Leader, Link, Stage};
use crate::Instant;
use crate::lockstep::timing::{Sample, Stopwatch};
use crate::lockstep::wire::{self, ToFollower, ToLeader};
use crate::lockstep::{Desync, Event, MAX_PAYLOAD_BYTES, Stop};

/// Why a payload was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    /// A follower has yet to join or to finish the open frame.
    #[error("the leader is not between frames: wait for the followers first")]
    NotBetweenFrames,
    /// The payload has this many bytes. The cluster goes on, and takes a smaller one.
    #[error("a payload of {0} bytes is over the limit of {MAX_PAYLOAD_BYTES}")]
    TooLarge(usize),
    /// The run is over.
    #[error(transparent)]
    Stopped(Stop),
}

#[derive(Debug)]
pub(super) struct OpenFrame {
    since: Instant,
    /// The leader's own progress.
    step: Step,
    hash: Option<u64>,
    stopwatch: Stopwatch,
    released: bool,
    last_to_draw: Option<usize>,
}

impl Leader {
    /// Whether all followers have joined and none is busy, so that a frame may begin.
    pub fn is_between_frames(&self) -> bool {
        matches!(self.stage, Stage::BetweenFrames)
    }

    /// Opens the next frame with `payload`, and returns its number.
    pub fn begin_frame(&mut self, now: Instant, payload: &[u8]) -> Result<u64, FrameError> {
        self.begin_frame_with(now, payload, |_, _| 0)
    }

    /// As [`begin_frame`](Self::begin_frame), but first offers each link its bytes, in two parts.
    /// `write` says how many it took without blocking. The payload is copied only if some are
    /// left, and those come out of [`poll_transmit`](Self::poll_transmit).
    pub fn begin_frame_with(
        &mut self,
        now: Instant,
        payload: &[u8],
        write: impl FnMut(Link, [&[u8]; 2]) -> usize,
    ) -> Result<u64, FrameError> {
        self.check_sendable(payload.len())?;
        self.open_frame(now, payload, write);
        Ok(self.number)
    }

    pub(super) fn open_frame(
        &mut self,
        now: Instant,
        payload: &[u8],
        mut write: impl FnMut(Link, [&[u8]; 2]) -> usize,
    ) {
        wire::encode_frame_head(self.number, payload, &mut self.frame_head);
        let mut is_copied = false;
        // After a takeover, some followers have run the frame already.
        let is_due = |seat: &&mut Seat| seat.step.is_in_show() && seat.first_frame <= self.number;
        for seat in self.seats.iter_mut().filter(is_due) {
            seat.step = Step::Drawing;
            seat.timer.start(now, self.config.limits.for_frame(seat.first_frame == self.number));
            let Some(connection) = seat.link.and_then(|link| self.links.get_mut(link)) else {
                continue;
            };
            let written = match connection.unsent() {
                None => write(connection.link, [&self.frame_head, payload]),
                Some(_) => 0,
            };
            if written < self.frame_head.len() + payload.len() {
                if !std::mem::replace(&mut is_copied, true) {
                    self.frame_packet.replace(&ToFollower::Frame { frame: self.number, payload });
                }
                connection.send(&self.frame_packet);
                connection.handle_sent(written);
            }
        }
        self.heartbeat_at = now + HEARTBEAT_INTERVAL;
        self.stage = Stage::Open(OpenFrame {
            since: now,
            step: Step::Drawing,
            hash: None,
            stopwatch: Stopwatch::starting(now),
            released: !self.config.swap_barrier,
            last_to_draw: None,
        });
    }

    pub(super) fn check_sendable(&self, bytes: usize) -> Result<(), FrameError> {
        match &self.stage {
            Stage::BetweenFrames if bytes > MAX_PAYLOAD_BYTES => Err(FrameError::TooLarge(bytes)),
            Stage::BetweenFrames => Ok(()),
            Stage::Stopped(stop) => Err(FrameError::Stopped(stop.clone())),
            Stage::Joining | Stage::TakingOver(_) | Stage::Open(_) => {
                Err(FrameError::NotBetweenFrames)
            }
        }
    }

    /// The leader has drawn the frame but not shown it. Show it once
    /// [`may_present`](Self::may_present).
    pub fn reach_barrier(&mut self, now: Instant) {
        if let Stage::Open(open @ OpenFrame { step: Step::Drawing, .. }) = &mut self.stage {
            open.step = Step::AtBarrier;
            open.stopwatch.worked_until(now);
            self.advance(now);
        }
    }

    /// Whether no node is held at the swap barrier or has yet to reach it.
    pub fn may_present(&self) -> bool {
        !matches!(self.stage, Stage::Open(OpenFrame { released: false, .. }))
    }

    /// The leader is done with the frame, which is over once all followers are too. Their hashes
    /// are compared with `state_hash`, or else with each other.
    pub fn end_frame(&mut self, now: Instant, state_hash: Option<u64>) {
        if let Stage::Open(open) = &mut self.stage
            && open.step != Step::Done
        {
            open.step = Step::Done;
            open.hash = state_hash;
            open.stopwatch.worked_until(now);
            self.advance(now);
        }
    }

    /// Tells all nodes not to count the next `span` against each other, as for a level load.
    pub fn announce_long_frame(&mut self, now: Instant, span: Duration) {
        for seat in self.seats.iter_mut().filter(|seat| seat.link.is_some()) {
            seat.timer.grant(now, span);
        }
        self.broadcast(&ToFollower::Busy(span));
    }

    /// Takes a follower's word on the open frame. `None` if it is out of turn.
    pub(super) fn handle_progress(
        &mut self,
        now: Instant,
        index: usize,
        message: &ToLeader,
    ) -> Option<()> {
        let has_the_frame = !self.is_sending_frame_to(&self.seats[index]);
        let Stage::Open(open) = &mut self.stage else { return None };
        let seat = &mut self.seats[index];
        let was_drawing = seat.step == Step::Drawing;
        let is_current = |frame| has_the_frame && frame == self.number;
        match *message {
            ToLeader::Ready { frame } if is_current(frame) && was_drawing && !open.released => {
                seat.step = Step::AtBarrier;
                seat.timer.pause();
            }
            ToLeader::Done { frame, hash, wait, work }
                if is_current(frame) && seat.step.owes_report() =>
            {
                seat.step = Step::Done;
                seat.timer.reset();
                seat.sample = Some(Sample { hash, wait, work, round_trip: now - open.since });
            }
            _ => return None,
        }
        if was_drawing {
            open.last_to_draw = Some(index);
        }
        self.advance(now);
        Some(())
    }

    pub(super) fn is_sending_frame_to(&self, seat: &Seat) -> bool {
        let connection = seat.link.and_then(|link| self.links.get(link));
        connection.is_some_and(|connection| connection.has_yet_to_send(&self.frame_packet))
    }

    /// Lifts the barrier and ends the frame, as far as the nodes' progress allows.
    pub(super) fn advance(&mut self, now: Instant) {
        let Stage::Open(open) = &mut self.stage else { return };
        if open.step == Step::Drawing || self.seats.iter().any(|seat| seat.step == Step::Drawing) {
            return;
        }
        if !open.released {
            open.released = true;
            open.stopwatch.waited_until(now);
            self.release_packet.replace(&ToFollower::Release { frame: self.number });
            for seat in self.seats.iter_mut().filter(|seat| seat.step == Step::AtBarrier) {
                seat.step = Step::Presenting;
                seat.timer
                    .start(now, self.config.limits.for_frame(seat.first_frame == self.number));
                self.links.send(seat.link, &self.release_packet);
            }
        }
        if open.step != Step::Done || self.seats.iter().any(|seat| seat.step.owes_report()) {
            return;
        }

        open.stopwatch.waited_until(now);
        let (hash, Stopwatch { wait, work, .. }) = (open.hash, &open.stopwatch);
        self.tally.add(Sample { hash, wait: *wait, work: *work, round_trip: now - open.since });
        if let Some(index) = open.last_to_draw {
            self.seats[index].tally.came_last += 1;
        }
        if let Some(expected) = hash.or_else(|| most_common_hash(&self.seats)) {
            self.compare_hashes(expected);
        }
        for seat in &mut self.seats {
            if let Some(sample) = seat.sample.take() {
                seat.tally.add(sample);
            }
        }
        self.confirm_quorum();
        self.number += 1;
        self.stage = Stage::BetweenFrames;
    }

    fn compare_hashes(&mut self, expected: u64) {
        let mut nodes = Vec::new();
        for seat in self.seats.iter_mut().filter(|seat| !seat.diverged) {
            if let (Some(hash), Some(name)) = (seat.hash(), &seat.name)
                && hash != expected
            {
                nodes.push((name.clone(), hash));
                seat.diverged = true;
            }
        }
        if nodes.is_empty() {
            return;
        }
        let desync = Desync { frame: self.number, expected, nodes };
        // A node that rejoins can diverge again and again. The report keeps only its first time.
        let is_new = |name: &String| {
            self.desyncs.iter().flat_map(|known| &known.nodes).all(|(known, _)| known != name)
        };
        if desync.nodes.iter().any(|(name, _)| is_new(name)) {
            self.desyncs.push(desync.clone());
        }
        self.events.push(Event::Desynced(desync));
    }
}

/// Among nodes still in step. A tie goes to the earlier seat.
fn most_common_hash(seats: &[Seat]) -> Option<u64> {
    let hashes = || seats.iter().filter(|seat| !seat.diverged).filter_map(Seat::hash);
    hashes().min_by_key(|&hash| Reverse(hashes().filter(|&other| other == hash).count()))
}
