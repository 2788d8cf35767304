//! `pulse swarm`.

mod latency;
mod realm;
mod report;

use std::time::Duration;

use pulse_client::{Endpoint, Escaped, PulseRealm};
use pulse_server::swarm::{Layout, Swarm, SwarmError};

use self::realm::RealmSwarm;
use self::report::Report;
use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::{address, stop};

/// How long the bots run between looks at the stop flag.
const SLICE: Duration = Duration::from_millis(100);
const SLICES_PER_LINE: u32 = 10;
/// Lets the last joins arrive before measuring starts.
const WARM_UP: Duration = Duration::from_millis(500);

const EXAMPLES: &str = "Examples:
  pulse swarm --realm http://127.0.0.1:8000 --bots 5
      Whole clients with names, on Pulse and in the realm's rooms
  pulse swarm --pulse-server 7777 --bots 1000 --layout spread --seconds 10
      Light bots on Pulse alone, to load a relay";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A realm's URL for whole clients, or a bare name for Pulse alone
    #[arg(long, value_name = "NAME_OR_URL", default_value = "main")]
    realm: String,
    /// The server to load; it should be your own [default: the realm's]
    #[arg(long, value_name = "HOST:PORT", value_parser = address::pulse_server)]
    pulse_server: Option<Endpoint>,
    /// How many bots
    #[arg(long, value_name = "N")]
    bots: usize,
    /// How long to measure once they have joined [default: until Ctrl-C]
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Take the bots' parcel for a scene with this id, and join its room
    #[arg(long, value_name = "ID")]
    scene: Option<String>,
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

/// Either kind of swarm.
trait Load {
    fn run_for(&mut self, span: Duration) -> Outcome;
    /// Whether some bot has yet to finish its first attempt to connect.
    fn is_joining(&self) -> bool;
    /// Whether attempts have failed and no bot is connected, so that the rest would fail too.
    fn has_failed(&self) -> bool;
    fn restart_measuring(&mut self);
    fn report(&self) -> Report;
}

impl Load for Swarm {
    fn run_for(&mut self, span: Duration) -> Outcome {
        Swarm::run_for(self, span).map_err(Failure::job)
    }

    fn is_joining(&self) -> bool {
        Swarm::is_joining(self)
    }

    fn has_failed(&self) -> bool {
        let report = Swarm::report(self);
        report.established == 0 && report.failed_attempts > 0
    }

    fn restart_measuring(&mut self) {
        Swarm::restart_measuring(self);
    }

    fn report(&self) -> Report {
        Swarm::report(self).into()
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.filter(|span| !span.is_zero()).ok_or("expected a positive number of seconds")
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let mut swarm = start(&args)?;
    stop::catch_signals()?;

    drive(&mut *swarm, output, |swarm| swarm.is_joining() && !swarm.has_failed())?;
    if !swarm.has_failed() && !stop::requested() {
        swarm.run_for(WARM_UP)?;
        swarm.restart_measuring();
        drive(&mut *swarm, output, |swarm| {
            args.seconds.is_none_or(|end| swarm.report().elapsed < end)
        })?;
    }

    let report = swarm.report();
    drop(swarm);
    output.emit(&report.to_json(), &report)?;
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

/// Whole clients for a realm's URL, and Pulse sessions alone for a bare name.
fn start(args: &Args) -> Outcome<Box<dyn Load>> {
    let layout = match args.layout {
        LayoutArg::Dense => Layout::Dense,
        LayoutArg::Spread => Layout::Spread,
    };
    let (server, scene) = (args.pulse_server.as_ref(), args.scene.as_deref());
    let realm = address::realm(&args.realm, server.is_some())?;
    if realm.has_rooms() {
        return Ok(Box::new(RealmSwarm::new(&realm, server, scene, layout, args.bots)?));
    }
    if scene.is_some() {
        return Err(Failure::input(
            "a scene's room belongs to a realm, so --scene needs --realm URL",
        ));
    }
    let server = server.ok_or_else(|| {
        Failure::input("nowhere to go: name a realm with --realm URL, or a server with --pulse-server HOST:PORT")
    })?;
    let name: PulseRealm = args.realm.parse().map_err(Failure::input)?;
    let swarm =
        Swarm::new(server.clone(), name.clone(), layout, args.bots).map_err(
            |error| match error {
                SwarmError::Size(_) => Failure::input(error),
                _ => Failure::job(error),
            },
        )?;
    note(format_args!(
        "note: the bots are on Pulse alone, in realm \"{}\", and are seen only there; \
         to put them in a realm that has a URL, pass --realm URL",
        Escaped(name.as_str())
    ));
    Ok(Box::new(swarm))
}

/// Runs the swarm while `more` says so. A person watching gets a line a second.
fn drive(swarm: &mut dyn Load, output: Output, more: impl Fn(&dyn Load) -> bool) -> Outcome {
    for slice in 1.. {
        swarm.run_for(SLICE)?;
        if stop::requested() || !more(swarm) {
            break;
        } else if output.is_interactive() && slice % SLICES_PER_LINE == 0 {
            output.line(swarm.report())?;
        }
    }
    Ok(())
}
