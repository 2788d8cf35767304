//! A node that draws what the leader tells it to.

mod failover;
mod receive;

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use failover::Failover;

use super::event::EventQueue;
use super::inbox::Inbox;
use super::proof::{NonceSource, Nonces};
use super::stall_timer::{StallTimer, Verdict};
use super::timing::Stopwatch;
use super::wire::{self, Roster, ToLeader};
use super::{
    Cause, ConfigError, Event, FollowerConfig, LEADER_NAME, LINGER, Loss, Phase, Stall, Stop,
    StopReason,
};
use crate::Instant;

const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// A connection attempt to a dead host can hang for minutes.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(1);

/// What a node needs before its first frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Start {
    /// The number of that frame: 0, unless the node is rejoining.
    pub frame: u64,
    /// The leader's join data.
    pub join_data: Vec<u8>,
    /// For a node that is rejoining, the application's state just before that frame.
    pub snapshot: Option<Vec<u8>>,
}

/// A frame to draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame<'a> {
    /// Frames count from 0.
    pub number: u64,
    /// The bytes with which the leader opened it.
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// For a driver that hands on a standby's [missed frame](super::Leader::poll_missed_frame).
    pub fn new(number: u64, payload: &'a [u8]) -> Self {
        Self { number, payload }
    }
}

#[derive(Debug)]
enum State {
    /// `None` while an attempt is under way.
    Offline {
        retry_at: Option<Instant>,
    },
    Connected,
    Introduced(Nonces),
    Seated,
    BetweenFrames,
    Drawing,
    AtBarrier,
    Presenting,
    Stopped {
        stop: Stop,
        linger_until: Option<Instant>,
    },
}

/// The follower's side of the protocol.
///
/// Connect when [`poll_connect`](Self::poll_connect) says so, carry bytes both ways, and draw
/// whenever there is a [`frame`](Self::frame).
#[derive(Debug)]
pub struct Follower {
    config: FollowerConfig,
    nonces: NonceSource,
    state: State,
    calling_since: Instant,
    give_up_at: Instant,
    swap_barrier: bool,
    start: Option<Start>,
    /// The frame that is open, or next.
    number: u64,
    /// The payload lies where it arrived: in the inbox or, once the inbox has had to take in more,
    /// in this former buffer of it.
    set_aside: Vec<u8>,
    payload_is_set_aside: bool,
    payload: Range<usize>,
    /// Whether the payload outlasts its frame, for a standby that may ask for it.
    payload_is_kept: bool,
    failover: Failover,
    /// The nonce with which the first leader greeted this node.
    ticket: u64,
    /// Only the standby has one.
    roster: Option<Roster>,
    redirect: Option<SocketAddr>,
    inbox: Inbox,
    outbox: Vec<u8>,
    timer: StallTimer,
    stopwatch: Stopwatch,
    events: EventQueue,
}

impl Follower {
    /// A follower whose time to find a seat starts now. With a secret, `seed` must differ on each
    /// run.
    pub fn new(now: Instant, config: FollowerConfig, seed: u64) -> Result<Self, ConfigError> {
        config.check()?;
        Ok(Self {
            nonces: NonceSource::new(seed),
            state: State::Offline { retry_at: Some(now) },
            calling_since: now,
            give_up_at: now + config.connect_timeout,
            config,
            swap_barrier: false,
            start: None,
            number: 0,
            set_aside: Vec::new(),
            payload_is_set_aside: false,
            payload: 0..0,
            payload_is_kept: false,
            failover: Failover::Unavailable,
            ticket: 0,
            roster: None,
            redirect: None,
            inbox: Inbox::default(),
            outbox: Vec::new(),
            timer: StallTimer::default(),
            stopwatch: Stopwatch::default(),
            events: EventQueue::default(),
        })
    }

