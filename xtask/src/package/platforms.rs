//! `cargo xtask platforms`: other systems, from Debian on x86. It builds everything twice more, so
//! `cargo xtask ci` leaves it out.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::check::{Realm, build_c_programs, build_for_host};
use super::system::System;
use super::{Build, target_folder};
use crate::shell::{self, cache, command, conda_install, root};

/// The one release for which conda-forge has the standard library of every target here but one.
const RUST: &str = "1.93.1";

const ARM: &str = "aarch64-unknown-linux-gnu";
/// Its standard library is built from source.
const WINDOWS: &str = "x86_64-pc-windows-gnu";
const TYPE_CHECKED: [&str; 4] = [
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    "aarch64-apple-ios",
    "aarch64-linux-android",
];

const NEEDS: &str = "apt-get install cmake gcc-mingw-w64-x86-64 wine wine64 \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user";

type Step = (&'static str, fn(&[&str]) -> Result<()>);

const STEPS: [Step; 3] = [
    ("types", |_| check_types()),
    ("windows", |tests| Emulated::windows()?.test(tests)),
    ("arm", |tests| Emulated::arm()?.test(tests)),
];

/// Runs the named steps, or all. Words after `--` choose tests as for `cargo test`.
pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let mut lists = arguments.splitn(2, |&word| word == "--");
    let (names, tests) = (lists.next().unwrap_or_default(), lists.next().unwrap_or(&["--tests"]));
    let known = STEPS.map(|(name, _)| name);
    for name in names {
        ensure!(known.contains(name), "no step is named {name}; there are: {}", known.join(", "));
    }
    for (name, step) in STEPS.iter().filter(|(name, _)| names.is_empty() || names.contains(name)) {
        step(tests).with_context(|| format!("platform {name} (its tools: {NEEDS})"))?;
        println!("platform {name}: ok");
    }
    Ok(())
}

fn build_folder() -> Result<PathBuf> {
    Ok(target_folder()?.join(format!("rust-{RUST}")))
}

fn cargo(words: &str, triple: &str) -> Result<Command> {
    let libraries = TYPE_CHECKED.iter().chain([&ARM]).map(|triple| format!("rust-std-{triple}"));
    let packages = ["rust".into(), "rust-src".into()].into_iter().chain(libraries);
    let packages: Vec<_> = packages.map(|name: String| format!("{name}={RUST}")).collect();
    let sysroot = conda_install(&format!("cross-{RUST}"), &packages)?;
    let mut cargo = Command::new(sysroot.join("bin/cargo"));
    cargo.args(words.split(' ')).args(["--target", triple]).current_dir(root());
    cargo.env("RUSTC", sysroot.join("bin/rustc")).env("CARGO_TARGET_DIR", build_folder()?);
    // For `-Zbuild-std`. Every target has it, so that they share their build scripts.
    cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_INCREMENTAL", "0");
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    cargo.args((triple == WINDOWS).then_some("-Zbuild-std"));
    Ok(cargo)
}

/// Without the rooms, whose cryptography is C that needs each system's own SDK.
fn check_types() -> Result<()> {
    let words = "check --package pulse-c --no-default-features --features client";
    TYPE_CHECKED.iter().try_for_each(|triple| shell::run(&mut cargo(words, triple)?))
}

/// A system whose programs can be built and run here.
struct Emulated {
    triple: &'static str,
    /// The words that go before a program.
    runner: Vec<String>,
    environment: Vec<(&'static str, PathBuf)>,
    cmake_options: [&'static str; 2],
    program_suffix: &'static str,
    /// Tests that the emulator cannot run.
    skipped: &'static [&'static str],
}

impl Emulated {
    fn windows() -> Result<Self> {
        let folder = cache("wine")?;
        let mut gcc =
            command("x86_64-w64-mingw32-gcc -shared xtask/platforms/bcryptprimitives.c -o");
        shell::run(gcc.arg(folder.join("bcryptprimitives.dll")))?;
        Ok(Self {
            triple: WINDOWS,
            runner: vec!["wine".into()],
            environment: vec![
                ("WINEPREFIX", folder.join("prefix")),
                ("WINEPATH", folder),
                ("WINEDEBUG", "-all".into()),
                // Otherwise its first start offers to download these.
                ("WINEDLLOVERRIDES", "mscoree,mshtml=".into()),
            ],
            cmake_options: [
                "-DCMAKE_SYSTEM_NAME=Windows",
                "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc",
            ],
            program_suffix: ".exe",
            // They serve WebTransport, and Wine lacks a socket option that quinn insists on.
            skipped: &["browsers::any_origin", "browsers::the_web_demo"],
        })
    }

    fn arm() -> Result<Self> {
        let script = root().join("xtask/platforms/with-qemu.sh");
        Ok(Self {
            triple: ARM,
            runner: vec!["sh".into(), script.to_str().context("the path is not UTF-8")?.into()],
            environment: Vec::new(),
            cmake_options: [
                "-DCMAKE_SYSTEM_NAME=Linux",
                "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
            ],
            program_suffix: "",
            // They send voice in real time, and the emulated codec is too slow for that.
            skipped: &["a_file_in_any_usual_form", "audio_flows_without", "hears_by_distance"],
        })
    }

    fn run(&self, folder: &Path, name: &str, arguments: &str) -> Result<()> {
        let mut program = command(&self.runner[0]);
        program.args(&self.runner[1..]).arg(folder.join(format!("{name}{}", self.program_suffix)));
        shell::run(program.args(arguments.split_whitespace()).envs(self.environment.clone()))
    }

    fn test(&self, tests: &[&str]) -> Result<()> {
        let workspace = "--workspace --exclude xtask --exclude pulse-fuzz";
        // With a test among them, these share every dependency with the tests below.
        let build = format!("build {workspace} --lib --bin pulse --test cli");
        shell::run(&mut cargo(&build, self.triple)?)?;
        let folder = build_folder()?.join(self.triple).join("debug");
        self.run(&folder, "pulse", "demo --seconds 10")?;
        self.run(&folder, "pulse", "cave demo --frames 60")?;

        // The C client meets a realm and a Rust client that run on the host.
        let build = Build { system: System::of(self.triple)?, folder };
        let programs = build_c_programs(&build, &self.cmake_options.map(String::from))?;
        self.run(&programs, "cluster", "")?;
        self.run(&programs, "client", &Realm::start(&build_for_host()?)?.url)?;

        let mut test = cargo(&format!("test {workspace} --no-fail-fast"), self.triple)?;
        test.arg("--config").arg(format!("target.{}.runner={:?}", self.triple, self.runner));
        test.args(tests).arg("--").args(self.skipped.iter().flat_map(|name| ["--skip", name]));
        shell::run(test.envs(self.environment.clone()))
    }
}
