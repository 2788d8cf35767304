//! Who gets a seat, and what happens when one is lost.

use std::net::SocketAddr;
use std::time::Duration;

use super::links::{Packet, Role};
use super::seat::Step;
use super::{FrameError, Leader, Link, Stage};
use crate::Instant;
use crate::lockstep::proof::{Nonces, Prover};
use crate::lockstep::wire::{self, Claim, Hello, Introduction, ToFollower};
use crate::lockstep::{
    Cause, Event, Loss, LossPolicy, PROTOCOL_VERSION, Refusal, StopReason, check_name,
};

const HELLO_LIMIT: Duration = Duration::from_secs(2);

/// Connections allowed beyond one for each seat. Past it, the oldest without a seat is closed.
const SPARE_CONNECTIONS: usize = 64;

/// What a caller's hello asks for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Follow,
    /// To follow, and to listen on this address if it is the standby.
    StandBy(SocketAddr),
    /// To go on with the show of a leader that it has lost.
    Return(Claim),
}

impl Leader {
    /// Someone has connected from `peer`. They get no seat until they have introduced themselves.
    pub fn handle_connected(&mut self, now: Instant, peer: SocketAddr) -> Link {
        if self.links.open.len() >= self.seats.len() + SPARE_CONNECTIONS
            && let Some(oldest) = self.links.open.iter().find(|open| open.deadline().is_some())
        {
            self.links.close(oldest.link);
        }
        let nonce = self.nonces.issue();
        let challenge = Packet::new(&ToFollower::Challenge { magic: wire::MAGIC, nonce });
        let link =
            self.links.add(peer, Role::Calling { nonce, until: now + HELLO_LIMIT }, challenge);
        if self.stop().is_some() {
            self.links.close(link);
        }
        link
    }

    #[cold]
    pub(super) fn handle_hello(
        &mut self,
        now: Instant,
        link: Link,
        nonce: u64,
        hello: Hello,
        purpose: Purpose,
    ) {
        let caller = match hello {
            Hello::Current(caller) => caller,
            Hello::OtherVersion(follower) => {
                let refusal = Refusal::Version { leader: PROTOCOL_VERSION, follower };
                return self.refuse(now, link, refusal);
            }
        };
        let nonces = Nonces { leader: nonce, follower: caller.nonce };
        let index = match self
            .check_terms(&caller, nonces)
            .and_then(|()| self.seat_for(&caller, purpose))
        {
            Ok(index) => index,
            Err(refusal) => return self.refuse(now, link, refusal),
        };

        let proof = self.proof(Prover::Leader, nonces, &caller);
        let seated = ToFollower::Seated { proof, swap_barrier: self.config.swap_barrier };
        let Some(connection) = self.links.get_mut(link) else { return };
        connection.role = Role::Seated(index);
        connection.send(&Packet::new(&seated));
        let seat = &mut self.seats[index];
        match purpose {
            Purpose::Follow => {}
            Purpose::StandBy(mut address) => {
                if address.ip().is_unspecified() {
                    address.set_ip(connection.peer.ip().to_canonical());
                }
                seat.address = Some(address);
            }
            Purpose::Return(claim) => seat.first_frame = claim.next_frame,
        }
        seat.ticket = nonce;
        seat.name = Some(caller.name.clone());
        seat.link = Some(link);
        seat.step = Step::Seated;
        seat.timer.reset();
        self.events.push(Event::Joined { node: caller.name });
        self.start_if_complete();
        self.advance_takeover(now);
    }

    fn proof(&self, prover: Prover, nonces: Nonces, caller: &Introduction) -> Option<u64> {
        self.config.terms.key.map(|key| key.prove(prover, nonces, &caller.name))
    }

    /// The secret comes first, so that a stranger learns nothing about the cluster.
    fn check_terms(&self, caller: &Introduction, nonces: Nonces) -> Result<(), Refusal> {
        let terms = &self.config.terms;
        if caller.proof != self.proof(Prover::Follower, nonces, caller) {
            return Err(Refusal::Secret);
        }
        if caller.build_id != terms.build_id {
            let (leader, follower) = (terms.build_id.clone(), caller.build_id.clone());
            return Err(Refusal::Build { leader, follower });
        }
        match (terms.layout_hash, caller.layout_hash) {
            (Some(leader), Some(follower)) if leader != follower => {
                Err(Refusal::Layout { leader, follower })
            }
            _ => Ok(()),
        }
    }

