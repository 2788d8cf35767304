//! Rotations and offsets in double precision, for converting other systems' coordinates.

use std::array::from_fn;

pub(crate) type Vector = [f64; 3];

pub(crate) fn add(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[i] + b[i])
}

pub(crate) fn scale(v: Vector, factor: f64) -> Vector {
    v.map(|c| c * factor)
}

pub(crate) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// A unit quaternion in the order x, y, z, w.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rotation(pub(crate) [f64; 4]);

impl Rotation {
    pub(crate) const NONE: Self = Self([0.0, 0.0, 0.0, 1.0]);

    /// `None` if `quaternion` has no direction.
    pub(crate) fn normalized(quaternion: [f64; 4]) -> Option<Self> {
        let length = quaternion.iter().map(|c| c * c).sum::<f64>().sqrt();
        (length.is_finite() && length > 1e-6).then(|| Self(quaternion.map(|c| c / length)))
    }

    /// In degrees: yaw turns to the right, pitch looks up and roll leans to the right.
    pub(crate) fn from_angles(yaw: f64, pitch: f64, roll: f64) -> Self {
        let about = |axis: usize, degrees: f64| {
            let (sin, cos) = (degrees.to_radians() / 2.0).sin_cos();
            Self(from_fn(|i| {
                if i == axis {
                    sin
                } else if i == 3 {
                    cos
                } else {
                    0.0
                }
            }))
        };
        about(1, -yaw).after(about(0, pitch)).after(about(2, -roll))
    }

    /// Yaw, pitch and roll, as [`from_angles`](Self::from_angles) takes them.
    pub(crate) fn angles(self) -> [f64; 3] {
        let [x, y, z] = self.apply([0.0, 0.0, -1.0]);
        let level = x.hypot(z);
        // Looking straight up or down, roll can stand in for yaw.
        let yaw = if level < 1e-9 { 0.0 } else { x.atan2(-z).to_degrees() };
        let pitch = y.atan2(level).to_degrees();
        let (right, unrolled) = (self.apply([1.0, 0.0, 0.0]), Self::from_angles(yaw, pitch, 0.0));
        let [cos, sin] =
            [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0]].map(|it| dot(right, unrolled.apply(it)));
        [yaw, pitch, sin.atan2(cos).to_degrees()]
    }

    /// From the images of the three axes. `None` if they are not those of a rotation.
    pub(crate) fn from_columns([x, y, z]: [Vector; 3]) -> Option<Self> {
        // Each row is the quaternion times one of its own components; the largest is most exact.
        let rows = [
            [1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2], y[2] - z[1]],
            [x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]],
            [z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2], x[1] - y[0]],
            [y[2] - z[1], z[0] - x[2], x[1] - y[0], 1.0 + x[0] + y[1] + z[2]],
        ];
        let best = (0..4).max_by(|&a, &b| rows[a][a].total_cmp(&rows[b][b]))?;
        let rotation = Self::normalized(rows[best])?;
        let is_faithful = [x, y, z].into_iter().enumerate().all(|(axis, column)| {
            let image = rotation.apply(from_fn(|i| f64::from(i == axis)));
            (0..3).all(|i| (image[i] - column[i]).abs() < 0.02)
        });
        is_faithful.then_some(rotation)
    }

    /// The rotation that does `first`, then this one.
    pub(crate) fn after(self, first: Self) -> Self {
        let ([x, y, z, w], [a, b, c, d]) = (self.0, first.0);
        let (u, v) = ([x, y, z], [a, b, c]);
        let [x, y, z] = add(add(scale(v, w), scale(u, d)), cross(u, v));
        Self([x, y, z, w * d - dot(u, v)])
    }

    pub(crate) fn apply(self, point: Vector) -> Vector {
        let [x, y, z, w] = self.0;
        let twist = scale(cross([x, y, z], point), 2.0);
        add(add(point, scale(twist, w)), cross([x, y, z], twist))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn angles_turn_as_sgct_and_unreal_do() {
        let turned = Rotation::from_angles(30.0, 45.0, 60.0).apply([1.0, 2.0, -3.0]);
        assert_eq!(turned.map(|c| (c * 1e3).round()), [2946.0, 2216.0, -639.0]);
    }

    #[test]
    fn every_rotation_comes_back_from_its_matrix_and_its_angles() {
        let angles = || (-4..=4).map(|step| f64::from(step) * 45.0);
        for (yaw, pitch) in angles().flat_map(|yaw| angles().map(move |pitch| (yaw, pitch))) {
            let rotation = Rotation::from_angles(yaw, pitch, yaw + pitch);
            let columns = from_fn(|axis| rotation.apply(from_fn(|i| f64::from(i == axis))));
            let [yaw, pitch, roll] = rotation.angles();
            for back in
                [Rotation::from_columns(columns).unwrap(), Rotation::from_angles(yaw, pitch, roll)]
            {
                let alignment: f64 = (0..4).map(|i| back.0[i] * rotation.0[i]).sum();
                assert!((alignment.abs() - 1.0).abs() < 1e-12);
            }
        }
        assert_eq!(Rotation::from_columns([[0.0; 3]; 3]), None);
    }
}
