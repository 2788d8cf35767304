//! The local `sh` or `ssh` process of one node.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::SyncSender;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::failure::{Failure, Outcome};

/// A longer line is printed in pieces.
const MAX_LINE_BYTES: u64 = 16 << 10;

/// The script takes at most 3 s to end a node. After this long, it is ssh that hangs.
const STOP_TIMEOUT: Duration = Duration::from_secs(6);

/// How long to wait for the last output, whose pipe a daemon of the node's may keep open.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Line {
    pub(super) node: usize,
    pub(super) is_stderr: bool,
    pub(super) text: String,
}

/// It does not outlive this.
pub(super) struct Process {
    child: Child,
    readers: Vec<JoinHandle<()>>,
    is_started: bool,
    kill_at: Option<Instant>,
    ended: Option<(ExitStatus, Instant)>,
}

impl Process {
    pub(super) fn spawn(
        mut command: Command,
        node: usize,
        lines: &SyncSender<Line>,
    ) -> Outcome<Self> {
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| {
            Failure::job(format!("cannot start {}: {error}", command.get_program().display()))
        })?;
        let stdout = child.stdout.take().map(|pipe| forward(pipe, node, false, lines.clone()));
        let stderr = child.stderr.take().map(|pipe| forward(pipe, node, true, lines.clone()));
        let readers = stdout.into_iter().chain(stderr).collect();
        Ok(Self { child, readers, is_started: false, kill_at: None, ended: None })
    }

    /// Lets the node's program start. The secret goes this way to stay out of process lists.
    pub(super) fn start(&mut self, secret: &str) {
        self.is_started = true;
        // If the script is gone, its end is reported.
        let _ = self.child.stdin.as_mut().map(|stdin| writeln!(stdin, "{secret}"));
    }

    pub(super) fn stop(&mut self) {
        self.child.stdin = None;
        let timeout = if self.is_started { STOP_TIMEOUT } else { Duration::ZERO };
        self.kill_at.get_or_insert(Instant::now() + timeout);
    }

    /// How it ended, once it has and all of its output is queued.
    pub(super) fn poll_end(&mut self) -> Option<ExitStatus> {
        if self.ended.is_none() {
            if self.kill_at.is_some_and(|at| at <= Instant::now()) {
                // It may have ended meanwhile.
                let _ = self.child.kill();
            }
            self.ended = Some((self.child.try_wait().ok()??, Instant::now()));
            // If the script was killed from outside, this has its watcher end the node.
            self.child.stdin = None;
        }
        let (status, at) = self.ended?;
        let is_read = self.readers.iter().all(JoinHandle::is_finished);
        (is_read || at.elapsed() > OUTPUT_TIMEOUT).then_some(status)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
        while self.poll_end().is_none() {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn forward(
    pipe: impl Read + Send + 'static,
    node: usize,
    is_stderr: bool,
    lines: SyncSender<Line>,
) -> JoinHandle<()> {
    thread::spawn(move || {
        let (mut pipe, mut bytes) = (BufReader::new(pipe), Vec::new());
        while let Ok(1..) = pipe.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) {
            let text = String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned();
            // With the launcher gone, reading on lets the node end without a broken pipe.
            let _ = lines.send(Line { node, is_stderr, text });
            bytes.clear();
        }
    })
}
