//! The lockstep machines, joined by byte queues on a virtual clock.
#![cfg(feature = "lockstep")]
#![allow(clippy::unwrap_used)]

mod any_order;
mod failover;
mod frames;
mod joining;
mod losses;
mod rig;
