//! The driver for [`pulse_core::rooms`]: HTTP, WebSockets and LiveKit rooms, with rustls.
//!
//! The core decides what to connect to and what to say; a [`RoomDriver`] moves the bytes. It needs
//! no async runtime from its caller, so it fits a game loop:
//!
//! ```no_run
//! use comms_livekit::RoomDriver;
//! use pulse_core::{Client, Event, Instant};
//!
//! fn play(mut client: Client, now: impl Fn() -> Instant) -> Result<(), Box<dyn std::error::Error>> {
//!     let mut driver = RoomDriver::new()?;
//!     client.join(now(), "http://127.0.0.1:8000".parse()?);
//!     loop {
//!         driver.drive(&mut client, now());
//!         while let Some(event) = client.poll_event() {
//!             if let Event::Chat(sender, chat) = event {
//!                 println!("{sender}: {:?}", chat.text());
//!             }
//!         }
//!         // Render a frame here, or sleep until there is more:
//!         driver.wait(std::time::Duration::from_millis(16));
//!     }
//! }
//! ```
//!
//! Without a [`Client`](pulse_core::Client), use [`RoomDriver::handle_command`] and
//! [`RoomDriver::poll_input`]. An async application lends its runtime with [`Builder::runtime`] and
//! awaits [`RoomDriver::ready`].
//!
//! With the `voice` feature, `RoomDriver::voice` adds voice chat to LiveKit rooms and ws-rooms.

mod builder;
mod driver;
mod inbox;
mod media;
mod net;
mod queues;
mod request;
mod room;
mod runtime;
mod socket;
mod timer_hold;
mod tls;
#[cfg(feature = "voice")]
mod voice;

pub use builder::{BuildError, Builder, ConnectionMode};
pub use driver::RoomDriver;
#[cfg(feature = "voice")]
pub use media::Speaker;
#[cfg(feature = "sdk")]
pub use voice::VoiceFrame;
#[cfg(feature = "voice")]
pub use voice::{Microphone, Mixer, SpeakerOutput, Voice, VoiceError};

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/livekit.md")]
struct Manual;
