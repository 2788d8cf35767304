//! The encoding of values: little-endian integers, and a `u32` count before anything of varying
//! length.

use std::net::SocketAddr;
use std::time::Duration;

pub(in crate::lockstep) trait Field<'a>: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Reads one value off the front of `input`.
    fn take(input: &mut &'a [u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Field<'_> for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(Self::from_le_bytes(*bytes))
            }
        }
    )*};
}
integers!(u8, u16, u32, u64);

impl Field<'_> for bool {
    fn put(&self, out: &mut Vec<u8>) {
        u8::from(*self).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u8::take(input).filter(|&byte| byte <= 1).map(|byte| byte == 1)
    }
}

impl Field<'_> for Duration {
    fn put(&self, out: &mut Vec<u8>) {
        u64::try_from(self.as_nanos()).unwrap_or(u64::MAX).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input).map(Self::from_nanos)
    }
}

impl<'a> Field<'a> for &'a [u8] {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let length = u32::take(input)? as usize;
        input.split_off(..length)
    }
}

impl Field<'_> for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_bytes().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        str::from_utf8(Field::take(input)?).ok().map(str::to_owned)
    }
}

impl Field<'_> for Box<[u8]> {
    fn put(&self, out: &mut Vec<u8>) {
        (&self[..]).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        <&[u8]>::take(input).map(Self::from)
    }
}

impl Field<'_> for SocketAddr {
    fn put(&self, out: &mut Vec<u8>) {
        self.to_string().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        String::take(input)?.parse().ok()
    }
}

/// A list with at most one item for each follower.
impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let count = u32::take(input).filter(|&n| n as usize <= crate::lockstep::MAX_FOLLOWERS)?;
        (0..count).map(|_| T::take(input)).collect()
    }
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

/// Encodes a struct as its fields in the order given.
macro_rules! wire_struct {
    ($type:ty { $($field:ident),* }) => {
        impl Field<'_> for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::take(input)?),* })
            }
        }
    };
}

/// Encodes an enum as a tag byte, then the variant's fields in the order given.
macro_rules! wire_enum {
    ($type:ty { $($tag:literal => $variant:ident $(($inner:ident))? $({ $($field:ident),* })?,)* }) => {
        impl<'a> Field<'a> for $type {
            fn put(&self, out: &mut Vec<u8>) {
                match self {$(
                    Self::$variant $(($inner))? $({ $($field),* })? => {
                        out.push($tag);
                        $($inner.put(out);)?
                        $($($field.put(out);)*)?
                    }
                )*}
            }

            fn take(input: &mut &'a [u8]) -> Option<Self> {
                match u8::take(input)? {
                    $($tag => {
                        $(let $inner = Field::take(input)?;)?
                        $($(let $field = Field::take(input)?;)*)?
                        Some(Self::$variant $(($inner))? $({ $($field),* })?)
                    })*
                    _ => None,
                }
            }
        }
    };
}

pub(super) use {wire_enum, wire_struct};
