//! The lowest layer: one HTTP request, one WebSocket or one stay in a room. Nothing here retries.

mod fetch;
mod livekit;
mod room;
mod socket;
mod ws_room;

pub(super) use fetch::{Fetch, adapter_in, route_in};
pub(super) use livekit::{JOIN_TIMEOUT, LiveKitRoom, RECONNECT_TIMEOUT};
pub(super) use room::{MAX_MEMBERS, Room};
pub(super) use socket::{HandshakeCodec, Socket};
pub(super) use ws_room::WsRoom;
