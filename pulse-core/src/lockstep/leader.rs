//! The node that opens each frame and waits for the others.

mod admission;
mod frames;
mod links;
mod seat;
mod standby;
mod takeover;

use std::time::Duration;

use admission::Purpose;
pub use frames::FrameError;
use frames::OpenFrame;
pub use links::Link;
use links::{Links, Packet, Role};
use seat::{Seat, Step};
pub(super) use takeover::Handover;
use takeover::Takeover;

use super::event::EventQueue;
use super::inbox::pour;
use super::proof::NonceSource;
use super::stall_timer::Verdict;
use super::timing::Tally;
use super::wire::{self, ToFollower, ToLeader};
use super::{
    Cause, ConfigError, Desync, Event, LEADER_NAME, LeaderConfig, Loss, Phase, Refusal, Report,
    Stall, Stop, StopReason,
};
use crate::Instant;

/// How often followers are told that the leader is alive and waiting for someone else.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug)]
enum Stage {
    Joining,
    TakingOver(Box<Takeover>),
    BetweenFrames,
    Open(OpenFrame),
    Stopped(Stop),
}

/// The leader's side of the protocol.
///
/// After each input, write what [`poll_transmit`](Self::poll_transmit) has for each link, and
/// drain [`poll_close`](Self::poll_close) and [`poll_event`](Self::poll_event).
#[derive(Debug)]
pub struct Leader {
    config: LeaderConfig,
    nonces: NonceSource,
    created: Instant,
    stage: Stage,
    /// The frame that is open, or next.
    number: u64,
    seats: Vec<Seat>,
    links: Links,
    frame_head: Vec<u8>,
    frame_packet: Packet,
    release_packet: Packet,
    heartbeat_packet: Packet,
    heartbeat_at: Instant,
    /// After the loss of the standby, the frame whose end shows that it cannot take over.
    contested_until: Option<u64>,
    missed_frame: Option<(u64, Vec<u8>)>,
    tally: Tally,
    desyncs: Vec<Desync>,
    events: EventQueue,
}

impl Leader {
    /// A leader that starts to wait for its followers. With a secret, `seed` must differ on each
    /// run.
    pub fn new(now: Instant, config: LeaderConfig, seed: u64) -> Result<Self, ConfigError> {
        config.check()?;
        let mut seats: Vec<_> =
            (0..config.followers).map(|index| Seat::new(config.seat_name(index))).collect();
        seats.iter_mut().for_each(|seat| seat.timer.start(now, config.limits.join));
        let mut leader = Self {
            config,
            nonces: NonceSource::new(seed),
            created: now,
            stage: Stage::Joining,
            number: 0,
            seats,
            links: Links::default(),
            frame_head: Vec::new(),
            frame_packet: Packet::default(),
            release_packet: Packet::default(),
            heartbeat_packet: Packet::new(&ToFollower::Waiting),
            heartbeat_at: now + HEARTBEAT_INTERVAL,
            contested_until: None,
            missed_frame: None,
            tally: Tally::default(),
            desyncs: Vec::new(),
            events: EventQueue::default(),
        };
        leader.start_if_complete();
        Ok(leader)
    }

    /// Takes in bytes from `link`, split in any way.
    pub fn handle_bytes(&mut self, now: Instant, link: Link, mut bytes: &[u8]) {
        while !bytes.is_empty()
            && let Some(room) = self.receive_buffer(link)
        {
            let count = pour(&mut bytes, room);
            self.handle_received(now, link, count);
        }
    }

    /// Room to read into, or `None` if the link is closed. Follow with
    /// [`handle_received`](Self::handle_received).
    pub fn receive_buffer(&mut self, link: Link) -> Option<&mut [u8]> {
        self.links.get_mut(link).map(|connection| connection.inbox.room())
    }

