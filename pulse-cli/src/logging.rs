//! Standard error: the libraries' logs and the program's remarks.
//!
//! A server must not wait for whoever reads its stderr. Its lines go through a bounded queue to a
//! thread of their own, and those that do not fit are dropped and counted.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::failure::Outcome;

const MAX_QUEUED_LINES: usize = 4096;
/// How long the queued lines may put off the program's exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static IS_PAUSED: AtomicBool = AtomicBool::new(false);
static QUEUE: OnceLock<SyncSender<Vec<u8>>> = OnceLock::new();
static UNWRITTEN: AtomicUsize = AtomicUsize::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Warnings by default; each `-v` adds a level.
pub(crate) fn init(verbosity: u8) {
    let level = [Level::WARN, Level::INFO, Level::DEBUG].get(usize::from(verbosity)).copied();
    // The NATS client logs every failed attempt. The cluster's driver says the same, but once.
    // The WebTransport library warns of every tab that closes without a goodbye.
    let noisy = if verbosity < 2 { LevelFilter::OFF } else { LevelFilter::DEBUG };
    tracing_subscriber::fmt()
        .with_max_level(level.unwrap_or(Level::TRACE))
        .with_writer(|| LogWriter)
        .log_internal_errors(false)
        .finish()
        .with(
            Targets::new()
                .with_default(Level::TRACE)
                .with_targets([("async_nats", noisy), ("web_transport_quinn", noisy)]),
        )
        .init();
}

/// From now on, nobody waits for stderr. Call it once.
pub(crate) fn never_block() -> Outcome {
    let (queue, lines) = mpsc::sync_channel(MAX_QUEUED_LINES);
    std::thread::Builder::new().name("pulse-log".into()).spawn(move || write_queued(&lines))?;
    QUEUE.get_or_init(|| queue);
    Ok(())
}

/// Writes whole lines to stderr, or queues them.
pub(crate) fn write(lines: &[u8]) {
    let Some(queue) = QUEUE.get() else {
        // With stderr gone there is nobody left to tell.
        return drop(io::stderr().write_all(lines));
    };
    UNWRITTEN.fetch_add(1, Ordering::Relaxed);
    if queue.try_send(lines.to_vec()).is_err() {
        UNWRITTEN.fetch_sub(1, Ordering::Relaxed);
        DROPPED.fetch_add(1, Ordering::Relaxed);
    }
}

/// How many lines did not fit the queue.
pub(crate) fn dropped_lines() -> u64 {
    DROPPED.load(Ordering::Relaxed)
}

/// Gives the queued lines a moment to be written.
pub(crate) fn flush() {
    let began = Instant::now();
    while UNWRITTEN.load(Ordering::Relaxed) > 0 && began.elapsed() < FLUSH_TIMEOUT {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn write_queued(lines: &Receiver<Vec<u8>>) {
    let mut reported = 0;
    for line in lines {
        let _ = io::stderr().write_all(&line);
        let dropped = dropped_lines();
        // While stderr stays slow, a warning after each line would halve what gets through.
        if dropped > reported && UNWRITTEN.load(Ordering::Relaxed) < MAX_QUEUED_LINES / 2 {
            let count = dropped - std::mem::replace(&mut reported, dropped);
            let _ = writeln!(io::stderr(), "warning: stderr was full; lines dropped: {count}");
        }
        UNWRITTEN.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Takes each log event in one call.
struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        if !IS_PAUSED.load(Ordering::Relaxed) {
            write(event);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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
