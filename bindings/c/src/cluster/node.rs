//! One handle for a leader and a follower, since a standby turns from one into the other.

use std::ffi::c_char;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use lockstep::layout::listening_ip;
use lockstep::{Error, Follower, LEADER_NAME, Leader, Report, Start};

use super::events::Events;
use super::layout::LAYOUTS;
use super::options::{LockstepOptions, given, timeout};
use super::{follower, leader};
use crate::handle::{Table, lock};
use crate::memory::{self, read_optional, text};
use crate::status::{Failure, Outcome, PulseStatus, guard};

pub(crate) static NODES: Table<LockstepNode> =
    Table::interruptible("node", |node| node.watch.is_freed.store(true, Ordering::Relaxed));

/// A leader or a follower. It has no thread: it talks to the network only inside its calls, which
/// block.
pub struct LockstepNode {
    pub(super) state: Mutex<State>,
    pub(super) watch: Arc<Watch>,
}

pub(super) struct State {
    pub(super) role: Role,
    /// A follower's, once it has joined.
    pub(super) start: Option<Start>,
    /// A follower's latest.
    pub(super) payload: Vec<u8>,
    wait_limit: Option<Duration>,
}

pub(super) enum Role {
    Leader(Box<Leader>),
    Follower(Box<Follower>),
    /// With a leader's last report, if it finished.
    Ended(Option<Report>),
}

/// What other threads may reach while a call is waiting.
#[derive(Default)]
pub(super) struct Watch {
    pub(super) events: Events,
    is_cancelled: AtomicBool,
    is_freed: AtomicBool,
    deadline: Mutex<Option<Instant>>,
}

impl Watch {
    /// For a node's `cancel_when`.
    pub(super) fn canceller(self: &Arc<Self>) -> impl FnMut() -> bool + Send + use<> {
        let watch = Arc::clone(self);
        move || {
            let deadline = *watch.deadline.lock().unwrap_or_else(PoisonError::into_inner);
            watch.is_cancelled.swap(false, Ordering::Relaxed)
                || watch.is_freed.load(Ordering::Relaxed)
                || deadline.is_some_and(|deadline| Instant::now() >= deadline)
        }
    }

    /// For a node's `on_event`.
    pub(super) fn reporter(self: &Arc<Self>) -> impl FnMut(&lockstep::Event) + Send + use<> {
        let watch = Arc::clone(self);
        move |event| watch.events.push(event)
    }
}

impl LockstepNode {
    pub(super) fn new(role: Role, watch: Arc<Watch>) -> Self {
        let state = State { role, start: None, payload: Vec::new(), wait_limit: None };
        Self { state: Mutex::new(state), watch }
    }
}

impl Role {
    pub(super) fn leader(&mut self) -> Outcome<&mut Leader> {
        match self {
            Self::Leader(leader) => Ok(leader),
            other => Err(other.unsuited()),
        }
    }

    pub(super) fn follower(&mut self) -> Outcome<&mut Follower> {
        match self {
            Self::Follower(follower) => Ok(follower),
            other => Err(other.unsuited()),
        }
    }

    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Ended(None))
    }

    fn unsuited(&self) -> Failure {
        let cause = match self {
            Self::Leader(_) => "this node is a leader",
            Self::Follower(_) => "this node is a follower",
            Self::Ended(_) => "this node has left the cluster",
        };
        Failure::new(PulseStatus::WrongState, cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Stopped(_) => Self::new(PulseStatus::Stopped, error),
            Error::Cancelled(_) => Self::new(PulseStatus::Cancelled, error),
            Error::Io(error) => error.into(),
            _ => Self::invalid(error),
        }
    }
}

/// The body of an exported function on a node.
pub(super) fn call<T: Into<PulseStatus>>(
    handle: *mut LockstepNode,
    body: impl FnOnce(&mut State) -> Outcome<T>,
) -> PulseStatus {
    guard(|| {
        let node = NODES.get(handle)?;
        let mut state = lock(&node.state)?;
        *lock(&node.watch.deadline)? = state.wait_limit.map(|limit| Instant::now() + limit);
        body(&mut state)
    })
}

