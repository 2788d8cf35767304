//! Sans-IO state machines for avatar sync, rooms, scene visibility and lockstep.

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
pub mod identity;
#[cfg(feature = "client")]
pub mod link;
#[cfg(feature = "client")]
pub mod motion;
#[cfg(feature = "client")]
pub mod outbound;
#[cfg(feature = "client")]
pub mod profile;
#[cfg(feature = "client")]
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
pub mod settings;

#[cfg(feature = "client")]
pub use address::{Address, ParseAddressError};
#[cfg(feature = "client")]
pub use avatar::{AvatarState, Emote, Glide};
#[cfg(feature = "client")]
pub use bytes::Bytes;
#[cfg(feature = "client")]
pub use client::{Client, ClientBuilder, Destination, DestinationError, Event};
#[cfg(feature = "client")]
pub use codes::Codes;
#[cfg(feature = "client")]
pub use pulse_quant::{Parcel, ParcelGrid};
