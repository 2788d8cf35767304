//! Our ws-room client against Decentraland's server, and our signatures against its verifiers.
//!
//! Needs Node 20 or later. Each test starts its script and kills it when it ends.

use anyhow::Result;

use super::ignored::run_tests;
use crate::shell::npm_install;

pub(super) fn check() -> Result<()> {
    let packages = npm_install("rooms", include_str!("../../interop/rooms/package.json"))?;
    let tools = [("INTEROP_NODE_MODULES", packages.join("node_modules"))];
    run_tests(("driver", "decentraland::"), &tools, None)
}
