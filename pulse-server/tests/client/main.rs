//! Stories of the whole client, beside the relay and stand-in LiveKit rooms, on a virtual clock.

#![allow(clippy::unwrap_used, reason = "a failed unwrap in a test helper is a failed test")]

mod account;
mod blocking;
mod chat;
mod drawing;
mod emotes;
mod hybrid;
mod lambdas;
mod profile_service;
mod profiles;
mod realm;
mod services;
mod session;
mod stage;
mod stalls;

use std::time::Duration;

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}
