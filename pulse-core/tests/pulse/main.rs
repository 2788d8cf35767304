//! Identity, the Pulse machines and the roster, on a virtual clock.
//!
//! A test named `fault_N_…` pins a mistake that one of the existing Decentraland clients has made.
#![cfg(feature = "client")]

mod connection;
mod decoder;
mod identity;
mod outbound;
mod properties;
mod roster;
mod session;
mod traces;
mod webtransport;
mod wire;
