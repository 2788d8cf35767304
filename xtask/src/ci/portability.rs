//! Builds with the oldest compilers that we promise, for the browser, and without `std`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::toolchain::{Toolchain, WASM};
use super::workspace;
use crate::shell::{root, run};

/// Checks each crate with exactly the Rust that its `rust-version` names.
pub(super) fn oldest_compilers() -> Result<()> {
    let mut by_version = BTreeMap::<_, Vec<_>>::new();
    for member in workspace::published()? {
        let package = format!("--package={}", member.name);
        by_version.entry(member.rust_version).or_default().push(package);
    }
    for (version, packages) in by_version {
        let mut cargo = Toolchain::of_version(&version)?.cargo("check --locked")?;
        // The `sdk` feature of comms-livekit follows LiveKit's own minimum.
        if !packages.iter().any(|package| package.ends_with("=comms-livekit")) {
            cargo.arg("--all-features");
        }
        run(cargo.args(packages))?;
    }
    Ok(())
}

pub(super) fn wasm_and_no_std() -> Result<()> {
    let toolchain = Toolchain::for_wasm()?;
    let check = "check --locked --all-features -p pulse-quant -p pulse-proto -p pulse-core";
    run(toolchain.cargo(check)?.args(["--target", WASM]))?;
    // It has a panic handler and no allocator, so it fails to build if `std` or `alloc` comes in.
    let no_std = root().join("examples/no-std");
    run(toolchain.cargo("build")?.args(["--target", WASM]).current_dir(no_std))
}
