//! The `pulse` program.

mod commands;
mod failure;
mod output;
mod stop;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{cave, demo, join, replay, scene, serve, settings, swarm};
use crate::failure::Failure;
use crate::output::Output;

/// Real-time multiplayer sync: Pulse, LiveKit rooms, scenes and lockstep.
#[derive(Debug, Parser)]
#[command(name = "pulse", version)]
struct Cli {
    /// Print only JSON Lines on stdout; the last line is the summary
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch bots and your own avatar on an embedded server
    Demo(demo::Args),
    /// Run a relay, and with --http a local realm
    Serve(serve::Args),
    /// Join a server or realm as a headless client
    Join(join::Args),
    /// Load a server with walking bots
    Swarm(swarm::Args),
    /// Run a recorded trace through the decoder
    Replay(replay::Args),
    /// Show the settings that flags and a link resolve to
    Settings(settings::Args),
    /// Show what each scene sees of the players, step by step
    Scene(scene::Args),
    /// Run and check a lockstep render cluster
    Cave(cave::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(args, output),
        Command::Serve(args) => serve::run(args, output),
        Command::Join(args) => join::run(args, output),
        Command::Swarm(args) => swarm::run(args, output),
        Command::Replay(args) => replay::run(args, output),
        Command::Settings(args) => settings::run(args, output),
        Command::Scene(args) => scene::run(args, output),
        Command::Cave(args) => cave::run(args, output),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
