//! The little vector arithmetic that motion needs.

use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Vector(pub(super) [f32; 3]);

impl Vector {
    pub(super) const ZERO: Self = Self([0.0; 3]);

    #[inline]
    pub(super) fn length(self) -> f32 {
        self.length_squared().sqrt()
    }

    #[inline]
    pub(super) fn length_squared(self) -> f32 {
        let [x, y, z] = self.0;
        x * x + y * y + z * z
    }

    #[inline]
    pub(super) fn ground_length(self) -> f32 {
        let [x, _, z] = self.0;
        (x * x + z * z).sqrt()
    }

    /// The course to extrapolate along. Nobody knows where the floor is, so it never leads down.
    #[inline]
    pub(super) fn without_descent(self) -> Self {
        let [x, y, z] = self.0;
        Self([x, larger(y, 0.0), z])
    }

    /// Each axis held within `±limit`. The limits must not be negative.
    #[inline]
    pub(super) fn within(self, limit: Self) -> Self {
        self.zip(limit, |value, limit| bounded(value, -limit, limit))
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        let (Self([x, y, z]), Self([u, v, w])) = (self, other);
        Self([combine(x, u), combine(y, v), combine(z, w)])
    }
}

/// Like `f32::max` for numbers, in one instruction. It gives `b` if either is NaN.
#[inline]
pub(super) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// Like `f32::min` for numbers, in one instruction. It gives `b` if either is NaN.
#[inline]
pub(super) fn smaller<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// Like `f32::clamp`, without its check of the bounds. NaN gives `min`.
#[inline]
pub(super) fn bounded<T: PartialOrd>(value: T, min: T, max: T) -> T {
    smaller(larger(value, min), max)
}

impl Add for Vector {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, Add::add)
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, Sub::sub)
    }
}

impl Mul<f32> for Vector {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f32) -> Self {
        self.zip(Self([factor; 3]), Mul::mul)
    }
}
