//! Running the workspace's ignored tests, which need outside programs.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::shell::{capture, command, root, run};

/// Runs a test program in a network of its own, from which nothing outside can be reached.
pub(super) const ISOLATED: Option<&str> = Some("xtask/interop/livekit/isolate.sh");

/// Runs the ignored tests of `program` whose names contain `filter`, and fails if there are none.
/// `tools` are variables that say where the outside programs are. `wrapper` is a shell script that
/// runs the test program, but not its build.
pub(super) fn run_tests(
    (program, filter): (&str, &str),
    tools: &[(&str, PathBuf)],
    wrapper: Option<&str>,
) -> Result<()> {
    let cargo_test = || -> Result<_> {
        // With `--workspace`, the features and so the build are those of the ordinary tests.
        let mut cargo = command("cargo test --workspace --test");
        cargo.arg(program);
        for (variable, path) in tools {
            cargo.env(variable, std::path::absolute(path)?);
        }
        if let Some(wrapper) = wrapper {
            let runner = serde_json::to_string(&("sh", root().join(wrapper)))?;
            cargo.arg("--config").arg(format!("target.'cfg(all())'.runner={runner}"));
        }
        cargo.args(["--", "--ignored", filter]);
        Ok(cargo)
    };
    let listed = capture(cargo_test()?.arg("--list"))?;
    ensure!(listed.contains(filter), "no ignored test of {program} matches {filter}");
    // The slow ones wait for timeouts, so more threads than cores pay off.
    run(cargo_test()?.arg("--test-threads=4"))
}
