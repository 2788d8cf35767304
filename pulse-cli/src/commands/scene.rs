//! `pulse scene`: what each scene sees of the players, step by step.

mod report;
mod script;
mod stage;

use std::path::PathBuf;

use pulse_core::text::Escaped;

use crate::failure::Outcome;
use crate::file_kind::FileKind;
use crate::output::Output;
use stage::Stage;

const SCRIPT_HELP: &str = r#"A script is JSON Lines, one step a line. Positions are world metres.

  {"host": "0x..01", "name": "Me", "at": [8, 0, 8]}
  {"start": "plaza", "base": [0, 0], "parcels": [[0, 0], [1, 0]]}
  {"player": "0x..02", "name": "Guest", "at": [20, 0, 4]}
  {"player": "0x..02", "emote": "wave"}
  {"room": "plaza", "connected": true}
  {"gone": "0x..02"}
  {"stop": "plaza"}

docs/reference/scenes.md lists every key."#;

#[derive(Debug, clap::Args)]
#[command(after_help = SCRIPT_HELP)]
pub(crate) struct Args {
    /// The script, or - for standard input
    script: PathBuf,
    /// Print only this scene's CRDT batch: a line of hex for each step, empty if there is none
    #[arg(long, value_name = "SCENE")]
    hex: Option<String>,
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let in_script = |cause| FileKind::SceneScript.failure(&args.script, cause);
    let steps = script::read(&args.script).map_err(in_script)?;
    if let Some(id) = args.hex.as_ref().filter(|id| !steps.iter().any(|step| step.starts(id))) {
        return Err(in_script(format!("no line starts a scene \"{}\"", Escaped(id))));
    }

    let mut stage = Stage::new(output.json && args.hex.is_none());
    for (index, step) in steps.iter().enumerate() {
        let report = stage.play(index + 1, step);
        match &args.hex {
            Some(id) if output.json => output.line(format_args!("\"{}\"", report.hex(id)))?,
            Some(id) => output.line(report.hex(id))?,
            None => output.emit(&report, &report)?,
        }
    }
    Ok(())
}
