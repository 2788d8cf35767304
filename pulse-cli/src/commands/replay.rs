//! `pulse replay`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use pulse_core::decoder::{Decoder, Subject, TraceReader};
use pulse_core::text::Escaped;
use pulse_core::{Emote, Instant, ParcelGrid};
use serde_json::{Value, json};

use crate::failure::Outcome;
use crate::file_kind::FileKind;
use crate::output::{self, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A trace from `pulse join --record`, or - for standard input
    trace: PathBuf,
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let bad = |cause: &dyn std::fmt::Display| FileKind::Trace.failure(&args.trace, cause);
    let mut trace = TraceReader::new(open(&args.trace).map_err(|error| bad(&error))?);
    let mut decoder = Decoder::new(ParcelGrid::default());
    let mut messages = 0;
    for entry in &mut trace {
        let entry = entry.map_err(|error| bad(&error))?;
        match entry.message {
            // The decoder counts what it skips.
            Some(bytes) => {
                messages += 1;
                let _ = decoder.handle_message(
                    Instant::from_start(entry.elapsed),
                    entry.delivery,
                    &bytes,
                );
            }
            None => decoder.clear(),
        }
        while decoder.poll_event().is_some() {}
    }
    if let Some(line) = trace.cut_off_line() {
        output::note(format_args!("warning: line {line} is cut off and was left out"));
    }

    let stats = decoder.stats();
    if !output.json {
        output.line(format_args!(
            "{:<42} {:>5} {:>7}  {:<26} {:<12} EMOTE",
            "WALLET", "ID", "SEQ", "POSITION", "REALM"
        ))?;
    }
    for subject in decoder.subjects() {
        let world = subject.codes().dequantize(&ParcelGrid::default()).map(|state| state.position);
        output.emit(&to_json(subject, world), to_row(subject, world))?;
    }
    output::note(format_args!(
        "{messages} messages: {} deltas, {} gaps, {} skipped; {} players at the end",
        stats.deltas,
        stats.gaps,
        stats.skipped,
        decoder.subjects().count()
    ));
    Ok(())
}

fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    Ok(if path == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        Box::new(BufReader::new(File::open(path)?))
    })
}

fn to_json(subject: &Subject, world: Option<[f32; 3]>) -> Value {
    json!({
        "wallet": subject.wallet(),
        "subject_id": subject.id(),
        "realm": subject.realm(),
        "seq": subject.sequence(),
        "profile_version": subject.profile_version(),
        "emote": subject.emote().map(Emote::id),
        "codes": Value::from_iter(subject.codes().fields()),
        // Widened, so that a reader with doubles gets the exact f32.
        "world": world.map(|position| position.map(f64::from)),
    })
}

fn to_row(subject: &Subject, world: Option<[f32; 3]>) -> String {
    let position =
        world.map_or("outside the grid".into(), |[x, y, z]| format!("{x:.2}, {y:.2}, {z:.2}"));
    format!(
        "{:<42} {:>5} {:>7}  {position:<26} {:<12} {}",
        subject.wallet(),
        subject.id(),
        subject.sequence(),
        Escaped(subject.realm()).to_string(),
        Escaped(subject.emote().map_or("-", Emote::id)),
    )
}
