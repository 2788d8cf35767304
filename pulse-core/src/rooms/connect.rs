//! The middle layer: which connections should exist, and when to try one again.

mod about;
mod archipelago;
mod connections;
mod supervisor;

pub(super) use connections::Connections;
