//! Sans-IO state machines for avatar sync, rooms, scene visibility and lockstep.
//!
//! Nothing here opens a socket, starts a thread or reads a clock. Most applications want
//! `pulse-client`, which adds the I/O; this is the loop that it runs:
//!
//! ```
//! # #[cfg(feature = "client")] {
//! use pulse_core::identity::Identity;
//! use pulse_core::link::{LinkCommand, LinkInput};
//! use pulse_core::settings::Settings;
//! use pulse_core::{AvatarState, Client, Instant, UnixTime, WallClock};
//!
//! let (now, today) = (Instant::START, UnixTime::from_millis(1_800_000_000_000));
//! let settings = Settings::default().with_pulse_server("localhost:7777".parse().unwrap());
//! let mut client = Client::builder(settings).build(now, WallClock::new(now, today), 1);
//! client.sign_in(now, Identity::guest([7; 32], today)); // use 32 random bytes
//! client.join(now, "main".parse().unwrap());
//!
//! // Once a frame:
//! client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).unwrap();
//! client.handle_timeout(now);
//! while let Some(command) = client.poll_link_command(now) {
//!     match command {
//!         // A transport dials, and reports back whatever happens on the link.
//!         LinkCommand::Connect { link, .. } => client.handle_link(now, link, LinkInput::Connected),
//!         LinkCommand::Send { delivery, bytes } => println!("{delivery:?}: {} bytes", bytes.len()),
//!         _ => {}
//!     }
//! }
//! while let Some(event) = client.poll_event() {
//!     println!("{event:?}");
//! }
//! for pose in client.peers().filter_map(|peer| peer.pose(now)) {
//!     println!("draw an avatar at {:?}", pose.state.position);
//! }
//! # }
//! ```
//!
//! `Client` only routes. Each module below is a machine that can be used alone, and all speak one
//! vocabulary: `handle_*` and the setters take input, `poll_*` gives output, and `poll_timeout`
//! says when to call `handle_timeout`. Calling in an odd order or draining late is safe.
//!
//! | Feature | Holds |
//! |---|---|
//! | `client` (default) | Everything but lockstep |
//! | `lockstep` | The leader and follower of a render cluster, without protobuf or cryptography |

mod rng;
pub mod text;
mod time;

pub use rng::Rng;
pub use time::{Instant, UnixTime, WallClock};

#[cfg(feature = "lockstep")]
pub mod lockstep;

#[cfg(feature = "client")]
mod address;
#[cfg(feature = "client")]
mod avatar;
#[cfg(feature = "client")]
mod bucket;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "client")]
mod codes;
#[cfg(feature = "client")]
pub mod connection;
#[cfg(feature = "client")]
pub mod debug;
#[cfg(feature = "client")]
pub mod decoder;
#[cfg(feature = "client")]
pub mod hosting;
#[cfg(feature = "client")]
pub mod identity;
#[cfg(feature = "client")]
pub mod link;
#[cfg(feature = "client")]
pub mod motion;
#[cfg(feature = "client")]
pub mod outbound;
#[cfg(feature = "client")]
pub mod profile;
#[cfg(any(feature = "client", feature = "lockstep"))]
mod queue;
#[cfg(feature = "client")]
pub mod rooms;
#[cfg(feature = "client")]
pub mod roster;
#[cfg(feature = "client")]
pub mod scene;
#[cfg(feature = "client")]
pub mod session;
#[cfg(feature = "client")]
mod session_end;
#[cfg(feature = "client")]
pub mod settings;

#[cfg(feature = "client")]
pub use address::{Address, ParseAddressError};
#[cfg(feature = "client")]
pub use avatar::{AvatarState, Emote, EmoteEnd, Glide};
#[cfg(feature = "client")]
pub use bytes::Bytes;
#[cfg(feature = "client")]
pub use client::{
    Client, ClientBuilder, Destination, DestinationError, Discovery, Event, ProfileSource,
};
#[cfg(feature = "client")]
pub use codes::Codes;
#[cfg(feature = "client")]
pub use pulse_quant::{Parcel, ParcelGrid};
#[cfg(feature = "client")]
pub use session_end::SessionEnd;

/// `collect` for a B-tree. That sorts first, which adds a sort to the wasm for each type of item.
#[cfg(feature = "client")]
fn gather<Item, All: Default + Extend<Item>>(items: impl IntoIterator<Item = Item>) -> All {
    let mut all = All::default();
    all.extend(items);
    all
}
