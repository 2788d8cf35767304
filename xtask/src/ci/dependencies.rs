//! What our crates depend on, and what a project does not get when it takes just one of them.

use anyhow::{Context, Result, ensure};

use crate::shell::{capture, command, run};

/// A crate with its Cargo flags, and what must be absent from its tree on every platform.
const PROMISES: [(&str, &[&str]); 7] = [
    ("pulse-client", &["pulse-server", "livekit"]),
    ("pulse-client --no-default-features", &["tokio", "comms-livekit"]),
    ("pulse-c --no-default-features", &["prost", "k256", "tokio"]),
    ("lockstep", &["prost", "k256", "tokio"]),
    ("pulse-core", &["tokio", "mio", "socket2", "rusty_enet"]),
    ("pulse-enet", &["tokio", "pulse-server"]),
    ("comms-livekit", &["rusty_enet", "pulse-server", "livekit"]),
];

pub(super) fn check() -> Result<()> {
    for (package, banned) in PROMISES {
        let mut cargo = command("cargo tree --edges no-dev --target all --prefix none --package");
        let tree = capture(cargo.args(package.split(' ')))?;
        let names: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        ensure!(
            names.first().copied() == package.split(' ').next(),
            "cannot read the tree of {package}"
        );
        for name in banned {
            ensure!(
                !names.contains(name),
                "{package} depends on {name}; see `cargo tree --package {package} --invert {name}`"
            );
        }
    }
    no_tls_provider_is_chosen()?;
    run(&mut command("cargo deny check licenses sources"))?;
    run(&mut command(
        "cargo deny --manifest-path pulse-client/Cargo.toml --features voice check bans",
    ))?;
    // As a subcommand under `cargo run`, it would take its own name for a folder.
    run(&mut command("cargo-machete"))
}

/// rustls panics in a program where two provider features are on, so the host alone may choose one.
fn no_tls_provider_is_chosen() -> Result<()> {
    let tree = capture(&mut command(
        "cargo tree --edges no-dev --target all --prefix none --format {p}:{f} --package comms-livekit",
    ))?;
    let rustls = tree.lines().find(|line| line.starts_with("rustls v"));
    let (_, features) = rustls
        .and_then(|line| line.rsplit_once(':'))
        .context("cannot read the features of rustls")?;
    for feature in features.split([',', ' ']) {
        ensure!(
            !["ring", "aws_lc_rs", "custom-provider"].contains(&feature),
            "comms-livekit turns on {feature} in rustls; see \
             `cargo tree --package comms-livekit --edges features,no-dev --invert rustls`"
        );
    }
    Ok(())
}
