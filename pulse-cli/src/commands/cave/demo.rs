//! `pulse cave demo`.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use lockstep::layout::Layout;
use lockstep::{LeaderConfig, Limits};

use super::crowd::Crowd;
use super::lead::{ShowArgs, Stage};
use super::picture::Picture;
use super::{SECRET_VARIABLE, director, sheet, summary};
use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::stop;

/// Followers that have not joined by now have failed to start.
const JOIN_DEADLINE: Duration = Duration::from_secs(30);

/// How long followers get to draw their pictures and exit, after a show that ended well.
const EXIT_DEADLINE: Duration = Duration::from_secs(60);

/// How long they get after a failure.
const ABORT_DEADLINE: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// How many follower processes; the first eight draw four walls for two eyes
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    followers: u8,
    /// How many frames
    #[arg(long, default_value_t = 600, value_name = "F", value_parser = clap::value_parser!(u64).range(1..))]
    frames: u64,
    /// Save the last frame of every wall as one picture
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Corrupt the last follower's state in this frame, to see a desync reported
    #[arg(long, value_name = "FRAME")]
    diverge_at: Option<u64>,
    /// Record the run to a new file, for `pulse cave replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    show: ShowArgs,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    stop::catch_signals()?;
    let layout = super::example_layout()?;
    let name_of = |index: usize| match layout.nodes().get(index) {
        Some(node) => node.name().to_owned(),
        None => format!("spare-{}", index + 1),
    };
    let names: Vec<String> = (0..args.followers.into()).map(name_of).collect();
    let secret = summary::hex(director::random()?);
    let mut limits = Limits::default();
    limits.join = limits.join.give_up_after(JOIN_DEADLINE);
    let config = LeaderConfig::named(&names).with_secret(&secret).with_limits(limits);
    let mut crowd = Crowd::gather()?;
    let stage = Stage::open(
        "127.0.0.1:0",
        config,
        &layout,
        &args.show,
        (Some(args.frames), None),
        args.record.clone(),
    )?;

    let folder = args.png.as_ref().map(|_| tempfile::tempdir()).transpose()?;
    let mut followers = Followers(Vec::new());
    for name in &names {
        let mut command = follow_command(&stage.address(), name, &secret)?;
        if let Some(folder) = folder.as_ref().filter(|_| layout.node(name).is_ok()) {
            command.arg("--png").arg(folder.path().join(name));
        }
        if let Some(frame) = args.diverge_at.filter(|_| names.last() == Some(name)) {
            command.args(["--diverge-at", &frame.to_string()]);
        }
        let child = command.spawn()?;
        note(format_args!("started {name} as process {}", child.id()));
        followers.0.push(child);
    }

    let (report, _, outcome) = stage.perform(|bundle| crowd.add_to(bundle));
    followers.wait(if outcome.is_ok() { EXIT_DEADLINE } else { ABORT_DEADLINE });
    summary::print(&report, Some(crowd.carried), output).and(outcome)?;
    if let (Some(path), Some(folder), 1..) = (&args.png, &folder, report.frames) {
        save_sheet(&layout, folder.path(), report.frames - 1, path)?;
    }
    summary::verdict(&report)
}

fn follow_command(leader: &str, name: &str, secret: &str) -> Outcome<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["cave", "follow", "--leader", leader, "--node", name]);
    command.env(SECRET_VARIABLE, secret).stdin(Stdio::null()).stdout(Stdio::null());
    // Ctrl-C then reaches only the leader, which ends the show for all.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    Ok(command)
}

/// Composes the pictures that the followers left in `folder`.
fn save_sheet(layout: &Layout, folder: &Path, frame: u64, path: &Path) -> Outcome {
    let drawn = layout.nodes().iter().map(|node| (node, folder.join(node.name())));
    let walls = (drawn.filter(|(_, file)| file.exists()))
        .map(|(node, file)| Ok((node, Picture::load(&file)?)))
        .collect::<Outcome<Vec<_>>>()?;
    if walls.is_empty() {
        return Err(Failure::job("no follower drew a picture"));
    }
    sheet::compose(&walls, frame).save(path)
}

/// The follower processes. None outlives this.
struct Followers(Vec<Child>);

impl Followers {
    fn wait(&mut self, limit: Duration) {
        let began = Instant::now();
        while !self.0.is_empty() && began.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(10));
            self.0.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        }
    }
}

impl Drop for Followers {
    fn drop(&mut self) {
        for child in &mut self.0 {
            // It may have exited meanwhile.
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
