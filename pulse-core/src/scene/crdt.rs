//! The messages that a client and a scene exchange, and the state they build.
//!
//! ```
//! use pulse_core::scene::crdt::{Entity, Message, State};
//!
//! let (entity, mut batch) = (Entity::new(512, 0), Vec::new());
//! Message::Put { entity, component: 7, timestamp: 2, data: b"new" }.encode(&mut batch);
//! Message::Put { entity, component: 7, timestamp: 1, data: b"old" }.encode(&mut batch);
//!
//! let mut state = State::default();
//! state.apply(&batch)?;
//! assert_eq!(state.get(entity, 7), Some(&b"new"[..]));
//! # Ok::<(), pulse_core::scene::crdt::CrdtError>(())
//! ```

mod message;
mod state;

pub use message::{Message, decode};
pub use state::State;

/// An entity id: a number, and a version that rises when the number is used anew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entity(u32);

impl Entity {
    /// The scene's root, which carries the realm's information.
    pub const ROOT: Self = Self(0);
    /// The local player.
    pub const HOST: Self = Self(1);

    /// The entity with this number and version.
    pub const fn new(number: u16, version: u16) -> Self {
        Self(number as u32 | (version as u32) << 16)
    }

    /// Remote players have 32 to 255; a scene's own entities start at 512.
    pub const fn number(self) -> u16 {
        self.0 as u16
    }

    /// How often the number has been reused, wrapping.
    pub const fn version(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

impl From<u32> for Entity {
    fn from(id: u32) -> Self {
        Self(id)
    }
}

impl From<Entity> for u32 {
    fn from(entity: Entity) -> Self {
        entity.0
    }
}

/// Why bytes were refused. `at` is where the message starts in its batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum CrdtError {
    /// The batch ends inside a message.
    #[error("the CRDT message at byte {at} is cut off")]
    #[non_exhaustive]
    CutOff { at: usize },
    /// A message's length is below its fixed part, or disagrees with its body.
    #[error("the CRDT message at byte {at} cannot be {length} bytes long")]
    #[non_exhaustive]
    BadLength { at: usize, length: u32 },
    /// A message is longer than [`Message::MAX_BYTES`].
    #[error("the CRDT message at byte {at} has {length} bytes; the most is {}", Message::MAX_BYTES)]
    #[non_exhaustive]
    Oversize { at: usize, length: u32 },
    /// A message is of none of the seven types.
    #[error("the CRDT message at byte {at} has the unknown type {kind}")]
    #[non_exhaustive]
    UnknownType { at: usize, kind: u32 },
    /// A component's data is not of its type.
    #[error("the data is not a valid component {component}")]
    #[non_exhaustive]
    BadComponent { component: u32 },
    /// The batch could take the state past [`State::MAX_BYTES`].
    #[error("the CRDT state would exceed {} bytes", State::MAX_BYTES)]
    StateFull,
}
