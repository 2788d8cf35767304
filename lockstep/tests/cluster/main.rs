//! The crate as its users see it: real sockets on loopback, and files.
#![allow(clippy::unwrap_used)]

mod failover;
mod formats;
#[cfg(feature = "import")]
mod import;
mod layout;
mod projection;
mod sockets;
#[cfg(feature = "tracker")]
mod tracker;
