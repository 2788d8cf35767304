//! Other Rust toolchains: rustup's if it has them, or else conda-forge's.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::workspace::target_folder;
use crate::shell::{command, conda_install, root};

pub(crate) const WASM: &str = "wasm32-unknown-unknown";

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

pub(crate) struct Toolchain {
    /// Names its build folder.
    name: String,
    sysroot: PathBuf,
}

impl Toolchain {
    /// `version` is like `1.88`.
    pub(super) fn of_version(version: &str) -> Result<Self> {
        Self::from_rustup(version).map_or_else(|| Self::from_conda(version), Ok)
    }

    /// Any that can build for [`WASM`].
    pub(crate) fn for_wasm() -> Result<Self> {
        let installed = [Self::ask("active", "rustc"), Self::from_rustup(OLDEST_RUST)];
        let has_wasm = |it: &Self| it.sysroot.join("lib/rustlib").join(WASM).exists();
        installed
            .into_iter()
            .flatten()
            .find(has_wasm)
            .map_or_else(|| Self::from_conda(OLDEST_RUST), Ok)
    }

    /// Its Cargo with these arguments, in a build folder of its own.
    pub(crate) fn cargo(&self, words: &str) -> Result<Command> {
        let mut cargo = Command::new(self.sysroot.join("bin/cargo"));
        cargo.args(words.split_whitespace()).current_dir(root());
        cargo.env("RUSTC", self.sysroot.join("bin/rustc"));
        cargo.env("CARGO_TARGET_DIR", self.build_folder()?);
        Ok(cargo)
    }

    pub(crate) fn build_folder(&self) -> Result<PathBuf> {
        Ok(target_folder()?.join(format!("rust-{}", self.name)))
    }

    fn from_rustup(version: &str) -> Option<Self> {
        let spellings = [version.to_owned(), format!("{version}.0")];
        spellings.iter().find_map(|name| Self::ask(version, &format!("rustup run {name} rustc")))
    }

    fn ask(name: &str, rustc: &str) -> Option<Self> {
        let mut rustc = command(rustc);
        let output = rustc.arg("--print=sysroot").env("RUSTUP_AUTO_INSTALL", "0").output().ok()?;
        let sysroot = String::from_utf8(output.stdout).ok()?.trim().into();
        output.status.success().then(|| Self { name: name.to_owned(), sysroot })
    }

    fn from_conda(version: &str) -> Result<Self> {
        let mut packages = vec![format!("rust={version}")];
        packages.extend((version == OLDEST_RUST).then(|| format!("rust-std-{WASM}={version}")));
        let sysroot = conda_install(&format!("rust-{version}"), &packages).with_context(|| {
            format!("Rust {version} is needed: rustup toolchain install {version} -t {WASM}")
        })?;
        Ok(Self { name: version.to_owned(), sysroot })
    }
}
