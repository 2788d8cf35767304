//! Running other programs from the workspace root.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The workspace root.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

/// A folder that outlives a run, for installed tools and separate builds. `XTASK_CACHE` moves it.
pub(crate) fn cache(name: &str) -> Result<PathBuf> {
    let base = std::env::var_os("XTASK_CACHE");
    let folder = base.map_or_else(|| root().join("target/xtask"), PathBuf::from).join(name);
    std::fs::create_dir_all(&folder).with_context(|| format!("creating {}", folder.display()))?;
    Ok(folder)
}

/// A command from words separated by spaces, to be run in the workspace root.
pub(crate) fn command(words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).current_dir(root()).stdin(Stdio::null());
    command
}

/// Runs a command to its end and fails unless it succeeds.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let shown = announce(command);
    let status = command.status().with_context(|| format!("cannot start `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed: {status}");
    Ok(())
}

/// Like [`run`], and returns what the command printed on stdout.
pub(crate) fn capture(command: &mut Command) -> Result<String> {
    let shown = announce(command);
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start `{shown}`"))?;
    ensure!(output.status.success(), "`{shown}` failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Installs npm packages from the text of a `package.json`, once, and returns their folder.
pub(crate) fn npm_install(name: &str, manifest: &str) -> Result<PathBuf> {
    let folder = cache(name)?;
    let installed = folder.join("installed.json");
    if std::fs::read_to_string(&installed).ok().as_deref() != Some(manifest) {
        std::fs::write(folder.join("package.json"), manifest)?;
        run(command("npm install --ignore-scripts --no-audit --no-fund").current_dir(&folder))?;
        std::fs::write(installed, manifest)?;
    }
    Ok(folder)
}

/// Installs Python packages, separated by spaces, in an environment of their own, once. Returns
/// its interpreter.
pub(crate) fn pip_install(name: &str, packages: &str) -> Result<PathBuf> {
    let folder = cache(name)?;
    let (python, installed) = (folder.join("bin/python"), folder.join("installed"));
    if std::fs::read_to_string(&installed).ok().as_deref() != Some(packages) || !python.exists() {
        run(command("python3 -m venv --clear").arg(&folder))?;
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
        run(pip.args(packages.split(' ')))?;
        std::fs::write(installed, packages)?;
    }
    Ok(python)
}

/// Installs conda-forge's packages, once, and returns their prefix.
pub(crate) fn conda_install(name: &str, packages: &[impl AsRef<OsStr>]) -> Result<PathBuf> {
    let folder = cache(name)?;
    let (prefix, installed) = (folder.join("prefix"), folder.join("installed"));
    if !installed.exists() {
        let mut micromamba = command("micromamba create --yes --quiet --channel conda-forge");
        run(micromamba.arg("--prefix").arg(&prefix).args(packages))
            .with_context(|| format!("{name} is needed, and is neither installed nor to be had"))?;
        std::fs::write(installed, "")?;
    }
    Ok(prefix)
}

fn announce(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let shown = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    eprintln!("$ {shown}");
    shown
}
