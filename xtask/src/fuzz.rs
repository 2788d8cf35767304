//! `cargo xtask fuzz`: the targets of `fuzz/` under libFuzzer, on stable Rust.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::ci::workspace::target_folder;
use crate::shell::{self, capture, command, root};

/// What libFuzzer needs to see which branches and comparisons an input reaches.
const INSTRUMENTATION: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

/// Fuzzes the named targets, or all, for `seconds` each. It stops at the first failure.
pub(crate) fn run(seconds: &str, names: &[&str]) -> Result<()> {
    let seconds: u32 = seconds.parse().context("give the seconds for each target first")?;
    let folder = root().join("fuzz");
    let known = targets(&folder)?;
    for name in names {
        let is_known = known.iter().any(|known| known == name);
        ensure!(is_known, "no target is named {name}; there are: {}", known.join(", "));
    }
    // With a target named, Cargo leaves build scripts and macros uninstrumented.
    let host = capture(&mut command("rustc --print host-tuple"))?;
    let mut cargo = command("cargo build --package pulse-fuzz --profile fuzz --target");
    shell::run(cargo.arg(host.trim()).env("RUSTFLAGS", INSTRUMENTATION))?;
    let programs = target_folder()?.join(host.trim()).join("fuzz");

    for name in known.iter().filter(|name| names.is_empty() || names.contains(&name.as_str())) {
        let [corpus, kept, artifacts] =
            ["corpus", "kept", "artifacts"].map(|it| folder.join(it).join(name));
        [&corpus, &kept, &artifacts].into_iter().try_for_each(std::fs::create_dir_all)?;
        let mut fuzzer = Command::new(programs.join(name));
        fuzzer.args(["-timeout=60", "-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]);
        fuzzer.arg(format!("-max_total_time={seconds}"));
        fuzzer.arg(format!("-artifact_prefix={}/", artifacts.display()));
        shell::run(fuzzer.args([corpus, kept]))?;
    }
    Ok(())
}

fn targets(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.join("fuzz_targets").read_dir()? {
        let file = entry?.file_name();
        names.extend(file.to_str().and_then(|it| it.strip_suffix(".rs")).map(String::from));
    }
    names.sort();
    Ok(names)
}
