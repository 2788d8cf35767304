//! The driver as its user sees it. The ignored tests meet programs that share no code with ours.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic as tests do")]

mod decentraland;
mod drive;
mod http;
mod lifecycle;
mod livekit;
mod player;
mod realm;
mod script;
mod signalling;
mod socket;
mod support;
