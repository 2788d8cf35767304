//! `pulse demo`.

mod web;

use std::time::Duration;

use crate::failure::Outcome;
use crate::live::{self, PulseChoice, RunOptions};
use crate::output::Output;
use crate::stop;
use crate::world::{self, World};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How many bots share the world; for more, see `pulse swarm`
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(u16).range(..=200))]
    bots: u16,
    /// Stop after this long [default: when you quit]
    #[arg(long, value_parser = live::seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    web: web::Web,
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    stop::catch_signals()?;
    if args.web.web {
        return args.web.run(args.bots, args.seconds, output);
    }
    let world = World::start(args.bots.into(), true)?;
    let options = RunOptions {
        client: world.player("You")?,
        has_rooms: true,
        spot: [2.0, 2.0],
        plots: world::plots(),
        length: args.seconds,
        chat: Vec::new(),
        greeting: Some(format!("From another terminal: {}", world.join_command())),
        is_scriptable: false,
        pulse_choice: PulseChoice::Named,
        voice_jobs: live::VoiceJobs::default(),
    };
    live::run(options, output)
}
