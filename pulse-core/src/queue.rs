//! A queue of events that an application might never drain.

use std::collections::VecDeque;

/// Past its bound it drops the oldest events and counts them, so that the loss can be reported.
#[derive(Debug)]
pub(crate) struct EventQueue<T, const CAPACITY: usize = 16_384> {
    events: VecDeque<T>,
    lost: u64,
}

impl<T, const CAPACITY: usize> Default for EventQueue<T, CAPACITY> {
    fn default() -> Self {
        Self { events: VecDeque::new(), lost: 0 }
    }
}

impl<T, const CAPACITY: usize> EventQueue<T, CAPACITY> {
    pub(crate) fn push(&mut self, event: T) {
        if self.events.len() == CAPACITY {
            self.events.pop_front();
            self.lost += 1;
        }
        self.events.push_back(event);
    }

    #[cfg(feature = "client")]
    pub(crate) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// The next event, or in its place `overflow` of how many were lost before it.
    pub(crate) fn pop(&mut self, overflow: impl FnOnce(u64) -> T) -> Option<T> {
        match std::mem::take(&mut self.lost) {
            0 => self.events.pop_front(),
            lost => Some(overflow(lost)),
        }
    }
}
