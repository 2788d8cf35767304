//! Reads little-endian values off the front of a slice. Each gives `None` if it is too short.

pub(crate) fn array<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

pub(crate) fn u32(input: &mut &[u8]) -> Option<u32> {
    array(input).map(u32::from_le_bytes)
}

pub(crate) fn u64(input: &mut &[u8]) -> Option<u64> {
    array(input).map(u64::from_le_bytes)
}

pub(crate) fn floats<const N: usize>(input: &mut &[u8]) -> Option<[f32; N]> {
    let mut values = [0.0; N];
    for value in &mut values {
        *value = f32::from_le_bytes(array(input)?);
    }
    Some(values)
}

/// A `u32` length and that many bytes.
pub(crate) fn bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32(input)? as usize;
    input.split_off(..length)
}
