//! `pulse cave lead`, and the leader's loop that `cave demo` shares.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockstep::bundle::Bundle;
use lockstep::layout::Layout;
use lockstep::{Error, Leader, LeaderConfig, LossPolicy, Report};

use super::director::{self, Director};
use super::show::{Setup, Show};
use super::{BUILD_ID, NodeArgs, summary};
use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::stop;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("roster").required(true))]
pub(super) struct Args {
    /// Where to listen, such as 0.0.0.0:7400; port 0 takes a free one
    #[arg(long, value_name = "ADDR")]
    bind: String,
    /// Wait for this many followers, whatever their names
    #[arg(long, group = "roster", value_name = "N")]
    followers: Option<usize>,
    /// Wait for the nodes of this layout
    #[arg(long, group = "roster", value_name = "FILE")]
    layout: Option<PathBuf>,
    /// Stop after this many frames [default: run until Ctrl-C]
    #[arg(long, value_name = "F")]
    frames: Option<u64>,
    /// Give up if the followers have not all joined in this time [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = super::seconds)]
    join_timeout: Option<Duration>,
    #[command(flatten)]
    show: ShowArgs,
    #[command(flatten)]
    node: NodeArgs,
}

#[derive(Debug, clap::Args)]
pub(super) struct ShowArgs {
    /// Frames a second; 0 is as fast as the cluster can go
    #[arg(long, default_value_t = 60, value_name = "N")]
    fps: u32,
    /// Let no node present a frame until all have drawn it
    #[arg(long)]
    swap_barrier: bool,
    /// What the loss of a follower does
    #[arg(long, value_enum, default_value = "stop", value_name = "POLICY")]
    on_loss: OnLoss,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum OnLoss {
    /// Every node stops
    Stop,
    /// The others go on, unless it is essential
    Drop,
    /// As drop, and it may come back
    Rejoin,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    stop::catch_signals()?;
    let (layout, config) = match &args.layout {
        Some(path) => super::load_layout(path).map(|it| (it.clone(), it.leader_config()))?,
        None => (super::example_layout()?, LeaderConfig::any(args.followers.unwrap_or(0))),
    };
    let mut limits = args.node.limits();
    if let Some(timeout) = args.join_timeout {
        limits.join = limits.join.give_up_after(timeout);
    }
    let mut config = config.with_limits(limits);
    if let Some(secret) = &args.node.secret {
        config = config.with_secret(secret);
    }
    let stage = Stage::open(&args.bind, config, &layout, &args.show, args.node.record)?;
    output.line(format_args!("listening on {}", stage.address()))?;
    let (report, outcome) = stage.perform(args.frames, |_| ());
    summary::print(&report, None, output).and(outcome).and(summary::verdict(&report))
}

/// A leader that is ready to run the test show.
pub(super) struct Stage {
    leader: Leader,
    show: Show,
    head: [f32; 3],
    period: Duration,
}

impl Stage {
    pub(super) fn open(
        address: &str,
        config: LeaderConfig,
        layout: &Layout,
        args: &ShowArgs,
        record: Option<PathBuf>,
    ) -> Outcome<Self> {
        let setup = Setup::new(director::random()?, layout);
        let config = config
            .with_build_id(BUILD_ID)
            .with_join_data(serde_json::to_vec(&setup).map_err(Failure::job)?)
            .with_swap_barrier(args.swap_barrier)
            .with_loss_policy(match args.on_loss {
                OnLoss::Stop => LossPolicy::StopAll,
                OnLoss::Drop => LossPolicy::Drop,
                OnLoss::Rejoin => LossPolicy::DropAndRejoin,
            });
        let mut leader = Leader::bind(address, config)
            .map_err(|error| super::setup_failure(address, error))?
            .on_event(|event| note(event))
            .cancel_when(stop::requested);
        if let Some(path) = record {
            leader = leader.record(super::create_recorder(&path)?);
        }
        let period = Duration::from_secs(1).checked_div(args.fps).unwrap_or_default();
        Ok(Self { leader, show: Show::new(&setup, None)?, head: layout.head(), period })
    }

    pub(super) fn address(&self) -> String {
        self.leader.local_addr().map(|address| address.to_string()).unwrap_or_default()
    }

    /// Runs the show, letting `extend` add to each bundle. There is a report even after a failure.
    pub(super) fn perform(
        mut self,
        frames: Option<u64>,
        extend: impl FnMut(&mut Bundle),
    ) -> (Report, Outcome) {
        match self.run_frames(frames.unwrap_or(u64::MAX), extend) {
            Ok(()) => (self.leader.finish(), Ok(())),
            Err(failure) => (self.leader.report(), Err(failure)),
        }
    }

    fn run_frames(&mut self, frames: u64, mut extend: impl FnMut(&mut Bundle)) -> Outcome {
        if !carry_on(self.leader.wait_for_followers())? {
            return Ok(());
        }
        let mut director = Director::new(self.head)?;
        let (mut payload, mut due) = (Vec::new(), Instant::now());
        for _ in (0..frames).take_while(|_| !stop::requested()) {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            due = (due + self.period).max(Instant::now());

            if self.leader.needs_snapshot() {
                carry_on(self.leader.supply_snapshot(&self.show.snapshot()?))?;
            }
            let bundle = director.next_bundle();
            extend(bundle);
            bundle.encode(&mut payload);
            if !carry_on(self.leader.begin_frame(&payload).map(drop))? {
                break;
            }
            self.show.step(&payload)?;
            let hash = Some(self.show.hash());
            carry_on(self.leader.swap_barrier().and_then(|()| self.leader.end_frame(hash)))?;
        }
        Ok(())
    }
}

/// Whether to go on. Ctrl-C ends the show as planned.
fn carry_on(outcome: Result<(), Error>) -> Outcome<bool> {
    match outcome {
        Ok(()) => Ok(true),
        Err(cancelled @ Error::Cancelled(_)) => {
            note(cancelled);
            Ok(false)
        }
        Err(error) => Err(Failure::job(error)),
    }
}
