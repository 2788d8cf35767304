//! Off-axis projection: the picture on a wall, as seen by an eye anywhere in front of it.
//!
//! Coordinates are right-handed metres. The view looks along -Z with +Y up, as in OpenGL, wgpu
//! and Bevy; a left-handed engine negates z in its points before applying the matrices. Matrices
//! are column-major (`matrix[column][row]`) and multiply column vectors.
//!
//! ```
//! use lockstep::projection::{DepthRange, Wall};
//!
//! let front = Wall::new([-1.5, 0.0, -1.5], [1.5, 0.0, -1.5], [-1.5, 2.5, -1.5])?;
//! let projection = front.project([0.3, 1.7, 0.0], 0.1, 100.0)?;
//! let (view, lens) = (projection.view(), projection.matrix(DepthRange::ZeroToOne));
//!
//! // The wall's upper right corner lands in the upper right corner of the picture.
//! let [x, y, _, w] = projection.to_clip([1.5, 2.5, -1.5], DepthRange::ZeroToOne);
//! assert!((x / w - 1.0).abs() < 1e-5 && (y / w - 1.0).abs() < 1e-5);
//! # Ok::<(), lockstep::projection::GeometryError>(())
//! ```

use std::array::from_fn;

type Point = [f32; 3];

const SHORTEST_EDGE: f32 = 0.001;

/// A surveyed rig is never quite square.
const SKEW_TOLERANCE_DEGREES: f32 = 1.0;

/// Geometry that gives no picture.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GeometryError {
    /// Two corners are less than a millimetre apart, or a coordinate is not finite.
    #[error("its corners must be finite and at least a millimetre apart")]
    Degenerate,
    /// The edges meet at this many degrees, which is more than one off a right angle.
    #[error("its edges meet at {0:.1} degrees in the lower left corner, not at 90")]
    Skewed(f32),
    /// The eye is in the wall's plane or behind it.
    #[error("the eye is not in front of the wall; are left and right swapped?")]
    EyeBehindWall,
    /// The clip planes are not `0 < near < far < infinity`.
    #[error("the clip planes must be finite, with 0 < near < far")]
    ClipPlanes,
}

/// A flat, rectangular screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wall {
    corners: [Point; 3],
}

impl Wall {
    /// A wall from three corners, named as the viewer sees its picture.
    pub fn new(
        lower_left: [f32; 3],
        lower_right: [f32; 3],
        upper_left: [f32; 3],
    ) -> Result<Self, GeometryError> {
        let wall = Self { corners: [lower_left, lower_right, upper_left] };
        let [width, height] = wall.size();
        if ![width, height].iter().all(|edge| edge.is_finite() && *edge >= SHORTEST_EDGE) {
            return Err(GeometryError::Degenerate);
        }
        let [right, up] = wall.edges().map(unit);
        let angle = dot(right, up).clamp(-1.0, 1.0).acos().to_degrees();
        if (angle - 90.0).abs() > SKEW_TOLERANCE_DEGREES {
            return Err(GeometryError::Skewed(angle));
        }
        Ok(wall)
    }

    /// The lower left, lower right and upper left corners.
    pub fn corners(&self) -> [[f32; 3]; 3] {
        self.corners
    }

    /// Width and height in metres.
    pub fn size(&self) -> [f32; 2] {
        self.edges().map(|edge| dot(edge, edge).sqrt())
    }

    fn edges(&self) -> [Point; 2] {
        let [origin, right, up] = self.corners;
        [minus(right, origin), minus(up, origin)]
    }

