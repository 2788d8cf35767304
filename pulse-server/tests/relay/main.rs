//! The relay, driven with hand-built messages on a virtual clock, and the server around it.

#![allow(clippy::unwrap_used)]

mod crowd;
mod events;
mod garbage;
mod interest;
mod limits;
mod listeners;
mod load;
mod server;
mod shards;
mod sign_in;
mod signatures;
mod stage;
