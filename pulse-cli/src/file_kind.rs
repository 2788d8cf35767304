//! Tells a user who gave a file to the wrong command which command reads it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::failure::Failure;

/// How much of a file is looked at.
const HEAD_BYTES: u64 = 4096;

/// The formats that a command reads as its main argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Trace,
    SceneScript,
    Layout,
    Recording,
}

impl FileKind {
    /// The failure of a command that wanted this kind of file.
    pub(crate) fn failure(self, path: &Path, cause: impl Display) -> Failure {
        let hint = Self::of(path).filter(|&kind| kind != self).map(Self::hint);
        Failure::input(format!(
            "{}: {}",
            path.display(),
            hint.map_or(cause.to_string(), Into::into)
        ))
    }

    /// A pipe is not looked at, because it cannot be read twice.
    fn of(path: &Path) -> Option<Self> {
        let mut head = Vec::new();
        File::open(path.is_file().then_some(path)?)
            .ok()?
            .take(HEAD_BYTES)
            .read_to_end(&mut head)
            .ok()?;
        let head = String::from_utf8_lossy(&head);
        let first =
            head.trim_start_matches('\u{feff}').lines().find(|line| !line.trim().is_empty())?;
        let has_key = |key: &str| first.starts_with('{') && first.contains(&format!("\"{key}\""));
        [
            (Self::Recording, head.starts_with("LOCKSTEP-REC")),
            (Self::Trace, has_key("ms") && has_key("hex")),
            (Self::SceneScript, ["host", "start", "player"].into_iter().any(has_key)),
            (Self::Layout, head.lines().any(|line| line.starts_with("[[wall"))),
        ]
        .into_iter()
        .find_map(|(kind, matches)| matches.then_some(kind))
    }

    fn hint(self) -> &'static str {
        match self {
            Self::Trace => "this is a trace of a Pulse link; `pulse replay` reads it",
            Self::SceneScript => "this is a scene script; `pulse scene` reads it",
            Self::Layout => "this is the layout of a CAVE; `pulse cave check` reads it",
            Self::Recording => "this is a lockstep recording; `pulse cave replay` reads it",
        }
    }
}