    /// `count` bytes were read into the [`receive_buffer`](Self::receive_buffer) of `link`.
    pub fn handle_received(&mut self, now: Instant, link: Link, mut count: usize) {
        while let Some(connection) = self.links.get_mut(link) {
            connection.inbox.commit(std::mem::take(&mut count));
            let is_asked = matches!((&self.stage, connection.role),
                (Stage::TakingOver(takeover), Role::Seated(index)) if takeover.asked == Some(index));
            let limit = if is_asked { wire::MAX_LARGE_MESSAGE } else { wire::MAX_SMALL_MESSAGE };
            let message = match connection.inbox.next(limit) {
                Ok(None) => return,
                Ok(Some(body)) => wire::decode(connection.inbox.body(body)),
                Err(_) => None,
            };
            match (connection.role, message) {
                (Role::Calling { nonce, .. }, Some(ToLeader::Hello(hello))) => {
                    self.handle_hello(now, link, nonce, hello, Purpose::Follow);
                }
                (Role::Calling { nonce, .. }, Some(ToLeader::StandbyHello { address, hello })) => {
                    self.handle_hello(now, link, nonce, hello, Purpose::StandBy(address));
                }
                (Role::Calling { nonce, .. }, Some(ToLeader::ReturnHello { claim, hello })) => {
                    self.handle_hello(now, link, nonce, hello, Purpose::Return(claim));
                }
                (Role::Seated(_), Some(ToLeader::Payload(payload))) if is_asked => {
                    self.handle_missed_payload(now, payload.into());
                }
                (Role::Calling { .. }, _) => self.refuse(now, link, Refusal::NotLockstep),
                (Role::Seated(index), Some(ToLeader::Busy(span))) => {
                    self.seats[index].timer.grant(now, span);
                }
                (Role::Seated(index), Some(ToLeader::Quit(message))) => {
                    self.links.close(link);
                    self.lose(now, index, Cause::Quit(message));
                }
                (Role::Seated(index), message) => {
                    if message.and_then(|it| self.handle_progress(now, index, &it)).is_none() {
                        self.lose(now, index, Cause::Protocol);
                    }
                }
                (Role::Leaving { .. }, Some(ToLeader::Quit(_))) => drop(self.links.close(link)),
                (Role::Leaving { .. }, _) => return connection.inbox.clear(),
            }
        }
    }

    /// The connection ended or failed.
    pub fn handle_closed(&mut self, now: Instant, link: Link) {
        if let Some(Role::Seated(index)) = self.links.close(link).map(|closed| closed.role) {
            self.lose(now, index, Cause::Disconnected);
        }
    }

    /// Bytes to write to `link`. Say how many went with [`handle_sent`](Self::handle_sent).
    pub fn poll_transmit(&self, link: Link) -> Option<&[u8]> {
        self.links.get(link)?.unsent()
    }

    /// The first `count` bytes of the last transmit to `link` were written.
    pub fn handle_sent(&mut self, link: Link, count: usize) {
        if let Some(connection) = self.links.get_mut(link) {
            connection.handle_sent(count);
        }
    }

    /// Whether a follower in the show has yet to be sent something.
    pub fn is_sending(&self) -> bool {
        self.links.open.iter().any(|open| match open.role {
            Role::Seated(index) => self.seats[index].step.is_in_show() && open.unsent().is_some(),
            Role::Calling { .. } | Role::Leaving { .. } => false,
        })
    }

    /// A connection to close. Every link comes out here once, even if the other end closed it.
    pub fn poll_close(&mut self) -> Option<Link> {
        self.links.to_close.pop_front()
    }

