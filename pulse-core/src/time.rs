//! The two kinds of local time. The core reads no clock: both are passed in.

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

/// A point on the application's monotonic clock.
///
/// Unlike [`std::time::Instant`] it can be built from a number, so it works on a virtual clock
/// and in a browser. Any origin will do, as long as one machine always sees the same one.
/// Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant {
    nanos: u64,
}

impl Instant {
    /// The origin of the clock.
    pub const START: Self = Self { nanos: 0 };

    /// The point that lies `elapsed` after the origin.
    pub fn from_start(elapsed: Duration) -> Self {
        Self::START + elapsed
    }

    /// The time since the origin.
    pub fn since_start(self) -> Duration {
        Duration::from_nanos(self.nanos)
    }
}

/// Arithmetic for the path of every delta, where a round trip through `Duration` shows.
#[cfg(feature = "client")]
impl Instant {
    #[inline]
    pub(crate) fn nanos_since(self, earlier: Self) -> u64 {
        self.nanos.saturating_sub(earlier.nanos)
    }

    /// Milliseconds since the origin, wrapping as a server's ticks do.
    #[inline]
    pub(crate) fn wrapping_millis(self) -> u32 {
        (self.nanos / 1_000_000) as u32
    }

    #[inline]
    pub(crate) fn plus_nanos(self, nanos: u64) -> Self {
        Self { nanos: self.nanos.saturating_add(nanos) }
    }
}

#[inline]
fn saturating_nanos(span: Duration) -> u64 {
    u64::try_from(span.as_nanos()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        Self { nanos: self.nanos.saturating_add(saturating_nanos(span)) }
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, span: Duration) {
        *self = *self + span;
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self { nanos: self.nanos.saturating_sub(saturating_nanos(span)) }
    }
}

impl Sub for Instant {
    type Output = Duration;

    /// Zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos.saturating_sub(earlier.nanos))
    }
}

/// Calendar time, as signatures carry it: milliseconds since 1970 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnixTime {
    millis: u64,
}

impl UnixTime {
    /// The time `millis` after the Unix epoch.
    pub const fn from_millis(millis: u64) -> Self {
        Self { millis }
    }

    /// Milliseconds since the Unix epoch.
    pub const fn as_millis(self) -> u64 {
        self.millis
    }

    /// How far apart two times are, whichever is later.
    pub fn abs_diff(self, other: Self) -> Duration {
        Duration::from_millis(self.millis.abs_diff(other.millis))
    }
}

impl Add<Duration> for UnixTime {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        let span = u64::try_from(span.as_millis()).unwrap_or(u64::MAX);
        Self { millis: self.millis.saturating_add(span) }
    }
}

/// Ties the monotonic clock to the calendar, for the timestamps in signatures and chat.
///
/// Many systems stop the monotonic clock during sleep, so a driver renews the pair on each poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WallClock {
    at: Instant,
    unix: UnixTime,
}

impl WallClock {
    /// States that the calendar read `unix` when the monotonic clock read `at`.
    pub const fn new(at: Instant, unix: UnixTime) -> Self {
        Self { at, unix }
    }

    /// The calendar time at `now`. It never precedes the reading this clock was made from.
    pub fn at(self, now: Instant) -> UnixTime {
        self.unix + (now - self.at)
    }
}
