//! The one queue through which all of a driver's connections reach the application.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pulse_core::rooms::io::{ConnectionId, RoomInput};
use tokio::sync::{Notify, OwnedSemaphorePermit};

pub(crate) type Waker = Box<dyn Fn() + Send + Sync>;

/// Tells a connection from an earlier one that had the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) id: ConnectionId,
    pub(crate) serial: u64,
}

pub(crate) struct QueuedInput {
    pub(crate) origin: Origin,
    pub(crate) input: RoomInput,
    /// Its share of the connection's budget. The last input of a connection needs none.
    pub(crate) share: Option<OwnedSemaphorePermit>,
}

#[derive(Default)]
struct State {
    inputs: VecDeque<QueuedInput>,
    running: usize,
}

/// Can be waited on by a thread and by a task alike.
pub(crate) struct Inbox {
    state: Mutex<State>,
    for_threads: Condvar,
    for_tasks: Notify,
    waker: Option<Waker>,
    dropped: AtomicU64,
}

impl Inbox {
    pub(crate) fn new(waker: Option<Waker>) -> Self {
        Self {
            state: Mutex::default(),
            for_threads: Condvar::new(),
            for_tasks: Notify::new(),
            waker,
            dropped: AtomicU64::new(0),
        }
    }

    pub(crate) fn push(&self, queued: QueuedInput) {
        let mut state = self.lock();
        state.inputs.push_back(queued);
        let is_first = state.inputs.len() == 1;
        drop(state);
        if is_first {
            self.notify();
            self.wake();
        }
    }

    /// Calls the waker if anything is left, as it would otherwise wait for an empty queue.
    pub(crate) fn wake_if_pending(&self) {
        if !self.lock().inputs.is_empty() {
            self.wake();
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.lock().inputs.len()
    }

    pub(crate) fn pop(&self) -> Option<QueuedInput> {
        self.lock().inputs.pop_front()
    }

    pub(crate) fn task_started(&self) {
        self.lock().running += 1;
    }

    pub(crate) fn task_ended(&self) {
        self.lock().running -= 1;
        self.notify();
    }

    pub(crate) fn count_drop(&self) {
        self.dropped.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Blocks until `goal` is reached or the time is up, and says whether it was reached.
    pub(crate) fn block_until(&self, goal: Goal, timeout: Duration) -> bool {
        let waited = self.for_threads.wait_timeout_while(self.lock(), timeout, |s| !goal.holds(s));
        goal.holds(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    pub(crate) async fn until(&self, goal: Goal) {
        loop {
            let changed = self.for_tasks.notified();
            if goal.holds(&self.lock()) {
                return;
            }
            changed.await;
        }
    }

    fn wake(&self) {
        self.waker.iter().for_each(|wake| wake());
    }

    fn notify(&self) {
        self.for_threads.notify_all();
        self.for_tasks.notify_waiters();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Goal {
    InputWaiting,
    TasksEnded,
}

impl Goal {
    fn holds(self, state: &State) -> bool {
        match self {
            Self::InputWaiting => !state.inputs.is_empty(),
            Self::TasksEnded => state.running == 0,
        }
    }
}
