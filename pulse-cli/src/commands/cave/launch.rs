//! `pulse cave launch`.

mod board;
mod console;
mod process;
mod script;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use board::Board;
use console::Console;
use lockstep::LEADER_NAME;
use lockstep::layout::Layout;
use process::{Line, Process};
use script::{Assignment, Message};

use super::SECRET_VARIABLE;
use crate::failure::{Failure, Outcome};
use crate::output::Output;
use crate::stop;

const TICK: Duration = Duration::from_millis(100);

/// Lines that wait to be printed. Past it, the nodes' own writes wait.
const MAX_QUEUED_LINES: usize = 4096;

/// How long the leader gets to end the show for all, before the others are signalled.
const LEADER_GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[command(after_help = "Each node gets PULSE_CAVE_NODE (\"leader\" for the leader), \
PULSE_CAVE_LEADER and PULSE_CAVE_LAYOUT, and PULSE_CAVE_SECRET if it is set here. In COMMAND, \
{node}, {leader} and {layout} stand for the first three.

Example:
  pulse cave launch rig.toml -- pulse cave node --swap-barrier")]
pub(super) struct Args {
    /// The rig. A node with no host, or a loopback one, runs here; any other through ssh
    layout: PathBuf,
    /// Run every node on this machine, whatever its host
    #[arg(long)]
    local: bool,
    /// Use ssh for loopback hosts too
    #[arg(long, conflicts_with = "local")]
    always_ssh: bool,
    /// Give ssh this option, such as User=cave; may be repeated
    #[arg(short = 'o', long, value_name = "OPTION")]
    ssh_option: Vec<String>,
    /// Give ssh this configuration file instead of your own
    #[arg(short = 'F', long, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// Run COMMAND in this folder on every node [default: here, or the login folder through ssh]
    #[arg(long, value_name = "DIR")]
    dir: Option<String>,
    /// The leader's port [default: the layout's]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The program that every node runs, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    stop::catch_signals()?;
    let layout = super::load_layout(&args.layout)?;
    let secret = std::env::var(SECRET_VARIABLE).unwrap_or_default();
    if secret.contains(['\n', '\r']) {
        return Err(Failure::input(format!("{SECRET_VARIABLE} must be one line")));
    }
    let assignments = assign(&args, &layout)?;
    let (sender, lines) = mpsc::sync_channel(MAX_QUEUED_LINES);
    let mut launch = Launch {
        lines,
        processes: Vec::new(),
        board: Board::new(&assignments),
        console: Console::new(output, &assignments),
        stage: Stage::Connecting { secret },
        failure: None,
    };
    for (index, assignment) in assignments.iter().enumerate() {
        launch.processes.push(Process::spawn(script::command(&args, assignment)?, index, &sender)?);
    }
    while launch.turn()? {}
    launch.console.finish(&launch.board)?;
    launch.failure.take().map_or(Ok(()), |failure| Err(Failure::Job(failure)))
}

/// The leader comes first.
fn assign(args: &Args, layout: &Layout) -> Outcome<Vec<Assignment>> {
    let is_here =
        |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let followers = layout.nodes().iter().map(|node| (node.name(), node.host()));
    let nodes: Vec<_> =
        [(LEADER_NAME, layout.leader_host())].into_iter().chain(followers).collect();
    let is_spread = !args.local && !nodes.iter().all(|(_, host)| host.is_none_or(is_here));
    if is_spread && layout.leader_host().is_none_or(is_here) {
        return Err(Failure::input(
            "the other machines cannot reach the leader; give its host in the layout's [leader], or pass --local",
        ));
    }
    let port = args.port.unwrap_or(layout.leader_port());
    let leader = if args.local { format!("127.0.0.1:{port}") } else { layout.leader_address(port) };
    let path = std::path::absolute(&args.layout)?.to_string_lossy().into_owned();
    let assign = |(node, host): (&str, Option<&str>)| Assignment {
        node: node.to_owned(),
        host: host
            .filter(|host| !args.local && (args.always_ssh || !is_here(host)))
            .map(str::to_owned),
        leader: leader.clone(),
        layout: path.clone(),
    };
    Ok(nodes.into_iter().map(assign).collect())
}

enum Stage {
    /// No program starts until every machine has answered, so the order does not matter.
    Connecting {
        secret: String,
    },
    Running,
    Stopping {
        since: Instant,
    },
}

struct Launch {
    /// Dropped before the processes, so that none is held up by a line that nobody will print.
    lines: Receiver<Line>,
    processes: Vec<Process>,
    board: Board,
    console: Console,
    stage: Stage,
    /// What went wrong first.
    failure: Option<String>,
}

impl Launch {
    /// Returns whether any node is left.
    fn turn(&mut self) -> Outcome<bool> {
        // Looked at before the lines, so that a node's last words come before its end.
        let ended: Vec<_> = self.processes.iter_mut().map(Process::poll_end).collect();
        let until = Instant::now() + TICK;
        let mut is_drained = false;
        while !is_drained && Instant::now() < until {
            match self.lines.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(line) => self.handle_line(&line)?,
                Err(_) => is_drained = true,
            }
        }
        for (index, status) in ended.iter().enumerate() {
            if let Some(status) = status.filter(|_| !self.board.has_ended(index)) {
                self.handle_end(index, None, &format!("its shell or connection ended ({status})"))?;
            }
        }

        if stop::requested() {
            self.begin_stopping();
        }
        match &self.stage {
            Stage::Connecting { secret } if self.board.all_are_ready() => {
                self.processes.iter_mut().for_each(|process| process.start(secret));
                self.board.start_all();
                self.stage = Stage::Running;
            }
            Stage::Stopping { since }
                if since.elapsed() < LEADER_GRACE && self.board.has_shown_a_frame() =>
            {
                self.board.leader().into_iter().for_each(|index| self.processes[index].stop());
            }
            Stage::Stopping { .. } => self.processes.iter_mut().for_each(Process::stop),
            _ => {}
        }
        self.console.show(&self.board)?;
        Ok(ended.iter().any(Option::is_none))
    }

    fn handle_line(&mut self, line: &Line) -> Outcome {
        let (text, message) = script::split_message(&line.text);
        if message.is_none() || !text.is_empty() {
            self.console.log(line, text)?;
        }
        match message {
            Some(Message::Ready) => self.board.set_ready(line.node),
            Some(Message::Status(fields)) => self.board.set_status(line.node, fields),
            Some(Message::Exit(code)) => {
                self.handle_end(line.node, Some(code), &format!("exited with status {code}"))?;
            }
            None => {}
        }
        Ok(())
    }

    fn handle_end(&mut self, index: usize, code: Option<i32>, how: &str) -> Outcome {
        let is_stopping = matches!(self.stage, Stage::Stopping { .. });
        let how = if is_stopping && code != Some(0) { "stopped" } else { how };
        self.board.set_ended(index, code, how);
        self.console.remark(index, how)?;
        if code != Some(0) && !is_stopping {
            self.failure.get_or_insert(format!("{}: {how}", self.board.name(index)));
            // Once the show runs, its own loss policy and standby decide.
            if !self.board.has_shown_a_frame() {
                self.begin_stopping();
            }
        }
        Ok(())
    }

    fn begin_stopping(&mut self) {
        if !matches!(self.stage, Stage::Stopping { .. }) {
            self.stage = Stage::Stopping { since: Instant::now() };
        }
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        self.processes.iter_mut().for_each(Process::stop);
    }
}
