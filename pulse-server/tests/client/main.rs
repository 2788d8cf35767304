//! Stories of the whole client, beside the relay and stand-in LiveKit rooms, on a virtual clock.

mod account;
mod chat;
mod drawing;
mod emotes;
mod hybrid;
mod profiles;
mod realm;
mod session;
mod stage;
mod stalls;

use std::time::Duration;

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}
