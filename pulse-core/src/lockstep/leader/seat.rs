//! A follower's place in the cluster.

use std::net::SocketAddr;

use super::Link;
use crate::lockstep::stall_timer::StallTimer;
use crate::lockstep::timing::{Sample, Tally};

/// How far a node has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Vacant,
    /// Seated, and waiting for the start or for a snapshot.
    Seated,
    Drawing,
    AtBarrier,
    Presenting,
    /// Done with the open frame, or between frames.
    Done,
}

impl Step {
    pub(super) fn is_in_show(self) -> bool {
        !matches!(self, Self::Vacant | Self::Seated)
    }

    pub(super) fn owes_report(self) -> bool {
        matches!(self, Self::Drawing | Self::AtBarrier | Self::Presenting)
    }
}

#[derive(Debug)]
pub(super) struct Seat {
    /// `None` while any name may take it.
    pub(super) name: Option<String>,
    pub(super) link: Option<Link>,
    pub(super) step: Step,
    /// The nonce with which its occupant was greeted.
    pub(super) ticket: u64,
    /// Where its occupant would listen as the standby.
    pub(super) address: Option<SocketAddr>,
    /// Whether the standby is sure to know its occupant, and so to refuse an earlier one.
    pub(super) counts_for_quorum: bool,
    /// The frame with which its occupant started under this leader.
    pub(super) first_frame: u64,
    /// Its report on the open frame.
    pub(super) sample: Option<Sample>,
    /// Whether its occupant's desync has been reported.
    pub(super) diverged: bool,
    pub(super) timer: StallTimer,
    pub(super) tally: Tally,
}

impl Seat {
    pub(super) fn new(name: Option<String>) -> Self {
        Self {
            name,
            link: None,
            step: Step::Vacant,
            ticket: 0,
            address: None,
            counts_for_quorum: false,
            first_frame: 0,
            sample: None,
            diverged: false,
            timer: StallTimer::default(),
            tally: Tally::default(),
        }
    }

    pub(super) fn hash(&self) -> Option<u64> {
        self.sample?.hash
    }

    pub(super) fn vacate(&mut self) -> Option<Link> {
        self.step = Step::Vacant;
        self.counts_for_quorum = false;
        self.sample = None;
        self.diverged = false;
        self.timer.reset();
        self.link.take()
    }
}
