//! How a call ends: a status, and for a failure a message that the thread can ask for.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call ended. Failures are negative, and `pulse_last_error` says more about them.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "client"), allow(dead_code, reason = "only the client has some"))]
pub enum PulseStatus {
    /// It worked.
    Ok = 0,
    /// There is nothing to return: no event, or no such peer, profile or emote.
    Empty = 1,
    /// The leader has finished the show.
    Finished = 2,
    /// The leader is gone, and this follower is the leader from now on.
    TookOver = 3,
    /// A pointer that is needed is null.
    NullPointer = -1,
    /// The handle is null, freed, of another kind or made up.
    InvalidHandle = -2,
    /// A text is not UTF-8.
    InvalidUtf8 = -3,
    /// The buffer is too short. The size that it needs has been written, and nothing is lost.
    ShortBuffer = -4,
    /// A value cannot be used.
    InvalidArgument = -5,
    /// The call does not suit this handle now, such as a leader's call on a follower.
    WrongState = -6,
    /// No room can carry the message now, or its recipient is not there.
    NotConnected = -7,
    /// Too much has been sent. Try again in a moment.
    Busy = -8,
    /// The system refused a file, an address, a thread or a socket.
    System = -9,
    /// The cluster has stopped.
    Stopped = -10,
    /// The wait was cancelled or reached its limit. The cluster goes on.
    Cancelled = -11,
    /// The library is older than the program, or was built without the feature.
    Unsupported = -12,
    /// The library has a bug. Free the handle.
    Panic = -13,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: PulseStatus,
    cause: String,
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    pub(crate) fn new(status: PulseStatus, cause: impl Display) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::new(PulseStatus::InvalidArgument, cause)
    }

    pub(crate) fn system(cause: impl Display) -> Self {
        Self::new(PulseStatus::System, cause)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidInput => Self::invalid(error),
            _ => Self::system(error),
        }
    }
}

impl From<()> for PulseStatus {
    fn from((): ()) -> Self {
        Self::Ok
    }
}

impl From<Option<()>> for PulseStatus {
    fn from(found: Option<()>) -> Self {
        found.map_or(Self::Empty, Self::from)
    }
}

/// The one of `values` that C calls `number`. An enum is never taken from C as it is, since a value
/// that Rust does not know would be undefined behaviour.
pub(crate) fn choose<E: Copy, T>(
    name: &str,
    number: u32,
    to_number: fn(E) -> u32,
    values: impl IntoIterator<Item = (E, T)>,
) -> Outcome<T> {
    let found = values.into_iter().find(|(known, _)| to_number(*known) == number);
    let unknown = || Failure::invalid(format!("{number} is no value of {name}"));
    found.map(|(_, value)| value).ok_or_else(unknown)
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function, so that no panic leaves it.
pub(crate) fn guard<T: Into<PulseStatus>>(body: impl FnOnce() -> Outcome<T>) -> PulseStatus {
    let failure = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(success)) => return success.into(),
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Failure::new(PulseStatus::Panic, format!("the library panicked: {text}"))
        }
    };
    let message = CString::new(failure.cause.replace('\0', "\\0")).unwrap_or_default();
    // A thread that is ending has nowhere left to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    failure.status
}

pub(crate) fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
