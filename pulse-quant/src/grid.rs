use core::fmt;

/// A 16 m square of the world. Parcel `0,0` spans `0..16` in both x and z.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parcel {
    /// Parcels east of the origin.
    pub x: i32,
    /// Parcels north of the origin.
    pub z: i32,
}

impl Parcel {
    /// The side of a parcel in metres.
    pub const SIZE: f32 = 16.0;

    /// The parcel at these coordinates.
    pub const fn new(x: i32, z: i32) -> Self {
        Self { x, z }
    }

    /// The parcel under a world position, or `None` if `x` or `z` is not finite.
    #[inline]
    pub fn containing(x: f32, z: f32) -> Option<Self> {
        let axis = |metres: f32| libm::floorf(metres / Self::SIZE) as i32;
        (x.is_finite() && z.is_finite()).then(|| Self::new(axis(x), axis(z)))
    }

    /// Splits a world position into its parcel and the x and z within it.
    pub fn split(x: f32, z: f32) -> Option<(Self, [f32; 2])> {
        let parcel = Self::containing(x, z)?;
        let [origin_x, origin_z] = parcel.origin();
        Some((parcel, [x - origin_x, z - origin_z]))
    }

    /// World x and z of the south-west corner.
    #[inline]
    pub const fn origin(self) -> [f32; 2] {
        [self.x as f32 * Self::SIZE, self.z as f32 * Self::SIZE]
    }
}

impl fmt::Display for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.x, self.z)
    }
}

/// The rectangle of parcels that a server numbers, row by row from the south-west.
///
/// The grid is never transmitted: client and server must be configured alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParcelGrid {
    min: Parcel,
    max: Parcel,
    width: u32,
    count: u32,
    /// 2^63 / width, rounded up. Multiplying by it divides any index exactly, and sooner.
    reciprocal: u64,
}

impl ParcelGrid {
    /// Genesis City with its margin of two parcels: x from -152 to 165, z from -152 to 160.
    pub const GENESIS_CITY: Self =
        Self::new(Parcel::new(-152, -152), Parcel::new(165, 160)).expect("the bounds are ordered");

    /// The grid between two corners, both included. `None` if `min` exceeds `max` on an axis or
    /// the indices would not fit an `i32`.
    pub const fn new(min: Parcel, max: Parcel) -> Option<Self> {
        let width = max.x as i64 - min.x as i64 + 1;
        let height = max.z as i64 - min.z as i64 + 1;
        let count = width.saturating_mul(height);
        if width > 0 && height > 0 && count <= i32::MAX as i64 {
            let reciprocal = (1u64 << 63).div_ceil(width as u64);
            Some(Self { min, max, width: width as u32, count: count as u32, reciprocal })
        } else {
            None
        }
    }

    /// Whether the parcel lies in the grid.
    pub const fn contains(&self, parcel: Parcel) -> bool {
        parcel.x >= self.min.x
            && parcel.x <= self.max.x
            && parcel.z >= self.min.z
            && parcel.z <= self.max.z
    }

    /// The wire index of a parcel, or `None` outside the grid.
    ///
    /// The axes are checked apart, because an x out of range would alias into another row.
    pub const fn index(&self, parcel: Parcel) -> Option<i32> {
        if self.contains(parcel) {
            Some((parcel.x - self.min.x) + (parcel.z - self.min.z) * self.width as i32)
        } else {
            None
        }
    }

    /// The parcel with this wire index, or `None` if the grid has no such index.
    #[inline]
    pub const fn parcel(&self, index: i32) -> Option<Parcel> {
        let index = index as u32;
        if index < self.count {
            let row = ((index as u128 * self.reciprocal as u128) >> 63) as u32;
            let column = index - row * self.width;
            Some(Parcel::new(self.min.x + column as i32, self.min.z + row as i32))
        } else {
            None
        }
    }
}

impl Default for ParcelGrid {
    fn default() -> Self {
        Self::GENESIS_CITY
    }
}
