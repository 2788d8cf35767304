//! `cargo xtask interop`: checks against programs that share no code with ours.

mod livekit;
pub(crate) mod nats;
mod preview;
mod protocol;
mod rooms;
mod scene_sdk;
mod ssh;

use anyhow::{Context, Result, ensure};

type Check = (&'static str, fn() -> Result<()>);

const CHECKS: [Check; 8] = [
    ("protocol", protocol::check),
    ("scene-sdk", scene_sdk::check),
    ("rooms", rooms::check),
    ("preview", preview::check),
    ("livekit", livekit::check),
    ("nats", nats::check),
    ("ssh", ssh::check),
    ("bindings", crate::package::check::check),
];

/// Runs the named checks, or all of them.
pub(crate) fn run(names: &[&str]) -> Result<()> {
    let known = CHECKS.map(|(name, _)| name);
    for name in names {
        ensure!(known.contains(name), "no check is named {name}; there are: {}", known.join(", "));
    }
    for (name, check) in CHECKS {
        if names.is_empty() || names.contains(&name) {
            check().with_context(|| format!("interop check {name}"))?;
            println!("interop {name}: ok");
        }
    }
    Ok(())
}
