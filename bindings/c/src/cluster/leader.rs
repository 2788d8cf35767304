//! What only a leader does.

use std::ffi::c_char;
use std::sync::Arc;

use lockstep::{Leader, Percentiles, Report};

use super::node::{LockstepNode, NODES, Role, Watch, call};
use super::options::LockstepOptions;
use crate::memory::{self, Buffer, Out, optional_text, slice};
use crate::status::{Outcome, PulseStatus, guard};

/// A distribution of spans, in microseconds.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepPercentiles {
    /// The median.
    p50_us: f32,
    /// The 99th percentile.
    p99_us: f32,
    /// The longest.
    max_us: f32,
}

/// One node's run so far, as the leader saw it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepNodeReport {
    /// Its name, with a zero byte after it.
    name: [c_char; 72],
    /// The frames that it took part in.
    frames: u64,
    /// The hash that it gave for the last of them, or 0.
    state_hash: u64,
    /// The first frame after which its state differed, or -1.
    desynced_at: i64,
    /// How often it was the last follower to finish drawing.
    came_last: u64,
    /// Time per frame spent waiting for other nodes.
    wait: LockstepPercentiles,
    /// Time per frame spent drawing and presenting.
    work: LockstepPercentiles,
    /// From the opening of a frame until the leader had its report.
    round_trip: LockstepPercentiles,
}

impl From<Percentiles> for LockstepPercentiles {
    fn from(spans: Percentiles) -> Self {
        let [p50_us, p99_us, max_us] =
            [spans.p50, spans.p99, spans.max].map(|span| span.as_secs_f32() * 1e6);
        Self { p50_us, p99_us, max_us }
    }
}

/// Listens on `HOST:PORT`, and returns without waiting for anyone. With a null address the leader
/// runs alone, without a socket. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_leader_new(
    address: *const c_char,
    options: *const LockstepOptions,
    node: *mut *mut LockstepNode,
) -> PulseStatus {
    let make = || new(optional_text(address, "address")?, &memory::options(options)?);
    guard(|| NODES.create(node, make))
}

pub(super) unsafe fn new(
    address: Option<&str>,
    options: &LockstepOptions,
) -> Outcome<LockstepNode> {
    let leader = match address {
        Some(address) => Leader::bind(address, options.leader_config()?)?,
        None => Leader::solo(options.leader_config()?)?,
    };
    let watch = Arc::<Watch>::default();
    let leader = leader.on_event(watch.reporter()).cancel_when(watch.canceller());
    let leader = options.recorder()?.into_iter().fold(leader, Leader::record);
    Ok(LockstepNode::new(Role::Leader(Box::new(leader)), watch))
}

/// Writes the port that followers connect to, or returns `PULSE_STATUS_EMPTY` for a leader alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_leader_port(
    node: *mut LockstepNode,
    port: *mut u16,
) -> PulseStatus {
    call(node, |state| {
        let out = Out::new(port, "port")?;
        Ok(state.role.leader()?.local_addr().map(|address| out.set(address.port())))
    })
}

/// Waits until a frame can begin: at first, until every follower has joined.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_leader_wait_for_followers(node: *mut LockstepNode) -> PulseStatus {
    call(node, |state| Ok(state.role.leader()?.wait_for_followers()?))
}

/// Opens a frame by sending `payload` to every follower. `number` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_leader_begin_frame(
    node: *mut LockstepNode,
    payload: *const u8,
    size: usize,
    number: *mut u64,
) -> PulseStatus {
    call(node, |state| {
        let opened = state.role.leader()?.begin_frame(slice(payload, size, "payload")?)?;
        Out::optional(number).set(opened);
        Ok(())
    })
}

/// Writes whether a follower is waiting to rejoin. Ask between frames.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_leader_needs_snapshot(
    node: *mut LockstepNode,
    needs: *mut bool,
) -> PulseStatus {
    call(node, |state| {
        Out::new(needs, "needs")?.set(state.role.leader()?.needs_snapshot());
        Ok(())
    })
}

/// Lets the waiting followers back in, with the application's state as the last frame left it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_leader_supply_snapshot(
    node: *mut LockstepNode,
    snapshot: *const u8,
    size: usize,
) -> PulseStatus {
    call(node, |state| {
        Ok(state.role.leader()?.supply_snapshot(slice(snapshot, size, "snapshot")?)?)
    })
}

/// Ends the show, within half a second. The report can still be read.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_leader_finish(node: *mut LockstepNode) -> PulseStatus {
    call(node, |state| {
        state.role.leader()?;
        if let Role::Leader(leader) = state.role.take() {
            state.role = Role::Ended(Some(leader.finish()));
        }
        Ok(())
    })
}

/// Fills `nodes` with the leader's own report, and then each follower's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_leader_report(
    node: *mut LockstepNode,
    nodes: *mut LockstepNodeReport,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    call(node, |state| {
        let buffer = Buffer::new(nodes, capacity, count)?;
        match &mut state.role {
            Role::Ended(Some(report)) => write_report(report, buffer),
            other => write_report(&other.leader()?.report(), buffer),
        }
    })
}

fn write_report(report: &Report, buffer: Buffer<'_, LockstepNodeReport>) -> Outcome {
    buffer.fill(report.nodes.iter().map(|node| {
        let mut desyncs = report.desyncs.iter();
        let desync = desyncs.find(|it| it.nodes.iter().any(|(name, _)| *name == node.name));
        let letter = |index| node.name.as_bytes().get(index).map_or(0, |&byte| byte as c_char);
        LockstepNodeReport {
            name: std::array::from_fn(letter),
            frames: node.frames,
            state_hash: node.state_hash.unwrap_or(0),
            desynced_at: desync.map_or(-1, |desync| desync.frame.cast_signed()),
            came_last: node.came_last,
            wait: node.wait.into(),
            work: node.work.into(),
            round_trip: node.round_trip.into(),
        }
    }))
}
