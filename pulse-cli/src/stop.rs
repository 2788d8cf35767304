//! Ctrl-C and SIGTERM, turned into a flag that loops check.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::failure::{Failure, Outcome};

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// From now on a signal sets the flag instead of ending the process. Call it once.
pub(crate) fn catch_signals() -> Outcome {
    ctrlc::set_handler(|| REQUESTED.store(true, Ordering::Relaxed))
        .map_err(|error| Failure::job(format!("cannot catch Ctrl-C: {error}")))
}

pub(crate) fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
