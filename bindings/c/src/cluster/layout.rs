//! The file that describes a rig.

use std::ffi::c_char;

use lockstep::LEADER_NAME;
use lockstep::layout::{Eye, Layout, LayoutError, Viewport, Window};

use super::bundle::LockstepPose;
use super::projection::LockstepWall;
use crate::PulseVector;
use crate::handle::Table;
use crate::memory::{self, Buffer, Out, read};
use crate::status::{Failure, Outcome, PulseStatus, guard};

pub(crate) static LAYOUTS: Table<LockstepLayout> = Table::new("layout");

/// A checked rig. Its coordinates are right-handed metres with +Y up.
pub struct LockstepLayout(pub(super) Layout);

/// What a layout says of the whole rig.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepLayoutInfo {
    /// A hash of what the file means.
    hash: u64,
    /// Where the viewer's head is when nothing tracks it.
    head: PulseVector,
    /// How many followers it has.
    node_count: u32,
    /// The port that the leader listens on.
    leader_port: u32,
    /// The index of the follower that takes over if the leader dies, or -1.
    standby: i32,
}

/// Which eye a picture is for.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum LockstepEye {
    /// Between the eyes, for a rig without stereo.
    Mono = 0,
    /// The left eye.
    Left = 1,
    /// The right eye.
    Right = 2,
}

/// A window for the application to open.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepWindow {
    /// 1 if the layout gives `x` and `y`.
    has_position: u32,
    /// Its left edge on the desktop, in pixels.
    x: i32,
    /// Its top edge on the desktop, in pixels.
    y: i32,
    /// Its width in pixels, or 0 if the layout does not say.
    width: u32,
    /// Its height in pixels, or 0.
    height: u32,
    /// Its monitor, counting from 0, or -1.
    monitor: i32,
    /// 1 if it takes over its monitor.
    is_fullscreen: u32,
}

/// One wall, as one eye sees it, in a part of a window.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepViewport {
    /// The wall.
    wall: LockstepWall,
    /// The eye.
    eye: LockstepEye,
    /// The index of its window.
    window: u32,
    /// Its left edge, as a fraction of the window.
    left: f32,
    /// Its top edge, as a fraction of the window from the top.
    top: f32,
    /// Its width, as a fraction of the window.
    width: f32,
    /// Its height, as a fraction of the window.
    height: f32,
}

impl From<LayoutError> for Failure {
    fn from(error: LayoutError) -> Self {
        if matches!(error, LayoutError::Io(_)) { Self::system(error) } else { Self::invalid(error) }
    }
}

fn call<T: Into<PulseStatus>>(
    handle: *const LockstepLayout,
    body: impl FnOnce(&Layout) -> Outcome<T>,
) -> PulseStatus {
    guard(|| body(&LAYOUTS.get(handle)?.0))
}

/// `None` for the leader.
unsafe fn follower_name<'a>(node: *const c_char) -> Outcome<Option<&'a str>> {
    Ok(Some(memory::text(node, "node")?).filter(|&name| name != LEADER_NAME))
}

unsafe fn windows_of(layout: &Layout, node: *const c_char) -> Outcome<&[Window]> {
    match follower_name(node)? {
        Some(name) => Ok(layout.node(name)?.windows()),
        None => Ok(layout.leader_windows()),
    }
}

/// Each viewport, with the index of its window.
fn viewports_of(windows: &[Window]) -> impl Iterator<Item = (u32, &Viewport)> {
    (0..).zip(windows).flat_map(|(index, it)| it.viewports().iter().map(move |view| (index, view)))
}

/// Reads and checks a layout file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_load(
    path: *const c_char,
    layout: *mut *mut LockstepLayout,
) -> PulseStatus {
    let load = || Ok(LockstepLayout(Layout::load(memory::text(path, "path")?)?));
    guard(|| LAYOUTS.create(layout, load))
}

