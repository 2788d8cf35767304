//! The picture on a wall, as seen by an eye in front of it.

use lockstep::projection::{DepthRange, GeometryError, Wall};

use crate::PulseVector;
use crate::memory::{Out, read};
use crate::status::{Failure, PulseStatus, choose, guard};

/// A flat, rectangular screen. Its corners are named as the viewer sees its picture.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepWall {
    lower_left: PulseVector,
    lower_right: PulseVector,
    upper_left: PulseVector,
}

/// The depths of the near and far planes after the perspective divide.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum LockstepDepthRange {
    /// OpenGL, and what Unity's cameras take on every platform.
    MinusOneToOne = 0,
    /// Direct3D, Metal and Vulkan.
    ZeroToOne = 1,
    /// Reversed depth.
    OneToZero = 2,
}

/// One eye's view through one wall. Matrices are column-major, and the view looks along -Z.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepProjection {
    /// From the rig's coordinates to view space.
    view: [f32; 16],
    /// From view space to clip space.
    matrix: [f32; 16],
    /// The x of the picture's left edge on the near plane.
    left: f32,
    /// The x of its right edge.
    right: f32,
    /// The y of its bottom edge.
    bottom: f32,
    /// The y of its top edge.
    top: f32,
}

impl From<&Wall> for LockstepWall {
    fn from(wall: &Wall) -> Self {
        let [lower_left, lower_right, upper_left] = wall.corners().map(PulseVector::from);
        Self { lower_left, lower_right, upper_left }
    }
}

/// Writes the projection for an eye. `depth_range` is a `LockstepDepthRange`. It returns
/// `PULSE_STATUS_EMPTY` while the eye is in the wall's plane or behind it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_wall_project(
    wall: *const LockstepWall,
    eye: *const PulseVector,
    near_plane: f32,
    far_plane: f32,
    depth_range: u32,
    projection: *mut LockstepProjection,
) -> PulseStatus {
    guard(|| {
        let ranges = [
            (LockstepDepthRange::MinusOneToOne, DepthRange::MinusOneToOne),
            (LockstepDepthRange::ZeroToOne, DepthRange::ZeroToOne),
            (LockstepDepthRange::OneToZero, DepthRange::OneToZero),
        ];
        let depth = choose("LockstepDepthRange", depth_range, |it| it as u32, ranges)?;
        let (out, eye) = (Out::new(projection, "projection")?, read(eye, "eye")?.into());
        let LockstepWall { lower_left, lower_right, upper_left } = read(wall, "wall")?;
        let projection = Wall::new(lower_left.into(), lower_right.into(), upper_left.into())
            .and_then(|wall| wall.project(eye, near_plane, far_plane));
        if projection == Err(GeometryError::EyeBehindWall) {
            return Ok(None);
        }
        let projection = projection.map_err(Failure::invalid)?;
        let flat = |matrix: [[f32; 4]; 4]| std::array::from_fn(|i| matrix[i / 4][i % 4]);
        let frustum = projection.frustum();
        out.set(LockstepProjection {
            view: flat(projection.view()),
            matrix: flat(projection.matrix(depth)),
            left: frustum.left,
            right: frustum.right,
            bottom: frustum.bottom,
            top: frustum.top,
        });
        Ok(Some(()))
    })
}
