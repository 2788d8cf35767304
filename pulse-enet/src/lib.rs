//! ENet transport for Pulse, and a ready-made client on it.

pub mod clock;
