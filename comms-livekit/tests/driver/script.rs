//! A script in another language as the other party.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;

use crate::support::{Process, eventually};

/// A script that reads and writes JSON Lines.
pub(crate) struct Script {
    input: ChildStdin,
    output: mpsc::Receiver<Value>,
    _process: Process,
}

impl Script {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            lines.map(|line| serde_json::from_str(&line).unwrap()).try_for_each(|v| sender.send(v))
        });
        Self { input: child.stdin.take().unwrap(), output, _process: Process(child) }
    }

    pub(crate) fn tell(&mut self, line: &Value) {
        writeln!(self.input, "{line}").unwrap();
    }

    pub(crate) fn poll(&self) -> Option<Value> {
        match self.output.try_recv() {
            Err(mpsc::TryRecvError::Disconnected) => panic!("the script ended"),
            line => line.ok(),
        }
    }

    #[track_caller]
    pub(crate) fn next(&self) -> Value {
        eventually("the script's next line", || self.poll())
    }
}
