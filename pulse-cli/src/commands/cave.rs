//! `pulse cave`.

mod check;
mod crowd;
mod demo;
mod director;
mod follow;
mod import;
mod launch;
mod lead;
mod node;
mod picture;
mod replay;
mod scenery;
mod sheet;
mod show;
mod summary;
mod track;

use std::path::{Path, PathBuf};
use std::time::Duration;

use lockstep::layout::Layout;
use lockstep::recording::Recorder;
use lockstep::{Error, Limits};

use crate::failure::{Failure, Outcome};
use crate::file_kind::FileKind;
use crate::live::seconds;
use crate::output::Output;

/// The name of the show, and its revision: nodes and recordings of another would desync.
const BUILD_ID: &str = "pulse cave 1";

const SECRET_VARIABLE: &str = "PULSE_CAVE_SECRET";

// What `launch` tells each node.
const NODE_VARIABLE: &str = "PULSE_CAVE_NODE";
const LEADER_VARIABLE: &str = "PULSE_CAVE_LEADER";
const LAYOUT_VARIABLE: &str = "PULSE_CAVE_LAYOUT";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Run a whole cluster as processes on this machine
    Demo(demo::Args),
    /// Lead a cluster through the test show
    Lead(lead::Args),
    /// Follow a leader through the test show
    Follow(follow::Args),
    /// Lead or follow through the test show, as a layout says
    Node(node::Args),
    /// Start every node of a layout, here or through ssh
    Launch(launch::Args),
    /// Print a layout for an SGCT or nDisplay file
    Import(import::Args),
    /// Check a layout file, and draw it
    Check(check::Args),
    /// Show what a DTrack or VRPN tracker sends
    Track(track::Args),
    /// Replay a recording and compare its state hashes
    Replay(replay::Args),
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    match args.command {
        Command::Demo(args) => demo::run(args, output),
        Command::Lead(args) => lead::run(args, output),
        Command::Follow(args) => follow::run(args, output),
        Command::Node(args) => node::run(args, output),
        Command::Launch(args) => launch::run(args, output),
        Command::Import(args) => import::run(args, output),
        Command::Track(args) => track::run(args, output),
        Command::Check(args) => check::run(args, output),
        Command::Replay(args) => replay::run(args, output),
    }
}

/// The flags that both ends have.
#[derive(Debug, clap::Args)]
struct NodeArgs {
    /// Deal only with nodes that know this secret; the variable keeps it out of process lists
    #[arg(long, env = SECRET_VARIABLE, hide_env_values = true, value_name = "TEXT")]
    secret: Option<String>,
    /// Give up on a node that holds up a frame for this long [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    frame_timeout: Option<Duration>,
    /// Record the run to a new file, for `pulse cave replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl NodeArgs {
    fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        if let Some(timeout) = self.frame_timeout {
            limits.first_frame = limits.first_frame.give_up_after(timeout);
            limits.frame = limits.frame.give_up_after(timeout);
        }
        limits
    }
}

fn load_layout(path: &Path) -> Outcome<Layout> {
    Layout::load(path).map_err(|error| FileKind::Layout.failure(path, error))
}

fn example_layout() -> Outcome<Layout> {
    Layout::EXAMPLE.parse().map_err(Failure::job)
}

fn create_recorder(path: &Path) -> Outcome<Recorder> {
    Recorder::create(path)
        .map_err(|error| Failure::input(format!("cannot record to {}: {error}", path.display())))
}

/// Tells a mistake in the arguments from a failure to use `address`.
fn setup_failure(address: &str, error: Error) -> Failure {
    match error {
        Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidInput => {
            Failure::input(format!("\"{address}\" is not HOST:PORT: {cause}"))
        }
        Error::Io(cause) => Failure::job(format!("cannot use {address}: {cause}")),
        other => Failure::input(other),
    }
}
