//! Identity, the Pulse machines and the composed client, on a virtual clock.
#![cfg(feature = "client")]

mod identity;
