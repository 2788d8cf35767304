//! Tells a message's second copy, from the other room, from a new message.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::rooms::event::RoomKind;

/// How many messages of one kind a room may lag behind the other.
const REMEMBERED: usize = 256;

/// One peer's latest messages of one kind. Each kind has its own, so that a flood of one cannot
/// make us forget another.
#[derive(Debug, Default)]
pub(super) struct History(VecDeque<(u64, RoomKind)>);

impl History {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For messages with a timestamp, which are never rightly repeated.
    pub(super) fn is_repeat(&mut self, message: impl Hash, room: RoomKind) -> bool {
        let print = fingerprint(message);
        let is_repeat = self.0.iter().any(|(heard, _)| *heard == print);
        if !is_repeat {
            self.remember(print, room);
        }
        is_repeat
    }

    /// For messages that may rightly come again: each pairs off with one from the other room.
    pub(super) fn is_second_copy(&mut self, message: impl Hash, room: RoomKind) -> bool {
        let print = fingerprint(message);
        let twin = self.0.iter().position(|&(heard, via)| heard == print && via != room);
        match twin {
            Some(index) => drop(self.0.remove(index)),
            None => self.remember(print, room),
        }
        twin.is_some()
    }

    fn remember(&mut self, print: u64, room: RoomKind) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((print, room));
    }
}

fn fingerprint(message: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    message.hash(&mut hasher);
    hasher.finish()
}
