//! The first leader's part in failover: naming the standby, and stopping if it may have taken over.
//!
//! A standby leads only with more than half of the followers. A leader that has lost its standby
//! goes on only with at least half. Each follower has one leader at a time, so at most one of the
//! two can finish another frame.

use super::links::Packet;
use super::seat::Step;
use super::{Leader, Stage};
use crate::lockstep::wire::{Member, Roster, Standby, ToFollower};
use crate::lockstep::{Cause, Loss};

impl Leader {
    /// The follower that would take over if this leader died now.
    pub fn standby(&self) -> Option<&str> {
        let seat = &self.seats[self.standby_seat()?];
        seat.name.as_deref().filter(|_| seat.step.is_in_show())
    }

    fn standby_seat(&self) -> Option<usize> {
        let name = self.config.standby.as_ref()?;
        self.seats.iter().position(|seat| seat.name.as_ref() == Some(name) && seat.link.is_some())
    }

    /// Tells the followers where the standby listens, and the standby whom to expect. Call it just
    /// before the seated followers are started.
    pub(super) fn announce_standby(&mut self) {
        let Some(standby) = self.standby_seat().map(|index| &self.seats[index]) else { return };
        let (Some(name), Some(address)) = (standby.name.clone(), standby.address) else { return };
        let members = self.seats.iter().filter_map(|seat| {
            let name = seat.name.clone()?;
            let is_essential = self.config.essential.contains(&name);
            Some(Member { name, ticket: seat.link.map(|_| seat.ticket), is_essential })
        });
        let roster = Roster { policy: self.config.loss_policy, members: members.collect() };
        self.links.send(standby.link, &Packet::new(&ToFollower::Roster(roster)));

        let is_first_roster = standby.step == Step::Seated;
        let timeout = self.config.takeover_timeout;
        let notice = Packet::new(&ToFollower::Standby(Standby { name, address, timeout }));
        for seat in self.seats.iter_mut().filter(|seat| seat.link.is_some()) {
            seat.counts_for_quorum |= is_first_roster;
            self.links.send(seat.link, &notice);
        }
    }

    /// Whether the show can go on after the loss of the follower in seat `index`, with no risk
    /// that the standby leads the rest.
    pub(super) fn keeps_quorum_without(&mut self, index: usize, loss: &Loss) -> bool {
        // A standby that said goodbye has stopped for good.
        if self.standby_seat() == Some(index) && !matches!(loss.cause, Cause::Quit(_)) {
            let next_frame = self.number + u64::from(matches!(self.stage, Stage::Open(_)));
            self.contested_until = Some(next_frame);
        }
        self.seats[index].counts_for_quorum = false;
        let loyal = self.seats.iter().filter(|seat| seat.counts_for_quorum).count();
        self.contested_until.is_none() || 2 * loyal >= self.seats.len()
    }

    /// Every node in the show has finished the open frame, and so has read all that came before.
    pub(super) fn confirm_quorum(&mut self) {
        self.contested_until.take_if(|frame| *frame <= self.number);
        if self.standby().is_some() {
            self.seats.iter_mut().for_each(|seat| seat.counts_for_quorum = seat.step.is_in_show());
        }
    }
}