    /// Asks for a connection attempt that lasts at most the returned span. Answer with
    /// [`handle_connected`](Self::handle_connected) or [`handle_closed`](Self::handle_closed).
    pub fn poll_connect(&mut self, now: Instant) -> Option<Duration> {
        let State::Offline { retry_at } = &mut self.state else { return None };
        retry_at.take_if(|at| *at <= now)?;
        Some((self.give_up_at - now).clamp(RETRY_INTERVAL, ATTEMPT_LIMIT))
    }

    /// The connection is up.
    pub fn handle_connected(&mut self, _now: Instant) {
        if let State::Offline { .. } = self.state {
            self.state = State::Connected;
        }
    }

    /// The connection failed or ended.
    pub fn handle_closed(&mut self, now: Instant) {
        self.inbox.clear();
        self.outbox.clear();
        let is_leaderless = self.is_leaderless();
        match &mut self.state {
            State::Offline { .. } | State::Connected | State::Introduced(_) => {
                self.state = State::Offline { retry_at: Some(now + RETRY_INTERVAL) };
            }
            State::Stopped { linger_until, .. } => *linger_until = None,
            _ if is_leaderless => {}
            _ => self.lose_leader(now, Cause::Disconnected),
        }
    }

    /// Bytes to write to the leader. Say how many went with [`handle_sent`](Self::handle_sent).
    pub fn poll_transmit(&self) -> Option<&[u8]> {
        Some(&self.outbox[..]).filter(|bytes| !bytes.is_empty())
    }

    /// The first `count` bytes of the last transmit were written.
    pub fn handle_sent(&mut self, count: usize) {
        self.outbox.drain(..count.min(self.outbox.len()));
    }

