//! What the visibility machine reports.

use std::collections::VecDeque;
use std::fmt;

use super::Scenes;
use super::crdt::Entity;
use crate::Address;

/// A change in who is where. A scene that stops or reloads takes its players along silently.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SceneEvent {
    /// [`Scenes::current`] is another, so the scene room must follow.
    #[non_exhaustive]
    CurrentChanged {
        /// The scene that the host now stands in, if any.
        scene: Option<String>,
    },
    /// A remote player became visible to a scene.
    #[non_exhaustive]
    Entered {
        /// The scene's id.
        scene: String,
        /// The player.
        address: Address,
        /// The player's entity in that scene.
        entity: Entity,
    },
    /// A remote player is no longer visible to a scene.
    #[non_exhaustive]
    Left {
        /// The scene's id.
        scene: String,
        /// The player.
        address: Address,
    },
    /// A scene has run out of entities. It is not reported again until nobody waits.
    #[non_exhaustive]
    Overflow {
        /// The scene's id.
        scene: String,
        /// The first player who has to wait.
        address: Address,
    },
}

/// Whether a scene sees a player, and if not, why. It prints as a phrase for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Presence {
    /// The scene sees the player as this entity.
    Present(Entity),
    /// No scene of that id is running.
    NotRunning,
    /// No position has been reported for the player.
    NoPosition,
    /// The player is not on the scene's parcels.
    Outside,
    /// The player is inside, but the host is not.
    NotCurrent,
    /// The player's profile has not arrived.
    NoProfile,
    /// All the scene's entities for players are taken.
    Waiting,
}

impl fmt::Display for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Present(_) => "in the scene",
            Self::NotRunning => "the scene is not running",
            Self::NoPosition => "their position is not known yet",
            Self::Outside => "they are outside the scene",
            Self::NotCurrent => "the host is not in the scene",
            Self::NoProfile => "their profile is not known yet",
            Self::Waiting => "the scene is full",
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Events {
    queue: VecDeque<SceneEvent>,
    pub(super) dropped: u64,
}

impl Events {
    pub(super) fn push(&mut self, event: SceneEvent) {
        if self.queue.len() == Scenes::MAX_EVENTS {
            self.queue.pop_front();
            self.dropped += 1;
        }
        self.queue.push_back(event);
    }

    pub(super) fn pop(&mut self) -> Option<SceneEvent> {
        self.queue.pop_front()
    }
}
