//! The workspace's chores. Run `cargo xtask` for the list.

mod interop;
mod shell;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["interop", names @ ..] => interop::run(names),
        _ => anyhow::bail!("usage: cargo xtask interop [CHECK...]"),
    }
}
