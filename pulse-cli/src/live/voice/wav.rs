//! Reading a WAV file piece by piece, whatever its encoding.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::{FormatOptions, FormatReader, TrackType};
use symphonia::core::io::{MediaSourceStream, MediaSourceStreamOptions};
use symphonia::default::formats::WavReader;

pub(super) struct Wav {
    reader: WavReader<'static>,
    decoder: Box<dyn AudioDecoder>,
    pub(super) sample_rate: u32,
    pub(super) channels: u16,
}

impl Wav {
    /// Reads the header. The error says what is wrong with the file.
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        let stream = MediaSourceStream::new(Box::new(file), MediaSourceStreamOptions::default());
        let reader = WavReader::try_new(stream, FormatOptions::default()).map_err(explain)?;
        let track = reader.default_track(TrackType::Audio);
        let format = track.and_then(|track| track.codec_params.as_ref()?.audio());
        let format = format.ok_or("it holds no audio")?;
        let channels = format.channels.as_ref().map_or(0, |channels| channels.count());
        Ok(Self {
            decoder: symphonia::default::get_codecs()
                .make_audio_decoder(format, &AudioDecoderOptions::default())
                .map_err(explain)?,
            sample_rate: format.sample_rate.unwrap_or(0),
            channels: channels.try_into().unwrap_or(u16::MAX),
            reader,
        })
    }

    /// Appends interleaved samples until there are `count`, or the file has ended.
    pub(super) fn fill(&mut self, samples: &mut Vec<f32>, count: usize) -> Result<(), String> {
        while samples.len() < count {
            let packet = match self.reader.next_packet() {
                Ok(Some(packet)) => packet,
                Ok(None) => break,
                // A program that writes to a pipe cannot know the length, and claims too much.
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(error) => return Err(explain(error)),
            };
            let (audio, start) = (self.decoder.decode(&packet).map_err(explain)?, samples.len());
            samples.resize(start + audio.samples_interleaved(), 0.0);
            audio.copy_to_slice_interleaved(&mut samples[start..]);
        }
        Ok(())
    }
}

fn explain(error: Error) -> String {
    match error {
        Error::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            "it ends before its audio starts".into()
        }
        Error::IoError(error) => error.to_string(),
        Error::Unsupported(cause) | Error::DecodeError(cause) => {
            format!("it is not a WAV file of integer or float samples ({cause}); save it as one")
        }
        error => error.to_string(),
    }
}
