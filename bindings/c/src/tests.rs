//! What the C and C# programs in `tests` cannot reach, or should hold without their tools.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use crate::cluster::bundle::{lockstep_bundle_advance, lockstep_bundle_free, lockstep_bundle_new};
use crate::handle::lock;
use crate::memory::{self, Buffer, Options};
use crate::status::{Outcome, PulseStatus, guard};
use crate::{PULSE_ABI_MAJOR, PULSE_ABI_MINOR, pulse_check_abi, pulse_last_error};

fn last_error() -> String {
    // SAFETY: the pointer is valid until this thread's next failure.
    unsafe { CStr::from_ptr(pulse_last_error()) }.to_str().unwrap().into()
}

#[test]
fn a_panic_becomes_a_status_and_retires_its_object() {
    let object = Mutex::new(0);
    let status = guard(|| -> Outcome {
        let _held = lock(&object)?;
        panic!("a bug with a \0 in its message")
    });
    assert_eq!(status, PulseStatus::Panic);
    assert_eq!(last_error(), "the library panicked: a bug with a \\0 in its message");
    assert_eq!(guard(|| lock(&object).map(drop)), PulseStatus::Panic);
}

#[test]
fn a_message_belongs_to_its_thread() {
    assert_eq!(pulse_check_abi(PULSE_ABI_MAJOR, PULSE_ABI_MINOR + 1), PulseStatus::Unsupported);
    assert_eq!(std::thread::spawn(last_error).join().unwrap(), "");
    assert!(last_error().starts_with("the program needs ABI"));
}

#[test]
fn a_freed_handle_never_names_a_later_object() {
    let [mut first, mut second] = [null_mut(); 2];
    // SAFETY: both pointers are to locals.
    unsafe {
        assert_eq!(lockstep_bundle_new(&raw mut first), PulseStatus::Ok);
        assert_eq!(lockstep_bundle_free(first), PulseStatus::Ok);
        assert_eq!(lockstep_bundle_new(&raw mut second), PulseStatus::Ok);
    }
    assert_eq!(lockstep_bundle_advance(first, 1), PulseStatus::InvalidHandle);
    assert_eq!(lockstep_bundle_free(first), PulseStatus::InvalidHandle);
    assert_eq!(lockstep_bundle_free(second), PulseStatus::Ok);
}

#[test]
fn options_may_be_older_or_newer_than_the_library() {
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Known([usize; 3]);
    // SAFETY: it is only numbers.
    unsafe impl Options for Known {}

    let read = |words: &[usize]| {
        let mut fields = [9; 2];
        // SAFETY: no case states a plausible size that is larger than its array.
        let options = || unsafe { memory::options(words.as_ptr().cast::<Known>()) };
        let status = guard(|| options().map(|Known([_, rest @ ..])| fields = rest));
        (status, fields)
    };
    let word = size_of::<usize>();
    assert_eq!(read(&[2 * word, 1, 2]), (PulseStatus::Ok, [1, 0]));
    assert_eq!(read(&[4 * word, 1, 2, 0]), (PulseStatus::Ok, [1, 2]));
    assert_eq!(read(&[4 * word, 1, 2, 3]).0, PulseStatus::Unsupported);
    for size in [0, word + 1, usize::MAX] {
        assert_eq!(read(&[size, 1, 2]).0, PulseStatus::InvalidArgument);
    }
    // SAFETY: null is allowed.
    assert_eq!(unsafe { memory::options::<Known>(null()) }.unwrap().0, [0; 3]);
}

#[test]
fn a_short_buffer_is_left_alone_and_learns_its_size() {
    let (mut bytes, mut size) = ([b'#'; 5], 0);
    let mut write = |capacity| {
        // SAFETY: no capacity is more than the array has.
        let buffer = unsafe { Buffer::new(bytes.as_mut_ptr(), capacity, &raw mut size) };
        (guard(|| buffer?.fill_text("abc")), bytes, size)
    };
    assert_eq!(write(3), (PulseStatus::ShortBuffer, *b"#####", 4));
    assert_eq!(write(4), (PulseStatus::Ok, *b"abc\0#", 4));
}
