//! Credentials from a flag, the environment or a file.

use std::convert::Infallible;
use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use pulse_core::text::{self, Secret};

use crate::failure::{Failure, Outcome};

const MAX_FILE_BYTES: usize = 64 << 10;

/// Parses a flag. It cannot fail, because an error would repeat the value.
pub(super) fn parse(text: &str) -> Result<Secret, Infallible> {
    Ok(Secret::new(text.trim()))
}

/// A file's text without the space around it.
pub(super) fn read(path: &Path) -> Outcome<Secret> {
    let named = |cause: &dyn Display| Failure::input(format!("{}: {cause}", path.display()));
    let file = File::open(path).map_err(|error| named(&error))?;
    match text::read(file, MAX_FILE_BYTES).map_err(|error| named(&error))?.trim() {
        "" => Err(named(&"the file is empty")),
        text => Ok(Secret::new(text)),
    }
}
