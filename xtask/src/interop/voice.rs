//! Our voice beside that of LiveKit's own client, on the real server. `docs/guides/voice.md` has the method.
//!
//! Needs espeak-ng, and what the `livekit` check needs.

use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::livekit::{install_client, install_server};
use crate::shell::{capture, command, run};

const SCORING: &str = "pystoi==0.4.1";
const DRIFT_TEST: &str = "ten_minutes_with_clocks_a_thousandth_apart_add_no_delay";

/// What an unoptimized build can be held to.
pub(super) fn check() -> Result<()> {
    measure("dev", "short")
}

/// Also the comparisons with the Python pair, which need a release build and a quiet machine.
pub(super) fn check_fully() -> Result<()> {
    measure("release", "full")
}

fn measure(profile: &str, extent: &str) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this check keeps its traffic in a Linux network namespace");
    let (server, python) = (absolute(install_server()?)?, absolute(install_client()?)?);
    let pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", SCORING];
    run(std::process::Command::new(&python).args(pip))?;
    let peer = build_peer(profile)?;

    let drift = capture(&mut command(&format!(
        "cargo test --workspace --lib -- --nocapture {DRIFT_TEST}"
    )))?;
    let rows: Vec<_> = drift.lines().filter(|line| line.starts_with("Drift")).collect();
    ensure!(!rows.is_empty(), "no test is named {DRIFT_TEST}");
    println!("{}", rows.join("\n"));

    let mut isolated = command("sh xtask/interop/livekit/isolate.sh");
    isolated.arg(python).args(["-B", "xtask/interop/voice/measure.py"]);
    run(isolated.args([server, peer]).arg(extent))
}

fn build_peer(profile: &str) -> Result<PathBuf> {
    let messages = capture(&mut command(&format!(
        "cargo build --workspace --example voice_peer --profile {profile} \
         --message-format json-render-diagnostics"
    )))?;
    let mut messages = messages.lines().filter_map(|line| line.parse::<Value>().ok());
    let program = messages.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    program.context("Cargo built no program")
}
