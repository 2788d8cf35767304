//! The system's clocks, in the core's types.

use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use pulse_core::{Instant, UnixTime, WallClock};

/// The monotonic time. The origin is the first call in this process, so all callers agree.
pub fn now() -> Instant {
    static ORIGIN: OnceLock<std::time::Instant> = OnceLock::new();
    Instant::from_start(ORIGIN.get_or_init(std::time::Instant::now).elapsed())
}

/// The calendar time.
pub fn unix_time() -> UnixTime {
    UnixTime::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Both clocks, read together.
pub fn wall_clock() -> WallClock {
    WallClock::new(now(), unix_time())
}
