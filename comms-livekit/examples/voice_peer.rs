//! Voice in a LiveKit room without a client: our side of `cargo xtask interop voice`.
//!
//! `voice_peer URL SPEECH LOG TOKEN...` joins once for each token, and prints `ready`.
//!
//! - SPEECH is raw 48 kHz mono of 16 bits, or `-` to publish nothing. It is spoken in a loop from
//!   the first line of input on.
//! - `LOG.pushed` and `LOG.pulled` get each 10 ms after its Unix time, unless LOG is `-`.
//! - With several tokens it is a crowd, which only speaks.
//!
//! When its input ends, it prints how many speakers it has heard.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use comms_livekit::{RoomDriver, Voice};
use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use pulse_core::text::Secret;

const STEP: Duration = Duration::from_millis(10);
const SAMPLES: usize = Voice::SAMPLE_RATE as usize / 100;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, speech, log, token, others @ ..] = &arguments[..] else {
        return Err("usage: voice_peer URL SPEECH LOG TOKEN...".into());
    };
    let tokens = std::iter::once(token).chain(others);
    let mut drivers = tokens.map(|token| join(url, token)).collect::<Outcome<Vec<_>>>()?;
    let voices: Vec<Voice> = drivers.iter().map(RoomDriver::voice).collect();
    if !others.is_empty() {
        voices.iter().for_each(|voice| voice.set_range(0.0));
    }
    let speech = if speech == "-" { Vec::new() } else { std::fs::read(speech)? };
    let speaking = voices.iter().filter(|_| !speech.is_empty());
    let mut microphones = speaking
        .map(|voice| voice.microphone(Voice::SAMPLE_RATE, 1))
        .collect::<Result<Vec<_>, _>>()?;
    let mut mixer = voices[0].mixer(Voice::SAMPLE_RATE, 1)?;
    let (mut pushed, mut pulled) = (Log::create(log, "pushed")?, Log::create(log, "pulled")?);
    println!("ready");

    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || io::stdin().lines().try_for_each(|line| sender.send(line)));
    let (start, mut has_started, mut heard) = (Instant::now(), false, BTreeSet::new());
    let mut speech = speech.chunks_exact(2).cycle();
    for step in 1.. {
        std::thread::sleep((start + step * STEP).saturating_duration_since(Instant::now()));
        match lines.try_recv() {
            Ok(_) => has_started = true,
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => break,
        }
        let mut samples = [0.0; SAMPLES];
        if has_started {
            for (sample, bytes) in samples.iter_mut().zip(&mut speech) {
                *sample = f32::from(i16::from_le_bytes([bytes[0], bytes[1]])) / 32768.0;
            }
            pushed.write(&samples)?;
        }
        microphones.iter_mut().for_each(|microphone| _ = microphone.push(&samples));
        mixer.pull(&mut samples);
        pulled.write(&samples)?;
        if step % 10 == 0 {
            heard.extend(voices[0].speakers().into_iter().filter(|it| voices[0].is_speaking(it)));
            drivers.iter_mut().try_for_each(|driver| has_opened(driver).map(drop))?;
        }
    }
    pushed.0.iter_mut().chain(&mut pulled.0).try_for_each(Write::flush)?;
    println!("{}", heard.len());
    Ok(())
}

fn join(url: &str, token: &str) -> Outcome<RoomDriver> {
    let mut driver = RoomDriver::new()?;
    let command = RoomCommand::JoinRoom { url: url.into(), token: Secret::new(token) };
    driver.handle_command(ConnectionId::new(1), command);
    while !has_opened(&mut driver)? {
        driver.wait(Duration::from_secs(1));
    }
    Ok(driver)
}

/// Reads all that the room has reported, and fails if it has ended.
fn has_opened(driver: &mut RoomDriver) -> Outcome<bool> {
    let mut has_opened = false;
    while let Some((_, input)) = driver.poll_input() {
        match input {
            RoomInput::Opened => has_opened = true,
            RoomInput::Failed(_) | RoomInput::Left(_) => return Err(format!("{input:?}").into()),
            _ => {}
        }
    }
    Ok(has_opened)
}

struct Log(Option<BufWriter<File>>);

impl Log {
    fn create(stem: &str, ending: &str) -> io::Result<Self> {
        let file = (stem != "-").then(|| File::create(format!("{stem}.{ending}"))).transpose()?;
        Ok(Self(file.map(BufWriter::new)))
    }

    fn write(&mut self, samples: &[f32]) -> Outcome<()> {
        let Some(file) = &mut self.0 else { return Ok(()) };
        file.write_all(&UNIX_EPOCH.elapsed()?.as_secs_f64().to_le_bytes())?;
        for sample in samples {
            file.write_all(&((sample * 32768.0) as i16).to_le_bytes())?;
        }
        Ok(())
    }
}
