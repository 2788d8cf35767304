//! The quantizers and the parcel grid of the Pulse protocol, bit-exact with the reference server.
//!
//! ```
//! use pulse_quant::{Linear, ParcelGrid, wrap_degrees};
//!
//! const ANGLE: Linear = Linear::new(0.0, 360.0, 7).unwrap();
//! assert_eq!(ANGLE.encode(wrap_degrees(-90.0)), 95);
//!
//! let (parcel, [x, z]) = pulse_quant::Parcel::split(170.0, 324.0).unwrap();
//! assert_eq!(ParcelGrid::GENESIS_CITY.index(parcel), Some(54_858));
//! assert_eq!([x, z], [10.0, 4.0]);
//! ```
//!
//! The crate needs neither `std` nor an allocator. Most users want the accessors that
//! `pulse-proto` generates from it, or the world units of `pulse-core`.

#![no_std]

mod angle;
mod grid;
mod linear;
mod power;

pub use angle::{signed_degrees, wrap_degrees};
pub use grid::{Parcel, ParcelGrid};
pub use linear::Linear;
pub use power::PowerLaw;

/// The widest code whose every value an `f32` holds exactly.
pub const MAX_BITS: u32 = 24;

/// Rounds `unit * top` to the nearest code, ties to even, clamping `unit` to `0..=1`. NaN gives 0.
#[inline]
fn nearest_code(unit: f32, top: u32) -> u32 {
    libm::rintf(unit.clamp(0.0, 1.0) * top as f32) as u32
}
