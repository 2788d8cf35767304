//! The driver for [`pulse_core::rooms`]: HTTP, WebSockets and LiveKit rooms, with rustls.
//!
//! The core decides what to connect to and what to say; a [`RoomDriver`] moves the bytes. It needs
//! no async runtime from its caller, so it fits a game loop:
//!
//! ```no_run
//! use comms_livekit::RoomDriver;
//! use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
//! use pulse_core::text::Secret;
//!
//! let mut driver = RoomDriver::new()?;
//! let token = Secret::new(std::env::var("LIVEKIT_TOKEN")?);
//! let join = RoomCommand::JoinRoom { url: "ws://127.0.0.1:7880".into(), token };
//! driver.handle_command(ConnectionId::new(1), join);
//! loop {
//!     while let Some((_, input)) = driver.poll_input() {
//!         match input {
//!             RoomInput::Data { sender, bytes } => println!("{sender:?}: {} bytes", bytes.len()),
//!             RoomInput::Failed(cause) => return Err(cause.into()),
//!             _ => {}
//!         }
//!     }
//!     // Render a frame here, or sleep until there is more:
//!     driver.wait(std::time::Duration::from_millis(16));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An async application lends its runtime with [`Builder::runtime`] and awaits
//! [`RoomDriver::ready`].

mod builder;
mod driver;
mod inbox;
mod net;
mod port;
mod request;
mod room;
mod runtime;
mod socket;

pub use builder::{BuildError, Builder, ConnectionMode};
pub use driver::RoomDriver;
#[cfg(feature = "sdk")]
pub use room::sdk::voice::{Voice, VoiceFrame};
