//! The reader of the generated fast path. It takes what ordinary encoders write and declines the
//! rest, which prost then judges.

/// Field numbers below this have a key of one byte, or of two that end in 1.
pub(crate) const SLOTS: usize = 32;

/// The body of the nested message under `key`, if that is all of `bytes` and under 128 bytes long.
#[inline(always)]
pub(crate) fn sole_message<const N: usize>(bytes: &[u8], key: [u8; N]) -> Option<&[u8]> {
    let (&length, body) = bytes.strip_prefix(&key)?.split_first()?;
    (length < 0x80 && usize::from(length) == body.len()).then_some(body)
}

/// Reads a message of varint fields into the slots of their numbers, and returns a bit for each
/// slot written. Values are cut to 32 bits and the last of a repeated field wins, as protobuf has it.
#[inline(always)]
pub(crate) fn read_fields(body: &[u8], slots: &mut [u32; SLOTS]) -> Option<u32> {
    let (mut bytes, mut written) = (body.iter(), 0);
    while let Some(&key) = bytes.next() {
        // The low three bits are the wire type, and the high one continues the key.
        if key & 0x87 != 0 && (key & 0x07 != 0 || *bytes.next()? != 1) {
            return None;
        }
        let mut value = u32::from(*bytes.next()?);
        if value >= 0x80 {
            value = continued(value, &mut bytes)?;
        }
        slots[usize::from(key >> 3)] = value;
        written |= 1 << (key >> 3);
    }
    Some(written)
}

/// The rest of a varint of up to five bytes.
#[inline(always)]
fn continued(first: u32, bytes: &mut std::slice::Iter<'_, u8>) -> Option<u32> {
    let mut value = first;
    for shift in [7, 14, 21, 28] {
        // Subtracting 1 clears the previous byte's continuation bit, which lies at `shift`.
        let byte = u32::from(*bytes.next()?);
        value = value.wrapping_add(byte.wrapping_sub(1) << shift);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
