//! Standard output and error. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::failure::{Failure, Outcome};

/// Where results go, and in which form.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    /// Stdout holds only JSON Lines.
    pub(crate) json: bool,
}

impl Output {
    /// Whether a person is watching, so that a live view or a progress line makes sense.
    pub(crate) fn is_interactive(self) -> bool {
        !self.json && io::stdout().is_terminal()
    }

    /// Prints one line as it is, in either mode.
    pub(crate) fn line(self, text: impl Display) -> Outcome {
        Ok(writeln!(io::stdout().lock(), "{text}")?)
    }

    /// Prints `value` as one JSON line with `--json`, and `text` otherwise.
    pub(crate) fn emit(self, value: &impl Serialize, text: impl Display) -> Outcome {
        if self.json {
            self.line(serde_json::to_string(value).map_err(Failure::job)?)
        } else {
            self.line(text)
        }
    }
}

/// Prints a remark for people on stderr.
pub(crate) fn note(text: impl Display) {
    crate::logging::write(format!("{text}\n").as_bytes());
}
