//! `cargo xtask ci`: every check that a change must pass.

mod api;
mod dependencies;
mod portability;
pub(crate) mod toolchain;
pub(crate) mod workspace;

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::shell::{self, command, root};
use crate::{codegen, interop, web};

type Step = (&'static str, fn() -> Result<()>);

/// Quick ones first, so that a slip shows early.
const STEPS: [Step; 17] = [
    ("fmt", format),
    ("links", links),
    ("codegen", || codegen::run(codegen::Mode::Check)),
    ("dependencies", dependencies::check),
    ("check", || shell::run(&mut command("cargo check --workspace --all-targets"))),
    ("clippy", || clippy(command("cargo clippy --workspace --all-targets"))),
    ("test", || shell::run(&mut command("cargo test --workspace"))),
    ("docs", || document(command("cargo doc --workspace"))),
    ("api", api::check),
    ("features", each_feature_alone),
    ("standalone", standalone),
    ("msrv", portability::oldest_compilers),
    ("wasm", portability::wasm_and_no_std),
    ("sdk", sdk),
    ("package", package),
    ("interop", || interop::run(&[])),
    ("web", web::test),
];

/// Its build downloads libwebrtc, so it has a step of its own.
const SDK_FEATURE: &str = "sdk";

/// Runs the steps named before `--skip`, or all of them, except those named after it. A failure
/// does not stop the later ones.
pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let mut report = Vec::new();
    let mut failed = Vec::new();
    for (name, step) in select(arguments)? {
        eprintln!("== {name}");
        let start = Instant::now();
        let outcome = step();
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        report.push(format!("{name:<13}{verdict:<7}{:>5} s", start.elapsed().as_secs()));
        if let Err(error) = outcome {
            eprintln!("error: {error:#}");
            failed.push(name);
        }
    }
    println!("{}", report.join("\n"));
    ensure!(failed.is_empty(), "to repeat what failed: cargo xtask ci {}", failed.join(" "));
    Ok(())
}

fn select(arguments: &[&str]) -> Result<Vec<Step>> {
    let mut lists = arguments.splitn(2, |&word| word == "--skip");
    let (only, skip) = (lists.next().unwrap_or_default(), lists.next().unwrap_or_default());
    let known = STEPS.map(|(name, _)| name);
    for name in only.iter().chain(skip) {
        ensure!(known.contains(name), "no step is named {name}; there are: {}", known.join(", "));
    }
    let is_wanted = |name| (only.is_empty() || only.contains(&name)) && !skip.contains(&name);
    Ok(STEPS.into_iter().filter(|&(name, _)| is_wanted(name)).collect())
}

fn format() -> Result<()> {
    shell::run(&mut command("cargo fmt --all --check"))?;
    for folder in ["examples/bevy", "examples/no-std"] {
        shell::run(command("cargo fmt --check").current_dir(root().join(folder)))?;
    }
    Ok(())
}

/// Only the links within the repository are followed, so nothing is contacted.
fn links() -> Result<()> {
    let pages = shell::capture(&mut command("git ls-files *.md"))?;
    shell::run(command("lychee --offline --include-fragments --no-progress").args(pages.lines()))
}

/// A workspace build turns on every feature that any member wants, which hides what a crate lacks
/// when it is used alone.
fn each_feature_alone() -> Result<()> {
    for member in workspace::published()? {
        let features = member.features.iter().map(String::as_str);
        for feature in features.filter(|&name| name != "default" && name != SDK_FEATURE).chain([""])
        {
            let mut cargo = command("cargo clippy --no-default-features --package");
            cargo.arg(&member.name).arg(format!("--features={feature}"));
            clippy(cargo)?;
        }
    }
    // The one crate with code that only a missing feature brings in.
    shell::run(&mut command("cargo test --package pulse-client --no-default-features --tests"))
}

/// The engines' examples. Bevy's is outside the workspace, and borrows its build folder.
fn standalone() -> Result<()> {
    clippy(command(
        "cargo clippy --workspace --all-targets --features pulse-godot-example/engine",
    ))?;
    let mut cargo = command("cargo clippy --all-targets --target-dir");
    cargo.arg(workspace::target_folder()?).current_dir(root().join("examples/bevy"));
    clippy(cargo)
}

/// `DOCS_RS` keeps the SDK from downloading libwebrtc. What it leaves cannot be linked, so it stays
/// out of the main build folder.
fn sdk() -> Result<()> {
    let with_sdk = |words| -> Result<_> {
        let mut cargo = command(words);
        cargo.args(["--package", "comms-livekit", "--features", SDK_FEATURE]);
        cargo.env("DOCS_RS", "1").env("CARGO_TARGET_DIR", workspace::target_folder()?.join("sdk"));
        Ok(cargo)
    };
    clippy(with_sdk("cargo clippy")?)?;
    document(with_sdk("cargo doc")?)
}

/// Without the builds, which `features` has all but done. What is left to go wrong is that a package
/// takes a stranger's crate of the same name for one of ours.
fn package() -> Result<()> {
    for workspace::Member { name, loose_dependencies: loose, .. } in workspace::published()? {
        ensure!(loose.is_empty(), "{name} must ask for an exact version of {}", loose.join(", "));
    }
    let packages = workspace::published()?.into_iter().map(|it| format!("--package={}", it.name));
    shell::run(command("cargo package --allow-dirty --no-verify").args(packages))
}

fn clippy(mut cargo: Command) -> Result<()> {
    shell::run(cargo.args(["--", "--deny", "warnings"]))
}

fn document(mut cargo: Command) -> Result<()> {
    shell::run(cargo.arg("--no-deps").env("RUSTDOCFLAGS", "--deny warnings"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(arguments: &[&str]) -> Vec<&'static str> {
        select(arguments).unwrap().into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn steps_are_chosen_and_skipped_by_name() {
        assert_eq!(names(&[]).len(), STEPS.len());
        assert_eq!(names(&["wasm", "fmt"]), ["fmt", "wasm"]);
        let rest = names(&["--skip", "test", "interop"]);
        assert!(rest.len() == STEPS.len() - 2 && !rest.contains(&"test"));
    }

    #[test]
    fn a_misspelt_step_is_an_error() {
        assert!(select(&["clipy"]).is_err());
        assert!(select(&["--skip", "clipy"]).is_err());
    }
}
