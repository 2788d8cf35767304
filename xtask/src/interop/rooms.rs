//! Our ws-room client against Decentraland's server, and our signatures against its verifiers.
//!
//! Needs Node 20 or later. Each test starts its script and kills it when it ends.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::shell::{capture, command, npm_install, root, run};

pub(super) fn check() -> Result<()> {
    let packages = npm_install("rooms", include_str!("../../interop/rooms/package.json"))?;
    run_driver_tests(
        "decentraland::",
        &[("INTEROP_NODE_MODULES", packages.join("node_modules"))],
        None,
    )
}

/// Runs the ignored tests of one module of `comms-livekit`, telling them where their tools are.
/// `wrapper` is a shell script that runs the test program, but not its build.
pub(super) fn run_driver_tests(
    module: &str,
    tools: &[(&str, PathBuf)],
    wrapper: Option<&str>,
) -> Result<()> {
    let cargo_test = || -> Result<_> {
        let mut cargo =
            command("cargo test --workspace --features comms-livekit/voice --test driver");
        for (variable, path) in tools {
            cargo.env(variable, std::path::absolute(path)?);
        }
        if let Some(wrapper) = wrapper {
            let runner = serde_json::to_string(&("sh", root().join(wrapper)))?;
            cargo.arg("--config").arg(format!("target.'cfg(all())'.runner={runner}"));
        }
        cargo.args(["--", "--ignored", module]);
        Ok(cargo)
    };
    let listed = capture(cargo_test()?.arg("--list"))?;
    ensure!(listed.contains(module), "no ignored test is in {module}");
    // The slow ones wait for timeouts, so more threads than cores pay off.
    run(cargo_test()?.arg("--test-threads=4"))
}
