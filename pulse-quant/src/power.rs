use crate::{MAX_BITS, nearest_code};

/// Signed codes that crowd towards zero: `value = ±max * unit^pow`.
///
/// The lowest bit is the sign and the rest the magnitude, so slow speeds in either direction fit
/// one varint byte. Zero is exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PowerLaw {
    max: f32,
    pow: f32,
    top_magnitude: u32,
}

impl PowerLaw {
    /// `None` unless `max` and `pow` are finite and positive and `bits` is from 2 to [`MAX_BITS`].
    pub const fn new(max: f32, pow: f32, bits: u32) -> Option<Self> {
        let shape_is_valid = max.is_finite() && max > 0.0 && pow.is_finite() && pow > 0.0;
        if shape_is_valid && bits >= 2 && bits <= MAX_BITS {
            Some(Self { max, pow, top_magnitude: (1 << (bits - 1)) - 1 })
        } else {
            None
        }
    }

    /// The nearest code on the curve. Values beyond `±max` clamp, and NaN gives 0.
    #[inline]
    pub fn encode(self, value: f32) -> u32 {
        let share = value.abs() / self.max;
        // A square root is correctly rounded on every platform, which `powf` is not.
        let unit =
            if self.pow == 2.0 { libm::sqrtf(share) } else { libm::powf(share, 1.0 / self.pow) };
        let magnitude = nearest_code(unit, self.top_magnitude);
        magnitude << 1 | u32::from(value < 0.0 && magnitude > 0)
    }

    /// The value of a code. Magnitudes above the highest count as the highest.
    #[inline]
    pub fn decode(self, code: u32) -> f32 {
        let size = self.size(code >> 1);
        f32::from_bits(size.to_bits() | code << 31)
    }

    /// The widest gap between neighbouring codes.
    pub fn step(self) -> f32 {
        (self.max - self.size(self.top_magnitude - 1)).max(self.size(1))
    }

    /// The highest valid code.
    pub const fn max_code(self) -> u32 {
        self.top_magnitude << 1 | 1
    }

    #[inline]
    fn size(self, magnitude: u32) -> f32 {
        let unit = magnitude.min(self.top_magnitude) as f32 / self.top_magnitude as f32;
        self.max * if self.pow == 2.0 { unit * unit } else { libm::powf(unit, self.pow) }
    }
}
