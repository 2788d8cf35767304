//! Against the real LiveKit server, of which each test starts its own.

mod data;
mod endings;
mod firewalls;
mod member;
mod players;
mod proxy;
mod resuming;
mod server;
#[cfg(feature = "voice")]
mod tracks;
