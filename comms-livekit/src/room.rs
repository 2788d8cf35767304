//! LiveKit rooms: the seam in front of the two backends, and what they have in common.
//!
//! A backend is one async function that takes commands from a [`TaskEnd`], reports to it, and
//! returns how the stay ended.

mod end;
mod native;
mod reports;
#[cfg(feature = "sdk")]
mod sdk;
mod signalling;

use pulse_core::link::Delivery;
use pulse_core::rooms::io::RoomInput;
use pulse_core::text::Secret;

use self::end::End;
use self::signalling::io::Audio;
use crate::builder::Options;
use crate::media::{Media, RoomMedia, Speaker};
use crate::net::Target;
use crate::queues::{Overflow, Reporter, TaskEnd};

/// A larger message closes the data channel of a receiver, so LiveKit's SDKs refuse it too.
const MAX_PACKET_BYTES: usize = 64_000;
const MISUSE: &str =
    "a room takes only SendData, SendTopicData, SetMetadata, ReportDelivery and Close";

pub(crate) enum Backend {
    Native,
    #[cfg(feature = "sdk")]
    Sdk(crate::Voice),
}

/// What a room is for.
pub(crate) enum Kind {
    /// Players' data and voice.
    Players(RoomMedia),
    /// Data under topics. It has no voice, and may hold everyone who is online.
    Topics,
}

/// What a backend is to join.
struct Stay<'a> {
    url: &'a str,
    token: Secret,
    has_topics: bool,
    media: RoomMedia,
}

/// Returns the last input, or `None` if the application closed the room.
pub(crate) async fn run(
    options: &Options,
    url: &str,
    token: Secret,
    kind: Kind,
    task_end: &mut TaskEnd,
) -> Option<RoomInput> {
    let target = match Target::parse(url) {
        Ok(target) => target,
        Err(error) => return Some(RoomInput::Failed(error.to_string())),
    };
    let stay = match kind {
        Kind::Players(media) => Stay { url, token, has_topics: false, media },
        // Nothing else holds this hub, so its plan stays empty.
        Kind::Topics => Stay { url, token, has_topics: true, media: Media::new().open_room(0) },
    };
    let end = match &options.backend {
        Backend::Native => native::run(options, stay, task_end).await,
        #[cfg(feature = "sdk")]
        Backend::Sdk(_) => sdk::run(options, stay, task_end).await,
    };
    match end {
        End::Closed => None,
        End::Left(reason) => Some(RoomInput::Left(reason)),
        End::Failed(cause) => Some(RoomInput::Failed(target.blame(cause))),
    }
}

/// Whether a packet of this size may be sent. Refusing a reliable one ends the connection.
fn admit(delivery: Delivery, size: usize, reporter: &Reporter) -> Result<bool, End> {
    match delivery {
        _ if size <= MAX_PACKET_BYTES => Ok(true),
        Delivery::Unreliable => {
            reporter.count_drop();
            Ok(false)
        }
        Delivery::Reliable => Err(End::Failed(format!(
            "a packet of {size} bytes with its recipients is over LiveKit's {MAX_PACKET_BYTES}"
        ))),
    }
}

/// A player is heard through their microphone, and a scene's streamer through any audio track.
fn audio_of(identity: &str) -> Option<Audio> {
    Speaker::from_identity(identity).map(|speaker| match speaker {
        Speaker::Player(_) => Audio::Microphone,
        Speaker::Streamer(_) => Audio::AnySource,
    })
}

impl From<Overflow> for End {
    fn from(overflow: Overflow) -> Self {
        Self::Failed(overflow.to_string())
    }
}
