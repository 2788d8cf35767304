//! Relays in a cluster, through the real NATS server.
//!
//! Needs Unix and `nats-server`. Each test starts servers of its own on loopback, and kills them
//! when it ends. Set `INTEROP_VERBOSE` to see their logs.

use anyhow::{Context, Result, ensure};

use crate::shell::{capture, command, run};

/// With `--workspace`, the features and so the build are those of the ordinary tests.
const TESTS: &str = "cargo test --workspace --test cli -- --ignored cluster::";

pub(super) fn check() -> Result<()> {
    require_server()?;
    ensure!(capture(command(TESTS).arg("--list"))?.contains("cluster::"), "it has no tests here");
    run(&mut command(TESTS))
}

pub(crate) fn require_server() -> Result<()> {
    run(&mut command("nats-server --version"))
        .context("install nats-server, from Debian or conda-forge, and put it on the PATH")
}
