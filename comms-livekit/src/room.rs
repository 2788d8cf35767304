//! LiveKit rooms.

use pulse_core::rooms::RoomInput;
use pulse_core::text::Secret;

use crate::builder::Options;
use crate::port::Port;

pub(crate) enum Backend {
    DataOnly,
}

pub(crate) async fn run(_: &Options, _: &str, _: Secret, _: &mut Port) -> Option<RoomInput> {
    Some(RoomInput::Failed("this build has no LiveKit backend".into()))
}
