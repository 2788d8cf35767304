use crate::{MAX_BITS, nearest_code};

/// Evenly spaced codes over a closed range.
///
/// Each operation is `f32`, in the reference server's order: reordering one changes some codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linear {
    min: f32,
    span: f32,
    top: u32,
}

impl Linear {
    /// `None` unless `min < max`, both are finite and `bits` is from 1 to [`MAX_BITS`].
    pub const fn new(min: f32, max: f32, bits: u32) -> Option<Self> {
        let span = max - min;
        if span.is_finite() && span > 0.0 && bits >= 1 && bits <= MAX_BITS {
            Some(Self { min, span, top: (1 << bits) - 1 })
        } else {
            None
        }
    }

    /// The nearest code. Values outside the range clamp to it, and NaN gives 0.
    #[inline]
    pub fn encode(self, value: f32) -> u32 {
        nearest_code((value - self.min) / self.span, self.top)
    }

    /// The value of a code. Codes above [`Self::max_code`] count as that code.
    #[inline]
    pub const fn decode(self, code: u32) -> f32 {
        let code = if code > self.top { self.top } else { code };
        code as f32 / self.top as f32 * self.span + self.min
    }

    /// The distance between neighbouring codes.
    pub const fn step(self) -> f32 {
        self.span / self.top as f32
    }

    /// The highest valid code.
    pub const fn max_code(self) -> u32 {
        self.top
    }
}
