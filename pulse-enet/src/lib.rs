//! ENet transport for Pulse, and a ready-made client on it.
//!
//! ```no_run
//! use pulse_core::AvatarState;
//! use pulse_enet::PulseClient;
//!
//! let mut client = PulseClient::guest("localhost:7777".parse()?, "main".parse()?)?;
//! loop {
//!     let now = client.poll();
//!     client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
//!     while let Some(event) = client.poll_event() {
//!         println!("{event:?}");
//!     }
//!     for pose in client.peers().filter_map(|peer| peer.pose(now)) {
//!         println!("draw an avatar at {:?}", pose.state.position);
//!     }
//!     std::thread::sleep(std::time::Duration::from_millis(16));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A server shows players only to a client that has a place, so call `set_state` even to watch.
//!
//! [`PulseClient`] is polled by the game loop, and [`BackgroundClient`] by a thread of its own.
//! Beneath them, [`Transport`] carries the bytes of any of `pulse_core`'s Pulse machines, and
//! [`host`] is the server's end. All run on unmodified `rusty_enet`, and none blocks.

mod background;
mod client;
pub mod clock;
mod connection;
mod dialect;
mod filter;
pub mod host;
pub mod identity;
mod transport;
mod waiter;
mod wire;

pub use background::{BackgroundClient, ClientGuard, Polled};
pub use client::PulseClient;
pub use transport::Transport;
pub use waiter::{Waiter, Waker};