/// Leads or follows as the layout in `options` says, so that one program serves every machine of a
/// rig. `name` is a follower's, or `leader`. `leader` is `HOST:PORT`, or null for the layout's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_node_new(
    name: *const c_char,
    leader: *const c_char,
    options: *const LockstepOptions,
    node: *mut *mut LockstepNode,
) -> PulseStatus {
    guard(|| {
        NODES.create(node, || {
            let (name, options) = (text(name, "name")?, memory::options(options)?);
            let layout = &LAYOUTS.get(options.layout)?.0;
            let leader = given(leader, "leader")?
                .map_or_else(|| layout.leader_address(layout.leader_port()), String::from);
            if name != LEADER_NAME {
                return follower::new(&leader, name, &options);
            }
            let port = leader.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
            let port = port.ok_or_else(|| Failure::invalid("`leader` is not HOST:PORT"))?;
            leader::new(Some(&SocketAddr::new(listening_ip(&leader), port).to_string()), &options)
        })
    })
}

/// Waits until every node has drawn the frame, if the swap barrier is on. Call it just before
/// presenting.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_node_swap_barrier(node: *mut LockstepNode) -> PulseStatus {
    call(node, |state| match &mut state.role {
        Role::Leader(leader) => Ok(leader.swap_barrier()?),
        other => Ok(other.follower()?.swap_barrier()?),
    })
}

/// Ends the frame. A leader waits for every follower, and compares their hashes with its own.
/// `state_hash` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_node_end_frame(
    node: *mut LockstepNode,
    state_hash: *const u64,
) -> PulseStatus {
    call(node, |state| match &mut state.role {
        Role::Leader(leader) => Ok(leader.end_frame(read_optional(state_hash))?),
        other => Ok(other.follower()?.end_frame(read_optional(state_hash))?),
    })
}

/// Tells the cluster not to count the next span as a stall, as before a level load.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_node_announce_long_frame(
    node: *mut LockstepNode,
    span_ms: u32,
) -> PulseStatus {
    let span = Duration::from_millis(span_ms.into());
    call(node, |state| match &mut state.role {
        Role::Leader(leader) => Ok(leader.announce_long_frame(span)?),
        other => Ok(other.follower()?.announce_long_frame(span)?),
    })
}

/// Makes each later call return `PULSE_STATUS_CANCELLED` once it has waited this long, or never for
/// 0. The limit is looked at ten times a second. It keeps an editor alive while a cluster gathers.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_node_set_wait_limit(
    node: *mut LockstepNode,
    limit_ms: u32,
) -> PulseStatus {
    call(node, |state| {
        state.wait_limit = timeout(limit_ms);
        Ok(())
    })
}

/// Ends the node's present wait, or else its next, with `PULSE_STATUS_CANCELLED`. Call it from
/// another thread.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_node_cancel(node: *mut LockstepNode) -> PulseStatus {
    guard(|| NODES.get(node).map(|node| node.watch.is_cancelled.store(true, Ordering::Relaxed)))
}

/// Leaves the cluster as a failure, with a message for every node's operator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_node_quit(
    node: *mut LockstepNode,
    message: *const c_char,
) -> PulseStatus {
    call(node, |state| {
        let message = text(message, "message")?;
        match state.role.take() {
            Role::Leader(leader) => leader.quit(message),
            Role::Follower(follower) => follower.quit(message),
            ended => state.role = ended,
        }
        Ok(())
    })
}

/// Leaves the cluster, and ends a wait on another thread. A leader that has not finished stops the
/// cluster as a failure.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_node_free(node: *mut LockstepNode) -> PulseStatus {
    guard(|| NODES.free(node))
}
