//! The `pulse` program.

mod address;
mod client;
mod commands;
mod failure;
mod file_kind;
mod live;
mod logging;
mod output;
mod stop;
mod walker;
mod world;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{cave, demo, join, replay, scene, serve, settings, swarm};
use crate::failure::{Failure, Outcome};
use crate::output::Output;

const EXAMPLES: &str = "Examples:
  pulse demo                          Bots and you, with nothing to set up
  pulse demo --web                    The same in a browser, in 3D
  pulse serve --http 8000             A relay and a local realm
  pulse swarm --realm http://127.0.0.1:8000 --bots 5
  pulse join http://127.0.0.1:8000 --scene plaza --name Ada
  pulse join 127.0.0.1:7777           Pulse alone
  pulse settings 'decentraland://open?pulse=true&dclenv=zone'
  pulse cave demo --png walls.png     A render cluster on this machine

Exit status: 0 on success, 1 when the job failed, 2 for bad usage or input.";

/// Real-time multiplayer sync: Pulse, LiveKit rooms, scenes and lockstep.
#[derive(Debug, Parser)]
#[command(name = "pulse", version, after_help = EXAMPLES)]
struct Cli {
    /// Print only JSON Lines on stdout; the last line is the summary
    #[arg(long, global = true)]
    json: bool,
    /// Log more on stderr; repeat for more still
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch bots and your own avatar on an embedded server
    Demo(demo::Args),
    /// Run a relay, and with --http a local realm
    Serve(Box<serve::Args>),
    /// Join a server or realm as a headless client
    Join(join::Args),
    /// Fill a realm or load a server with walking bots
    Swarm(swarm::Args),
    /// Run a recorded trace through the decoder
    Replay(replay::Args),
    /// Show the settings that flags and a link resolve to
    Settings(settings::Args),
    /// Show what each scene sees of the players, step by step
    Scene(scene::Args),
    /// Run and check a lockstep render cluster
    Cave(cave::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    logging::init(cli.verbose);
    let output = Output { json: cli.json };
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(args, output),
        Command::Serve(args) => serve::run(*args, output),
        Command::Join(args) => join::run(args, output),
        Command::Swarm(args) => swarm::run(args, output),
        Command::Replay(args) => replay::run(args, output),
        Command::Settings(args) => settings::run(args, output),
        Command::Scene(args) => scene::run(args, output),
        Command::Cave(args) => cave::run(args, output),
        Command::Completions { shell } => print_completions(shell, output),
    };
    let status = outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS);
    logging::flush();
    status
}

fn print_completions(shell: clap_complete::Shell, output: Output) -> Outcome {
    // Into a buffer, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "pulse", &mut script);
    output.line(String::from_utf8_lossy(&script).trim_end())
}
