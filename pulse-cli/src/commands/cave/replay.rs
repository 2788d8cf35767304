//! `pulse cave replay`.

use std::path::PathBuf;

use lockstep::recording::{Replay, ReplayError};
use serde_json::json;

use super::show::{Setup, Show};
use super::summary::hex;
use crate::failure::{Failure, Outcome};
use crate::file_kind::FileKind;
use crate::output::{Output, note};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A file made with --record, or by any application of the lockstep crate
    file: PathBuf,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    let unusable = |error: ReplayError| FileKind::Recording.failure(&args.file, error);
    let mut replay = Replay::open(&args.file).map_err(unusable)?;
    let start = replay.start();
    let first_frame = start.frame;
    let mut show =
        Setup::of(start).map(|setup| Show::new(&setup, start.snapshot.as_deref())).transpose()?;
    if show.is_none() {
        note("another application made this recording, so it is checked but not simulated");
    }

    let (mut frames, mut diverged_at) = (0u64, None);
    while let Some(frame) = replay.next_frame().map_err(unusable)? {
        frames += 1;
        if let Some(show) = &mut show {
            show.step(frame.payload)?;
            if frame.state_hash.is_some_and(|recorded| recorded != show.hash()) {
                diverged_at.get_or_insert(frame.number);
            }
        }
    }

    let (hash, cut_off) = (show.map(|show| hex(show.hash())), replay.is_cut_off());
    let state = hash.as_ref().map(|hash| format!(", state {hash}")).unwrap_or_default();
    let ending = if cut_off { "; the file is cut off after them" } else { "" };
    output.emit(
        &json!({
            "frames": frames, "first_frame": first_frame, "state_hash": hash,
            "cut_off": cut_off, "diverged_at": diverged_at,
        }),
        format_args!("{frames} frames from frame {first_frame}{state}{ending}"),
    )?;
    diverged_at.map_or(Ok(()), |frame| {
        Err(Failure::job(format!("the recorded state differs from the replay's at frame {frame}")))
    })
}
