//! What a node has to tell its operator.

use std::collections::VecDeque;
use std::ffi::c_char;
use std::sync::{Mutex, PoisonError};

use lockstep::Event;

use super::node::{LockstepNode, NODES};
use crate::handle::lock;
use crate::memory::{Buffer, Out};
use crate::status::{PulseStatus, guard};

/// What happened in a cluster. None of these needs an answer.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockstepEventKind {
    /// Something that has no kind of its own.
    Other = 0,
    /// A follower took its seat.
    Joined = 1,
    /// The leader turned a caller away.
    Refused = 2,
    /// A node is overdue, and the wait goes on.
    Stalled = 3,
    /// Some nodes' state hashes differ.
    Desynced = 4,
    /// A follower is gone, and the cluster goes on.
    Dropped = 5,
    /// The recording was given up.
    RecordingFailed = 6,
    /// Older events were discarded because nobody polled them.
    Overflowed = 7,
    /// The leader is gone, and this node turns to the standby.
    LeaderLost = 8,
    /// The standby has taken over.
    Resumed = 9,
}

#[derive(Default)]
pub(super) struct Events(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    discarded: u64,
}

impl Events {
    const MAX: usize = 256;

    pub(super) fn push(&self, event: &Event) {
        let mut queue = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if queue.events.len() == Self::MAX {
            queue.events.pop_front();
            queue.discarded += 1;
        }
        queue.events.push_back(event.clone());
    }
}

fn kind_of(event: &Event) -> LockstepEventKind {
    match event {
        Event::Joined { .. } => LockstepEventKind::Joined,
        Event::Refused { .. } => LockstepEventKind::Refused,
        Event::Stalled(_) => LockstepEventKind::Stalled,
        Event::Desynced(_) => LockstepEventKind::Desynced,
        Event::Dropped(_) => LockstepEventKind::Dropped,
        Event::RecordingFailed(_) => LockstepEventKind::RecordingFailed,
        Event::Overflowed(_) => LockstepEventKind::Overflowed,
        Event::LeaderLost { .. } => LockstepEventKind::LeaderLost,
        Event::Resumed { .. } => LockstepEventKind::Resumed,
        _ => LockstepEventKind::Other,
    }
}

/// Takes the next event as a kind and a sentence, or returns `PULSE_STATUS_EMPTY`. Another thread
/// may call it while the node waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_node_poll_event(
    node: *mut LockstepNode,
    kind: *mut LockstepEventKind,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    guard(|| {
        let node = NODES.get(node)?;
        let (kind, buffer) = (Out::optional(kind), Buffer::for_text(buffer, capacity, size)?);
        let mut queue = lock(&node.watch.events.0)?;
        let overflow = (queue.discarded > 0).then(|| Event::Overflowed(queue.discarded));
        let Some(event) = overflow.as_ref().or(queue.events.front()) else { return Ok(None) };
        buffer.fill_text(&event.to_string())?;
        kind.set(kind_of(event));
        if std::mem::take(&mut queue.discarded) == 0 {
            queue.events.pop_front();
        }
        Ok(Some(()))
    })
}
