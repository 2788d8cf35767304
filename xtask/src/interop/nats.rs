//! Relays in a cluster, through the real NATS server.
//!
//! Needs Unix and `nats-server`. Each test starts servers of its own on loopback, and kills them
//! when it ends. Set `INTEROP_VERBOSE` to see their logs.

use anyhow::{Context, Result};

use super::ignored::run_tests;
use crate::shell::{command, run};

pub(super) fn check() -> Result<()> {
    require_server()?;
    run_tests(("cli", "cluster::"), &[], None)
}

pub(crate) fn require_server() -> Result<()> {
    run(&mut command("nats-server --version"))
        .context("install nats-server, from Debian or conda-forge, and put it on the PATH")
}
