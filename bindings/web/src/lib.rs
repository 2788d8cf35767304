//! A whole multiplayer client for a Rust program in a browser, in the shape of `pulse-client`.
//!
//! Pulse is reached over WebTransport, and the rooms over `fetch`, WebSocket and `livekit-client`.
//! Build for `wasm32-unknown-unknown` and run `wasm-bindgen` as usual; no `cfg` flag is needed.
//!
//! ```no_run
//! use pulse_web::GameClient;
//! use pulse_web::pulse_core::AvatarState;
//!
//! // Spawned, it also runs while the tab is hidden and there are no frames.
//! let background = GameClient::guest("http://127.0.0.1:8000", "Ada")?.spawn();
//!
//! // On each frame:
//! let mut client = background.lock();
//! let now = client.poll();
//! client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
//! let events: Vec<_> = std::iter::from_fn(|| client.poll_event()).collect();
//! let poses: Vec<_> = client.peers().filter_map(|peer| peer.pose(now)).collect();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The crate compiles for any target, but works only in a browser.

mod background;
mod builder;
mod client;
pub mod clock;
pub mod identity;
mod link;
mod rooms;
mod voice;

pub use background::{BackgroundClient, ClientGuard};
pub use builder::Builder;
pub use client::{Error, GameClient};
/// The sans-IO core, whose [`Client`](pulse_core::Client) a [`GameClient`] dereferences to.
pub use pulse_core;
pub use voice::Voice;

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/guides/web.md")]
struct Manual;
