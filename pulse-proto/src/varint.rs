//! The reader of the generated fast path. It takes only what an ordinary encoder writes and
//! declines the rest, which prost then judges.

/// Stands for the next byte when there is none.
const END: u32 = 0x100;

/// Reads varint fields that are asked for in the order of their numbers.
pub(crate) struct Reader<'a> {
    /// The first byte of the next key. Kept apart, so that an absent field costs one comparison.
    next: u32,
    after_next: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Reads the nested message under `key`, if that is all of `bytes` and under 128 bytes long.
    #[inline(always)]
    pub(crate) fn of_sole_message<const N: usize>(bytes: &'a [u8], key: [u8; N]) -> Option<Self> {
        let (&length, body) = bytes.strip_prefix(&key)?.split_first()?;
        (length < 0x80 && usize::from(length) == body.len()).then(|| Self::new(body))
    }

    #[inline(always)]
    fn new(bytes: &'a [u8]) -> Self {
        match bytes {
            [next, after_next @ ..] => Self { next: (*next).into(), after_next },
            [] => Self { next: END, after_next: bytes },
        }
    }

    /// Consumes `key` and the varint after it. Consumes nothing if either is missing, so the
    /// caller ends with bytes left over and declines.
    #[inline(always)]
    pub(crate) fn field<const N: usize>(&mut self, key: [u8; N]) -> Option<u32> {
        if self.next != u32::from(key[0]) {
            return None;
        }
        let (value, rest) = varint(self.after_next.strip_prefix(&key[1..])?)?;
        *self = Self::new(rest);
        Some(value)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.next == END
    }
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