    /// The projection for an eye at `eye`, with clip planes parallel to the wall at `near` and
    /// `far` metres from the eye.
    pub fn project(&self, eye: [f32; 3], near: f32, far: f32) -> Result<Projection, GeometryError> {
        if !(0.0 < near && near < far && far.is_finite()) {
            return Err(GeometryError::ClipPlanes);
        }
        let [right, up] = self.edges().map(unit);
        let normal = unit(cross(right, up));
        // The inverse of the wall's basis rather than its transpose, so that the corners land
        // exactly even on a wall that is slightly out of square.
        let area = dot(cross(right, up), normal);
        let [x_axis, y_axis] =
            [cross(up, normal), cross(normal, right)].map(|v| v.map(|c| c / area));
        let axes = [x_axis, y_axis, normal];

        let [left, bottom, depth] = axes.map(|axis| dot(axis, minus(self.corners[0], eye)));
        if !(depth < -1e-6 && depth.is_finite()) {
            return Err(GeometryError::EyeBehindWall);
        }
        let ([width, height], scale) = (self.size(), near / -depth);
        let frustum = Frustum {
            left: left * scale,
            right: (left + width) * scale,
            bottom: bottom * scale,
            top: (bottom + height) * scale,
            near,
            far,
        };
        Ok(Projection { axes, eye, frustum })
    }
}

/// The extents of the picture on the near plane, in view space.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Frustum {
    /// The x of its left edge.
    pub left: f32,
    /// The x of its right edge.
    pub right: f32,
    /// The y of its bottom edge.
    pub bottom: f32,
    /// The y of its top edge.
    pub top: f32,
    /// The distance to the near plane.
    pub near: f32,
    /// The distance to the far plane.
    pub far: f32,
}

/// The depths of the near and far planes after the perspective divide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DepthRange {
    /// OpenGL.
    MinusOneToOne,
    /// Direct3D, Metal, Vulkan and wgpu.
    ZeroToOne,
    /// Reversed depth, as in Bevy.
    OneToZero,
}

/// One eye's view through one wall.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Projection {
    axes: [Point; 3],
    eye: Point,
    frustum: Frustum,
}

impl Projection {
    /// The extents, for an engine that builds its own matrix.
    pub fn frustum(&self) -> Frustum {
        self.frustum
    }

    /// From the rig's coordinates to view space: the eye at the origin, squarely facing the wall.
    pub fn view(&self) -> [[f32; 4]; 4] {
        let [x, y, z] = self.axes;
        let [dx, dy, dz] = self.axes.map(|axis| -dot(axis, self.eye));
        from_fn(|i| if i < 3 { [x[i], y[i], z[i], 0.0] } else { [dx, dy, dz, 1.0] })
    }

    /// From view space to clip space, in which +X is right and +Y is up.
    pub fn matrix(&self, depth: DepthRange) -> [[f32; 4]; 4] {
        let Frustum { left, right, bottom, top, near, far } = self.frustum;
        let (at_near, at_far) = match depth {
            DepthRange::MinusOneToOne => (-1.0, 1.0),
            DepthRange::ZeroToOne => (0.0, 1.0),
            DepthRange::OneToZero => (1.0, 0.0),
        };
        let (width, height, length) = (right - left, top - bottom, far - near);
        let z_scale = (at_near * near - at_far * far) / length;
        [
            [2.0 * near / width, 0.0, 0.0, 0.0],
            [0.0, 2.0 * near / height, 0.0, 0.0],
            [(right + left) / width, (top + bottom) / height, z_scale, -1.0],
            [0.0, 0.0, (at_near - at_far) * near * far / length, 0.0],
        ]
    }

    /// A point of the rig in clip space. Divide x, y and z by w to place it in the picture.
    pub fn to_clip(&self, point: [f32; 3], depth: DepthRange) -> [f32; 4] {
        let [x, y, z] = self.axes.map(|axis| dot(axis, minus(point, self.eye)));
        let matrix = self.matrix(depth);
        from_fn(|i| matrix[0][i] * x + matrix[1][i] * y + matrix[2][i] * z + matrix[3][i])
    }
}

fn minus(a: Point, b: Point) -> Point {
    from_fn(|i| a[i] - b[i])
}

fn dot(a: Point, b: Point) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

fn unit(v: Point) -> Point {
    let length = dot(v, v).sqrt();
    v.map(|c| c / length)
}
