//! One direction of one link.

use std::collections::VecDeque;
use std::time::Duration;

use pulse_core::link::{Delivery, DisconnectCode};
use pulse_core::{Bytes, Instant, Rng};

use super::Conditions;

const FIRST_RESEND: Duration = Duration::from_millis(150);
const LONGEST_RESEND: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(super) enum Packet {
    /// The request to connect, or its answer.
    Open,
    Message(Delivery, Bytes),
    Close(DisconnectCode),
    Ping,
}

#[derive(Debug)]
struct Flight {
    packet: Packet,
    arrives: Instant,
    /// This transmission is lost, and another follows after so long.
    resend: Option<Duration>,
}

#[derive(Debug, Default)]
pub(super) struct Pipe {
    reliable: VecDeque<Flight>,
    /// In order of arrival, each with its number in the order of sending.
    unreliable: VecDeque<(Instant, u64, Packet)>,
    sent: u64,
    newest_delivered: u64,
}

impl Pipe {
    pub(super) fn send(&mut self, now: Instant, packet: Packet, link: &Conditions, rng: &mut Rng) {
        if !matches!(packet, Packet::Ping | Packet::Message(Delivery::Unreliable, _)) {
            let resend = link.loses(rng).then_some(FIRST_RESEND);
            return self.reliable.push_back(Flight {
                packet,
                arrives: now + link.delay(rng),
                resend,
            });
        }
        self.sent += 1;
        for _ in
            0..usize::from(!link.loses(rng)) + usize::from(link.duplicates(rng) && !link.loses(rng))
        {
            let arrives = now + link.delay(rng);
            let place = self.unreliable.partition_point(|(other, ..)| *other <= arrives);
            self.unreliable.insert(place, (arrives, self.sent, packet.clone()));
        }
    }

    pub(super) fn next_arrival(&self) -> Option<Instant> {
        let reliable = self.reliable.front().map(|flight| flight.arrives);
        reliable.into_iter().chain(self.unreliable.front().map(|(arrives, ..)| *arrives)).min()
    }

    /// Nobody is there to take what arrives.
    pub(super) fn lose_due(&mut self, now: Instant) {
        self.unreliable.retain(|(arrives, ..)| *arrives > now);
        if let Some(flight) = self.reliable.front_mut().filter(|flight| flight.arrives <= now) {
            flight.arrives = now + FIRST_RESEND;
        }
    }

    pub(super) fn receive(
        &mut self,
        now: Instant,
        link: &Conditions,
        rng: &mut Rng,
    ) -> Option<Packet> {
        while self.next_arrival()? <= now {
            let Some(flight) = self.reliable.front_mut().filter(|flight| flight.arrives <= now)
            else {
                let (_, number, packet) = self.unreliable.pop_front()?;
                if matches!(packet, Packet::Ping) {
                    return Some(packet);
                }
                // The channel is sequenced: it drops what a later message has overtaken.
                if number >= self.newest_delivered {
                    self.newest_delivered = number;
                    return Some(packet);
                }
                continue;
            };
            let Some(wait) = flight.resend else {
                return self.reliable.pop_front().map(|flight| flight.packet);
            };
            flight.arrives += wait;
            flight.resend = link.loses(rng).then_some((wait * 2).min(LONGEST_RESEND));
        }
        None
    }
}
