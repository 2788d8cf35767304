//! What a LiveKit server sends on the signalling socket and the data channels, between the calls
//! and faults of a driver.
#![cfg_attr(fuzzing, no_main)]

/// The machine is private to its crate, so its source is compiled here. Its checker holds the
/// assertions.
#[path = "../../comms-livekit/src/room"]
#[allow(dead_code)]
mod room {
    #[path = "signalling/checker.rs"]
    mod checker;
    mod end;
    #[path = "../../../fuzz/fuzz_targets/livekit_signalling/play.rs"]
    pub(crate) mod play;
    mod signalling;
}

use room::play::{check, stories};

pulse_fuzz::target!(stories, check);
