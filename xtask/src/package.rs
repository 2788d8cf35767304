//! `cargo xtask package`: the Unity package and the C archive.

mod c_archive;
pub(crate) mod check;
mod dotnet;
pub(crate) mod platforms;
mod system;
mod unity;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::system::System;
use crate::ci::workspace::target_folder;
use crate::codegen::entries_below;
use crate::shell::{self, command, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The libraries of one build.
struct Build {
    system: System,
    folder: PathBuf,
}

/// Builds for release, and leaves both archives, packed and unpacked, in `target/dist`.
pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let (mut target, mut features) = (None, None);
    let mut words = arguments.iter().copied();
    while let Some(word) = words.next() {
        match word {
            "--target" => target = Some(words.next().context("--target needs a triple")?),
            "--features" => features = Some(words.next().context("--features needs a list")?),
            "--lockstep-only" => features = Some(""),
            "--bench" => return check::benchmark(),
            _ => bail!("package does not know {word}; run `cargo xtask` for its flags"),
        }
    }
    let system = target.map_or_else(System::host, System::of)?;
    let mut cargo = command("cargo rustc --release --package pulse-c --lib");
    cargo.args(target.iter().flat_map(|triple| ["--target", triple]));
    cargo.args(features.iter().flat_map(|list| ["--no-default-features", "--features", list]));
    shell::run(cargo.args(["--", "-Cstrip=symbols"]).args(system.rustc_flags()))?;

    let folder = target_folder()?.join(target.unwrap_or_default()).join("release");
    let (build, dist) = (Build { system, folder }, target_folder()?.join("dist"));
    let c_name = format!("pulse-c-{VERSION}-{}", build.system.triple);
    c_archive::assemble(&build, &dist.join(&c_name))?;
    pack(&dist, &c_name, &format!("{c_name}.tar.gz"))?;
    // Unity wants a tarball's one folder to have this name.
    unity::assemble(&build, &dist.join("package"))?;
    pack(&dist, "package", &format!("com.pulse.multiplayer-{VERSION}.tgz"))
}

fn pack(dist: &Path, folder: &str, archive: &str) -> Result<()> {
    shell::run(command("tar -czf").args([archive, folder]).current_dir(dist))?;
    println!("{}", dist.join(archive).display());
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    std::fs::create_dir_all(to.parent().context("no folder")?)?;
    std::fs::copy(from, to).with_context(|| format!("copying {}", from.display()))?;
    Ok(())
}

/// Copies a file, or all the files below a folder, from one folder to another.
fn copy_entry(name: impl AsRef<Path>, from: &Path, to: &Path) -> Result<()> {
    let source = from.join(name);
    let entries = if source.is_dir() { entries_below(&source)? } else { vec![source] };
    let mut files = entries.iter().filter(|path| !path.is_dir());
    files.try_for_each(|path| copy(path, &to.join(path.strip_prefix(from)?)))
}

fn copy_licences(to: &Path) -> Result<()> {
    ["LICENSE-APACHE", "LICENSE-MIT"].iter().try_for_each(|name| copy_entry(name, root(), to))
}

fn remove(path: &Path) -> Result<()> {
    if path.is_dir() {
        std::fs::remove_dir_all(path)?;
    } else if path.exists() {
        std::fs::remove_file(path)?;
    }
    Ok(())
}
