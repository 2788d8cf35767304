//! Keeps every wall of a CAVE or video wall on the same frame.
//!
//! One PC is the [`Leader`]. It opens each frame with a payload of inputs and time, and opens the
//! next only when every [`Follower`] has drawn it. All calls block, so they fit a render loop.
//!
//! ```
//! use lockstep::{Follower, FollowerConfig, Leader, LeaderConfig};
//!
//! let mut leader = Leader::bind("127.0.0.1:0", LeaderConfig::named(["front"]))?;
//! let address = leader.local_addr().expect("it is bound");
//!
//! // On the PC behind the front wall:
//! let front = std::thread::spawn(move || {
//!     let mut follower = Follower::new(address, FollowerConfig::new("front"))?;
//!     let mut state = 0;
//!     while let Some(frame) = follower.begin_frame()? {
//!         state += u64::from(frame.payload[0]); // simulate and draw
//!         follower.end_frame(Some(state))?;
//!     }
//!     Ok::<_, lockstep::Error>(state)
//! });
//!
//! let mut state = 0;
//! for input in [3, 4, 5] {
//!     leader.begin_frame(&[input])?;
//!     state += u64::from(input); // simulate and draw
//!     leader.end_frame(Some(state))?;
//! }
//! assert!(leader.finish().desyncs.is_empty());
//! assert_eq!(front.join().unwrap()?, 12);
//! # Ok::<(), lockstep::Error>(())
//! ```
//!
//! By default the leader waits without limit for all followers, a follower tries for 5 s, and
//! when any node closes, all do. [`LeaderConfig`] adds a swap barrier, deadlines, a loss policy,
//! a secret and a standby that takes over from a dead leader.
//!
//! The payload is opaque; [`bundle`] is a ready-made one. [`layout`] reads the file that describes
//! a rig, [`projection`] gives each wall its matrices, [`StateHasher`] catches nodes that drift
//! apart, and [`recording`] replays a run at a desk. The feature `tracker` adds a module that reads
//! DTrack and VRPN, and `import` one that converts SGCT and nDisplay files.

pub mod bundle;
#[cfg(feature = "import")]
pub mod import;
pub mod layout;
pub mod projection;
pub mod recording;
#[cfg(feature = "tracker")]
pub mod tracker;

mod error;
mod follower;
#[cfg_attr(not(feature = "import"), allow(dead_code, reason = "the importers use all of it"))]
mod geometry;
mod hash;
mod hooks;
mod leader;
mod status;
mod system;
mod take;

pub use error::Error;
pub use follower::Follower;
pub use hash::StateHasher;
pub use leader::Leader;
pub use pulse_core::lockstep::{
    Cause, ConfigError, Desync, Event, FollowerConfig, Frame, LEADER_NAME, LeaderConfig, Limit,
    Limits, Loss, LossPolicy, MAX_FOLLOWERS, MAX_PAYLOAD_BYTES, NodeReport, PROTOCOL_VERSION,
    Percentiles, Phase, Refusal, Report, Stall, Start, Stop, StopReason,
};

/// Compiles the code in the manual.
#[cfg(all(doctest, feature = "import", feature = "tracker"))]
#[doc = include_str!("../../docs/reference/lockstep.md")]
struct Manual;
