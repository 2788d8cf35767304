//! Asking for memory before it is needed.
//!
//! A large relay spends most of a tick waiting for cache misses, one after another. A short loop
//! that only reads lets the processor wait for many at once.

use std::hint::black_box;

/// Reads every value, and does nothing with them.
#[inline]
pub(super) fn prefetch(values: impl Iterator<Item = u32>) {
    black_box(values.fold(0, |all, value| all ^ value));
}
