//! The libraries' logs, on stderr.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::Level;

static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Warnings by default; each `-v` adds a level.
pub(crate) fn init(verbosity: u8) {
    let level = [Level::WARN, Level::INFO, Level::DEBUG].get(usize::from(verbosity)).copied();
    let writer = || -> Box<dyn Write> {
        if IS_PAUSED.load(Ordering::Relaxed) {
            Box::new(io::sink())
        } else {
            Box::new(io::stderr())
        }
    };
    tracing_subscriber::fmt()
        .with_max_level(level.unwrap_or(Level::TRACE))
        .with_writer(writer)
        .log_internal_errors(false)
        .init();
}

/// While it lives, logs stay off a terminal that a live view has taken over.
pub(crate) struct LogPause(());

impl LogPause {
    pub(crate) fn new() -> Self {
        IS_PAUSED.store(io::IsTerminal::is_terminal(&io::stderr()), Ordering::Relaxed);
        Self(())
    }
}

impl Drop for LogPause {
    fn drop(&mut self) {
        IS_PAUSED.store(false, Ordering::Relaxed);
    }
}
