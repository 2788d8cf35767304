//! Relays that share their players over a message bus, so that a client may dial any of them.
//!
//! With the `nats` feature, `Nats` joins a [`Server`](crate::Server) to a cluster. [`Member`] is
//! the protocol alone, for any bus that has subjects and keeps one sender's order on each.
//!
//! The bus may lose messages, and no relay leads. There are two kinds of subject:
//!
//! - `v1.cell.REALM.X.Z` carries the avatars in one square of a realm, 256 m wide. A relay
//!   subscribes to the cells that its clients can see. It publishes each change of its own avatars,
//!   and all of them once a second. That repairs any loss, and an avatar that is not repeated expires.
//! - `v1.relays` carries heartbeats, sign-ins and ban lists to every relay. Its messages are
//!   numbered, and a relay that misses one asks the sender for its state.

mod bans;
mod cell;
mod interest;
mod member;
mod mirror;
#[cfg(feature = "nats")]
mod nats;
mod outbox;
mod peers;
mod publisher;
mod sessions;
mod stats;
mod wire;

pub use self::member::Member;
#[cfg(feature = "nats")]
pub use self::nats::{Nats, NatsConfig, NatsError, NatsMonitor};
pub use self::outbox::BusCommand;
pub use self::stats::ClusterStats;

/// Names one run of one relay.
type RelayId = u64;

/// 64-bit FNV-1a, which is the same in every build. It tells things apart, but resists no attack.
fn fingerprint(bytes: impl IntoIterator<Item = u8>) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

#[cfg(test)]
mod tests {
    #[test]
    fn fingerprints_are_those_of_fnv_1a() {
        assert_eq!(super::fingerprint(*b"foobar"), 0x8594_4171_f739_67e8);
    }
}
