//! `pulse cave follow`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockstep::layout::{Layout, listening_ip};
use lockstep::{Error, Event, Follower, FollowerConfig, Refusal, StopReason};
use serde_json::json;

use super::lead::Stage;
use super::show::{Setup, Show};
use super::{BUILD_ID, NodeArgs, picture, summary, track};
use crate::address;
use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::stop;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The leader, as HOST:PORT
    #[arg(long, value_name = "ADDR", value_parser = address::unresolved)]
    pub(super) leader: String,
    /// This node's name
    #[arg(long, value_name = "NAME")]
    pub(super) node: String,
    /// The rig, which must match the leader's [default: the one that the leader sends]
    #[arg(long, value_name = "FILE")]
    pub(super) layout: Option<PathBuf>,
    /// How long to keep calling the leader
    #[arg(long, default_value = "5", value_name = "SECONDS", value_parser = super::seconds)]
    pub(super) connect_timeout: Duration,
    /// Where to listen as the standby [default: a free port, if --layout names it as the standby]
    #[arg(long, value_name = "ADDR", value_parser = address::listen)]
    pub(super) standby_bind: Option<SocketAddr>,
    /// Save this node's picture of the last frame
    #[arg(long, value_name = "FILE")]
    pub(super) png: Option<PathBuf>,
    /// Corrupt this node's state in this frame, to see a desync reported
    #[arg(long, value_name = "FRAME")]
    pub(super) diverge_at: Option<u64>,
    #[command(flatten)]
    pub(super) common: NodeArgs,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    stop::catch_signals()?;
    crate::logging::never_block()?;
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
    let (mut last_frame, mut longest_gap) = (None, Duration::ZERO);
    loop {
        let frame = match follower.begin_frame() {
            Ok(Some(frame)) => frame,
            Ok(None) => break,
            Err(error) => return leave(follower, &args, error),
        };
        if let Some(last) = last_frame.replace(Instant::now()) {
            longest_gap = longest_gap.max(last.elapsed());
        }
        show.step(frame.payload)?;
        if args.diverge_at == Some(frame.number) {
            show.diverge();
        }
        if let Ok(node) = node {
            in_view = picture::count_in_view(node.windows(), &show);
        }
        let ended = follower.swap_barrier().and_then(|()| follower.end_frame(Some(show.hash())));
        if let Err(error) = ended {
            return leave(follower, &args, error);
        }
        frames += 1;
    }

    let (mut hash, mut verdict) = (show.hash(), Ok(()));
    if let Some(leader) = follower.into_leader() {
        let stage = Stage::resume(leader, show, &layout, &setup.plan, start.frame + frames);
        let (report, outcome);
        (report, show, outcome) = stage.perform(|_| ());
        summary::print(&report, None, output).and(outcome)?;
        (frames, verdict) = (report.frames.saturating_sub(start.frame), summary::verdict(&report));
        // Ctrl-C can end the show in a frame that only the leader has run.
        hash = report.nodes[0].state_hash.unwrap_or(hash);
    }

    if let Some(path) = args.png.as_ref().filter(|_| frames > 0) {
        picture::draw(node.map_err(Failure::input)?.windows(), &show)?.save(path)?;
    }
    let hash = summary::hex(hash);
    let summary = json!({
        "name": args.node, "frames": frames, "state_hash": hash, "in_view": in_view,
        "longest_gap_ms": longest_gap.as_micros() as f64 / 1e3,
        "inputs": track::inputs_json(show.bundle()),
    });
    let text = format!("{}: {frames} frames, state {hash}, {in_view} objects in view", args.node);
    output.emit(&summary, text).and(verdict)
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
    let is_standby = layout.and_then(Layout::standby) == Some(&args.node);
    let free_port = is_standby.then(|| SocketAddr::new(listening_ip(&args.leader), 0));
    if let Some(address) = args.standby_bind.or(free_port) {
        config = config.with_standby_address(address);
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
        Error::Stopped(stop)
            if matches!(stop.reason, StopReason::Refused(Refusal::NoStandbyAddress(_))) =>
        {
            Err(Failure::job(format!("{node}: {error} with --standby-bind 0.0.0.0:0")))
        }
        _ => Err(Failure::job(format!("{node}: {error}"))),
    }
}
