//! The lines on stderr from which `pulse cave launch` makes its table.
//!
//! A line is `lockstep-status`, `lead` or `follow`, the last frame or `-`, and then a name and a
//! phase for each node that is awaited, all separated by tabs.

use std::io::{self, Write};
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::lockstep::Stall;

use crate::system::now;

/// The launcher sets this variable. Without it nothing is written.
const VARIABLE: &str = "PULSE_CAVE_STATUS";

const INTERVAL: Duration = Duration::from_millis(250);

/// Keeps a line short enough to be written in one piece.
const MAX_AWAITED: usize = 32;

#[derive(Debug)]
pub(crate) struct Status {
    /// `None` if nobody asked.
    due: Option<Instant>,
    /// As in the last line, if there was one.
    role: Option<&'static str>,
    pub(crate) frame: Option<u64>,
}

impl Status {
    pub(crate) fn from_environment() -> Self {
        Self { due: std::env::var_os(VARIABLE).map(|_| Instant::START), role: None, frame: None }
    }

    pub(crate) fn report(&mut self, role: &'static str, awaited: impl FnOnce() -> Vec<Stall>) {
        if self.due.is_some_and(|due| due <= now()) {
            self.write(role, &awaited());
        }
    }

    #[cold]
    fn write(&mut self, role: &'static str, awaited: &[Stall]) {
        self.role = Some(role);
        self.due = Some(now() + INTERVAL);
        let frame = self.frame.map_or("-".to_owned(), |frame| frame.to_string());
        let mut line = format!("lockstep-status\t{role}\t{frame}");
        for Stall { node, phase, .. } in awaited.iter().take(MAX_AWAITED) {
            line += &format!("\t{node}\t{phase}");
        }
        // A launcher that is gone needs no more.
        let _ = io::stderr().write_all((line + "\n").as_bytes());
    }
}

/// One more line, so that the table ends on the frame at which the node did.
impl Drop for Status {
    fn drop(&mut self) {
        if let (Some(role), Some(_)) = (self.role, self.frame) {
            self.write(role, &[]);
        }
    }
}
