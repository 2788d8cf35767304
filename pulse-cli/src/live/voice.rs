//! What stands in for an engine's audio thread: a file to speak, files to record, or real devices.

#[cfg(feature = "mic")]
mod devices;
mod recording;
mod speaking;
mod wav;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pulse_client::{Speaker, Voice};

use self::recording::Recorder;
use self::speaking::Speech;
use crate::failure::Outcome;

/// How much audio is pushed or pulled at a time.
const STEP: Duration = Duration::from_millis(10);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Voice")]
pub(crate) struct VoiceArgs {
    /// Speak this WAV file once, a second after entering the realm's room
    #[arg(long, value_name = "FILE.wav")]
    voice_in: Option<PathBuf>,
    /// Write what each speaker says to ADDRESS.wav in this folder
    #[arg(long, value_name = "DIR")]
    voice_out: Option<PathBuf>,
    /// Talk and listen on the default sound devices; wear headphones, as echo is not cancelled
    #[arg(long, conflicts_with = "voice_in")]
    mic: bool,
    /// Hear players up to this far away, or "inf" [default: 16, but everyone with --voice-out]
    #[arg(long, value_name = "METRES", value_parser = metres)]
    voice_range: Option<f32>,
}

fn metres(text: &str) -> Result<f32, String> {
    let metres = text.parse().ok().filter(|metres| *metres >= 0.0);
    metres.ok_or_else(|| "expected a distance in metres, such as 16, or inf".into())
}

/// What a job has to tell. Each speaker and the file give rise to one at most.
pub(super) enum VoiceEvent {
    /// The whole file has been spoken.
    Sent(PathBuf),
    /// A speaker's file was started.
    Recording(Speaker, PathBuf),
}

/// The work that the voice flags ask for. The default is none.
#[derive(Default)]
pub(crate) struct VoiceJobs {
    signals: Arc<Signals>,
    events: Option<Receiver<VoiceEvent>>,
    threads: Vec<JoinHandle<Outcome>>,
    #[cfg(feature = "mic")]
    devices: Option<devices::Devices>,
}

#[derive(Default)]
struct Signals {
    has_entered_room: AtomicBool,
    /// Set by the end of the run, and by a job that fails.
    is_over: AtomicBool,
}

/// A job's clock, and its line to the run.
struct Pace {
    signals: Arc<Signals>,
    events: Sender<VoiceEvent>,
    next_step: Instant,
}

impl VoiceArgs {
    /// The first flag that needs a room.
    pub(crate) fn first_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--voice-in", self.voice_in.is_some()),
            ("--voice-out", self.voice_out.is_some()),
            ("--mic", self.mic),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// Checks the files and devices, and starts on them.
    pub(crate) fn start(self, voice: &Voice) -> Outcome<VoiceJobs> {
        let (events, receiver) = mpsc::channel();
        let mut jobs = VoiceJobs { events: Some(receiver), ..VoiceJobs::default() };
        if let Some(range) = self.voice_range.or(self.voice_out.as_ref().map(|_| f32::INFINITY)) {
            voice.set_range(range);
        }
        if self.mic {
            #[cfg(feature = "mic")]
            jobs.devices.replace(devices::Devices::open(voice)?);
            #[cfg(not(feature = "mic"))]
            return Err(crate::failure::Failure::input(
                "this build has no sound devices; build pulse-cli with `--features mic`, or use \
                 --voice-in and --voice-out",
            ));
        }
        let speech = self.voice_in.map(|path| Speech::open(voice, path)).transpose()?;
        let recorder = self.voice_out.map(|folder| Recorder::open(voice, folder)).transpose()?;
        if let Some(speech) = speech {
            jobs.spawn(&events, |pace| speech.run(pace))?;
        }
        if let Some(recorder) = recorder {
            jobs.spawn(&events, |pace| recorder.run(pace))?;
        }
        Ok(jobs)
    }
}

impl VoiceJobs {
    /// Lets the file be spoken.
    pub(super) fn enter_room(&self) {
        self.signals.has_entered_room.store(true, Relaxed);
    }

    pub(super) fn events(&self) -> impl Iterator<Item = VoiceEvent> {
        self.events.iter().flat_map(Receiver::try_iter)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.signals.is_over.load(Relaxed)
    }

    /// Completes the recordings, and returns the first failure.
    pub(super) fn finish(self) -> Outcome {
        self.signals.is_over.store(true, Relaxed);
        let ended = self.threads.into_iter().map(JoinHandle::join);
        ended
            .map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .fold(Ok(()), Result::and)
    }

    fn spawn(
        &mut self,
        events: &Sender<VoiceEvent>,
        job: impl FnOnce(&mut Pace) -> Outcome + Send + 'static,
    ) -> Outcome {
        let (signals, events) = (self.signals.clone(), events.clone());
        let mut pace = Pace { signals, events, next_step: Instant::now() };
        let work =
            move || job(&mut pace).inspect_err(|_| pace.signals.is_over.store(true, Relaxed));
        self.threads.push(thread::Builder::new().name("pulse-audio".into()).spawn(work)?);
        Ok(())
    }
}

impl Pace {
    /// More than this is not caught up with, as after the process was suspended.
    const MAX_BACKLOG: Duration = Duration::from_millis(400);

    /// Sleeps until the next step is due. Returns `false` once the run is over.
    fn step(&mut self) -> bool {
        if self.next_step.elapsed() > Self::MAX_BACKLOG {
            self.next_step = Instant::now();
        }
        self.next_step += STEP;
        thread::sleep(self.next_step.saturating_duration_since(Instant::now()));
        !self.signals.is_over.load(Relaxed)
    }

    fn has_entered_room(&self) -> bool {
        self.signals.has_entered_room.load(Relaxed)
    }

    fn tell(&self, event: VoiceEvent) {
        _ = self.events.send(event);
    }
}
