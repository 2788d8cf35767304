//! `pulse join` in the scene SDK's preview server: its `/about`, ws-room, scene id and lambdas proxy.
//!
//! Needs Linux and Node 22 or later. The preview listens on every interface and calls public
//! services, so the test runs in a network of its own.

use anyhow::{Result, ensure};

use crate::shell::{capture, command, npm_install, root};

const MANIFEST: &str = r#"{ "private": true, "dependencies": { "@dcl/sdk-commands": "7.28.0" } }"#;
const TEST: &str = "in_the_sdks_preview";

pub(super) fn check() -> Result<()> {
    let program =
        npm_install("preview", MANIFEST)?.join("node_modules/@dcl/sdk-commands/dist/index.js");
    let runner = serde_json::to_string(&("sh", root().join("xtask/interop/livekit/isolate.sh")))?;
    let mut cargo = command("cargo test --workspace --test cli --config");
    cargo.arg(format!("target.'cfg(all())'.runner={runner}")).args(["--", "--ignored", TEST]);
    cargo.env("INTEROP_SDK_COMMANDS", std::path::absolute(program)?);
    let report = capture(&mut cargo)?;
    ensure!(report.contains(" 1 passed;"), "the test did not run");
    Ok(())
}
