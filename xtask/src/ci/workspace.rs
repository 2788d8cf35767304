//! What Cargo knows of the workspace.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{capture, command, root};

/// A crate that users depend on or install.
pub(super) struct Member {
    pub(super) name: String,
    pub(super) rust_version: String,
    pub(super) is_library: bool,
    pub(super) features: Vec<String>,
    /// Our own crates that it depends on without naming an exact version.
    pub(super) loose_dependencies: Vec<String>,
}

pub(super) fn published() -> Result<Vec<Member>> {
    published_in(root())
}

/// The same for the workspace in another folder.
pub(super) fn published_in(folder: &Path) -> Result<Vec<Member>> {
    let metadata = metadata(folder)?;
    let packages = metadata["packages"].as_array().context("Cargo listed no packages")?;
    packages.iter().filter(|package| package["publish"].is_null()).map(member).collect()
}

pub(crate) fn target_folder() -> Result<PathBuf> {
    Ok(text(&metadata(root())?, "target_directory")?.into())
}

fn member(package: &Value) -> Result<Member> {
    let features = package["features"].as_object().context("Cargo listed no features")?;
    let dependencies = package["dependencies"].as_array().into_iter().flatten();
    let loose = dependencies
        .filter(|it| it["path"].is_string() && it["kind"] != "dev")
        .filter(|it| !it["req"].as_str().is_some_and(|version| version.starts_with('=')));
    let mut targets = package["targets"].as_array().into_iter().flatten();
    Ok(Member {
        name: text(package, "name")?,
        rust_version: text(package, "rust_version")?,
        is_library: targets.any(|target| target["kind"][0] == "lib"),
        features: features.keys().cloned().collect(),
        loose_dependencies: loose.map(|it| text(it, "name")).collect::<Result<_>>()?,
    })
}

fn metadata(folder: &Path) -> Result<Value> {
    let json = capture(command("cargo metadata --format-version 1 --no-deps").current_dir(folder))?;
    Ok(serde_json::from_str(&json)?)
}

fn text(object: &Value, key: &str) -> Result<String> {
    Ok(object[key].as_str().with_context(|| format!("Cargo reported no {key}"))?.to_owned())
}
