//! What a follower does when it loses a leader that has named a standby.

use std::net::SocketAddr;
use std::time::Duration;

use super::{Follower, State};
use crate::Instant;
use crate::lockstep::leader::Handover;
use crate::lockstep::wire::{Roster, Standby};
use crate::lockstep::{Cause, Event, LEADER_NAME, Leader, LeaderConfig, Loss, StopReason};

/// How much longer than the standby a follower waits, since it may notice the loss sooner.
const CALL_MARGIN: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) enum Failover {
    /// There is no standby.
    #[default]
    Unavailable,
    Ready(Standby),
    /// The leader is lost, and this node has yet to end the open frame.
    EndingFrame(Standby, Loss),
    /// This node is returning to its seat, at the standby.
    Returning(Standby, Loss),
    /// This node is the standby, and is to lead.
    Succeeding(Standby),
}

impl Follower {
    /// The standby's address, once, when the leader is lost. Close the connection without calling
    /// [`handle_closed`](Self::handle_closed), and make all later attempts to this address.
    pub fn poll_redirect(&mut self) -> Option<SocketAddr> {
        self.redirect.take()
    }

    /// The new leader, once, if this node is the standby and has stopped because the leader is
    /// lost. Close the connection, and give the new leader the callers at the standby address.
    pub fn poll_takeover(&mut self, now: Instant) -> Option<Leader> {
        let Failover::Succeeding(Standby { timeout, .. }) = self.failover else { return None };
        self.failover = Failover::Unavailable;
        let Roster { policy, mut members } = self.roster.take()?;
        members.retain(|member| member.name != self.config.name);
        let mut config = LeaderConfig::named(members.iter().map(|member| &member.name))
            .with_limits(self.config.limits)
            .with_loss_policy(policy)
            .with_swap_barrier(self.swap_barrier)
            .with_join_data(&self.start.as_ref()?.join_data[..]);
        config.terms = self.config.terms.clone();
        let essential = members.iter().filter(|member| member.is_essential);
        config.essential = essential.map(|member| member.name.clone()).collect();
        let handover = Handover {
            name: self.config.name.clone(),
            members,
            next_frame: self.number,
            last_payload: self.last_payload().map(<[u8]>::to_vec),
            timeout,
        };
        Leader::succeed(now, config, self.nonces.issue(), handover)
    }

    /// The payload of the frame before the next, if it was kept.
    pub(super) fn last_payload(&self) -> Option<&[u8]> {
        self.payload_is_kept.then(|| self.payload())
    }

    /// Whether the connection no longer counts, though a frame is open.
    pub(super) fn is_leaderless(&self) -> bool {
        matches!(self.failover, Failover::EndingFrame(..))
    }

    #[cold]
    pub(super) fn lose_leader(&mut self, now: Instant, cause: Cause) {
        let may_fail_over = self.start.is_some() && cause != Cause::Protocol;
        let loss = Loss { node: LEADER_NAME.to_owned(), frame: self.number, cause };
        match std::mem::take(&mut self.failover) {
            Failover::Ready(standby) if may_fail_over => {
                let name = standby.name.clone();
                self.events.push(Event::LeaderLost { loss: loss.clone(), standby: name });
                self.failover = Failover::EndingFrame(standby, loss);
                self.inbox.clear();
                self.outbox.clear();
                self.timer.reset();
                match self.frame() {
                    // Nobody is left to lift the barrier.
                    Some(_) => self.state = State::Presenting,
                    None => self.turn_to_standby(now),
                }
            }
            _ => self.end(StopReason::Lost(loss)),
        }
    }

    /// Call it between frames, when [`is_leaderless`](Self::is_leaderless).
    #[cold]
    pub(super) fn turn_to_standby(&mut self, now: Instant) {
        let Failover::EndingFrame(standby, loss) = std::mem::take(&mut self.failover) else {
            return;
        };
        if standby.name == self.config.name {
            self.end(StopReason::Lost(loss));
            self.failover = Failover::Succeeding(standby);
        } else {
            self.state = State::Offline { retry_at: Some(now) };
            self.calling_since = now;
            self.give_up_at = now + standby.timeout + CALL_MARGIN;
            self.redirect = Some(standby.address);
            self.failover = Failover::Returning(standby, loss);
        }
    }

    #[cold]
    pub(super) fn handle_dropped(&mut self, loss: Loss) {
        if matches!(&self.failover, Failover::Ready(standby) if standby.name == loss.node) {
            self.failover = Failover::Unavailable;
        }
        let members = self.roster.iter_mut().flat_map(|roster| &mut roster.members);
        members.filter(|member| member.name == loss.node).for_each(|member| member.ticket = None);
        self.events.push(Event::Dropped(loss));
    }
}
