//! What only a follower does.

use std::ffi::c_char;
use std::sync::Arc;

use lockstep::Follower;

use super::node::{LockstepNode, NODES, Role, State, Watch, call};
use super::options::LockstepOptions;
use crate::memory::{self, Buffer, Out, text};
use crate::status::{Outcome, PulseStatus, guard};

/// Makes a follower that asks the leader at `HOST:PORT` for the seat `name`. Its time to find the
/// leader starts now. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_follower_new(
    leader: *const c_char,
    name: *const c_char,
    options: *const LockstepOptions,
    node: *mut *mut LockstepNode,
) -> PulseStatus {
    let make = || new(text(leader, "leader")?, text(name, "name")?, &memory::options(options)?);
    guard(|| NODES.create(node, make))
}

pub(super) unsafe fn new(
    leader: &str,
    name: &str,
    options: &LockstepOptions,
) -> Outcome<LockstepNode> {
    let watch = Arc::<Watch>::default();
    let follower = Follower::new(leader, options.follower_config(leader, name)?)?;
    let follower = follower.on_event(watch.reporter()).cancel_when(watch.canceller());
    let follower = options.recorder()?.into_iter().fold(follower, Follower::record);
    Ok(LockstepNode::new(Role::Follower(Box::new(follower)), watch))
}

fn join(state: &mut State) -> Outcome<u64> {
    let follower = state.role.follower()?;
    match &state.start {
        Some(start) => Ok(start.frame),
        None => Ok(state.start.insert(follower.join()?).frame),
    }
}

/// Takes a seat and waits until the cluster starts. `first_frame` may be null; it is 0 unless the
/// node is rejoining.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_follower_join(
    node: *mut LockstepNode,
    first_frame: *mut u64,
) -> PulseStatus {
    call(node, |state| join(state).map(|frame| Out::optional(first_frame).set(frame)))
}

unsafe fn copy(
    node: *mut LockstepNode,
    (buffer, capacity, size): (*mut u8, usize, *mut usize),
    bytes: fn(&State) -> Option<&[u8]>,
) -> PulseStatus {
    call(node, |state| {
        let buffer = Buffer::new(buffer, capacity, size)?;
        bytes(state).map(|bytes| buffer.fill(bytes.iter().copied())).transpose()
    })
}

/// Writes the leader's join data, or returns `PULSE_STATUS_EMPTY` before the node has joined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_follower_join_data(
    node: *mut LockstepNode,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    copy(node, (buffer, capacity, size), |state| Some(&state.start.as_ref()?.join_data))
}

/// Writes the state from which a rejoining node starts, or returns `PULSE_STATUS_EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_follower_snapshot(
    node: *mut LockstepNode,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    copy(node, (buffer, capacity, size), |state| state.start.as_ref()?.snapshot.as_deref())
}

/// Waits for the next frame, and joins first if need be. `number` may be null. It returns
/// `PULSE_STATUS_FINISHED` when the show is over, and `PULSE_STATUS_TOOK_OVER` when this node has
/// become the leader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_follower_begin_frame(
    node: *mut LockstepNode,
    number: *mut u64,
) -> PulseStatus {
    call(node, |state| {
        // A show that ended before it began is told apart from a failure below.
        if let Err(failure) = join(state)
            && failure.status != PulseStatus::Stopped
        {
            return Err(failure);
        }
        if let Some(frame) = state.role.follower()?.begin_frame()? {
            frame.payload.clone_into(&mut state.payload);
            Out::optional(number).set(frame.number);
            return Ok(PulseStatus::Ok);
        }
        if let Role::Follower(follower) = state.role.take()
            && let Some(leader) = follower.into_leader()
        {
            state.role = Role::Leader(Box::new(leader));
            return Ok(PulseStatus::TookOver);
        }
        Ok(PulseStatus::Finished)
    })
}

/// Writes the bytes with which the leader opened the latest frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_follower_payload(
    node: *mut LockstepNode,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    copy(node, (buffer, capacity, size), |state| Some(&state.payload))
}
