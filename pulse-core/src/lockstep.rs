//! Frame lockstep for a render cluster: a [`Leader`] opens each frame with one payload, and opens
//! the next only when every [`Follower`] has reported.
//!
//! These machines do no I/O and need an ordered byte stream to each follower. For TCP and a
//! blocking API, use the `lockstep` crate instead.
//!
//! ```
//! use pulse_core::Instant;
//! use pulse_core::lockstep::{Follower, FollowerConfig, Leader, LeaderConfig};
//!
//! let now = Instant::START;
//! let mut leader = Leader::new(now, LeaderConfig::named(["front"]), 1)?;
//! let mut front = Follower::new(now, FollowerConfig::new("front"), 2)?;
//! let link = leader.handle_connected(now, "192.0.2.7:50000".parse()?);
//! front.handle_connected(now);
//!
//! let carry_bytes = |leader: &mut Leader, front: &mut Follower| {
//!     while let Some(bytes) = front.poll_transmit() {
//!         let count = bytes.len();
//!         leader.handle_bytes(now, link, bytes);
//!         front.handle_sent(count);
//!     }
//!     while let Some(bytes) = leader.poll_transmit(link) {
//!         let count = bytes.len();
//!         front.handle_bytes(now, bytes);
//!         leader.handle_sent(link, count);
//!     }
//! };
//! while !leader.is_between_frames() {
//!     carry_bytes(&mut leader, &mut front);
//! }
//!
//! leader.begin_frame(now, b"input and time")?;
//! leader.end_frame(now, None);
//! carry_bytes(&mut leader, &mut front);
//! assert_eq!(front.frame().map(|frame| frame.payload), Some(&b"input and time"[..]));
//! assert!(!leader.is_between_frames());
//!
//! front.end_frame(now, None);
//! carry_bytes(&mut leader, &mut front);
//! assert!(leader.is_between_frames());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod event;
mod follower;
mod inbox;
mod leader;
mod proof;
mod stall_timer;
mod timing;
mod wire;

use std::time::Duration;

pub use config::{
    ConfigError, FollowerConfig, LeaderConfig, Limit, Limits, LossPolicy, check_name,
};
pub use event::{Cause, Desync, Event, Loss, Phase, Refusal, Stall, Stop, StopReason};
pub use follower::{Follower, Frame, Start};
pub use leader::{FrameError, Leader, Link};
pub use timing::{NodeReport, Percentiles, Report};

/// The version of the wire protocol. Both ends must have the same.
pub const PROTOCOL_VERSION: u16 = 1;

/// The name under which the leader appears in events and reports. No follower may use it.
pub const LEADER_NAME: &str = "leader";

/// The most followers in one cluster.
pub const MAX_FOLLOWERS: usize = 256;

/// The most bytes in a frame's payload, or in the join data and a snapshot together.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// How long a node that has said its last word waits for the other end to hang up. Hanging up
/// first, with input unread, resets the connection and can destroy that last word.
const LINGER: Duration = Duration::from_millis(500);
