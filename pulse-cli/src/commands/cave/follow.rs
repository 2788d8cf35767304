//! `pulse cave follow`.

use std::path::PathBuf;
use std::time::Duration;

use lockstep::layout::Layout;
use lockstep::{Error, Event, Follower, FollowerConfig, StopReason};
use serde_json::json;

use super::show::{Setup, Show};
use super::{BUILD_ID, NodeArgs, picture, summary};
use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::stop;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The leader, as HOST:PORT
    #[arg(long, value_name = "ADDR")]
    leader: String,
    /// This node's name
    #[arg(long, value_name = "NAME")]
    node: String,
    /// The rig, which must match the leader's [default: the one that the leader sends]
    #[arg(long, value_name = "FILE")]
    layout: Option<PathBuf>,
    /// How long to keep calling the leader
    #[arg(long, default_value = "5", value_name = "SECONDS", value_parser = super::seconds)]
    connect_timeout: Duration,
    /// Save this node's picture of the last frame
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Corrupt this node's state in this frame, to see a desync reported
    #[arg(long, value_name = "FRAME")]
    diverge_at: Option<u64>,
    #[command(flatten)]
    common: NodeArgs,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    stop::catch_signals()?;
    let layout = args.layout.as_deref().map(super::load_layout).transpose()?;
    let mut follower = connect(&args, layout.as_ref())?;
    let start = match follower.join() {
        Ok(start) => start,
        Err(error) => return leave(follower, &args, error),
    };
    let setup = Setup::of(&start).ok_or_else(|| Failure::job("the leader runs another show"))?;
    let layout = layout.map_or_else(|| setup.layout(), Ok)?;
    // A leader that takes any name may have seated a node that has no wall.
    let node = layout.node(&args.node);

    let mut show = Show::new(&setup, start.snapshot.as_deref())?;
    let (mut frames, mut in_view) = (0u64, 0);
    loop {
        let frame = match follower.begin_frame() {
            Ok(Some(frame)) => frame,
            Ok(None) => break,
            Err(error) => return leave(follower, &args, error),
        };
        show.step(frame.payload)?;
        if args.diverge_at == Some(frame.number) {
            show.diverge();
        }
        if let Ok(node) = node {
            in_view = picture::count_in_view(node, &show)?;
        }
        let ended = follower.swap_barrier().and_then(|()| follower.end_frame(Some(show.hash())));
        if let Err(error) = ended {
            return leave(follower, &args, error);
        }
        frames += 1;
    }

    if let Some(path) = args.png.as_ref().filter(|_| frames > 0) {
        picture::draw(node.map_err(Failure::input)?, &show)?.save(path)?;
    }
    let hash = summary::hex(show.hash());
    output.emit(
        &json!({ "name": args.node, "frames": frames, "state_hash": hash, "in_view": in_view }),
        format_args!("{}: {frames} frames, state {hash}, {in_view} objects in view", args.node),
    )
}

fn connect(args: &Args, layout: Option<&Layout>) -> Outcome<Follower> {
    let config = match layout {
        Some(layout) => layout.node(&args.node).map_err(Failure::input)?.follower_config(),
        None => FollowerConfig::new(&args.node),
    };
    let mut config = config
        .with_build_id(BUILD_ID)
        .with_connect_timeout(args.connect_timeout)
        .with_limits(args.common.limits());
    if let Some(secret) = &args.common.secret {
        config = config.with_secret(secret);
    }
    let name = args.node.clone();
    let follower = Follower::new(&args.leader, config)
        .map_err(|error| super::setup_failure(&args.leader, error))?
        .cancel_when(stop::requested)
        .on_event(move |event| {
            if !matches!(event, Event::Joined { .. }) {
                note(format_args!("{name}: {event}"));
            }
        });
    match &args.common.record {
        Some(path) => Ok(follower.record(super::create_recorder(path)?)),
        None => Ok(follower),
    }
}

fn leave(follower: Follower, args: &Args, error: Error) -> Outcome {
    let Args { node, leader, .. } = args;
    match &error {
        Error::Cancelled(_) => {
            follower.quit("its operator stopped it");
            Ok(())
        }
        Error::Stopped(stop) if stop.reason == StopReason::Finished => Ok(()),
        Error::Stopped(stop) if matches!(stop.reason, StopReason::Unreachable(_)) => {
            Err(Failure::job(format!(
                "{node}: {error} at {leader}; start the leader first, or raise --connect-timeout"
            )))
        }
        _ => Err(Failure::job(format!("{node}: {error}"))),
    }
}
