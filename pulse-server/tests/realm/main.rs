//! The local realm over real loopback sockets.

#![cfg(feature = "realm")]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a test helper is a failed test")]

mod http;
mod livekit;
mod players;

use pulse_server::realm::{LocalRealm, RealmBuilder};

fn start(builder: RealmBuilder) -> LocalRealm {
    builder.bind("127.0.0.1:0".parse().unwrap()).unwrap()
}
