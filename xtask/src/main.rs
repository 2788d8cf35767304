//! The workspace's chores. Run `cargo xtask` for the list.

mod bench;
mod ci;
mod cluster;
mod codegen;
mod fuzz;
mod interop;
mod package;
mod shell;
mod web;

use std::process::ExitCode;

const USAGE: &str = "usage: cargo xtask TASK

  ci [STEP...] [--skip STEP...]
                       Run every check that a change must pass, or some of them
  bench [--json]       Measure the headline figures; needs a quiet machine
  cluster [RELAYS]     Run NATS and three relays, or this many, on loopback; needs nats-server
  codegen [--check]    Regenerate pulse-proto and the C and C# declarations, or fail if they are stale
  fuzz SECONDS [TARGET...]
                       Fuzz every parser, or some, for this long each; needs a C++ compiler
  package [--target TRIPLE] [--lockstep-only | --features LIST]
                       Make the Unity package and the C archive, in target/dist
  package --bench      Measure a frame from C# against the same frame from Rust
  platforms [types|windows|arm...] [-- TESTS]
                       Build for other systems, and test under Wine and QEMU
  interop [CHECK...]   Check against third-party programs; needs npm, Go, Python and sshd
  web [test | bench]   Build the npm package and the page of `pulse demo --web`; needs Node.
                       Then test or measure them; that needs Chromium, Go and Python";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["ci", steps @ ..] => ci::run(steps),
        ["bench"] => bench::run(bench::Format::Table),
        ["bench", "--json"] => bench::run(bench::Format::TableThenJson),
        ["cluster"] => cluster::run("3"),
        ["cluster", relays] => cluster::run(relays),
        ["codegen"] => codegen::run(codegen::Mode::Write),
        ["codegen", "--check"] => codegen::run(codegen::Mode::Check),
        ["fuzz", seconds, names @ ..] => fuzz::run(seconds, names),
        ["interop", names @ ..] => interop::run(names),
        ["package", flags @ ..] => package::run(flags),
        ["platforms", steps @ ..] => package::platforms::run(steps),
        ["web"] => web::build(),
        ["web", "test"] => web::test(),
        ["web", "bench"] => web::bench(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
