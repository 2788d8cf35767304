//! The standby's part in failover: gathering the survivors and bringing them to the same frame.
//!
//! The old leader opened a frame only when all had finished the one before, so the survivors are
//! at most one frame apart. That frame is passed on as it was, and never made anew.

use std::time::Duration;

use super::links::Packet;
use super::seat::Step;
use super::{Leader, Stage};
use crate::Instant;
use crate::lockstep::wire::{Claim, Member, ToFollower};
use crate::lockstep::{Cause, Event, LeaderConfig, Loss, LossPolicy, Phase, Refusal, StopReason};

/// What a standby brings to the lead.
#[derive(Debug)]
pub(in crate::lockstep) struct Handover {
    pub(in crate::lockstep) name: String,
    /// The other followers, in the order of the configuration's names.
    pub(in crate::lockstep) members: Vec<Member>,
    /// The first frame that the standby was not given.
    pub(in crate::lockstep) next_frame: u64,
    /// The payload of the frame before the new leader's next.
    pub(in crate::lockstep) last_payload: Option<Vec<u8>>,
    pub(in crate::lockstep) timeout: Duration,
}

#[derive(Debug)]
pub(super) struct Takeover {
    handover: Handover,
    pub(super) until: Instant,
    /// The seat that has been asked for the frame that the standby missed.
    pub(super) asked: Option<usize>,
}

impl Leader {
    /// `None` if the old leader described a cluster that cannot work.
    pub(in crate::lockstep) fn succeed(
        now: Instant,
        config: LeaderConfig,
        seed: u64,
        handover: Handover,
    ) -> Option<Self> {
        let mut leader = Self::new(now, config, seed).ok()?;
        for (seat, member) in leader.seats.iter_mut().zip(&handover.members) {
            match member.ticket {
                Some(_) => seat.timer.start(now, leader.config.limits.frame.without_deadline()),
                None => seat.timer.reset(),
            }
        }
        leader.number = handover.next_frame;
        let until = now + handover.timeout;
        leader.stage = Stage::TakingOver(Box::new(Takeover { handover, until, asked: None }));
        leader.advance_takeover(now);
        Some(leader)
    }

    /// Whether this is a standby that is still gathering the survivors.
    pub fn is_taking_over(&self) -> bool {
        matches!(self.stage, Stage::TakingOver(_))
    }

    /// After a takeover, the number and payload of a frame that other survivors were given and
    /// this node was not. Run it before opening the next.
    pub fn poll_missed_frame(&mut self) -> Option<(u64, Vec<u8>)> {
        self.missed_frame.take()
    }

    /// Only a process that the old leader had seated may return to its seat.
    pub(super) fn check_claim(&self, index: usize, claim: Claim) -> Result<(), Refusal> {
        match &self.stage {
            Stage::TakingOver(takeover)
                if takeover.handover.members[index].ticket == Some(claim.ticket) =>
            {
                Ok(())
            }
            _ => Err(Refusal::Started),
        }
    }

    /// A follower that had returned is lost again. It is not awaited, nor dropped a second time.
    pub(super) fn forget_member(&mut self, index: usize) {
        if let Stage::TakingOver(takeover) = &mut self.stage {
            takeover.handover.members[index].ticket = None;
        }
    }

    #[cold]
    pub(super) fn handle_missed_payload(&mut self, now: Instant, payload: Vec<u8>) {
        let Stage::TakingOver(takeover) = &mut self.stage else { return };
        if let Some(index) = takeover.asked.take() {
            self.seats[index].timer.reset();
        }
        takeover.handover.last_payload = Some(payload);
        self.number += 1;
        self.advance_takeover(now);
    }

    /// Fetches the missed frame, and ends the takeover once nobody is awaited or time is up.
    #[cold]
    pub(super) fn advance_takeover(&mut self, now: Instant) {
        let Stage::TakingOver(takeover) = &mut self.stage else { return };
        takeover.asked.take_if(|index| self.seats[*index].step != Step::Seated);
        if takeover.asked.is_none() && self.number == takeover.handover.next_frame {
            takeover.asked = self.seats.iter().position(|seat| {
                seat.step == Step::Seated && seat.first_frame.checked_sub(1) == Some(self.number)
            });
            if let Some(seat) = takeover.asked.map(|index| &mut self.seats[index]) {
                seat.timer.start(now, self.config.limits.frame.without_deadline());
                self.links.send(seat.link, &Packet::new(&ToFollower::Fetch { frame: self.number }));
            }
        }
        let is_waiting = self.seats.iter().any(|seat| seat.timer.waited(now).is_some());
        if (!is_waiting || takeover.until <= now)
            && let Stage::TakingOver(takeover) =
                std::mem::replace(&mut self.stage, Stage::BetweenFrames)
        {
            self.end_takeover(now, takeover.handover);
        }
    }

    fn end_takeover(&mut self, now: Instant, handover: Handover) {
        let lowest = self.number - u64::from(handover.last_payload.is_some());
        let absent: Vec<usize> = (0..self.seats.len())
            .filter(|&index| {
                let seat = &self.seats[index];
                seat.step != Step::Seated || !(lowest..=self.number).contains(&seat.first_frame)
            })
            .collect();
        let followers = self.seats.len() + 1;
        let is_needed = |&index: &usize| {
            self.config.loss_policy == LossPolicy::StopAll || handover.members[index].is_essential
        };
        if 2 * (followers - absent.len()) <= followers || absent.iter().any(is_needed) {
            let names = absent.iter().map(|&index| self.label(index)).collect();
            return self.end(now, StopReason::Missing(names));
        }

        let cause = Cause::Deadline { phase: Phase::Join, waited: handover.timeout };
        let mut losses = Vec::new();
        for index in absent.into_iter().filter(|&index| handover.members[index].ticket.is_some()) {
            let loss = Loss { node: self.label(index), frame: self.number, cause: cause.clone() };
            self.dismiss(now, index, &loss);
            losses.push(loss);
        }
        for seat in self.seats.iter_mut().filter(|seat| seat.step == Step::Seated) {
            seat.step = Step::Done;
        }
        self.broadcast(&ToFollower::Resume { frame: self.number });
        self.events.push(Event::Resumed { leader: handover.name, frame: self.number });
        for loss in losses {
            self.broadcast(&ToFollower::Dropped(loss.clone()));
            self.events.push(Event::Dropped(loss));
        }
        if let Some(payload) = handover.last_payload {
            self.repeat_last_frame(now, &payload);
            self.missed_frame = (lowest == handover.next_frame).then_some((lowest, payload));
        }
    }

    /// Opens the old leader's last frame again, for the followers that were not given it.
    fn repeat_last_frame(&mut self, now: Instant, payload: &[u8]) {
        if self.seats.iter().any(|seat| seat.step.is_in_show() && seat.first_frame < self.number) {
            self.number -= 1;
            self.open_frame(now, payload, |_, _| 0);
            self.end_frame(now, None);
        }
    }
}
