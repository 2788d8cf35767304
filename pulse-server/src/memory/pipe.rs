//! One direction of one connection.

use std::collections::VecDeque;
use std::time::Duration;

use pulse_core::{Instant, Rng};

use super::Conditions;

const FIRST_RESEND: Duration = Duration::from_millis(150);
const LONGEST_RESEND: Duration = Duration::from_secs(2);

/// A client's way to the servers, which all its connections share.
#[derive(Debug)]
pub(super) struct Path {
    pub(super) conditions: Conditions,
    /// What the client sends piles up before the servers.
    pub(super) is_uplink_held: bool,
    rng: Rng,
}

impl Path {
    pub(super) fn new(seed: u64) -> Self {
        Self { conditions: Conditions::default(), is_uplink_held: false, rng: Rng::new(seed) }
    }

    pub(super) fn loses(&mut self) -> bool {
        self.conditions.loses(&mut self.rng)
    }

    fn delay(&mut self) -> Duration {
        self.conditions.delay(&mut self.rng)
    }
}

#[derive(Debug)]
struct Flight<T> {
    packet: T,
    arrives: Instant,
    /// This transmission is lost, and another follows after so long.
    resend: Option<Duration>,
}

#[derive(Debug)]
pub(super) struct Pipe<T> {
    reliable: VecDeque<Flight<T>>,
    /// In order of arrival. A sequenced packet has its number in the order of sending.
    unreliable: VecDeque<(Instant, Option<u64>, T)>,
    sent: u64,
    newest_delivered: u64,
    /// What has arrived, and waits for the receiver to read it.
    pub(super) unread: VecDeque<T>,
}

impl<T: Clone> Pipe<T> {
    pub(super) fn new() -> Self {
        Self {
            reliable: VecDeque::new(),
            unreliable: VecDeque::new(),
            sent: 0,
            newest_delivered: 0,
            unread: VecDeque::new(),
        }
    }

    /// Sends a packet again until it arrives, and in order.
    pub(super) fn send_reliable(&mut self, at: Instant, packet: T, path: &mut Path) {
        let resend = path.loses().then_some(FIRST_RESEND);
        self.reliable.push_back(Flight { packet, arrives: at + path.delay(), resend });
    }

    /// Sends a packet once. It is dropped if a later one of this kind overtakes it.
    pub(super) fn send_sequenced(&mut self, at: Instant, packet: T, path: &mut Path) {
        self.sent += 1;
        if path.conditions.duplicates(&mut path.rng) {
            self.launch(at, Some(self.sent), packet.clone(), path);
        }
        self.launch(at, Some(self.sent), packet, path);
    }

    /// Sends a packet once, in no order.
    pub(super) fn send_once(&mut self, at: Instant, packet: T, path: &mut Path) {
        self.launch(at, None, packet, path);
    }

    fn launch(&mut self, at: Instant, number: Option<u64>, packet: T, path: &mut Path) {
        if !path.loses() {
            let arrives = at + path.delay();
            let place = self.unreliable.partition_point(|(other, ..)| *other <= arrives);
            self.unreliable.insert(place, (arrives, number, packet));
        }
    }

    /// The sender is gone, and what is under way is not sent again.
    pub(super) fn abandon(&mut self) {
        self.reliable.clear();
        self.unreliable.clear();
    }

    pub(super) fn next_arrival(&self) -> Option<Instant> {
        let reliable = self.reliable.front().map(|flight| flight.arrives);
        earlier(reliable, self.unreliable.front().map(|(arrives, ..)| *arrives))
    }

    /// Nobody is there to take what arrives.
    pub(super) fn lose_due(&mut self, now: Instant) {
        self.unreliable.retain(|(arrives, ..)| *arrives > now);
        if let Some(flight) = self.reliable.front_mut().filter(|flight| flight.arrives <= now) {
            flight.arrives = now + FIRST_RESEND;
        }
    }

    /// Moves what has arrived to [`Self::unread`].
    pub(super) fn advance(&mut self, now: Instant, path: &mut Path) {
        while let Some(flight) = self.reliable.front_mut().filter(|flight| flight.arrives <= now) {
            match flight.resend {
                Some(wait) => {
                    flight.arrives += wait;
                    flight.resend = path.loses().then_some((wait * 2).min(LONGEST_RESEND));
                }
                None => self.unread.extend(self.reliable.pop_front().map(|flight| flight.packet)),
            }
        }
        while self.unreliable.front().is_some_and(|(arrives, ..)| *arrives <= now)
            && let Some((_, number, packet)) = self.unreliable.pop_front()
        {
            if number.is_none_or(|number| number >= self.newest_delivered) {
                self.newest_delivered = number.unwrap_or(self.newest_delivered);
                self.unread.push_back(packet);
            }
        }
    }
}

/// The earlier of two deadlines, either of which may be absent.
pub(super) fn earlier(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}
