//! The relay's CPU time per delivered delta: 100 bots within 30 m of each other, sending at 10 Hz
//! over loopback sockets. The last line of output is JSON.
//!
//! The bots run on the main thread, so the rest of the process's CPU time, user and system, is
//! the server's. On loopback that includes the kernel's work for the receiving socket.

use std::error::Error;
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};
use pulse_server::swarm::{Layout, Swarm};
use pulse_server::{Config, Server};

const BOTS: usize = 100;
const WARM_UP: Duration = Duration::from_secs(1);
const ROUND: Duration = Duration::from_secs(2);
const ROUNDS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    // `cargo test --all-targets` runs this file too, unoptimized and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let server = Server::bind("127.0.0.1:0".parse()?, Config::new())?;
    let mut swarm = Swarm::new(server.local_addr().into(), "bench".parse()?, Layout::Dense, BOTS)?;
    while swarm.is_joining() {
        swarm.run_for(WARM_UP)?;
    }
    swarm.run_for(WARM_UP)?;

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        swarm.restart_measuring();
        let (process, bots) = (ProcessTime::now(), ThreadTime::now());
        swarm.run_for(ROUND)?;
        let cpu = process.elapsed().saturating_sub(bots.elapsed());
        let report = swarm.report();
        if report.established < BOTS || report.disconnected > 0 {
            return Err(format!("the bots did not all stay connected: {report:?}").into());
        }
        let cores = cpu.div_duration_f64(report.elapsed);
        let micros = cores * 1e6 / report.deltas_per_second;
        println!("{:.0} deltas/s, {cores:.3} cores, {micros:.3} µs each", report.deltas_per_second);
        rounds.push((micros, report.deltas_per_second));
    }
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (micros, rate) = rounds[ROUNDS / 2];
    println!(r#"{{"relay_us_per_delta":{micros:.3},"relay_deltas_per_s":{rate:.0}}}"#);
    Ok(())
}
