//! `pulse cave lead`, and the leader's loop that `cave demo` and a standby share.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockstep::bundle::{Bundle, Pose};
use lockstep::layout::Layout;
use lockstep::tracker::Tracker;
use lockstep::{Error, Leader, LeaderConfig, LossPolicy, Report};

use super::director::{self, Director};
use super::show::{Plan, Setup, Show};
use super::{BUILD_ID, NodeArgs, picture, summary, track};
use crate::address;
use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::stop;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("roster").required(true))]
pub(super) struct Args {
    /// Where to listen, such as 0.0.0.0:7400; port 0 takes a free one
    #[arg(long, value_name = "ADDR", value_parser = address::unresolved)]
    pub(super) bind: String,
    /// Wait for this many followers, whatever their names
    #[arg(long, group = "roster", value_name = "N")]
    pub(super) followers: Option<usize>,
    /// Wait for the nodes of this layout
    #[arg(long, group = "roster", value_name = "FILE")]
    pub(super) layout: Option<PathBuf>,
    /// Save the leader's picture of the last frame, if the layout gives it walls
    #[arg(long, value_name = "FILE", requires = "layout")]
    pub(super) png: Option<PathBuf>,
    #[command(flatten)]
    pub(super) plan: PlanArgs,
    #[command(flatten)]
    pub(super) show: ShowArgs,
    #[command(flatten)]
    pub(super) node: NodeArgs,
}

#[derive(Debug, clap::Args)]
pub(super) struct PlanArgs {
    /// Stop after this many frames [default: run until Ctrl-C]
    #[arg(long, value_name = "F")]
    frames: Option<u64>,
    /// Give up if the followers have not all joined in this time [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = super::seconds)]
    join_timeout: Option<Duration>,
    /// dtrack://ADDRESS:PORT, vrpn://DEVICE@HOST or none [default: the layout's]
    #[arg(long, value_name = "URL")]
    tracker: Option<String>,
    /// The follower that takes over if the leader dies [default: the layout's]
    #[arg(long, value_name = "NAME")]
    standby: Option<String>,
    /// How long the standby waits for followers that do not come to it at once
    #[arg(long, default_value = "5", value_name = "SECONDS", value_parser = super::seconds)]
    takeover_timeout: Duration,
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
    crate::logging::never_block()?;
    let (layout, config) = match &args.layout {
        Some(path) => super::load_layout(path).map(|it| (it.clone(), it.leader_config()))?,
        None => (super::example_layout()?, LeaderConfig::any(args.followers.unwrap_or(0))),
    };
    let PlanArgs { frames, join_timeout, tracker, standby, takeover_timeout } = args.plan;
    let mut limits = args.node.limits();
    if let Some(timeout) = join_timeout {
        limits.join = limits.join.give_up_after(timeout);
    }
    let mut config = config.with_limits(limits).with_takeover_timeout(takeover_timeout);
    if let Some(secret) = &args.node.secret {
        config = config.with_secret(secret);
    }
    if let Some(name) = standby {
        config = config.with_standby(name);
    }
    let tracker = tracker.or(layout.tracker().url().map(str::to_owned));
    let tracker = tracker.filter(|url| !url.eq_ignore_ascii_case("none"));
    let stage =
        Stage::open(&args.bind, config, &layout, &args.show, (frames, tracker), args.node.record)?;
    output.line(format_args!("listening on {}", stage.address()))?;
    let (report, show, outcome) = stage.perform(|_| ());
    summary::print(&report, None, output).and(outcome)?;
    if let Some(path) =
        args.png.filter(|_| report.frames > 0 && !layout.leader_windows().is_empty())
    {
        picture::draw(layout.leader_windows(), &show)?.save(&path)?;
    }
    summary::verdict(&report)
}

/// A leader that is ready to run the test show.
pub(super) struct Stage {
    leader: Leader,
    show: Show,
    /// What the next bundle goes on from.
    last: Bundle,
    period: Duration,
    frames_left: u64,
    tracker: Option<Tracker>,
}

impl Stage {
    pub(super) fn open(
        address: &str,
        config: LeaderConfig,
        layout: &Layout,
        args: &ShowArgs,
        (frames, tracker): (Option<u64>, Option<String>),
        record: Option<PathBuf>,
    ) -> Outcome<Self> {
        let setup =
            Setup::new(director::random()?, layout, Plan { fps: args.fps, frames, tracker });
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
        let url = setup.plan.tracker.as_deref();
        let tracker = url.map(|url| track::open(url, layout.tracker())).transpose()?;
        if let Some(path) = record {
            leader = leader.record(super::create_recorder(&path)?);
        }
        Ok(Self { tracker, ..Self::new(leader, Show::new(&setup, None)?, layout, &setup.plan, 0) })
    }

    /// Goes on with `show`, as a standby that has taken over. A tracker that it cannot open is no
    /// reason to end the show.
    pub(super) fn resume(
        leader: Leader,
        show: Show,
        layout: &Layout,
        plan: &Plan,
        next_frame: u64,
    ) -> Self {
        let tracker = plan
            .tracker
            .as_deref()
            .and_then(|url| track::open(url, layout.tracker()).map_err(Failure::report).ok());
        Self { tracker, ..Self::new(leader, show, layout, plan, next_frame) }
    }

    fn new(leader: Leader, show: Show, layout: &Layout, plan: &Plan, next_frame: u64) -> Self {
        let mut last = show.bundle().clone();
        if next_frame == 0 {
            last.head = Pose::at(layout.head());
        }
        Self {
            leader,
            show,
            last,
            period: Duration::from_secs(1).checked_div(plan.fps).unwrap_or_default(),
            frames_left: plan.frames.unwrap_or(u64::MAX).saturating_sub(next_frame),
            tracker: None,
        }
    }

    pub(super) fn address(&self) -> String {
        self.leader.local_addr().map(|address| address.to_string()).unwrap_or_default()
    }

    /// Runs the show, letting `extend` add to each bundle. There is a report even after a failure.
    pub(super) fn perform(mut self, extend: impl FnMut(&mut Bundle)) -> (Report, Show, Outcome) {
        match self.run_frames(extend) {
            Ok(()) => (self.leader.finish(), self.show, Ok(())),
            Err(failure) => (self.leader.report(), self.show, Err(failure)),
        }
    }

    fn run_frames(&mut self, mut extend: impl FnMut(&mut Bundle)) -> Outcome {
        if !carry_on(self.leader.wait_for_followers())? {
            return Ok(());
        }
        let mut director = Director::new(std::mem::take(&mut self.last))?;
        let (mut payload, mut due) = (Vec::new(), Instant::now());
        for _ in (0..self.frames_left).take_while(|_| !stop::requested()) {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            due = (due + self.period).max(Instant::now());

            if self.leader.needs_snapshot() {
                carry_on(self.leader.supply_snapshot(&self.show.snapshot()?))?;
            }
            let bundle = director.next_bundle();
            extend(bundle);
            // Read last, so that the freshest pose goes out.
            if let Some(tracker) = &mut self.tracker {
                tracker.update(bundle);
                std::iter::from_fn(|| tracker.poll_event()).for_each(note);
            }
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
