//! What the fuzz targets share.

pub mod packets;
pub mod replay;
pub mod script;
pub mod seeds;
pub mod watched;

use std::fmt::Display;

use pulse_core::text::Escaped;
use pulse_core::{AvatarState, Instant, UnixTime, WallClock};

/// The moment at which the auth vectors were signed.
pub const TODAY: UnixTime = UnixTime::from_millis(1_893_456_000_000);

/// A clock that starts at [`TODAY`].
pub const CLOCK: WallClock = WallClock::new(Instant::START, TODAY);

/// Panics if an engine could not draw `state`.
#[track_caller]
pub fn assert_finite(state: &AvatarState) {
    let vectors = [state.position, state.velocity].into_iter().chain(state.point_at).flatten();
    let scalars = [state.yaw, state.movement_blend, state.slide_blend];
    let mut numbers = vectors.chain(scalars).chain(state.head_yaw).chain(state.head_pitch);
    assert!(numbers.all(f32::is_finite), "{state:?}");
}

/// Panics if printing `message` could steer a terminal or forge a log line.
#[track_caller]
pub fn assert_plain(message: impl Display) {
    let text = message.to_string();
    assert!(Escaped(&text).to_string() == text, "unescaped text: {text:?}");
}

/// The value, if there is one. An error must be safe to print.
#[track_caller]
pub fn accepted<T>(outcome: Result<T, impl Display>) -> Option<T> {
    match outcome {
        Ok(value) => Some(value),
        Err(error) => {
            assert_plain(error);
            None
        }
    }
}

/// Declares a target from its `seeds()` and its `check(&[u8])`. `cargo xtask fuzz` makes a fuzzer of
/// it. Any other build makes a program that [replays](replay::run) inputs.
#[macro_export]
macro_rules! target {
    ($seeds:ident, $check:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(
            init: $crate::seeds::plant(env!("CARGO_BIN_NAME"), $seeds()),
            |input: &[u8]| $check(input)
        );

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            $crate::replay::run($seeds(), $check)
        }
    };
}
