//! The transport and the host, against each other, stock ENet and a recording.

#![allow(clippy::unwrap_used)]

mod hold;
mod host;
mod transport;
