//! `pulse cave track`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockstep::bundle::{Bundle, Pose};
use lockstep::layout::TrackerPlacement;
use lockstep::tracker::{Tracker, TrackerError, TrackerEvent};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::stop;

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// dtrack://ADDRESS:PORT or vrpn://DEVICE@HOST [default: the layout's]
    #[arg(value_name = "URL", required_unless_present = "layout")]
    tracker: Option<String>,
    /// Show poses in this layout's room [default: in the tracker's own coordinates]
    #[arg(long, value_name = "FILE")]
    layout: Option<PathBuf>,
    /// Stop after this long [default: run until Ctrl-C]
    #[arg(long, value_name = "SECONDS", value_parser = super::seconds)]
    seconds: Option<Duration>,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    stop::catch_signals()?;
    let layout = args.layout.as_deref().map(super::load_layout).transpose()?;
    let placement = layout.map(|layout| layout.tracker().clone()).unwrap_or_default();
    let url = args.tracker.as_deref().or(placement.url());
    let url = url.ok_or_else(|| Failure::input("give a URL, here or in the layout's [tracker]"))?;
    let mut tracker = open(url, &placement)?;

    let (mut bundle, mut shown, mut has_tracked) = (Bundle::default(), Bundle::default(), false);
    let began = Instant::now();
    while !stop::requested() && args.seconds.is_none_or(|limit| began.elapsed() < limit) {
        bundle.events.clear();
        tracker.update(&mut bundle);
        while let Some(event) = tracker.poll_event() {
            has_tracked |= matches!(event, TrackerEvent::Found(_));
            note(event);
        }
        if bundle != shown {
            let Bundle { head, wand, held, axes, .. } = &bundle;
            let (head, wand) = (describe(head), describe(wand));
            let text = format_args!("head {head}  wand {wand}  buttons {held:?}  axes {axes:.2?}");
            output.emit(&inputs_json(&bundle), text)?;
            shown.clone_from(&bundle);
        }
        std::thread::sleep(INTERVAL);
    }
    if has_tracked {
        Ok(())
    } else {
        Err(Failure::job("neither the head nor the wand was tracked"))
    }
}

pub(super) fn open(url: &str, placement: &TrackerPlacement) -> Outcome<Tracker> {
    let tracker = Tracker::open(url, placement).map_err(|error| match error {
        TrackerError::Url(_) => Failure::input(error),
        _ => Failure::job(format!("cannot use {}: {error}", pulse_core::text::Escaped(url))),
    })?;
    if let Some(address) = tracker.local_addr() {
        note(format_args!("waiting for DTrack on {address}"));
    }
    Ok(tracker)
}

pub(super) fn inputs_json(bundle: &Bundle) -> Value {
    let pose = |pose: &Pose| json!({ "position": pose.position, "rotation": pose.rotation });
    json!({
        "head": pose(&bundle.head), "wand": pose(&bundle.wand),
        "held": bundle.held, "axes": bundle.axes,
    })
}

/// The position, and the direction of the body's own -Z.
fn describe(pose: &Pose) -> String {
    let [x, y, z, w] = pose.rotation;
    let ahead = [-2.0 * (x * z + w * y), 2.0 * (w * x - y * z), 2.0 * (x * x + y * y) - 1.0];
    format!(
        "at {:.3?} facing {:.2?}",
        pose.position,
        ahead.map(|c| (c * 100.0).round() / 100.0 + 0.0)
    )
}
