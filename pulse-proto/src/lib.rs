//! The protobuf messages of Pulse and of Decentraland's rooms. Building needs no `protoc`.
//!
//! Each quantized field has three accessors: `{field}_quantized` makes a code,
//! `{field}_dequantized` reads it, and `{field}_step` is the gap between codes.
//!
//! ```
//! use pulse_proto::prost::Message;
//! use pulse_proto::pulse::PlayerState;
//!
//! let sent = PlayerState { position_y: PlayerState::position_y_quantized(1.8), ..Default::default() };
//! let received = PlayerState::decode(sent.encode_to_vec().as_slice())?;
//! assert!((received.position_y_dequantized() - 1.8).abs() <= PlayerState::position_y_step() / 2.0);
//! assert_eq!(received.head_yaw_dequantized(), None);
//! # Ok::<(), pulse_proto::prost::DecodeError>(())
//! ```
//!
//! The messages grow with the protocol, so build them with `..Default::default()` and give a
//! `match` on a oneof a wildcard arm. An application that wants avatars rather than messages, or
//! that is on another version of prost, uses `pulse-core`.

mod varint;

pub use prost;

/// The messages between a client and a Pulse server.
pub mod pulse {
    include!("generated/pulse.rs");
    include!("generated/flat_delta.rs");
    include!("generated/state_fields.rs");
}

/// The listener sign-in of servers that watch one realm per connection.
pub mod pulse_single_realm {
    include!("generated/pulse_single_realm.rs");
}

/// What clients say to each other in a room.
pub mod rfc4 {
    include!("generated/rfc4.rs");
}

/// A room over one WebSocket.
pub mod rfc5 {
    include!("generated/rfc5.rs");
}

/// Island discovery.
pub mod archipelago {
    include!("generated/archipelago.rs");
}

/// Types that several protocols use.
pub mod common {
    include!("generated/common.rs");
}
