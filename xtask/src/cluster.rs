//! `cargo xtask cluster`: NATS and some relays on this machine, to try a cluster out.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::interop::nats::require_server;
use crate::shell::{capture, command};

const FIRST_PORT: u16 = 7777;
const FIRST_MONITOR_PORT: u16 = 9100;

/// Ctrl-C reaches them all through the terminal. Dropping this kills them.
#[derive(Default)]
struct Processes(Vec<Child>);

impl Processes {
    fn start(&mut self, command: &mut Command) -> Result<()> {
        self.0.push(command.spawn().with_context(|| format!("cannot start {command:?}"))?);
        Ok(())
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// Runs until Ctrl-C. A relay or NATS that ends is reported, and the others carry on.
pub(crate) fn run(relays: &str) -> Result<()> {
    let count = relays.parse().ok().filter(|count| (1..=64).contains(count));
    let relays: u16 = count.context("the number of relays must be from 1 to 64")?;
    require_server()?;
    let pulse = build_pulse()?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut processes = Processes::default();
    processes
        .start(command(&format!("nats-server -a 127.0.0.1 -p {port}")).stderr(Stdio::null()))?;
    println!("NATS on nats://127.0.0.1:{port}");
    for relay in 0..relays {
        let (bind, monitor) = (FIRST_PORT + relay, FIRST_MONITOR_PORT + relay);
        let flags = format!("serve --bind {bind} --monitor {monitor} --nats 127.0.0.1:{port}");
        processes.start(Command::new(&pulse).args(flags.split(' ')))?;
    }
    println!("try `{pulse} join 127.0.0.1:{FIRST_PORT}`, and the same on another relay");
    while !processes.0.is_empty() {
        std::thread::sleep(Duration::from_millis(200));
        processes.0.retain_mut(|child| {
            let status = child.try_wait().ok().flatten();
            status.inspect(|status| eprintln!("process {} ended: {status}", child.id())).is_none()
        });
    }
    bail!("every process of the cluster has ended")
}

/// Gives the program's path.
fn build_pulse() -> Result<String> {
    let messages =
        capture(&mut command("cargo build --bin pulse --message-format json-render-diagnostics"))?;
    let executable = |line: &str| {
        Some(line.parse::<serde_json::Value>().ok()?["executable"].as_str()?.to_owned())
    };
    messages.lines().rev().find_map(executable).context("cargo named no program")
}
