//! Relating a remote clock to ours.

use std::time::Duration;

use crate::Instant;

/// When a sample was true. Pulse samples get theirs from a [`ServerClock`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp(pub(super) Origin);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    Server { tick: u32, lateness: f32, live: bool },
    Sender { millis: u32 },
    Arrival,
}

impl Stamp {
    /// For a sample that carries no time. It counts from its arrival.
    pub const UNTIMED: Self = Self(Origin::Arrival);

    /// A reading of the sender's own clock, as room messages carry it. Any origin will do.
    pub fn sender(reading: Duration) -> Self {
        Self(Origin::Sender { millis: reading.as_millis() as u32 })
    }
}

/// An estimate of a Pulse server's clock, shared by all the peers of one connection.
#[derive(Clone, Debug, Default)]
pub struct ServerClock(RemoteClock);

impl ServerClock {
    /// Stamps a delta that has just arrived, and learns from it.
    #[inline]
    pub fn stamp_delta(&mut self, now: Instant, tick: u32) -> Stamp {
        Stamp(Origin::Server { tick, lateness: self.0.observe(now, tick), live: true })
    }

    /// Stamps a join, teleport, full state or repair. Its tick may be minutes old, so it teaches
    /// neither the clock nor the peer's buffer.
    pub fn stamp_state(&self, now: Instant, tick: u32) -> Stamp {
        Stamp(Origin::Server { tick, lateness: self.0.lateness(now, tick), live: false })
    }
}

/// The offset of a remote clock, taken from the quickest recent message: queues only add delay.
#[derive(Clone, Debug, Default)]
pub(super) struct RemoteClock(Option<Offsets>);

/// Local minus remote milliseconds, wrapping.
#[derive(Clone, Copy, Debug)]
struct Offsets {
    least: u32,
    least_in_window: u32,
    window_ends: Instant,
}

impl RemoteClock {
    /// A minimum is forgotten after two of these, which follows drift and changes of route.
    const WINDOW: Duration = Duration::from_secs(4);
    /// A message this many milliseconds late means that one of the clocks jumped.
    const JUMP: i32 = 1000;

    /// Learns from a message made at `remote`, and returns its lateness.
    #[inline]
    pub(super) fn observe(&mut self, now: Instant, remote: u32) -> f32 {
        let offset = offset(now, remote);
        let lesser = |other: u32| if ahead(offset, other) < 0 { offset } else { other };
        let fresh =
            |least| Offsets { least, least_in_window: offset, window_ends: now + Self::WINDOW };
        match self.0.as_mut().filter(|known| ahead(offset, known.least) < Self::JUMP) {
            None => self.0 = Some(fresh(offset)),
            Some(known) if now >= known.window_ends => {
                *known = fresh(lesser(known.least_in_window))
            }
            Some(known) => {
                (known.least, known.least_in_window) =
                    (lesser(known.least), lesser(known.least_in_window));
            }
        }
        self.lateness(now, remote)
    }

    /// How many seconds longer than the quickest message this one took.
    #[inline]
    fn lateness(&self, now: Instant, remote: u32) -> f32 {
        self.0.map_or(0.0, |known| ahead(offset(now, remote), known.least).max(0) as f32 * 0.001)
    }
}

#[inline]
fn offset(now: Instant, remote: u32) -> u32 {
    now.wrapping_millis().wrapping_sub(remote)
}

/// How far `reading` is ahead of `other` on a clock that wraps.
#[inline]
pub(super) fn ahead(reading: u32, other: u32) -> i32 {
    reading.wrapping_sub(other) as i32
}
