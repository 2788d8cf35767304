//! Packs a place on the map as Pulse does, with neither `std` nor an allocator.

#![no_std]

use pulse_quant::{Linear, Parcel, ParcelGrid};

const OFFSET: Linear = Linear::new(0.0, Parcel::SIZE, 8).unwrap();

/// The index of the parcel at a world position and the two codes within it, or `None` off the map.
pub fn pack(x: f32, z: f32) -> Option<(i32, [u32; 2])> {
    let (parcel, offsets) = Parcel::split(x, z)?;
    Some((ParcelGrid::GENESIS_CITY.index(parcel)?, offsets.map(|metres| OFFSET.encode(metres))))
}

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
