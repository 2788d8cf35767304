//! `pulse cave launch` through OpenSSH's own client and server.
//!
//! Needs Linux, `ssh`, `ssh-keygen` and `sshd`. Each test starts a server of its own on loopback,
//! with new keys, and kills it when it ends.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::ignored::run_tests;

pub(super) fn check() -> Result<()> {
    let sshd = find_sshd().context("sshd is missing; on Debian, install openssh-server")?;
    run_tests(("cli", "through_ssh"), &[("INTEROP_SSHD", sshd)], None)
}

/// sshd must be started by its full path, and is seldom on a user's `PATH`.
fn find_sshd() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join("sshd")).find(|sshd| sshd.is_absolute() && sshd.exists())
}
