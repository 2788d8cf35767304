//! Layouts from the files of other cluster renderers: SGCT's JSON and Unreal's nDisplay.
//!
//! ```no_run
//! let imported = lockstep::import::from_json(&std::fs::read_to_string("cave.ndisplay")?)?;
//! for warning in imported.warnings() {
//!     eprintln!("warning: {warning}");
//! }
//! std::fs::write("rig.toml", imported.layout().to_string())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod json;
mod ndisplay;
mod rig;
mod sgct;
mod write;

use pulse_core::text::Escaped;
use serde_json::Value;

use crate::layout::Layout;

const MAX_FILE_BYTES: usize = 4 << 20;

/// Why a file gives no layout.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Escaped(.0))]
pub struct ImportError(String);

type Converted<T> = Result<T, ImportError>;

/// A converted rig.
#[derive(Clone, Debug)]
pub struct Imported {
    layout: Layout,
    warnings: Vec<String>,
}

impl Imported {
    /// The layout. It displays as a file, which starts with the warnings as comments.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// All that was changed or left out, each as one printable line.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Converts an SGCT configuration (version 1) or an nDisplay file (4.27 or 5.00) of up to 4 MiB.
/// Lengths are rounded to the micrometre.
pub fn from_json(text: &str) -> Result<Imported, ImportError> {
    let document = parse(text.trim_start_matches('\u{feff}'))?;
    let reader = json::Reader::default();
    let root = reader.root(&document);
    let mut rig = match (root.get("nDisplay"), root.get("nodes")) {
        (Some(root), _) => ndisplay::read(&root)?,
        (None, Some(_)) => sgct::read(&root)?,
        (None, None) => {
            return Err(ImportError("this JSON has neither SGCT's `nodes` nor `nDisplay`".into()));
        }
    };
    let viewer = rig.settle()?;
    let unread = reader.unread_keys(&document);
    if !unread.is_empty() {
        rig.warn(format!("a layout has no place for these keys: {}", unread.join(", ")));
    }
    let layout = write::layout(&rig, &viewer).parse();
    let layout = layout.map_err(|error| ImportError(format!("the converted layout: {error}")))?;
    Ok(Imported { layout, warnings: rig.warnings })
}

fn parse(text: &str) -> Converted<Value> {
    if text.len() > MAX_FILE_BYTES {
        return Err(ImportError(format!("the file has over {MAX_FILE_BYTES} bytes")));
    }
    serde_json::from_str(text).map_err(|error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        ImportError(match text.trim_start().chars().next() {
            Some('<') => "this is XML; convert an old SGCT file to SGCT's JSON first".into(),
            _ if text.contains("[[wall]]") => "this is a layout already".into(),
            _ if text.contains("[cluster_node]") => {
                "this is the old .cfg format; export it as .ndisplay from Unreal 4.27 or later"
                    .into()
            }
            _ if line.contains(['“', '”', '„']) => {
                format!("line {} has curly quotes; use straight ones (\")", error.line())
            }
            _ => format!("this is not valid JSON: {error}"),
        })
    })
}
