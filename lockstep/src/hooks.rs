//! What an application attaches to a node: callbacks and a recorder.

use std::{fmt, io};

use pulse_core::lockstep::Event;

use crate::recording::Recorder;
use crate::status::Status;

pub(crate) struct Hooks {
    pub(crate) on_event: Box<dyn FnMut(&Event) + Send>,
    pub(crate) is_cancelled: Box<dyn FnMut() -> bool + Send>,
    pub(crate) recorder: Option<Recorder>,
    pub(crate) status: Status,
}

impl Hooks {
    /// A full disk ends the recording, not the show.
    pub(crate) fn record(&mut self, write: impl FnOnce(&mut Recorder) -> io::Result<()>) {
        if let Some(Err(error)) = self.recorder.as_mut().map(write) {
            self.recorder = None;
            (self.on_event)(&Event::RecordingFailed(error.to_string()));
        }
    }
}

impl Default for Hooks {
    fn default() -> Self {
        Self {
            on_event: Box::new(|_| ()),
            is_cancelled: Box::new(|| false),
            recorder: None,
            status: Status::from_environment(),
        }
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").field("recorder", &self.recorder).finish_non_exhaustive()
    }
}
