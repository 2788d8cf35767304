//! Ctrl-C, SIGTERM and SIGHUP, turned into a flag that loops check.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::signal;

use crate::failure::{Failure, Outcome};

/// The number of the latest signal, or 0.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on a signal sets the flag instead of ending the process. Call it once.
pub(crate) fn catch_signals() -> Outcome {
    for signal in [signal::SIGINT, signal::SIGTERM].into_iter().chain(hang_up()) {
        signal_hook::flag::register_usize(signal, Arc::clone(&CAUGHT), signal as usize)
            .map_err(|error| Failure::job(format!("cannot catch Ctrl-C: {error}")))?;
    }
    Ok(())
}

pub(crate) fn requested() -> bool {
    CAUGHT.load(Ordering::Relaxed) != 0
}

/// The name of the signal that asked us to stop.
pub(crate) fn cause() -> Option<&'static str> {
    signal_hook::low_level::signal_name(CAUGHT.load(Ordering::Relaxed) as c_int)
}

/// SIGHUP, unless whoever started us has it ignored, as `nohup` does.
#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe call tells whether a signal is ignored")]
fn hang_up() -> Option<c_int> {
    // SAFETY: All zeros are a valid `sigaction`. Given no new action, the call changes nothing and
    // only writes the current one to `current`, which outlives it.
    let handler = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal::SIGHUP, std::ptr::null(), &raw mut current);
        current.sa_sigaction
    };
    (handler != libc::SIG_IGN).then_some(signal::SIGHUP)
}

/// Ctrl-Break, which is also what closing the console sends.
#[cfg(windows)]
fn hang_up() -> Option<c_int> {
    Some(signal::SIGBREAK)
}
