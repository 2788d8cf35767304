//! The top layer: what is said and heard in whichever rooms are connected.

mod emote;
mod history;
mod inbox;
mod outbox;
mod raw;
mod reporter;
mod sending;

pub(super) use inbox::Inbox;
pub(super) use outbox::Outbox;
pub use raw::{PacketFilter, RawPacket};
pub(super) use reporter::Reporter;
