//! Holds each crate's public API and features against the last release, with `cargo-semver-checks`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::workspace::{self, Member};
use crate::shell::{self, cache, command, root};

/// The commit of the last release.
const RELEASE: &str = "1b79f12";
/// It must be able to read the JSON of the rustdoc in use.
const TOOL: &str = "cargo-semver-checks@0.51.0";
/// These are now re-exported from another of our crates, where the tool does not look. The tests
/// use them by their old paths.
const MOVED: [&str; 1] = ["struct pulse_enet::host::ConnectionId,"];

pub(super) fn check() -> Result<()> {
    let (tool, release) = (install_tool()?, unpack_release()?);
    let released_docs = describe(&release, &release.join("target"))?;
    let current_docs = describe(root(), &workspace::target_folder()?)?;
    let current = workspace::published()?;

    let mut broken = Vec::new();
    for released in workspace::published_in(&release)?.iter().filter(|it| it.is_library) {
        let name = &released.name;
        let member = current.iter().find(|it| it.name == *name);
        let lost = lost_features(released, member.with_context(|| format!("{name} is gone"))?);
        ensure!(lost.is_empty(), "{name} has lost the features {}", lost.join(", "));

        let file = format!("{}.json", name.replace('-', "_"));
        let mut compare = Command::new(&tool);
        compare.args(["semver-checks", "--release-type", "minor"]);
        compare.arg("--baseline-rustdoc").arg(released_docs.join(&file));
        compare.arg("--current-rustdoc").arg(current_docs.join(&file));
        let output = compare.stderr(Stdio::inherit()).output()?;
        let report = String::from_utf8(output.stdout)?;
        let findings = findings(&report);
        ensure!(output.status.success() || !findings.is_empty(), "{TOOL} failed on {name}");
        if findings.iter().any(|line| !MOVED.iter().any(|moved| line.starts_with(moved))) {
            println!("{report}");
            broken.push(name.clone());
        }
    }
    ensure!(broken.is_empty(), "programs written for {RELEASE} break on {}", broken.join(", "));
    Ok(())
}

/// The items that a report lists, one a line.
fn findings(report: &str) -> Vec<&str> {
    let lists = report.split("Failed in:\n").skip(1);
    lists.flat_map(|list| list.lines().map_while(|line| line.strip_prefix("  "))).collect()
}

fn lost_features(released: &Member, current: &Member) -> Vec<String> {
    released.features.iter().filter(|name| !current.features.contains(name)).cloned().collect()
}

fn install_tool() -> Result<PathBuf> {
    let folder = cache(TOOL)?;
    // Unoptimized, it builds in a fraction of the time and is quick enough.
    let mut cargo =
        command(r#"cargo install --debug --config=profile.dev.package."*".opt-level=0"#);
    shell::run(cargo.args(["--locked", "--quiet", "--root"]).arg(&folder).arg(TOOL))?;
    Ok(folder.join("bin/cargo-semver-checks"))
}

fn unpack_release() -> Result<PathBuf> {
    let folder = cache(&format!("release-{RELEASE}"))?;
    let archive = folder.join("source.tar");
    shell::run(command("git archive --output").arg(&archive).arg(RELEASE))
        .context("this clone lacks the release; get it with `git fetch --unshallow`")?;
    shell::run(command("tar -xf source.tar").current_dir(&folder))?;
    Ok(folder)
}

/// Has rustdoc describe a workspace's libraries as JSON. Returns the folder of those files.
fn describe(source: &Path, build_folder: &Path) -> Result<PathBuf> {
    let mut cargo = command("cargo doc --locked --workspace --lib --no-deps --target-dir");
    cargo.arg(build_folder).env("RUSTDOC", root().join("xtask/api/rustdoc.sh"));
    // The flag also keeps Cargo from taking the HTML of the `docs` step for this.
    shell::run(cargo.env("RUSTDOCFLAGS", "--cap-lints=allow").current_dir(source))?;
    Ok(build_folder.join("doc"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_of_every_failed_rule_is_found() {
        let report = "--- failure a ---\n   ref: x\nFailed in:\n  one\n  two\n\n\
            --- failure b ---\n   ref: y\nFailed in:\n  three\n";
        assert_eq!(findings(report), ["one", "two", "three"]);
    }
}
