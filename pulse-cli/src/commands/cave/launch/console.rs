//! The nodes' logs, each line under its node's name, above a table that is drawn again in place.

use std::io::{self, Write};

use pulse_core::text::Escaped;
use ratatui::crossterm::cursor::MoveToPreviousLine;
use ratatui::crossterm::terminal::{self, Clear, ClearType, DisableLineWrap, EnableLineWrap};
use ratatui::crossterm::{execute, queue};
use serde_json::json;

use super::board::{Board, Row};
use super::process::Line;
use super::script::Assignment;
use crate::failure::Outcome;
use crate::output::{Output, note};

pub(super) struct Console {
    output: Output,
    names: Vec<String>,
    name_width: usize,
    /// The table that is on the screen.
    drawn: Vec<String>,
    /// With no table, whom each node was last said to be waiting for.
    told: Vec<Option<String>>,
}

impl Console {
    pub(super) fn new(output: Output, assignments: &[Assignment]) -> Self {
        let names: Vec<_> = assignments.iter().map(|it| it.node.clone()).collect();
        let name_width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        Self { output, told: vec![None; names.len()], names, name_width, drawn: Vec::new() }
    }

    pub(super) fn log(&mut self, line: &Line, text: &str) -> Outcome {
        self.erase()?;
        let (name, width) = (&self.names[line.node], self.name_width);
        let prefixed = format!("{name:<width$} | {}", Escaped(&text.replace('\t', "    ")));
        if line.is_stderr {
            note(prefixed);
            return Ok(());
        }
        self.output.emit(&json!({ "node": name, "line": text }), prefixed)
    }

    /// The launcher's own word on a node.
    pub(super) fn remark(&mut self, node: usize, text: &str) -> Outcome {
        self.erase()?;
        note(format_args!("{:<1$} * {text}", self.names[node], self.name_width));
        Ok(())
    }

    pub(super) fn show(&mut self, board: &Board) -> Outcome {
        if !self.output.is_interactive() {
            for (index, row) in board.rows.iter().enumerate() {
                let whom = row.waiting_for();
                if whom.is_some() && whom != self.told[index] {
                    self.remark(index, &row.describe())?;
                }
                self.told[index] = whom;
            }
            return Ok(());
        }
        let mut table = self.table(board);
        table.insert(0, String::new());
        // The cursor cannot go back to a row that has scrolled off the screen.
        let height = terminal::size().ok().map(|(_, rows)| usize::from(rows)).filter(|&it| it > 3);
        if let Some(height) = height.filter(|&height| table.len() >= height) {
            table[3..].sort_by_key(|row| row.ends_with("following"));
            let hidden = table.split_off(height - 2).len();
            table.push(format!("and {hidden} more"));
        }
        if table != self.drawn {
            let mut screen = Vec::new();
            if !self.drawn.is_empty() {
                queue!(screen, MoveToPreviousLine(self.drawn.len() as u16))?;
            }
            queue!(screen, Clear(ClearType::FromCursorDown), DisableLineWrap)?;
            table.iter().try_for_each(|row| writeln!(screen, "{row}"))?;
            queue!(screen, EnableLineWrap)?;
            io::stdout().write_all(&screen).and_then(|()| io::stdout().flush())?;
            self.drawn = table;
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, board: &Board) -> Outcome {
        self.erase()?;
        let nodes: Vec<_> = board.rows.iter().map(Row::json).collect();
        self.output.emit(&json!({ "nodes": nodes }), format!("\n{}", self.table(board).join("\n")))
    }

    fn table(&self, board: &Board) -> Vec<String> {
        let names = self.name_width.max(4);
        let hosts = board.rows.iter().map(|row| row.host.len()).max().unwrap_or(0);
        let line = |name: &str, host: &str, frame: &str, state: &str| {
            format!("{name:<names$}  {host:<hosts$}  {frame:>8}  {state}")
        };
        let rows = board.rows.iter().map(|row| {
            let frame = row.frame().map_or("-".to_owned(), |frame| frame.to_string());
            line(&row.name, &row.host, &frame, &row.describe())
        });
        [line("node", "host", "frame", "state")].into_iter().chain(rows).collect()
    }

    fn erase(&mut self) -> Outcome {
        if let rows @ 1.. = std::mem::take(&mut self.drawn).len() as u16 {
            execute!(io::stdout(), MoveToPreviousLine(rows), Clear(ClearType::FromCursorDown))?;
        }
        Ok(())
    }
}
