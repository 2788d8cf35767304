//! `pulse cave import`.

use std::fmt::Display;
use std::fs::File;
use std::path::PathBuf;

use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};

const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// An SGCT configuration (.json) or an Unreal nDisplay file (.ndisplay)
    file: PathBuf,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    let unusable =
        |error: &dyn Display| Failure::input(format!("{}: {error}", args.file.display()));
    let file = File::open(&args.file).map_err(|error| unusable(&error))?;
    let text = pulse_core::text::read(file, MAX_FILE_BYTES).map_err(|error| unusable(&error))?;
    let imported = lockstep::import::from_json(&text).map_err(|error| unusable(&error))?;
    let (layout, warnings) = (imported.layout().to_string(), imported.warnings());
    warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    output.emit(&json!({ "layout": layout, "warnings": warnings }), layout.trim_end())
}
