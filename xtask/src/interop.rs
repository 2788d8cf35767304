//! `cargo xtask interop`: checks against programs that share no code with ours.

mod ignored;
pub(crate) mod livekit;
pub(crate) mod nats;
mod preview;
mod protocol;
mod rooms;
mod scene_sdk;
mod ssh;
mod voice;

use anyhow::{Context, Result, ensure};

type Check = (&'static str, fn() -> Result<()>);

const CHECKS: [Check; 9] = [
    ("protocol", protocol::check),
    ("scene-sdk", scene_sdk::check),
    ("rooms", rooms::check),
    ("preview", preview::check),
    ("livekit", livekit::check),
    ("nats", nats::check),
    ("voice", voice::check),
    ("ssh", ssh::check),
    ("bindings", crate::package::check::check),
];

/// These run only when they are named.
const LONG_CHECKS: [Check; 1] = [("voice-full", voice::check_fully)];

/// Runs the named checks, or all but the long ones.
pub(crate) fn run(names: &[&str]) -> Result<()> {
    let known = Vec::from_iter(CHECKS.iter().chain(&LONG_CHECKS).map(|check| check.0));
    for name in names {
        ensure!(known.contains(name), "no check is named {name}; there are: {}", known.join(", "));
    }
    for (name, check) in CHECKS.into_iter().chain(LONG_CHECKS) {
        let is_long = LONG_CHECKS.iter().any(|long| long.0 == name);
        if names.is_empty() && !is_long || names.contains(&name) {
            check().with_context(|| format!("interop check {name}"))?;
            println!("interop {name}: ok");
        }
    }
    Ok(())
}
