//! What each node is doing, and whom it is waiting for.

use std::time::{Duration, Instant};

use pulse_core::text::Escaped;
use serde_json::{Value, json};

use super::script::Assignment;

/// A frame that takes longer than this is shown as a wait. Status lines come every 250 ms.
const STALL: Duration = Duration::from_millis(700);

enum State {
    Connecting,
    Ready,
    Started,
    Ended { code: Option<i32>, how: String },
}

struct Status {
    is_leading: bool,
    frame: Option<u64>,
    /// Names and phases.
    awaited: Vec<(String, String)>,
    heard: Instant,
    /// When the frame last changed.
    since: Instant,
}

pub(super) struct Row {
    pub(super) name: String,
    pub(super) host: String,
    state: State,
    status: Option<Status>,
}

pub(super) struct Board {
    pub(super) rows: Vec<Row>,
}

impl Board {
    pub(super) fn new(assignments: &[Assignment]) -> Self {
        let row = |it: &Assignment| Row {
            name: it.node.clone(),
            host: it.host.clone().unwrap_or_else(|| "local".to_owned()),
            state: State::Connecting,
            status: None,
        };
        Self { rows: assignments.iter().map(row).collect() }
    }

    pub(super) fn name(&self, index: usize) -> &str {
        &self.rows[index].name
    }

    pub(super) fn set_ready(&mut self, index: usize) {
        if let state @ State::Connecting = &mut self.rows[index].state {
            *state = State::Ready;
        }
    }

    pub(super) fn all_are_ready(&self) -> bool {
        self.rows.iter().all(|row| matches!(row.state, State::Ready))
    }

    pub(super) fn start_all(&mut self) {
        self.rows.iter_mut().for_each(|row| row.state = State::Started);
    }

    pub(super) fn set_status(&mut self, index: usize, fields: &str) {
        let (mut fields, now) =
            (fields.split('\t').map(|it| Escaped(it).to_string()), Instant::now());
        let is_leading = fields.next().is_some_and(|role| role == "lead");
        let frame = fields.next().and_then(|frame| frame.parse().ok());
        let awaited = std::iter::from_fn(|| fields.next().zip(fields.next())).collect();
        let status = &mut self.rows[index].status;
        let since = status.as_ref().filter(|old| old.frame == frame).map_or(now, |old| old.since);
        *status = Some(Status { is_leading, frame, awaited, heard: now, since });
    }

    pub(super) fn set_ended(&mut self, index: usize, code: Option<i32>, how: &str) {
        self.rows[index].state = State::Ended { code, how: how.to_owned() };
    }

    pub(super) fn has_ended(&self, index: usize) -> bool {
        matches!(self.rows[index].state, State::Ended { .. })
    }

    pub(super) fn has_shown_a_frame(&self) -> bool {
        self.rows.iter().any(|row| row.frame().is_some())
    }

    /// The running node that says it leads. A standby that took over wins over the first leader.
    pub(super) fn leader(&self) -> Option<usize> {
        (0..self.rows.len())
            .rev()
            .find(|&index| self.rows[index].is_leading() && !self.has_ended(index))
    }
}

impl Row {
    pub(super) fn frame(&self) -> Option<u64> {
        self.status.as_ref()?.frame
    }

    fn is_leading(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.is_leading)
    }

    /// Whom it has been awaiting for too long, as in `left, floor to draw`.
    pub(super) fn waiting_for(&self) -> Option<String> {
        let status = self.status.as_ref().filter(|_| matches!(self.state, State::Started))?;
        let is_stalled = status.heard - status.since > STALL && status.heard.elapsed() < STALL;
        let groups = status.awaited.chunk_by(|a, b| a.1 == b.1).map(|group| {
            let names: Vec<_> = group.iter().map(|(name, _)| name.as_str()).collect();
            format!("{} to {}", names.join(", "), group[0].1)
        });
        (is_stalled && !status.awaited.is_empty()).then(|| groups.collect::<Vec<_>>().join("; "))
    }

    pub(super) fn describe(&self) -> String {
        match (&self.state, &self.status, self.waiting_for()) {
            (State::Connecting, ..) => "connecting".to_owned(),
            (State::Ready, ..) => "ready".to_owned(),
            (State::Ended { how, .. }, ..) => how.clone(),
            (_, None, _) => "started".to_owned(),
            (_, Some(status), Some(whom)) => {
                format!("waiting {:.0} s for {whom}", status.since.elapsed().as_secs_f32())
            }
            (_, Some(status), _) if status.heard.elapsed() >= STALL => {
                format!("busy or hung for {:.0} s", status.heard.elapsed().as_secs_f32())
            }
            (_, Some(Status { frame: None, .. }), _) => "joining".to_owned(),
            _ if self.is_leading() => "leading".to_owned(),
            _ => "following".to_owned(),
        }
    }

    pub(super) fn json(&self) -> Value {
        let code = if let State::Ended { code, .. } = self.state { code } else { None };
        json!({
            "name": self.name, "host": self.host, "frame": self.frame(),
            "state": self.describe(), "status": code,
        })
    }
}
