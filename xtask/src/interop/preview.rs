//! `pulse join` in the scene SDK's preview server: its `/about`, ws-room, scene id and lambdas proxy.
//!
//! Needs Linux and Node 22 or later. The preview listens on every interface and calls public
//! services, so the test runs in a network of its own.

use anyhow::Result;

use super::ignored::{ISOLATED, run_tests};
use crate::shell::npm_install;

const MANIFEST: &str = r#"{ "private": true, "dependencies": { "@dcl/sdk-commands": "7.28.0" } }"#;

pub(super) fn check() -> Result<()> {
    let program =
        npm_install("preview", MANIFEST)?.join("node_modules/@dcl/sdk-commands/dist/index.js");
    run_tests(("cli", "in_the_sdks_preview"), &[("INTEROP_SDK_COMMANDS", program)], ISOLATED)
}