    /// The next thing to tell the operator.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop(Event::Overflowed)
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) and
    /// [`poll_connect`](Self::poll_connect).
    pub fn poll_timeout(&self) -> Option<Instant> {
        match self.state {
            State::Offline { retry_at: Some(at) } => Some(at.min(self.give_up_at)),
            State::Stopped { linger_until, .. } => linger_until,
            _ if self.is_calling() => Some(self.give_up_at),
            _ => self.timer.poll_timeout(),
        }
    }

    /// Lets time pass. Hand over the bytes that have arrived first, or the leader gets the blame
    /// for this node's own delay.
    pub fn handle_timeout(&mut self, now: Instant) {
        if let State::Stopped { linger_until, .. } = &mut self.state {
            linger_until.take_if(|at| *at <= now);
        } else if self.is_calling() {
            if now >= self.give_up_at {
                self.end(match &self.failover {
                    Failover::Returning(_, loss) => StopReason::Lost(loss.clone()),
                    _ => StopReason::Unreachable(self.config.connect_timeout),
                });
            }
        } else if let Some(verdict) = self.timer.handle_timeout(now)
            && let Some(stall) = self.waiting_for(now)
        {
            match verdict {
                Verdict::Warn => self.events.push(Event::Stalled(stall)),
                Verdict::GiveUp => {
                    self.lose_leader(
                        now,
                        Cause::Deadline { phase: stall.phase, waited: stall.waited },
                    );
                }
            }
        }
    }

    /// The join data and any snapshot, once the cluster has started with this node in it.
    pub fn start(&self) -> Option<&Start> {
        self.start.as_ref()
    }

    /// The open frame, from its arrival until [`end_frame`](Self::end_frame).
    pub fn frame(&self) -> Option<Frame<'_>> {
        matches!(self.state, State::Drawing | State::AtBarrier | State::Presenting)
            .then(|| Frame { number: self.number, payload: self.payload() })
    }

    fn payload(&self) -> &[u8] {
        if self.payload_is_set_aside {
            &self.set_aside[self.payload.clone()]
        } else {
            self.inbox.body(self.payload.clone())
        }
    }

    /// The frame is drawn but not shown. Show it once [`may_present`](Self::may_present).
    pub fn reach_barrier(&mut self, now: Instant) {
        if self.swap_barrier && matches!(self.state, State::Drawing) {
            self.stopwatch.worked_until(now);
            self.send(&ToLeader::Ready { frame: self.number });
            self.state = State::AtBarrier;
            self.restart_timer(now);
        }
    }

    /// Whether all nodes have drawn the open frame. Without the swap barrier, whether one is open.
    pub fn may_present(&self) -> bool {
        match self.state {
            State::Drawing => !self.swap_barrier,
            State::Presenting => true,
            _ => false,
        }
    }

    /// Reports the open frame as done, with a hash of the state that it left if desyncs are to
    /// be detected.
    pub fn end_frame(&mut self, now: Instant, state_hash: Option<u64>) {
        if self.frame().is_none() {
            return;
        }
        self.stopwatch.worked_until(now);
        let Stopwatch { wait, work, .. } = self.stopwatch;
        self.send(&ToLeader::Done { frame: self.number, hash: state_hash, wait, work });
        self.stopwatch = Stopwatch::starting(now);
        self.state = State::BetweenFrames;
        // The leader may still be drawing this frame, so this frame's limit applies.
        self.restart_timer(now);
        self.number = self.number.saturating_add(1);
        if self.is_leaderless() {
            self.turn_to_standby(now);
        }
    }

    /// Asks the leader not to count the next `span` against the open frame, or the next one.
    pub fn announce_long_frame(&mut self, _now: Instant, span: Duration) {
        if !self.is_calling() && self.stop().is_none() {
            self.send(&ToLeader::Busy(span));
        }
    }

    /// Leaves the cluster. The other nodes see the first 512 bytes of `message`.
    pub fn quit(&mut self, now: Instant, message: &str) {
        if self.stop().is_some() {
            return;
        }
        let message = wire::farewell(message);
        let linger_until = (!self.is_calling() && !self.is_leaderless()).then(|| {
            self.send(&ToLeader::Quit(message.clone()));
            now + LINGER
        });
        let node = self.config.name.clone();
        let reason =
            StopReason::Lost(Loss { node, frame: self.number, cause: Cause::Quit(message) });
        self.state = State::Stopped { stop: self.stop_for(reason), linger_until };
    }

    /// What the leader has yet to do, if this node is waiting for it.
    pub fn waiting_for(&self, now: Instant) -> Option<Stall> {
        let (phase, waited) = match self.state {
            State::Seated => (Phase::Join, self.timer.waited(now)?),
            State::BetweenFrames => (Phase::Open, self.timer.waited(now)?),
            State::AtBarrier => (Phase::Draw, self.timer.waited(now)?),
            State::Drawing | State::Presenting | State::Stopped { .. } => return None,
            State::Offline { .. } | State::Connected | State::Introduced(_) => {
                (Phase::Join, now - self.calling_since)
            }
        };
        Some(Stall { node: LEADER_NAME.to_owned(), frame: self.number, phase, waited })
    }

    /// Why the run is over, if it is.
    pub fn stop(&self) -> Option<&Stop> {
        match &self.state {
            State::Stopped { stop, .. } => Some(stop),
            _ => None,
        }
    }

    /// Whether the run is over and the connection may be closed.
    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Stopped { linger_until: None, .. })
    }

    fn is_calling(&self) -> bool {
        matches!(self.state, State::Offline { .. } | State::Connected | State::Introduced(_))
    }

    fn is_first_frame(&self) -> bool {
        self.start.as_ref().is_none_or(|start| start.frame == self.number)
    }

    fn restart_timer(&mut self, now: Instant) {
        match self.state {
            State::Seated => self.timer.start(now, self.config.limits.join),
            State::BetweenFrames | State::AtBarrier => {
                self.timer.start(now, self.config.limits.for_frame(self.is_first_frame()));
            }
            _ => self.timer.pause(),
        }
    }

    fn send(&mut self, message: &ToLeader) {
        if !self.is_leaderless() {
            wire::encode(message, &mut self.outbox);
        }
    }

    fn end(&mut self, reason: StopReason) {
        self.state = State::Stopped { stop: self.stop_for(reason), linger_until: None };
    }

    fn stop_for(&self, reason: StopReason) -> Stop {
        Stop { reason, last_frame: (!self.is_first_frame()).then(|| self.number - 1) }
    }
}
