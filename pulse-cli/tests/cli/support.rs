//! Running the program.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

pub(crate) fn pulse(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pulse"));
    let ours = ["PULSE_SERVER", "PULSE_REALM", "PULSE_NATS_URL", "PULSE_METRICS_TOKEN"];
    for variable in ours.into_iter().chain(["LIVEKIT_API_KEY", "LIVEKIT_API_SECRET"]) {
        command.env_remove(variable);
    }
    command.args(args).stdin(Stdio::null());
    command
}

/// The exit status, stdout and stderr.
pub(crate) fn finish(args: &[&str]) -> (Option<i32>, String, String) {
    let output = pulse(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

/// The program in the background. Its `--seconds` is the deadline of whatever a test waits for.
/// Dropping it kills it.
pub(crate) struct Running {
    pub(crate) child: Child,
    pub(crate) lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub(crate) fn start(args: &[&str]) -> Self {
        Self::spawn(pulse(args))
    }

    pub(crate) fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, key: &str, value: &str) -> Value {
        let mut lines = self.lines.by_ref().map(|line| line.unwrap().parse::<Value>().unwrap());
        lines
            .find(|line| line[key] == value)
            .unwrap_or_else(|| panic!("no line with {key} = {value}"))
    }

    /// Sends SIGTERM, and returns the summary.
    #[cfg(unix)]
    pub(crate) fn stop(mut self) -> Value {
        std::process::Command::new("kill").arg(self.child.id().to_string()).status().unwrap();
        let last = self.lines.by_ref().last().unwrap().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
        last.parse().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A `pulse serve` with a local realm. Dropping it kills it.
pub(crate) struct Serving {
    pub(crate) child: Child,
    pub(crate) udp: String,
    pub(crate) http: String,
}

impl Serving {
    pub(crate) fn start(flags: &[&str]) -> Self {
        Self::start_on("127.0.0.1:0", flags)
    }

    pub(crate) fn start_on(udp: &str, flags: &[&str]) -> Self {
        let mut command = pulse(&["serve", "--bind", udp, "--http", "127.0.0.1:0"]);
        let mut child =
            command.args(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let udp = lines.next().unwrap().strip_prefix("listening on ").unwrap().to_owned();
        let http = lines.next().unwrap().split_once("http://").unwrap().1.to_owned();
        Self { child, udp, http }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.http)
    }

    pub(crate) fn get(&self, path: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.http).unwrap(), String::new());
        let host = &self.http;
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
