//! `--voice-in`: a file, pushed at the pace of a microphone.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pulse_client::{Microphone, Voice};

use super::wav::Wav;
use super::{Pace, STEP, VoiceEvent};
use crate::failure::{Failure, Outcome};
use crate::output::note;

/// Silence before the file, in which listeners learn of us and subscribe.
const LEAD_IN: Duration = Duration::from_secs(1);
/// Silence after it, in which they play what they hold before the track goes.
const LEAD_OUT: Duration = Duration::from_millis(500);
const STEPS_PER_SECOND: u64 = 1000 / STEP.as_millis() as u64;

pub(super) struct Speech {
    path: PathBuf,
    wav: Wav,
    /// Read, and not yet pushed.
    samples: Vec<f32>,
    microphone: Microphone,
    steps: u64,
}

impl Speech {
    pub(super) fn open(voice: &Voice, path: PathBuf) -> Outcome<Self> {
        let mut wav = Wav::open(&path).map_err(|cause| unreadable(&path, cause))?;
        let microphone = voice.microphone(wav.sample_rate, wav.channels);
        let microphone = microphone.map_err(|cause| unreadable(&path, cause))?;
        let mut samples = Vec::new();
        wav.fill(&mut samples, 1).map_err(|cause| unreadable(&path, cause))?;
        if samples.is_empty() {
            return Err(unreadable(&path, "it holds no samples"));
        }
        Ok(Self { path, wav, samples, microphone, steps: 0 })
    }

    pub(super) fn run(mut self, pace: &mut Pace) -> Outcome {
        while pace.step() && !pace.has_entered_room() {}
        self.push_silence(pace, LEAD_IN);
        while !self.samples.is_empty() {
            if !pace.step() {
                let path = self.path.display();
                note(format_args!("warning: the run ended before all of {path} was spoken"));
                return Ok(());
            }
            let count = self.next_count();
            // One sample more tells whether this is the last step.
            let read = self.wav.fill(&mut self.samples, count + 1);
            read.map_err(|cause| unreadable(&self.path, cause))?;
            let count = count.min(self.samples.len());
            self.microphone.push(self.samples.drain(..count).as_slice());
        }
        self.push_silence(pace, LEAD_OUT);
        pace.tell(VoiceEvent::Sent(self.path));
        Ok(())
    }

    fn push_silence(&mut self, pace: &mut Pace, length: Duration) {
        for _ in (0..length.as_millis() / STEP.as_millis()).take_while(|_| pace.step()) {
            let silence = vec![0.0; self.next_count()];
            self.microphone.push(&silence);
        }
    }

    /// How many samples the next step has. At 22,050 Hz, for one, the steps differ.
    fn next_count(&mut self) -> usize {
        let frames = |steps: u64| steps * u64::from(self.wav.sample_rate) / STEPS_PER_SECOND;
        self.steps += 1;
        (frames(self.steps) - frames(self.steps - 1)) as usize * usize::from(self.wav.channels)
    }
}

fn unreadable(path: &Path, cause: impl Display) -> Failure {
    Failure::input(format!("cannot speak {}: {cause}", path.display()))
}