    /// The next thing to tell the operator.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop(Event::Overflowed)
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        let stall = self.seats.iter().filter_map(|seat| seat.timer.poll_timeout()).min();
        let heartbeat = stall.map(|_| self.heartbeat_at);
        let strangers = self.links.open.iter().filter_map(|connection| connection.deadline());
        let takeover = match &self.stage {
            Stage::TakingOver(takeover) => Some(takeover.until),
            _ => None,
        };
        strangers.chain(stall).chain(heartbeat).chain(takeover).min()
    }

    /// Lets time pass. Hand over the bytes that have arrived first, or followers get the blame
    /// for the leader's own delay.
    pub fn handle_timeout(&mut self, now: Instant) {
        let is_due = |at: Option<Instant>| at.is_some_and(|at| at <= now);
        if !is_due(self.poll_timeout()) {
            return;
        }
        while let Some(overdue) = self.links.open.iter().find(|open| is_due(open.deadline())) {
            match (overdue.link, overdue.role) {
                (link, Role::Calling { .. }) => self.refuse(now, link, Refusal::Silent),
                (link, _) => drop(self.links.close(link)),
            }
        }
        for index in 0..self.seats.len() {
            self.check_on(now, index);
        }
        self.advance_takeover(now);
        if self.heartbeat_at <= now {
            self.heartbeat_at = now + HEARTBEAT_INTERVAL;
            self.reassure_those_who_wait();
        }
    }

    fn check_on(&mut self, now: Instant, index: usize) {
        let Some(verdict) = self.seats[index].timer.handle_timeout(now) else { return };
        let Some(stall) = self.stall_of(now, index) else { return };
        match (verdict, stall.phase) {
            (Verdict::Warn, _) => self.events.push(Event::Stalled(stall)),
            (Verdict::GiveUp, Phase::Join) => {
                let missing = self.waiting_for(now).into_iter().map(|stall| stall.node).collect();
                self.end(now, StopReason::Missing(missing));
            }
            (Verdict::GiveUp, phase) => {
                self.lose(now, index, Cause::Deadline { phase, waited: stall.waited });
            }
        }
    }

    fn reassure_those_who_wait(&mut self) {
        for connection in &mut self.links.open {
            if let Role::Seated(index) = connection.role
                && !matches!(self.seats[index].step, Step::Drawing | Step::Presenting)
                && connection.unsent().is_none()
            {
                connection.send(&self.heartbeat_packet);
            }
        }
    }

    /// The followers that the cluster is waiting for.
    pub fn waiting_for(&self, now: Instant) -> Vec<Stall> {
        (0..self.seats.len()).filter_map(|index| self.stall_of(now, index)).collect()
    }

    fn stall_of(&self, now: Instant, index: usize) -> Option<Stall> {
        let seat = &self.seats[index];
        let waited = seat.timer.waited(now)?;
        let phase = match seat.step {
            Step::Vacant | Step::Seated => Phase::Join,
            Step::Presenting => Phase::Present,
            _ if self.is_sending_frame_to(seat) => Phase::Receive,
            _ => Phase::Draw,
        };
        Some(Stall { node: self.label(index), frame: self.number, phase, waited })
    }

    /// What followers are given before their first frame.
    pub fn join_data(&self) -> &[u8] {
        &self.config.join_data
    }

    /// Frames, hashes and timings so far.
    pub fn report(&self) -> Report {
        let followers =
            self.seats.iter().filter_map(|seat| Some(seat.tally.report(seat.name.as_ref()?)));
        Report {
            frames: self.number,
            nodes: [self.tally.report(LEADER_NAME)].into_iter().chain(followers).collect(),
            desyncs: self.desyncs.clone(),
        }
    }

    /// Ends the show as planned.
    pub fn finish(&mut self, now: Instant) {
        self.end(now, StopReason::Finished);
    }

    /// Ends the show as a failure. The followers see the first 512 bytes of `message`.
    pub fn quit(&mut self, now: Instant, message: &str) {
        let (node, cause) = (LEADER_NAME.to_owned(), Cause::Quit(wire::farewell(message)));
        self.end(now, StopReason::Lost(Loss { node, frame: self.number, cause }));
    }

    /// Why the run is over, if it is.
    pub fn stop(&self) -> Option<&Stop> {
        match &self.stage {
            Stage::Stopped(stop) => Some(stop),
            _ => None,
        }
    }

    /// Whether the run is over and every follower has hung up, or had half a second to.
    pub fn is_closed(&self) -> bool {
        self.stop().is_some() && self.links.open.is_empty()
    }

    fn end(&mut self, now: Instant, reason: StopReason) {
        if self.stop().is_some() {
            return;
        }
        let stop = self.stop_for(reason);
        let last_word = Packet::new(&ToFollower::Stop(stop.clone()));
        for link in self.seats.iter_mut().filter_map(Seat::vacate) {
            if let Some(connection) = self.links.get_mut(link) {
                connection.dismiss(now, &last_word);
            }
        }
        while let Some(caller) =
            self.links.open.iter().find(|open| matches!(open.role, Role::Calling { .. }))
        {
            self.links.close(caller.link);
        }
        self.stage = Stage::Stopped(stop);
    }

    fn stop_for(&self, reason: StopReason) -> Stop {
        Stop { reason, last_frame: self.number.checked_sub(1) }
    }

    /// Sends to every follower in the show, or waiting for its start.
    fn broadcast(&mut self, message: &ToFollower<'_>) {
        let packet = Packet::new(message);
        let is_joining = matches!(self.stage, Stage::Joining);
        for seat in self.seats.iter().filter(|seat| is_joining || seat.step.is_in_show()) {
            self.links.send(seat.link, &packet);
        }
    }

    fn label(&self, index: usize) -> String {
        let unnamed = || format!("follower {} of {}", index + 1, self.seats.len());
        self.seats[index].name.clone().unwrap_or_else(unnamed)
    }
}
