//! What a follower does with the leader's messages.

use std::ops::Range;

use super::failover::Failover;
use super::{Follower, Start, State};
use crate::Instant;
use crate::lockstep::inbox::pour;
use crate::lockstep::proof::{Nonces, Prover};
use crate::lockstep::timing::Stopwatch;
use crate::lockstep::wire::{self, Claim, Hello, Introduction, ToFollower, ToLeader};
use crate::lockstep::{Cause, Event, Refusal, StopReason};

impl Follower {
    /// Takes in bytes from the leader, split in any way.
    pub fn handle_bytes(&mut self, now: Instant, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let count = pour(&mut bytes, self.receive_buffer());
            self.handle_received(now, count);
        }
    }

    /// Room to read into, which saves the copy that [`handle_bytes`](Self::handle_bytes) makes.
    /// Follow with [`handle_received`](Self::handle_received).
    pub fn receive_buffer(&mut self) -> &mut [u8] {
        if (self.payload_is_kept || self.frame().is_some()) && !self.payload_is_set_aside {
            self.inbox.trade_buffer(&mut self.set_aside);
            self.payload_is_set_aside = true;
        }
        self.inbox.room()
    }

    /// `count` bytes were read into the [`receive_buffer`](Self::receive_buffer).
    pub fn handle_received(&mut self, now: Instant, count: usize) {
        self.inbox.commit(count);
        while !matches!(self.state, State::Offline { .. } | State::Stopped { .. })
            && !self.is_leaderless()
        {
            let limit =
                if self.is_calling() { wire::MAX_SMALL_MESSAGE } else { wire::MAX_LARGE_MESSAGE };
            let understood = match self.inbox.next(limit) {
                Ok(None) => return,
                Ok(Some(body)) => self.handle_message(now, body).is_some(),
                Err(_) => false,
            };
            match (understood, self.is_calling()) {
                (true, _) => self.restart_timer(now),
                (false, true) => self.end(StopReason::Refused(Refusal::NotLockstep)),
                (false, false) => self.lose_leader(now, Cause::Protocol),
            }
        }
        self.inbox.clear();
    }

    /// `None` if the message is malformed or out of turn.
    fn handle_message(&mut self, now: Instant, body: Range<usize>) -> Option<()> {
        let is_calling = self.is_calling();
        let is_returning = matches!(self.failover, Failover::Returning(..));
        match (wire::decode(self.inbox.body(body.clone()))?, &self.state) {
            (ToFollower::Challenge { magic: wire::MAGIC, nonce }, State::Connected) => {
                self.introduce(nonce);
            }
            (ToFollower::Refused(refusal), _) if is_calling => {
                self.end(StopReason::Refused(refusal));
            }
            (ToFollower::Seated { proof, swap_barrier }, &State::Introduced(nonces)) => {
                self.swap_barrier = swap_barrier;
                self.take_seat(proof == self.proof(Prover::Leader, nonces));
            }
            _ if is_calling => return None,
            (ToFollower::Start { frame, join_data, snapshot }, State::Seated) if !is_returning => {
                let snapshot = snapshot.map(<[u8]>::to_vec);
                self.start = Some(Start { frame, join_data: join_data.to_vec(), snapshot });
                self.number = frame;
                self.stopwatch = Stopwatch::starting(now);
                self.state = State::BetweenFrames;
            }
            (ToFollower::Frame { frame, payload }, State::BetweenFrames)
                if frame == self.number =>
            {
                self.payload = body.end - payload.len()..body.end;
                self.payload_is_set_aside = false;
                self.payload_is_kept = matches!(self.failover, Failover::Ready(_));
                self.timer.reset();
                self.stopwatch.waited_until(now);
                self.state = State::Drawing;
            }
            (ToFollower::Release { frame }, State::AtBarrier) if frame == self.number => {
                self.stopwatch.waited_until(now);
                self.state = State::Presenting;
            }
            // This node ended the frame without waiting at the barrier.
            (ToFollower::Release { .. }, State::BetweenFrames) | (ToFollower::Waiting, _) => {}
            (ToFollower::Busy(span), _) => self.timer.grant(now, span),
            (ToFollower::Dropped(loss), _) => self.handle_dropped(loss),
            (ToFollower::Standby(standby), _) if !is_returning => {
                self.failover = Failover::Ready(standby);
            }
            (ToFollower::Roster(roster), _) => self.roster = Some(roster),
            (ToFollower::Fetch { frame }, State::Seated)
                if self.number.checked_sub(1) == Some(frame) =>
            {
                self.send(&ToLeader::Payload(self.last_payload()?.into()));
                // It is given once, so that the outbox stays bounded.
                self.payload_is_kept = false;
            }
            (ToFollower::Resume { frame }, State::Seated) => {
                let Failover::Returning(standby, _) = std::mem::take(&mut self.failover) else {
                    return None;
                };
                self.events.push(Event::Resumed { leader: standby.name, frame });
                self.state = State::BetweenFrames;
            }
            (ToFollower::Stop(stop), _) => self.state = State::Stopped { stop, linger_until: None },
            _ => return None,
        }
        Some(())
    }

    #[cold]
    fn introduce(&mut self, leader_nonce: u64) {
        let nonces = Nonces { leader: leader_nonce, follower: self.nonces.issue() };
        let hello = Hello::Current(Introduction {
            name: self.config.name.clone(),
            build_id: self.config.terms.build_id.clone(),
            layout_hash: self.config.terms.layout_hash,
            nonce: nonces.follower,
            proof: self.proof(Prover::Follower, nonces),
        });
        let message = if let Failover::Returning(..) = self.failover {
            let claim = Claim { ticket: self.ticket, next_frame: self.number };
            ToLeader::ReturnHello { claim, hello }
        } else {
            self.ticket = leader_nonce;
            match self.config.standby_address {
                Some(address) => ToLeader::StandbyHello { address, hello },
                None => ToLeader::Hello(hello),
            }
        };
        self.send(&message);
        self.state = State::Introduced(nonces);
    }

    fn proof(&self, prover: Prover, nonces: Nonces) -> Option<u64> {
        self.config.terms.key.map(|key| key.prove(prover, nonces, &self.config.name))
    }

    #[cold]
    fn take_seat(&mut self, leader_is_genuine: bool) {
        if leader_is_genuine {
            self.events.push(Event::Joined { node: self.config.name.clone() });
            self.state = State::Seated;
        } else {
            self.end(StopReason::Refused(Refusal::Secret));
        }
    }
}
