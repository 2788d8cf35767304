//! What a decoder reports.

use std::time::Duration;

use crate::rooms::rfc4::Movement;
use crate::{Address, AvatarState, Emote};

/// Something that happened to a subject in our realm.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DecoderEvent {
    /// A wallet came into view. Its pose, profile version and emote follow.
    Joined(Address),
    /// A wallet went out of view, or the link ended.
    Left(Address),
    /// A subject's state changed.
    Moved(Update),
    /// A subject began an emote, which replaces any other.
    EmoteStarted(Address, Emote),
    /// A subject's emote ended.
    EmoteStopped(Address),
    /// A subject's profile version is known, or has changed.
    ProfileVersion(Address, u32),
}

/// A subject's newest state.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Update {
    /// Whose.
    pub wallet: Address,
    /// The state in world units.
    pub state: AvatarState,
    /// Milliseconds since the server started, when the state was true. It wraps after 49 days.
    pub tick: u32,
    /// The weightiest of the messages that were folded into this update.
    pub cause: Cause,
    /// False between a lost delta and its repair, when some fields may be out of date.
    pub is_exact: bool,
    /// Whether an emote is playing.
    pub is_emoting: bool,
    /// The server's number for the wallet, by which a table can find it without a search.
    pub(crate) subject_id: u32,
    /// Whether x, and whether z, was rounded up to the edge that belongs to the next parcel.
    pub(crate) is_on_far_edge: [bool; 2],
}

impl Update {
    /// Metres by which a position on a parcel's far edge is moved back inside it.
    pub(crate) const EDGE_MARGIN: f32 = 0.001;

    /// Moves a position that rounding put in the next parcel back into the sender's own.
    #[inline]
    pub(crate) fn keep_in_parcel(&mut self) {
        for (axis, is_on_edge) in [0, 2].into_iter().zip(self.is_on_far_edge) {
            if is_on_edge {
                self.state.position[axis] -= Self::EDGE_MARGIN;
            }
        }
    }

    /// The same as rfc4 movement, for an engine whose avatars already take that. Its timestamp is
    /// the server's tick, which cannot be compared with the timestamps of room movement.
    pub fn to_movement(&self) -> Movement {
        Movement {
            is_instant: self.cause >= Cause::Emote,
            is_emoting: self.is_emoting,
            ..Movement::new(Duration::from_millis(self.tick.into()), self.state)
        }
    }
}

/// What kind of message changed a state, from the least weighty to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// A delta. Only its tick is fresh enough to estimate the server's clock from.
    Delta,
    /// A whole state: the answer to a resync, or the end of an emote.
    Repair,
    /// The start of an emote.
    Emote,
    /// A teleport.
    Teleport,
    /// The subject came into view, or reconnected under another id.
    Join,
}

/// Why a message was skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The bytes are not protobuf.
    #[error("the bytes are not a Pulse server message")]
    Malformed,
    /// The message is empty, or of a kind that a later protocol added.
    #[error("the message is of an unknown kind")]
    UnknownKind,
    /// A field is missing, unreadable or too long.
    #[error("the message's {0} is missing, malformed or too long")]
    BadField(&'static str),
    /// [`Decoder::MAX_SUBJECTS`](super::Decoder::MAX_SUBJECTS) are already held.
    #[error("the server announced more subjects than a decoder holds")]
    TooManySubjects,
    /// Events have piled up unread. Drain them and offer the message again.
    #[error("too many unread events; drain poll_event")]
    Backlog,
}

/// What a decoder has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DecoderStats {
    /// Deltas received.
    pub deltas: u64,
    /// Deltas that were no newer than the state held.
    pub stale: u64,
    /// Times that a delta revealed a loss.
    pub gaps: u64,
    /// Resync requests sent.
    pub resyncs: u64,
    /// Messages about an id that had not joined.
    pub for_unknown_subjects: u64,
    /// Messages that could not be used.
    pub skipped: u64,
}

/// An entry of the event queue. Movement is only a reference, read when it is polled.
#[derive(Debug)]
pub(super) enum Queued {
    Moved { id: u32, showing: u64 },
    Event(Box<DecoderEvent>),
}

impl From<DecoderEvent> for Queued {
    fn from(event: DecoderEvent) -> Self {
        Self::Event(Box::new(event))
    }
}