    fn seat_for(&self, caller: &Introduction, purpose: Purpose) -> Result<usize, Refusal> {
        let named = |name| self.seats.iter().position(|seat| seat.name.as_ref() == name);
        let index = named(Some(&caller.name))
            .or_else(|| named(None).filter(|_| check_name(&caller.name).is_ok()))
            .ok_or_else(|| Refusal::UnknownNode(caller.name.clone()))?;
        let is_open = match self.stage {
            Stage::Joining => true,
            Stage::TakingOver(_) => false,
            _ => self.config.loss_policy == LossPolicy::DropAndRejoin,
        };
        match purpose {
            _ if self.seats[index].step != Step::Vacant => {
                Err(Refusal::Duplicate(caller.name.clone()))
            }
            Purpose::Return(claim) => self.check_claim(index, claim).map(|()| index),
            _ if !is_open => Err(Refusal::Started),
            Purpose::Follow if self.config.standby.as_ref() == Some(&caller.name) => {
                Err(Refusal::NoStandbyAddress(caller.name.clone()))
            }
            Purpose::Follow | Purpose::StandBy(_) => Ok(index),
        }
    }

    #[cold]
    pub(super) fn refuse(&mut self, now: Instant, link: Link, refusal: Refusal) {
        if let Some(connection) = self.links.get_mut(link) {
            connection.dismiss(now, &Packet::new(&ToFollower::Refused(refusal.clone())));
            self.events.push(Event::Refused { caller: connection.peer, refusal });
        }
    }

    pub(super) fn start_if_complete(&mut self) {
        let is_complete = self.seats.iter().all(|seat| seat.step == Step::Seated);
        if is_complete && matches!(self.stage, Stage::Joining) {
            self.stage = Stage::BetweenFrames;
            self.start_the_seated(None);
        }
    }

    /// Whether a follower is waiting to rejoin, which takes a call to
    /// [`supply_snapshot`](Self::supply_snapshot). The cluster does not wait for that call.
    pub fn needs_snapshot(&self) -> bool {
        // While a lost standby may be taking over, so may the earlier occupant of any seat.
        self.is_between_frames()
            && self.contested_until.is_none()
            && self.seats.iter().any(|seat| seat.step == Step::Seated)
    }

    /// Lets the waiting followers back in, with the application's state as the last frame left it.
    pub fn supply_snapshot(&mut self, _now: Instant, snapshot: &[u8]) -> Result<(), FrameError> {
        self.check_sendable(self.config.join_data.len() + snapshot.len())?;
        self.start_the_seated(Some(snapshot));
        Ok(())
    }

    fn start_the_seated(&mut self, snapshot: Option<&[u8]>) {
        if !self.needs_snapshot() {
            return;
        }
        self.announce_standby();
        let (frame, join_data) = (self.number, &self.config.join_data[..]);
        let start = Packet::new(&ToFollower::Start { frame, join_data, snapshot });
        for seat in self.seats.iter_mut().filter(|seat| seat.step == Step::Seated) {
            seat.step = Step::Done;
            seat.first_frame = frame;
            self.links.send(seat.link, &start);
        }
    }

    /// Applies the loss policy to the follower in seat `index`.
    #[cold]
    pub(super) fn lose(&mut self, now: Instant, index: usize, cause: Cause) {
        let loss = Loss { node: self.label(index), frame: self.number, cause };
        let was_in_show = self.seats[index].step.is_in_show();
        let is_fatal = self.config.loss_policy == LossPolicy::StopAll
            || self.config.essential.contains(&loss.node);
        if was_in_show && is_fatal {
            return self.end(now, StopReason::Lost(loss));
        }
        if was_in_show && !self.keeps_quorum_without(index, &loss) {
            return self.end(now, StopReason::NoQuorum(loss));
        }

        self.dismiss(now, index, &loss);
        self.forget_member(index);
        if let Stage::Joining = self.stage {
            let seat = &mut self.seats[index];
            seat.name = self.config.seat_name(index);
            seat.timer.start(self.created, self.config.limits.join);
        }
        if was_in_show {
            self.broadcast(&ToFollower::Dropped(loss.clone()));
        }
        self.events.push(Event::Dropped(loss));
        self.advance(now);
        self.advance_takeover(now);
    }

    /// Empties seat `index`, and tells its occupant why.
    pub(super) fn dismiss(&mut self, now: Instant, index: usize, loss: &Loss) {
        let stop = self.stop_for(StopReason::Lost(loss.clone()));
        let link = self.seats[index].vacate();
        if let Some(connection) = link.and_then(|link| self.links.get_mut(link)) {
            connection.dismiss(now, &Packet::new(&ToFollower::Stop(stop)));
        }
    }
}
