//! `cargo xtask web`: the npm package and the demo's page, and their checks.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::ci::toolchain::{Toolchain, WASM};
use crate::ci::workspace::target_folder;
use crate::interop::livekit;
use crate::shell::{capture, command, pip_install, root, run};

/// What the independent WebTransport client needs.
const PYTHON_PACKAGES: &str = "aioquic==1.10.0 eth-keys==0.8.0 eth-hash[pycryptodome]==0.8.0";

/// Builds `bindings/web/dist` and `bindings/web/demo/dist`.
pub(crate) fn build() -> Result<()> {
    install_packages().context("the web build needs Node 20 or later, with npm")?;
    let toolchain = Toolchain::for_wasm()?;
    let mut cargo = toolchain.cargo("build --locked --package pulse-web-wasm --profile wasm")?;
    run(cargo.args(["--target", WASM]))?;
    let wasm = toolchain.build_folder()?.join(WASM).join("wasm/pulse_web_wasm.wasm");

    let output = package().join("build/wasm");
    if output.exists() {
        std::fs::remove_dir_all(&output)?;
    }
    let mut bindgen = command("cargo run --locked --package pulse-web-bindgen --features run --");
    run(bindgen.arg(wasm).arg(output))?;
    run(&mut npm("run build"))
}

/// Builds them, lints them, runs them in Chromium, and holds the relay against aioquic.
pub(crate) fn test() -> Result<()> {
    build()?;
    run(&mut npm("run check"))?;
    let program = build_program("dev", "debug")?;
    let mut python = Command::new(pip_install("webtransport-python", PYTHON_PACKAGES)?);
    run(python.arg(root().join("xtask/interop/webtransport/client.py")).arg(&program))?;
    let livekit = std::path::absolute(livekit::install_server()?)?;
    run(npm("test").env("PULSE_PROGRAM", program).env("LIVEKIT_SERVER", livekit))
}

/// Prints the native frame's figures, and then the browser's.
pub(crate) fn bench() -> Result<()> {
    build()?;
    let program = build_program("release", "release")?;
    let native = capture(&mut command("cargo bench --package pulse-core --bench inbound"))?;
    println!("{}", native.lines().last().unwrap_or_default());
    run(npm("run --silent bench").env("PULSE_PROGRAM", program))
}

fn package() -> PathBuf {
    root().join("bindings/web")
}

fn npm(words: &str) -> Command {
    let mut npm = command(if cfg!(windows) { "npm.cmd" } else { "npm" });
    npm.args(words.split_whitespace()).current_dir(package());
    npm
}

fn install_packages() -> Result<()> {
    let lock = std::fs::read(package().join("package-lock.json"))?;
    let installed = package().join("node_modules/installed.json");
    if std::fs::read(&installed).ok().as_ref() != Some(&lock) {
        run(&mut npm("ci --ignore-scripts --no-audit --no-fund"))?;
        std::fs::write(installed, lock)?;
    }
    Ok(())
}

/// With the features of the whole workspace and its tests, so that a build of those is reused.
fn build_program(profile: &str, folder: &str) -> Result<PathBuf> {
    let mut cargo = command("cargo build --workspace --bin pulse --profile");
    run(cargo.arg(profile).args((profile == "dev").then_some("--test=cli")))?;
    Ok(target_folder()?.join(folder).join(format!("pulse{}", std::env::consts::EXE_SUFFIX)))
}
