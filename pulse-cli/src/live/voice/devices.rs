//! `--mic`: the system's default microphone and loudspeaker.

use std::fmt::Display;

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{Device, FromSample, SampleFormat, SizedSample, Stream, StreamConfig};
use pulse_client::{Microphone, Mixer, Voice};

use crate::failure::{Failure, Outcome};

/// Samples that are converted at a time, for each channel.
const FRAMES: usize = 1024;

/// Both devices run until this is dropped.
pub(super) struct Devices {
    _streams: [Stream; 2],
}

/// Calls a function that is generic over the device's type of sample.
macro_rules! in_format {
    ($format:expr, $function:ident $arguments:tt) => {
        match $format {
            SampleFormat::F32 => $function::<f32> $arguments,
            SampleFormat::F64 => $function::<f64> $arguments,
            SampleFormat::I16 => $function::<i16> $arguments,
            SampleFormat::I24 => $function::<cpal::I24> $arguments,
            SampleFormat::I32 => $function::<i32> $arguments,
            SampleFormat::U8 => $function::<u8> $arguments,
            SampleFormat::U16 => $function::<u16> $arguments,
            other => return Err(format!("its samples are {other}").into()),
        }
    };
}

type Opened = Result<Stream, Box<dyn std::error::Error>>;

impl Devices {
    pub(super) fn open(voice: &Voice) -> Outcome<Self> {
        let host = cpal::default_host();
        let input =
            open_input(host.default_input_device(), voice).map_err(failure("microphone"))?;
        let output =
            open_output(host.default_output_device(), voice).map_err(failure("loudspeaker"))?;
        input.play().map_err(failure("microphone"))?;
        output.play().map_err(failure("loudspeaker"))?;
        Ok(Self { _streams: [input, output] })
    }
}

fn failure<E: Display>(device: &str) -> impl FnOnce(E) -> Failure {
    move |cause| Failure::job(format!("cannot open the default {device}: {cause}"))
}

fn open_input(device: Option<Device>, voice: &Voice) -> Opened {
    let device = device.ok_or("there is none")?;
    let config = device.default_input_config()?;
    let microphone = voice.microphone(config.sample_rate(), config.channels())?;
    Ok(in_format!(config.sample_format(), capture(&device, config.into(), microphone))?)
}

fn open_output(device: Option<Device>, voice: &Voice) -> Opened {
    let device = device.ok_or("there is none")?;
    let config = device.default_output_config()?;
    let mixer = voice.mixer(config.sample_rate(), config.channels())?;
    Ok(in_format!(config.sample_format(), play(&device, config.into(), mixer))?)
}

fn capture<T: SizedSample>(
    device: &Device,
    config: StreamConfig,
    mut microphone: Microphone,
) -> Result<Stream, cpal::Error>
where
    f32: FromSample<T>,
{
    let mut floats = vec![0.0_f32; FRAMES * usize::from(config.channels)];
    let callback = move |samples: &[T], _: &_| {
        for samples in samples.chunks(floats.len()) {
            floats.iter_mut().zip(samples).for_each(|(float, sample)| *float = sample.to_sample());
            microphone.push(&floats[..samples.len()]);
        }
    };
    device.build_input_stream(config, callback, warn("microphone"), None)
}

fn play<T: SizedSample + FromSample<f32>>(
    device: &Device,
    config: StreamConfig,
    mut mixer: Mixer,
) -> Result<Stream, cpal::Error> {
    let mut floats = vec![0.0_f32; FRAMES * usize::from(config.channels)];
    let callback = move |samples: &mut [T], _: &_| {
        for samples in samples.chunks_mut(floats.len()) {
            mixer.pull(&mut floats[..samples.len()]);
            // A 24-bit sample has no value for full scale itself.
            let converted =
                floats.iter().map(|float| T::from_sample(float.min(1.0 - f32::EPSILON)));
            samples.iter_mut().zip(converted).for_each(|(sample, value)| *sample = value);
        }
    };
    device.build_output_stream(config, callback, warn("loudspeaker"), None)
}

/// Logs each new kind of trouble, since a device that is gone reports that without end.
fn warn(device: &'static str) -> impl FnMut(cpal::Error) {
    let mut latest = None;
    move |error| {
        if latest.replace(error.kind()) != Some(error.kind()) {
            tracing::warn!("the {device}: {error}");
        }
    }
}
