//! Noticing that the network holds our datagrams, before their release would be a flood.
//!
//! An acknowledgement echoes the time at which a datagram was sent. It confirms every message up
//! to that time: each has arrived or is lost, so none can be part of a burst any more. Unreliable
//! messages are not acknowledged, so a ping goes along with about one in three.

use std::collections::VecDeque;
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::Delivery;

/// The client's own limits allow 15 messages of a kind in 0.7 s, and a server takes 16 at once.
/// So there is no stall until a message has been unconfirmed for this long.
const STALL_AFTER: Duration = Duration::from_millis(650);
/// Then this many unconfirmed messages of one delivery are a stall, whatever the round trip.
const MAX_UNCONFIRMED: usize = 12;
/// So are this many pings that have gone unanswered for two round trips. Loss rarely takes them all.
const MAX_OVERDUE_PINGS: usize = 5;
/// A release empties the server's bucket, and the client may follow it with a burst of this size.
/// So a stall ends only once the bucket has regained a token for each message released beyond that.
const CLIENT_BURST: usize = 8;
const SERVER_REFILL: Duration = Duration::from_millis(50);

/// How long a message is unconfirmed before pings start.
const PING_AFTER: Duration = Duration::from_millis(150);
/// The least time between two pings that go along with messages.
const MIN_PING_GAP: Duration = Duration::from_millis(40);
/// The time between pings while there is no message for them to go with.
const PING_INTERVAL: Duration = Duration::from_millis(105);
const STALLED_PING_INTERVAL: Duration = Duration::from_millis(250);
/// Beyond this many of a kind, the latest stands for all later ones.
const MAX_TRACKED: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct StallDetector {
    reliable: SendTimes,
    unreliable: SendTimes,
    pings: SendTimes,
    stall: Option<Stall>,
}

#[derive(Clone, Copy, Debug)]
enum Stall {
    /// The network holds messages. The server needs `recovery` once they are released.
    Held {
        recovery: Duration,
    },
    Recovering {
        until: Instant,
    },
}

/// When each unconfirmed message or ping was sent, oldest first.
#[derive(Debug, Default)]
struct SendTimes(VecDeque<Instant>);

impl SendTimes {
    fn push(&mut self, now: Instant) {
        self.0.truncate(MAX_TRACKED - 1);
        self.0.push_back(now);
    }

    fn confirm(&mut self, until: Instant) {
        self.0.drain(..self.0.partition_point(|&sent| sent < until));
    }
}

impl StallDetector {
    /// Notes a message, and says whether a ping must go with it.
    pub(super) fn handle_send(&mut self, now: Instant, delivery: Delivery) -> bool {
        match delivery {
            Delivery::Reliable => self.reliable.push(now),
            Delivery::Unreliable => self.unreliable.push(now),
        }
        let is_waiting = self.oldest().is_some_and(|oldest| now >= oldest + PING_AFTER);
        let is_due =
            is_waiting && self.pings.0.back().is_none_or(|&last| now >= last + MIN_PING_GAP);
        if is_due {
            self.pings.push(now);
        }
        is_due
    }

    /// Notes that what was sent before `until` is confirmed.
    pub(super) fn handle_confirmation(&mut self, until: Instant) {
        for times in [&mut self.reliable, &mut self.unreliable, &mut self.pings] {
            times.confirm(until);
        }
    }

    /// Says whether a ping must be sent now.
    pub(super) fn poll_ping(&mut self, now: Instant) -> bool {
        let is_due = self.next_ping().is_some_and(|due| now >= due);
        if is_due {
            self.pings.push(now);
        }
        is_due
    }

    /// Says whether there is a stall, if that has changed. Call it after reading the socket.
    pub(super) fn poll_change(&mut self, now: Instant, round_trip: Duration) -> Option<bool> {
        let unconfirmed = self.reliable.0.len().max(self.unreliable.0.len());
        let ping = self.pings.0.get(MAX_OVERDUE_PINGS - 1);
        let is_held = self.oldest().is_some_and(|oldest| now >= oldest + STALL_AFTER)
            && (unconfirmed >= MAX_UNCONFIRMED
                || ping.is_some_and(|&sent| now >= sent + 2 * round_trip));
        let excess = unconfirmed.saturating_sub(CLIENT_BURST).min(CLIENT_BURST);
        let recovery = SERVER_REFILL * excess as u32;
        let was_stalled = self.stall.is_some();
        self.stall = match self.stall {
            Some(held @ Stall::Held { .. }) if is_held => Some(held),
            _ if is_held => Some(Stall::Held { recovery }),
            Some(Stall::Held { recovery }) => Some(Stall::Recovering { until: now + recovery }),
            other => other,
        };
        self.stall.take_if(|stall| matches!(*stall, Stall::Recovering { until } if now >= until));
        (self.stall.is_some() != was_stalled).then_some(!was_stalled)
    }

    /// When to poll next, given the time of the last poll.
    pub(super) fn poll_timeout(&self, last_poll: Instant) -> Option<Instant> {
        let verdict = match self.stall {
            Some(Stall::Recovering { until }) => Some(until),
            _ => self.oldest().map(|oldest| oldest + STALL_AFTER),
        };
        verdict.filter(|&due| due > last_poll).into_iter().chain(self.next_ping()).min()
    }

    fn oldest(&self) -> Option<Instant> {
        self.reliable.0.front().into_iter().chain(self.unreliable.0.front()).min().copied()
    }

    fn next_ping(&self) -> Option<Instant> {
        let start = self.oldest()? + PING_AFTER;
        let interval = if self.stall.is_some() { STALLED_PING_INTERVAL } else { PING_INTERVAL };
        Some(self.pings.0.back().map_or(start, |&last| last.max(start)) + interval)
    }
}

#[cfg(test)]
mod tests;
