//! The reading primitives of the generated fast path. They take only what an ordinary encoder
//! writes and decline the rest, which prost then judges.

/// The body of the nested message under `key`, if that is all of `bytes` and under 128 bytes long.
#[inline(always)]
pub(crate) fn sole_message<const N: usize>(bytes: &[u8], key: [u8; N]) -> Option<&[u8]> {
    let (&length, body) = bytes.strip_prefix(&key)?.split_first()?;
    (length < 0x80 && usize::from(length) == body.len()).then_some(body)
}

/// Consumes `key` and the varint after it. Consumes nothing if either is missing, so the caller
/// ends with bytes left over and declines.
#[inline(always)]
pub(crate) fn field<const N: usize>(rest: &mut &[u8], key: [u8; N]) -> Option<u32> {
    let (value, after) = varint(rest.strip_prefix(&key)?)?;
    *rest = after;
    Some(value)
}

/// A varint of up to five bytes, cut to 32 bits as protobuf prescribes.
#[inline(always)]
fn varint(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let mut value = 0;
    for index in 0..5 {
        let byte = *bytes.get(index)?;
        value |= u32::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, &bytes[index + 1..]));
        }
    }
    None
}
