//! Traces: what one client received from a Pulse server, as JSON Lines.

use std::fmt;
use std::io::BufRead;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use crate::link::Delivery;
use crate::text::file::{Cause, Lines};

/// Hex doubles a message, and no message is near half of this.
const MAX_LINE_BYTES: usize = 1 << 20;

/// One line of a trace: `{"ms": 31, "channel": 0, "hex": "0a020801"}`. `Display` writes it.
///
/// A line with `"link_ended": true` marks the end of a link, after which ids mean something new.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceEntry {
    /// Time since the first message.
    pub elapsed: Duration,
    /// Reliable on channel 0, and unreliable on the others.
    pub delivery: Delivery,
    /// One encoded server message, or `None` where a link ended.
    pub message: Option<Vec<u8>>,
}

impl TraceEntry {
    /// A message that arrived `elapsed` after the first.
    pub fn message(elapsed: Duration, delivery: Delivery, bytes: &[u8]) -> Self {
        Self { elapsed, delivery, message: Some(bytes.to_vec()) }
    }

    /// The end of a link.
    pub fn link_ended(elapsed: Duration) -> Self {
        Self { elapsed, delivery: Delivery::Reliable, message: None }
    }
}

impl fmt::Display for TraceEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let channel = u8::from(self.delivery == Delivery::Unreliable);
        let hex = hex::encode(self.message.as_deref().unwrap_or_default());
        write!(f, r#"{{"ms":{},"channel":{channel},"hex":"{hex}""#, self.elapsed.as_millis())?;
        f.write_str(if self.message.is_some() { "}" } else { r#","link_ended":true}"# })
    }
}

/// A line of a trace that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct TraceError {
    line: usize,
    cause: String,
}

#[derive(serde::Deserialize)]
struct Line {
    ms: f64,
    channel: u8,
    hex: String,
    #[serde(default)]
    link_ended: bool,
}

/// Reads a trace line by line, in the encodings of [`text::read`](crate::text::read). It skips
/// blank lines and unknown keys, and stops after an error or at a last line that was cut off.
#[derive(Debug)]
pub struct TraceReader<R> {
    lines: Lines<R>,
    /// The number of the latest line that was not blank, or could not be read.
    line: usize,
    cut_off_at: Option<usize>,
    is_over: bool,
}

// Only an `io::Error` that waits to be reported lacks these, and no panic can leave it half changed.
impl<R: UnwindSafe> UnwindSafe for TraceReader<R> {}
impl<R: RefUnwindSafe> RefUnwindSafe for TraceReader<R> {}

impl<R: BufRead> TraceReader<R> {
    /// Reads from `source`.
    pub fn new(source: R) -> Self {
        Self {
            lines: Lines::new(source, MAX_LINE_BYTES),
            line: 0,
            cut_off_at: None,
            is_over: false,
        }
    }

    /// The number of the last line, if it was incomplete and so left out.
    pub fn cut_off_line(&self) -> Option<usize> {
        self.cut_off_at
    }

    /// The next line that is not blank.
    fn next_line(&mut self) -> Result<Option<String>, Cause> {
        loop {
            self.line = self.lines.number() + 1;
            match self.lines.next_line()?.map(str::trim) {
                Some("") => {}
                text => return Ok(text.map(str::to_owned)),
            }
        }
    }

    fn next_entry(&mut self) -> Result<Option<TraceEntry>, String> {
        let text = match self.next_line() {
            Ok(Some(text)) => text,
            Ok(None) => return Ok(None),
            Err(Cause::CutOff) => {
                (self.cut_off_at, self.is_over) = (Some(self.line), true);
                return Ok(None);
            }
            Err(cause) => return Err(cause.to_string()),
        };
        let line: Line = match serde_json::from_str(&text) {
            Ok(line) => line,
            Err(error) => {
                let number = self.line;
                if error.is_eof() && matches!(self.next_line(), Ok(None)) {
                    self.cut_off_at = Some(number);
                    return Ok(None);
                }
                self.line = number;
                // serde would add "at line 1", meaning of this one line.
                let cause = error.to_string();
                let cause =
                    crate::text::Escaped(cause.rsplit_once(" at line ").map_or(&cause, |c| c.0));
                return Err(format!(
                    r#"{cause}; expected {{"ms": 0, "channel": 0, "hex": "0a02"}}"#
                ));
            }
        };
        let elapsed = (line.ms >= 0.0)
            .then(|| Duration::from_micros((line.ms * 1000.0) as u64))
            .ok_or_else(|| format!("\"ms\" is {}; expected milliseconds from 0", line.ms))?;
        let delivery = match line.channel {
            0 => Delivery::Reliable,
            1 | 2 => Delivery::Unreliable,
            other => return Err(format!("\"channel\" is {other}; expected 0, 1 or 2")),
        };
        let bytes =
            hex::decode(line.hex.trim()).map_err(|error| format!("bad \"hex\": {error}"))?;
        Ok(Some(TraceEntry { elapsed, delivery, message: (!line.link_ended).then_some(bytes) }))
    }
}

impl<R: BufRead> Iterator for TraceReader<R> {
    type Item = Result<TraceEntry, TraceError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_over {
            return None;
        }
        let entry = self.next_entry().map_err(|cause| TraceError { line: self.line, cause });
        self.is_over |= entry.is_err();
        entry.transpose()
    }
}
