//! `--voice-out`: a file for each speaker, from their first sound and for as long as they are heard.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use hound::{SampleFormat, WavSpec, WavWriter};
use pulse_client::{Speaker, SpeakerOutput, Voice};

use super::{Pace, STEP, VoiceEvent};
use crate::failure::{Failure, Outcome};

const FORMAT: WavSpec = WavSpec {
    channels: 1,
    sample_rate: Voice::SAMPLE_RATE,
    bits_per_sample: 16,
    sample_format: SampleFormat::Int,
};
const STEP_SAMPLES: usize = Voice::SAMPLE_RATE as usize * STEP.as_millis() as usize / 1000;
/// Twelve hours, which is nearly the 4 GiB that a WAV file can hold.
const MAX_SAMPLES: u32 = 12 * 3600 * Voice::SAMPLE_RATE;
const MAX_FILES: usize = 4096;
/// A sample this loud (-60 dB) starts a file.
const FIRST_SOUND: f32 = 0.001;

type Writer = WavWriter<BufWriter<File>>;

pub(super) struct Recorder {
    voice: Voice,
    files: Files,
    heard: BTreeMap<Speaker, (SpeakerOutput, Option<Writer>)>,
}

/// The files of this run. One is continued when its speaker comes back.
struct Files {
    folder: PathBuf,
    started: BTreeMap<Speaker, PathBuf>,
}

impl Recorder {
    pub(super) fn open(voice: &Voice, folder: PathBuf) -> Outcome<Self> {
        fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).map_err(
            |cause| Failure::input(format!("cannot record in {}: {cause}", folder.display())),
        )?;
        let files = Files { folder, started: BTreeMap::new() };
        Ok(Self { voice: voice.clone(), files, heard: BTreeMap::new() })
    }

    pub(super) fn run(mut self, pace: &mut Pace) -> Outcome {
        let mut samples = [0.0; STEP_SAMPLES];
        while pace.step() {
            self.follow(self.voice.speakers())?;
            for (speaker, (output, writer)) in &mut self.heard {
                output.pull(&mut samples);
                if writer.is_none() && samples.iter().any(|sample| sample.abs() > FIRST_SOUND) {
                    *writer = Some(self.files.open(speaker, pace)?);
                }
                if let Some(writer) = writer {
                    write(writer, &samples).map_err(|cause| self.files.failure(speaker, cause))?;
                }
            }
        }
        self.follow(Vec::new())
    }

    /// Completes the files of those who have gone, and listens to those who have come.
    fn follow(&mut self, speakers: Vec<Speaker>) -> Outcome {
        let mut before = std::mem::take(&mut self.heard);
        for speaker in speakers {
            let heard = match before.remove(&speaker) {
                Some(heard) => heard,
                None => {
                    let output = self.voice.output(&speaker, FORMAT.sample_rate, FORMAT.channels);
                    (output.map_err(Failure::job)?, None)
                }
            };
            self.heard.insert(speaker, heard);
        }
        before.into_iter().try_for_each(|(speaker, (_, writer))| {
            let finished = writer.map_or(Ok(()), Writer::finalize);
            finished.map_err(|cause| self.files.failure(&speaker, cause))
        })
    }
}

impl Files {
    fn open(&mut self, speaker: &Speaker, pace: &Pace) -> Outcome<Writer> {
        let count = self.started.len();
        let writer = match self.started.entry(speaker.clone()) {
            Entry::Occupied(path) => WavWriter::append(path.get()),
            Entry::Vacant(_) if count == MAX_FILES => {
                return Err(Failure::job(format!("cannot record more than {MAX_FILES} speakers")));
            }
            Entry::Vacant(place) => {
                let path = place.insert(self.folder.join(file_name(speaker, count + 1)));
                pace.tell(VoiceEvent::Recording(speaker.clone(), path.clone()));
                WavWriter::create(path, FORMAT)
            }
        };
        writer.map_err(|cause| self.failure(speaker, cause))
    }

    fn failure(&self, speaker: &Speaker, cause: impl Display) -> Failure {
        let path: &Path = self.started.get(speaker).unwrap_or(&self.folder);
        Failure::job(format!("cannot write {}: {cause}", path.display()))
    }
}

/// The header is brought up to date every second, so that a killed run still leaves a file.
fn write(writer: &mut Writer, samples: &[f32]) -> hound::Result<()> {
    if writer.len() >= MAX_SAMPLES {
        return Err(std::io::Error::other("a WAV file holds 12 hours at most").into());
    }
    samples.iter().try_for_each(|sample| writer.write_sample((sample * 32767.0).round() as i16))?;
    if writer.len().is_multiple_of(FORMAT.sample_rate) { writer.flush() } else { Ok(()) }
}

/// A streamer's identity is a stranger's text, so it names the file only if it is plain.
fn file_name(speaker: &Speaker, number: usize) -> String {
    let name = speaker.to_string();
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    if name.len() <= 100 && name.bytes().all(is_plain) {
        format!("{name}.wav")
    } else {
        format!("streamer-{number}.wav")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_streamer_cannot_choose_a_path() {
        let name = |identity: &str| file_name(&Speaker::Streamer(identity.into()), 3);
        assert_eq!(name("plaza_1-streamer"), "plaza_1-streamer.wav");
        let long = format!("{}-streamer", "a".repeat(240));
        for identity in ["../x-streamer", "/x-streamer", r"c:\x-streamer", "A-streamer", &long] {
            assert_eq!(name(identity), "streamer-3.wav");
        }
    }
}
