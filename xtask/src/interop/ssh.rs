//! `pulse cave launch` through OpenSSH's own client and server.
//!
//! Needs Linux, `ssh`, `ssh-keygen` and `sshd`. Each test starts a server of its own on loopback,
//! with new keys, and kills it when it ends.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::shell::{capture, command, run};

const TESTS: &str = "cargo test --package pulse-cli --test cli -- --ignored through_ssh";

pub(super) fn check() -> Result<()> {
    let sshd = find_sshd().context("sshd is missing; on Debian, install openssh-server")?;
    ensure!(capture(command(TESTS).arg("--list"))?.contains("through_ssh"), "it has no tests here");
    run(command(TESTS).env("INTEROP_SSHD", sshd))
}

/// sshd must be started by its full path, and is seldom on a user's `PATH`.
fn find_sshd() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join("sshd")).find(|sshd| sshd.is_absolute() && sshd.exists())
}
