//! ENet transport for Pulse, and a ready-made client on it.
//!
//! [`Transport`] carries the bytes of `pulse_core`'s machines to a Pulse server and never blocks.
//! [`host`] is the server's end. Both run on unmodified `rusty_enet`.
//!
//! ```no_run
//! use pulse_core::link::{LinkCommand, LinkId, LinkInput};
//! use pulse_enet::{Transport, Waiter};
//!
//! let mut waiter = Waiter::new()?;
//! let mut transport = Transport::new();
//! transport.notify(&waiter, 0)?;
//! let endpoint = "localhost:7777".parse()?;
//! transport.handle_command(LinkCommand::Connect { link: LinkId::new(1), endpoint });
//! while let Some(deadline) = transport.poll_timeout() {
//!     waiter.wait(Some(deadline))?;
//!     transport.poll(|_link, input| {
//!         if let LinkInput::Message { bytes, .. } = input {
//!             println!("{} bytes", bytes.len());
//!         }
//!     });
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod background;
mod client;
pub mod clock;
mod connection;
mod dialect;
pub mod host;
pub mod identity;
mod screen;
mod transport;
mod waiter;
mod wire;

pub use background::{BackgroundClient, ClientGuard};
pub use client::PulseClient;
pub use transport::Transport;
pub use waiter::{Waiter, Waker};
