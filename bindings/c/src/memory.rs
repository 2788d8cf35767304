//! The caller's memory. Each function checks what can be checked, and relies on the crate's
//! contract for the rest. Nothing that they return may outlive the exported call.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::status::{Failure, Outcome, PulseStatus};

fn null(name: &str) -> Failure {
    Failure::new(PulseStatus::NullPointer, format!("`{name}` is null"))
}

pub(crate) unsafe fn read<T: Copy>(pointer: *const T, name: &str) -> Outcome<T> {
    read_optional(pointer).ok_or_else(|| null(name))
}

pub(crate) unsafe fn read_optional<T: Copy>(pointer: *const T) -> Option<T> {
    pointer.as_ref().copied()
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a str> {
    optional_text(pointer, name)?.ok_or_else(|| null(name))
}

pub(crate) unsafe fn optional_text<'a>(
    pointer: *const c_char,
    name: &str,
) -> Outcome<Option<&'a str>> {
    let text = (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_str()).transpose();
    text.map_err(|error| {
        let cause = format!("`{name}` is not UTF-8 at byte {}", error.valid_up_to());
        Failure::new(PulseStatus::InvalidUtf8, cause)
    })
}

pub(crate) unsafe fn texts<'a>(
    pointer: *const *const c_char,
    count: usize,
    name: &str,
) -> Outcome<Vec<&'a str>> {
    slice(pointer, count, name)?.iter().map(|&item| text(item, name)).collect()
}

/// An empty array may be null.
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    Ok(std::slice::from_raw_parts(checked(pointer.cast_mut(), count, name)?, count))
}

/// An array for the library to write to.
pub(crate) unsafe fn slots<'a, T>(
    pointer: *mut T,
    count: usize,
    name: &str,
) -> Outcome<&'a mut [MaybeUninit<T>]> {
    Ok(std::slice::from_raw_parts_mut(checked(pointer, count, name)?.cast(), count))
}

/// Samples for the library to write, silent to begin with.
#[cfg(feature = "voice")]
pub(crate) unsafe fn samples_mut<'a>(pointer: *mut f32, count: usize) -> Outcome<&'a mut [f32]> {
    let start = checked(pointer, count, "samples")?;
    start.write_bytes(0, count);
    Ok(std::slice::from_raw_parts_mut(start, count))
}

fn checked<T>(pointer: *mut T, count: usize, name: &str) -> Outcome<*mut T> {
    if count == 0 {
        Ok(std::ptr::dangling_mut())
    } else if pointer.is_null() {
        Err(null(name))
    } else if count > isize::MAX.unsigned_abs() / size_of::<T>() {
        Err(Failure::invalid(format!("`{name}` cannot have {count} items")))
    } else {
        Ok(pointer)
    }
}

/// A struct that starts with its own size, and may grow in later versions.
///
/// # Safety
///
/// The first field is a `usize`, and any bytes, zeros included, are a valid value.
pub(crate) unsafe trait Options: Copy {}

/// What an older program leaves out is zero. What a newer one adds must be zero, so that no option
/// is ignored. Null means all defaults.
pub(crate) unsafe fn options<T: Options>(pointer: *const T) -> Outcome<T> {
    const LARGEST: usize = 4096;
    let mut options = MaybeUninit::<T>::zeroed();
    if let Some(size) = read_optional(pointer.cast::<usize>()) {
        if !(size_of::<usize>()..=LARGEST).contains(&size) || size % align_of::<T>() != 0 {
            return Err(Failure::invalid("set `size` in the options to their `sizeof`"));
        }
        let known = size.min(size_of::<T>());
        if slice(pointer.cast::<u8>().add(known), size - known, "options")?.iter().any(|&it| it > 0)
        {
            let cause = "the options use a field that only a newer library knows";
            return Err(Failure::new(PulseStatus::Unsupported, cause));
        }
        options.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(pointer.cast(), known);
    }
    Ok(options.assume_init())
}

/// Where a result goes. Make it first, so that a null fails the call before it has an effect.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) unsafe fn new(pointer: *mut T, name: &str) -> Outcome<Self> {
        if pointer.is_null() { Err(null(name)) } else { Ok(Self(pointer)) }
    }

    /// For a result that the caller need not take.
    pub(crate) unsafe fn optional(pointer: *mut T) -> Self {
        Self(pointer)
    }

    pub(crate) fn set(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: whoever made this promised that a pointer that is not null is valid.
            unsafe { self.0.write(value) }
        }
    }
}

/// The caller's array, and where to say how much of it is used or needed.
pub(crate) struct Buffer<'a, T> {
    slots: &'a mut [MaybeUninit<T>],
    count: Out<usize>,
}

impl<'a, T> Buffer<'a, T> {
    pub(crate) unsafe fn new(items: *mut T, capacity: usize, count: *mut usize) -> Outcome<Self> {
        let count = Out::optional(count);
        count.set(0);
        Ok(Self { slots: slots(items, capacity, "buffer")?, count })
    }

    /// The first `needed` slots.
    pub(crate) fn reserve(self, needed: usize) -> Outcome<&'a mut [MaybeUninit<T>]> {
        self.count.set(needed);
        let capacity = self.slots.len();
        self.slots.get_mut(..needed).ok_or_else(|| {
            let cause = format!("the buffer has room for {capacity}, and {needed} are needed");
            Failure::new(PulseStatus::ShortBuffer, cause)
        })
    }

    pub(crate) fn fill(self, items: impl ExactSizeIterator<Item = T>) -> Outcome {
        for (slot, item) in self.reserve(items.len())?.iter_mut().zip(items) {
            slot.write(item);
        }
        Ok(())
    }
}

impl Buffer<'_, u8> {
    pub(crate) unsafe fn for_text(
        buffer: *mut c_char,
        capacity: usize,
        size: *mut usize,
    ) -> Outcome<Self> {
        Self::new(buffer.cast(), capacity, size)
    }

    /// Adds a zero byte, which the size includes.
    pub(crate) fn fill_text(self, text: &str) -> Outcome {
        self.pack([text.as_bytes()]).map(drop)
    }

    /// Copies each part with a zero byte after it, and returns where the copies are.
    pub(crate) fn pack<const N: usize>(self, parts: [&[u8]; N]) -> Outcome<[*const u8; N]> {
        let slots = self.reserve(parts.iter().map(|part| part.len() + 1).sum())?;
        let bytes = parts.iter().flat_map(|part| part.iter().chain(&[0]));
        for (slot, &byte) in slots.iter_mut().zip(bytes) {
            slot.write(byte);
        }
        let mut next = slots.as_ptr().cast::<u8>();
        Ok(parts.map(|part| {
            let start = next;
            next = start.wrapping_add(part.len() + 1);
            start
        }))
    }
}
