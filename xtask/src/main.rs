//! The workspace's chores. Run `cargo xtask` for the list.

mod bench;
mod ci;
mod codegen;
mod interop;
mod shell;

const USAGE: &str = "usage: cargo xtask TASK

  ci [STEP...] [--skip STEP...]
                       Run every check that a change must pass, or some of them
  bench [--json]       Measure the headline figures; needs a quiet machine
  codegen [--check]    Regenerate pulse-proto from its .proto files, or fail if it is out of date
  interop [CHECK...]   Check against third-party programs; needs npm, Go and Python";

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["ci", steps @ ..] => ci::run(steps),
        ["bench"] => bench::run(bench::Format::Table),
        ["bench", "--json"] => bench::run(bench::Format::TableThenJson),
        ["codegen"] => codegen::run(codegen::Mode::Write),
        ["codegen", "--check"] => codegen::run(codegen::Mode::Check),
        ["interop", names @ ..] => interop::run(names),
        _ => {
            eprintln!("{USAGE}");
            std::process::exit(2)
        }
    }
}
