//! The C and C# test programs, built from the packages as a user would and run against Rust.

use std::env::consts::EXE_SUFFIX;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};

use super::dotnet::{self, Program};
use super::system::System;
use super::{Build, c_archive, target_folder};
use crate::shell::{command, root, run};

/// A process that ends with its owner.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A local realm with a Rust client in it.
pub(super) struct Realm {
    pub(super) url: String,
    _processes: [Running; 2],
}

impl Realm {
    /// `programs` is what [`build_for_host`] returns.
    pub(super) fn start(programs: &Path) -> Result<Self> {
        let mut serve = Command::new(program(programs, "pulse"));
        serve.args("serve --bind 127.0.0.1:0 --http 127.0.0.1:0".split(' '));
        let mut server = Running(serve.stdout(Stdio::piped()).spawn()?);
        let output = server.0.stdout.as_mut().context("no output")?;
        let url = BufReader::new(output).lines().map_while(Result::ok).find_map(|line| {
            line.split(' ').find(|word| word.starts_with("http://")).map(String::from)
        });
        let Some(url) = url else { bail!("pulse serve named no realm") };
        let mut friend = Command::new(program(programs, "examples/counterpart"));
        let friend = Running(friend.args(["friend", &url]).stdin(Stdio::piped()).spawn()?);
        Ok(Self { url, _processes: [friend, server] })
    }
}

fn program(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}{EXE_SUFFIX}"))
}

/// With the features that `cargo test --workspace` has, so that nothing is built twice.
pub(super) fn build_for_host() -> Result<PathBuf> {
    run(&mut command("cargo build --workspace --lib --bin pulse --example counterpart"))?;
    Ok(target_folder()?.join("debug"))
}

/// Builds `client` and `cluster` from a fresh C archive. Returns their folder.
pub(super) fn build_c_programs(build: &Build, options: &[String]) -> Result<PathBuf> {
    let folder = target_folder()?.join("c-tests").join(&build.system.triple);
    let (prefix, programs) = (folder.join("prefix"), folder.join("build"));
    c_archive::assemble(build, &prefix)?;
    let mut cmake = command("cmake --log-level=WARNING -S bindings/c/tests -B");
    cmake.arg(&programs).arg(format!("-DCMAKE_PREFIX_PATH={}", prefix.display()));
    // Named by configuration, so that Visual Studio adds no folder of its own.
    cmake.arg(format!("-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_DEBUG={}", programs.display()));
    run(cmake.arg("-DCMAKE_BUILD_TYPE=Debug").args(options))?;
    run(command("cmake --build").arg(&programs))?;
    if build.system.import_library().is_some() {
        // Windows looks beside the program.
        super::copy_entry(build.system.shared_library(), &prefix.join("lib"), &programs)?;
    }
    Ok(programs)
}

/// `cargo xtask interop bindings`.
pub(crate) fn check() -> Result<()> {
    let build = Build { system: System::host()?, folder: build_for_host()? };
    let sanitize = format!("-DSANITIZE={}", cfg!(target_os = "linux"));
    let programs = build_c_programs(&build, &[sanitize])?;
    run(&mut Command::new(program(&programs, "cluster")))?;
    run(Command::new(program(&programs, "client")).arg(&Realm::start(&build.folder)?.url))?;

    dotnet::check_format()?;
    let library = build.folder.join(build.system.shared_library());
    for (_, mut runtime) in Program::build(&library)?.commands()? {
        let realm = Realm::start(&build.folder)?;
        runtime.arg(program(&build.folder, "examples/counterpart")).arg(&realm.url);
        run(runtime.arg(root().join("lockstep/layouts")))?;
    }
    Ok(())
}

/// `cargo xtask package --bench`.
pub(super) fn benchmark() -> Result<()> {
    let build = "cargo build --release --package pulse-c --lib --example crowd";
    run(command(build).args(["--no-default-features", "--features", "client"]))?;
    let folder = target_folder()?.join("release");
    let library = folder.join(System::host()?.shared_library());
    for (name, mut runtime) in Program::build(&library)?.commands()? {
        println!("{name}:");
        run(runtime.arg("bench").arg(program(&folder, "examples/crowd")))?;
    }
    Ok(())
}