/// Checks the text of a layout file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_parse(
    text: *const c_char,
    layout: *mut *mut LockstepLayout,
) -> PulseStatus {
    guard(|| LAYOUTS.create(layout, || Ok(LockstepLayout(memory::text(text, "text")?.parse()?))))
}

/// Frees a layout. Nodes that were made with it do not need it.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_layout_free(layout: *mut LockstepLayout) -> PulseStatus {
    guard(|| LAYOUTS.free(layout))
}

/// Writes what the layout says of the whole rig.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_info(
    layout: *const LockstepLayout,
    info: *mut LockstepLayoutInfo,
) -> PulseStatus {
    call(layout, |layout| {
        let standby = layout.nodes().iter().position(|it| Some(it.name()) == layout.standby());
        Out::new(info, "info")?.set(LockstepLayoutInfo {
            hash: layout.hash(),
            head: layout.head().into(),
            node_count: layout.nodes().len() as u32,
            leader_port: layout.leader_port().into(),
            standby: standby.map_or(-1, |index| index as i32),
        });
        Ok(())
    })
}

/// Writes the name of the follower with this index, or returns `PULSE_STATUS_EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_node_name(
    layout: *const LockstepLayout,
    index: u32,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    call(layout, |layout| {
        let buffer = Buffer::for_text(buffer, capacity, size)?;
        layout.nodes().get(index as usize).map(|node| buffer.fill_text(node.name())).transpose()
    })
}

/// Writes a node's machine, or returns `PULSE_STATUS_EMPTY` if the layout does not say. Here and
/// below, `node` is a follower's name, or `leader`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_host(
    layout: *const LockstepLayout,
    node: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    call(layout, |layout| {
        let buffer = Buffer::for_text(buffer, capacity, size)?;
        let host = match follower_name(node)? {
            Some(name) => layout.node(name)?.host(),
            None => layout.leader_host(),
        };
        host.map(|host| buffer.fill_text(host)).transpose()
    })
}

/// Fills `windows` with a node's windows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_windows(
    layout: *const LockstepLayout,
    node: *const c_char,
    windows: *mut LockstepWindow,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    call(layout, |layout| {
        Buffer::new(windows, capacity, count)?.fill(windows_of(layout, node)?.iter().map(
            |window| {
                let [x, y] = window.position().unwrap_or_default();
                let [width, height] = window.size().unwrap_or_default();
                LockstepWindow {
                    has_position: window.position().is_some().into(),
                    x,
                    y,
                    width,
                    height,
                    monitor: window.monitor().map_or(-1, u32::cast_signed),
                    is_fullscreen: window.is_fullscreen().into(),
                }
            },
        ))
    })
}

/// Fills `viewports` with all that a node draws.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_viewports(
    layout: *const LockstepLayout,
    node: *const c_char,
    viewports: *mut LockstepViewport,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    call(layout, |layout| {
        let all: Vec<_> = viewports_of(windows_of(layout, node)?).collect();
        Buffer::new(viewports, capacity, count)?.fill(all.into_iter().map(|(window, viewport)| {
            let [left, top, width, height] = viewport.area();
            let eye = match viewport.eye() {
                Eye::Left => LockstepEye::Left,
                Eye::Right => LockstepEye::Right,
                _ => LockstepEye::Mono,
            };
            LockstepViewport { wall: viewport.wall().into(), eye, window, left, top, width, height }
        }))
    })
}

/// Writes where the eye of a node's viewport is, for a head at `head`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_layout_eye_position(
    layout: *const LockstepLayout,
    node: *const c_char,
    viewport: u32,
    head: *const LockstepPose,
    eye: *mut PulseVector,
) -> PulseStatus {
    call(layout, |layout| {
        let found = viewports_of(windows_of(layout, node)?).nth(viewport as usize);
        let missing = || Failure::invalid(format!("the node has no viewport {viewport}"));
        let (_, viewport) = found.ok_or_else(missing)?;
        Out::new(eye, "eye")?.set(viewport.eye_position(&read(head, "head")?.into()).into());
        Ok(())
    })
}
