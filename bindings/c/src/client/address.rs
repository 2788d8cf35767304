//! Wallet addresses.

use std::ffi::c_char;

use pulse_client::Address;

use super::parse;
use crate::memory::{Buffer, Out, read};
use crate::status::{Outcome, PulseStatus, guard};

/// The bytes that an address takes as text, with its final zero.
#[allow(dead_code, reason = "it is for the header")]
pub const PULSE_ADDRESS_TEXT_SIZE: u32 = 43;

/// A player's wallet. Compare two with `memcmp`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PulseAddress {
    bytes: [u8; 20],
}

impl From<Address> for PulseAddress {
    #[inline]
    fn from(address: Address) -> Self {
        Self { bytes: *address.as_bytes() }
    }
}

impl From<PulseAddress> for Address {
    fn from(address: PulseAddress) -> Self {
        Self::from_bytes(address.bytes)
    }
}

pub(super) unsafe fn read_address(address: *const PulseAddress) -> Outcome<Address> {
    read(address, "address").map(Address::from)
}

/// Reads `0x` and 40 hex digits, in either case.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_address_parse(
    text: *const c_char,
    address: *mut PulseAddress,
) -> PulseStatus {
    guard(|| {
        Out::new(address, "address")?.set(parse::<Address>(text, "text")?.into());
        Ok(())
    })
}

/// Writes an address in lower case. It takes `PULSE_ADDRESS_TEXT_SIZE` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_address_format(
    address: *const PulseAddress,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    guard(|| {
        Buffer::for_text(buffer, capacity, size)?.fill_text(&read_address(address)?.to_string())
    })
}
