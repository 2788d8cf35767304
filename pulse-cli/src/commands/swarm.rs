//! `pulse swarm`.

use std::time::Duration;

use pulse_core::link::Endpoint;
use pulse_core::settings::PulseRealm;
use pulse_server::swarm::{Layout, Report, Swarm, SwarmError};
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::stop;

/// How long the bots run between looks at the stop flag.
const SLICE: Duration = Duration::from_millis(100);
const SLICES_PER_LINE: u32 = 10;
/// Lets the last joins arrive before measuring starts.
const WARM_UP: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The server to load; it should be your own
    #[arg(long, value_name = "HOST:PORT")]
    pulse_server: Endpoint,
    /// How many bots
    #[arg(long, value_name = "N")]
    bots: usize,
    /// How long to measure once they have joined [default: until Ctrl-C]
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// The realm to join
    #[arg(long, value_name = "NAME", default_value = "main")]
    realm: PulseRealm,
    /// Where the bots walk, around parcel 0,0
    #[arg(long, value_enum, default_value_t = LayoutArg::Dense)]
    layout: LayoutArg,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LayoutArg {
    /// Everyone within 30 m of everyone
    Dense,
    /// Groups of ten, 160 m apart
    Spread,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.filter(|span| !span.is_zero()).ok_or("expected a positive number of seconds")
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let layout = match args.layout {
        LayoutArg::Dense => Layout::Dense,
        LayoutArg::Spread => Layout::Spread,
    };
    let mut swarm = Swarm::new(args.pulse_server, args.realm, layout, args.bots).map_err(
        |error| match error {
            SwarmError::Size(_) => Failure::input(error),
            _ => Failure::job(error),
        },
    )?;
    stop::catch_signals()?;

    // If the first attempts all fail, so would the rest.
    let hopeless = |report: &Report| report.established == 0 && report.failed_attempts > 0;
    drive(&mut swarm, output, |swarm, report| swarm.is_joining() && !hopeless(report))?;
    if !hopeless(&swarm.report()) && !stop::requested() {
        swarm.run_for(WARM_UP).map_err(Failure::job)?;
        swarm.restart_measuring();
        drive(&mut swarm, output, |_, report| args.seconds.is_none_or(|end| report.elapsed < end))?;
    }

    let report = swarm.report();
    drop(swarm);
    output.emit(&summary(&report), describe(&report))?;
    if report.lag_p99.is_some_and(|lag| lag > Duration::from_millis(20)) {
        note("warning: the swarm itself lagged, so the latencies are not the server's alone");
    }
    match report.last_error {
        Some(cause) if report.established < report.bots => {
            let missing = report.bots - report.established;
            Err(Failure::job(format!(
                "{missing} of {} bots are not connected: {cause}",
                report.bots
            )))
        }
        _ => Ok(()),
    }
}

/// Runs the swarm while `more` says so. A person watching gets a line a second.
fn drive(swarm: &mut Swarm, output: Output, more: impl Fn(&Swarm, &Report) -> bool) -> Outcome {
    for slice in 1.. {
        swarm.run_for(SLICE).map_err(Failure::job)?;
        let report = swarm.report();
        if stop::requested() || !more(swarm, &report) {
            break;
        } else if output.is_interactive() && slice % SLICES_PER_LINE == 0 {
            output.line(describe(&report))?;
        }
    }
    Ok(())
}

fn millis(span: Option<Duration>) -> Option<f64> {
    span.map(|span| span.as_micros() as f64 / 1000.0)
}

fn summary(report: &Report) -> serde_json::Value {
    json!({
        "bots": report.bots,
        "established": report.established,
        "disconnected": report.disconnected,
        "failed_attempts": report.failed_attempts,
        "last_error": report.last_error,
        "seconds": report.elapsed.as_millis() as f64 / 1000.0,
        "deltas_per_s": report.deltas_per_second.round() as u64,
        "resyncs": report.resyncs,
        "latency_p50_ms": millis(report.latency_p50),
        "latency_p99_ms": millis(report.latency_p99),
        "lag_p99_ms": millis(report.lag_p99),
    })
}

fn describe(report: &Report) -> String {
    let Report { bots, established, disconnected, deltas_per_second, resyncs, .. } = report;
    let [p50, p99, lag] = [report.latency_p50, report.latency_p99, report.lag_p99]
        .map(|span| millis(span).map_or_else(|| "-".to_owned(), |ms| format!("{ms:.1} ms")));
    format!(
        "{established}/{bots} bots, {disconnected} disconnected, {deltas_per_second:.0} deltas/s, \
         {resyncs} resyncs, latency p50 {p50}, p99 {p99}, own lag p99 {lag}"
    )
}
