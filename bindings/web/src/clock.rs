//! The browser's clocks, as the core takes them.

use std::time::Duration;

use pulse_core::{Instant, UnixTime, WallClock};
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn performance_now() -> f64;
}

/// The time now, on the clock of `performance.now()`.
pub fn now() -> Instant {
    at_millis(performance_now())
}

/// A reading of `performance.now()`, such as the time that an animation frame is given.
pub fn at_millis(millis: f64) -> Instant {
    Instant::from_start(Duration::from_nanos((millis * 1e6) as u64))
}

/// The calendar time.
pub fn unix_time() -> UnixTime {
    UnixTime::from_millis(js_sys::Date::now() as u64)
}

/// Both clocks, read together.
pub fn wall_clock() -> WallClock {
    WallClock::new(now(), unix_time())
}
