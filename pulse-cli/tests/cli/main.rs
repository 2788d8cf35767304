//! The `pulse` program and the drivers, over real sockets on loopback.
#![allow(clippy::unwrap_used)]

mod addresses;
mod browsers;
mod cave;
mod clients;
mod cluster;
mod live;
mod offline;
mod operating;
mod profiles;
mod realm;
mod release;
mod replay;
mod serve;
mod support;
mod voice;
