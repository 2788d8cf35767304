//! Which players each running scene sees, and the CRDT bytes that tell it so.
//!
//! ```
//! use pulse_core::profile::Profile;
//! use pulse_core::scene::{Presence, Scenes, Scope, crdt};
//! use pulse_core::{Address, Parcel};
//!
//! let (me, guest) = (Address::from_bytes([1; 20]), Address::from_bytes([2; 20]));
//! let mut scenes = Scenes::default();
//! scenes.handle_host(me, &Profile::new("Me"));
//! scenes.start("plaza", Scope::parcels(Parcel::new(0, 0), [Parcel::new(0, 0)]));
//! scenes.handle_profile(guest, &Profile::new("Guest"));
//! scenes.handle_move(guest, [4.0, 0.0, 4.0], 90.0);
//! assert_eq!(scenes.presence("plaza", guest), Presence::NotCurrent);
//!
//! scenes.handle_host_move([8.0, 0.0, 8.0]);
//! assert_eq!(scenes.current().unwrap().id, "plaza");
//!
//! // Once for each tick of each scene:
//! let mut batch = Vec::new();
//! scenes.poll_batch("plaza", &mut batch);
//! assert_eq!(crdt::decode(&batch).count(), 3 + 4); // the host, and the guest with a Transform
//! ```
//!
//! The host (the local player) is in every scene. A remote player is in a parcel scene exactly
//! while the host stands in it, the player does too, their profile is known and one of the scene's
//! 224 entities is free. Which room or transport reported the player does not matter.

pub mod components;
pub mod crdt;
mod emote;
mod event;
mod player;
mod realm_feed;
mod running;
mod scope;
mod slot;
mod visibility;

pub use event::{Presence, SceneEvent};
pub use scope::{CurrentScene, Scope};
pub use visibility::Scenes;
