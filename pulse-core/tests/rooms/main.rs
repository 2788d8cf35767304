//! The room machines on a virtual clock, against scripted servers.

#![cfg(feature = "client")]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a test helper is a failed test")]

mod adapters;
mod any_order;
mod harness;
mod islands;
mod main_room;
mod messages;
mod packets;
mod private_chat;
mod profiles;
mod raw;
mod refusals;
mod scene_room;
mod switches;
mod worlds;
mod ws_room;
