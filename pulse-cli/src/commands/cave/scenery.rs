//! The test show as flat shapes in the rig's space.

use std::array::from_fn;
use std::f32::consts::TAU;

use lockstep::bundle::Pose;

use super::show::{FIRST_AVATAR, Show};

pub(super) type Colour = [u8; 3];
type Point = [f32; 3];

pub(super) const SKY: Colour = [205, 228, 248];
pub(super) const GRID: Colour = [96, 125, 104];
pub(super) const BODY: Colour = [240, 120, 30];
pub(super) const SHIRT: Colour = [45, 95, 215];
const GROUND: Colour = [196, 218, 188];
const SHADOW: Colour = [150, 174, 146];
const TROUSERS: Colour = [44, 48, 72];
const SKIN: Colour = [226, 176, 140];
const HIGHLIGHT: Colour = [255, 200, 140];

/// A convex polygon.
pub(super) struct Shape {
    pub(super) corners: Vec<Point>,
    pub(super) colour: Colour,
}

/// Everything to draw, back to front.
pub(super) fn shapes(show: &Show) -> Vec<Shape> {
    let level = Plane { origin: [0.0; 3], right: [1.0, 0.0, 0.0], up: [0.0, 0.0, 1.0] };
    let mut shapes = vec![level.rectangle([-400.0, 400.0], [-400.0, 400.0], GROUND)];
    // Diagonal lines cross every seam at a slant, where a wrong projection would break them.
    let slanted = Plane { right: [0.8, 0.0, 0.6], up: [-0.6, 0.0, 0.8], ..level };
    for metres in -14..=14 {
        let (across, along) = ([-0.015, 0.015].map(|side| metres as f32 + side), [-14.0, 14.0]);
        shapes.push(slanted.rectangle(across, along, GRID));
        shapes.push(slanted.rectangle(along, across, GRID));
    }

    let head = show.bundle().head.position;
    let range = |pose: &Pose| (pose.position[0] - head[0]).hypot(pose.position[2] - head[2]);
    let mut poses = show.poses().to_vec();
    poses.sort_by(|(_, a), (_, b)| range(b).total_cmp(&range(a)));
    for (_, Pose { position: [x, _, z], .. }) in &poses {
        shapes.push(level.disc([*x, *z], 0.28, SHADOW));
    }
    for (id, pose) in &poses {
        // Figures are cut-outs that face the head, so all walls and eyes draw the same geometry.
        let ([x, _, z], range) = (pose.position, range(pose).max(0.01));
        let right = [(head[2] - z) / range, 0.0, (x - head[0]) / range];
        let plane = Plane { origin: pose.position, right, up: [0.0, 1.0, 0.0] };
        if *id >= FIRST_AVATAR {
            shapes.extend(person(plane));
        } else {
            let radius = pose.scale[0];
            shapes.push(plane.disc([0.0; 2], radius, BODY));
            shapes.push(plane.disc([-0.35 * radius, 0.35 * radius], 0.25 * radius, HIGHLIGHT));
        }
    }
    shapes
}

fn person(plane: Plane) -> [Shape; 6] {
    [
        plane.rectangle([-0.19, -0.03], [0.0, 0.9], TROUSERS),
        plane.rectangle([0.03, 0.19], [0.0, 0.9], TROUSERS),
        plane.polygon([[-0.2, 1.48], [-0.13, 1.3], [-0.3, 0.82], [-0.4, 0.86]], SHIRT),
        plane.polygon([[0.2, 1.48], [0.13, 1.3], [0.3, 0.82], [0.4, 0.86]], SHIRT),
        plane.rectangle([-0.2, 0.2], [0.85, 1.48], SHIRT),
        plane.disc([0.0, 1.65], 0.16, SKIN),
    ]
}

#[derive(Clone, Copy)]
struct Plane {
    origin: Point,
    right: Point,
    up: Point,
}

impl Plane {
    fn polygon(self, corners: impl IntoIterator<Item = [f32; 2]>, colour: Colour) -> Shape {
        let place =
            |[u, v]: [f32; 2]| from_fn(|i| self.origin[i] + u * self.right[i] + v * self.up[i]);
        Shape { corners: corners.into_iter().map(place).collect(), colour }
    }

    fn rectangle(self, [left, right]: [f32; 2], [bottom, top]: [f32; 2], colour: Colour) -> Shape {
        self.polygon([[left, bottom], [right, bottom], [right, top], [left, top]], colour)
    }

    fn disc(self, [u, v]: [f32; 2], radius: f32, colour: Colour) -> Shape {
        let rim = (0..24).map(|step| (step as f32 / 24.0 * TAU).sin_cos());
        self.polygon(rim.map(|(sin, cos)| [u + radius * cos, v + radius * sin]), colour)
    }
}
