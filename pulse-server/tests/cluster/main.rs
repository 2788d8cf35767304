//! Relays in a cluster, on a virtual clock and a bus that can delay, reorder and lose messages.
#![allow(clippy::unwrap_used)]

mod avatars;
mod bus;
mod properties;
mod sessions;
#[allow(dead_code, reason = "the relay's own tests use the rest")]
#[path = "../relay/stage.rs"]
mod stage;
