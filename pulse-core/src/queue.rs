//! A queue of events that an application might never drain.

use std::collections::VecDeque;

/// Past its bound it drops the oldest events and counts them, so that the loss can be reported.
#[derive(Debug)]
pub(crate) struct EventQueue<T> {
    events: VecDeque<T>,
    lost: u64,
}

pub(crate) const MAX_EVENTS: usize = 16_384;

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        Self { events: VecDeque::new(), lost: 0 }
    }
}

impl<T> EventQueue<T> {
    pub(crate) fn push(&mut self, event: T) {
        if self.events.len() == MAX_EVENTS {
            self.events.pop_front();
            self.lost += 1;
        }
        self.events.push_back(event);
    }

    /// The next event, or in its place `overflow` of how many were lost before it.
    pub(crate) fn pop(&mut self, overflow: impl FnOnce(u64) -> T) -> Option<T> {
        match std::mem::take(&mut self.lost) {
            0 => self.events.pop_front(),
            lost => Some(overflow(lost)),
        }
    }
}
