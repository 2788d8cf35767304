//! Voice, as samples. The engine owns the sound devices.

use std::sync::Mutex;

use pulse_client::{Microphone, Mixer, SpeakerOutput, Voice, VoiceError};

use super::address::{PulseAddress, read_address};
use super::{CLIENTS, PulseClient};
use crate::handle::{Table, lock};
use crate::memory::{Out, samples_mut, slice};
use crate::status::{Failure, Outcome, PulseStatus, guard};

pub(crate) static MICROPHONES: Table<PulseMicrophone> = Table::new("microphone");
pub(crate) static OUTPUTS: Table<PulseVoiceOutput> = Table::new("voice output");

/// Takes our own voice. We are published for as long as it exists.
pub struct PulseMicrophone(Mutex<Microphone>);

/// Gives the voices of others.
pub struct PulseVoiceOutput(Mutex<Output>);

enum Output {
    Everyone(Mixer),
    One(SpeakerOutput),
}

impl From<VoiceError> for Failure {
    fn from(error: VoiceError) -> Self {
        match error {
            VoiceError::SampleRate(_) | VoiceError::Channels(_) => Self::invalid(error),
            _ => Self::system(error),
        }
    }
}

fn voice_of(client: *mut PulseClient) -> Outcome<Voice> {
    let cause = "the client was made without `voice` in its options";
    CLIENTS.get(client)?.voice.clone().ok_or_else(|| Failure::new(PulseStatus::WrongState, cause))
}

/// Makes a microphone that takes samples of this rate and number of channels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_voice_microphone_new(
    client: *mut PulseClient,
    sample_rate: u32,
    channels: u16,
    microphone: *mut *mut PulseMicrophone,
) -> PulseStatus {
    let make = || Ok(PulseMicrophone(voice_of(client)?.microphone(sample_rate, channels)?.into()));
    guard(|| MICROPHONES.create(microphone, make))
}

/// Takes interleaved samples from -1 to 1, on any one thread, without allocating. `taken` may be
/// null; it is less than `count` if samples come faster than they are spoken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_voice_microphone_push(
    microphone: *mut PulseMicrophone,
    samples: *const f32,
    count: usize,
    taken: *mut usize,
) -> PulseStatus {
    guard(|| {
        let pushed = lock(&MICROPHONES.get(microphone)?.0)?.push(slice(samples, count, "samples")?);
        Out::optional(taken).set(pushed);
        Ok(())
    })
}

/// Frees a microphone, which withdraws our voice.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_voice_microphone_free(microphone: *mut PulseMicrophone) -> PulseStatus {
    guard(|| MICROPHONES.free(microphone))
}

/// Makes an output. With a `speaker` it has that player alone, for spatial audio. With null it has
/// all players, faded by distance.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_voice_output_new(
    client: *mut PulseClient,
    speaker: *const PulseAddress,
    sample_rate: u32,
    channels: u16,
    output: *mut *mut PulseVoiceOutput,
) -> PulseStatus {
    guard(|| {
        OUTPUTS.create(output, || {
            let voice = voice_of(client)?;
            Ok(PulseVoiceOutput(Mutex::new(if speaker.is_null() {
                Output::Everyone(voice.mixer(sample_rate, channels)?)
            } else {
                Output::One(voice.output(read_address(speaker)?, sample_rate, channels)?)
            })))
        })
    })
}

/// Fills `samples`, interleaved, with silence if nobody speaks. It suits the audio thread: it
/// allocates nothing, and never waits for the client.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_voice_output_pull(
    output: *mut PulseVoiceOutput,
    samples: *mut f32,
    count: usize,
) -> PulseStatus {
    guard(|| {
        let samples = samples_mut(samples, count)?;
        match &mut *lock(&OUTPUTS.get(output)?.0)? {
            Output::Everyone(mixer) => mixer.pull(samples),
            Output::One(speaker) => speaker.pull(samples),
        }
        Ok(())
    })
}

/// Frees an output.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_voice_output_free(output: *mut PulseVoiceOutput) -> PulseStatus {
    guard(|| OUTPUTS.free(output))
}

/// Mutes or unmutes our own microphone.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_voice_set_muted(client: *mut PulseClient, is_muted: bool) -> PulseStatus {
    guard(|| voice_of(client).map(|voice| voice.set_muted(is_muted)))
}

/// Sets how far voices carry, in metres. The default is 16, and infinity hears everyone.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_voice_set_range(client: *mut PulseClient, metres: f32) -> PulseStatus {
    guard(|| voice_of(client).map(|voice| voice.set_range(metres)))
}

/// Sets a player's volume, from 0 to 4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_voice_set_volume(
    client: *mut PulseClient,
    speaker: *const PulseAddress,
    volume: f32,
) -> PulseStatus {
    guard(|| {
        voice_of(client)?.set_volume(read_address(speaker)?, volume);
        Ok(())
    })
}

/// Writes whether a player is speaking or, for a null `speaker`, whether we are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_voice_is_speaking(
    client: *mut PulseClient,
    speaker: *const PulseAddress,
    is_speaking: *mut bool,
) -> PulseStatus {
    guard(|| {
        let (voice, out) = (voice_of(client)?, Out::new(is_speaking, "is_speaking")?);
        out.set(if speaker.is_null() {
            voice.is_transmitting()
        } else {
            voice.is_speaking(read_address(speaker)?)
        });
        Ok(())
    })
}
