//! Against the real LiveKit server, of which each test starts its own.

mod data;
mod endings;
mod member;
mod players;
mod server;
