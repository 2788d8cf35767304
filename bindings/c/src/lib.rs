//! The client and lockstep as a C library. `docs/guides/c.md` is its manual, and `cargo xtask codegen`
//! makes `include/pulse.h` and the C# declarations from this source.
//!
//! # Safety
//!
//! Every exported function has the same contract. A pointer is null, or valid for its type and for
//! the count that comes with it. A text ends with a zero byte. What a call writes to overlaps
//! nothing else that the call is given. A handle may be any value at all, since it is a number that
//! is looked up. Only the `memory` module follows a pointer.
#![allow(unsafe_code, reason = "C passes raw pointers")]
#![allow(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "every unsafe function and call rests on the one contract above"
)]
#![allow(
    unreachable_pub,
    unnameable_types,
    missing_debug_implementations,
    reason = "what is `pub` here is for the generators and the linker, not for Rust"
)]

#[cfg(feature = "client")]
mod client;
mod cluster;
mod handle;
mod memory;
mod status;
#[cfg(test)]
mod tests;

use std::ffi::c_char;

use crate::status::{Failure, PulseStatus, guard};

/// Changes when a program must be rebuilt to use the library.
pub const PULSE_ABI_MAJOR: u32 = 1;
/// Rises when the library gains a function, an option or an enum value.
pub const PULSE_ABI_MINOR: u32 = 0;

/// In `pulse_features`: the `pulse_client_` functions exist.
pub const PULSE_FEATURE_CLIENT: u32 = 1;
/// In `pulse_features`: the client can join a realm by its URL, and chat.
pub const PULSE_FEATURE_ROOMS: u32 = 2;
/// In `pulse_features`: the `pulse_voice_` functions exist.
pub const PULSE_FEATURE_VOICE: u32 = 4;

/// A point or a direction.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PulseVector {
    pub(crate) x: f32,
    pub(crate) y: f32,
    pub(crate) z: f32,
}

impl From<[f32; 3]> for PulseVector {
    #[inline]
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<PulseVector> for [f32; 3] {
    fn from(PulseVector { x, y, z }: PulseVector) -> Self {
        [x, y, z]
    }
}

/// Fails unless this library can serve a program that was built against that version.
/// Pass `PULSE_ABI_MAJOR` and `PULSE_ABI_MINOR`.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_check_abi(major: u32, minor: u32) -> PulseStatus {
    guard(|| {
        if major == PULSE_ABI_MAJOR && (0..=PULSE_ABI_MINOR).contains(&minor) {
            return Ok(());
        }
        let ours = format!("{PULSE_ABI_MAJOR}.{PULSE_ABI_MINOR}");
        let cause = format!("the program needs ABI {major}.{minor}, and the library has {ours}");
        Err(Failure::new(PulseStatus::Unsupported, cause))
    })
}

/// The `PULSE_FEATURE_` bits of this build. Every build has lockstep.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_features() -> u32 {
    u32::from(cfg!(feature = "client")) * PULSE_FEATURE_CLIENT
        + u32::from(cfg!(feature = "rooms")) * PULSE_FEATURE_ROOMS
        + u32::from(cfg!(feature = "voice")) * PULSE_FEATURE_VOICE
}

/// Why this thread's latest failed call failed. It is never null, and stays valid until another
/// call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_last_error() -> *const c_char {
    status::last_error()
}

/// How many handles of all kinds have yet to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_handle_count() -> usize {
    handle::tables().map(|table| table.count()).sum()
}

/// Frees every handle in the process, as an editor must before it reloads its scripts.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_free_all() -> PulseStatus {
    guard(|| {
        handle::tables().for_each(|table| table.clear());
        Ok(())
    })
}
