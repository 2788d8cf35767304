//! `pulse join` speaking files and recording them, through the local realm.

use std::f64::consts::TAU;
use std::path::Path;

use crate::support::{Running, Serving, finish};

/// High enough that 44.1 kHz taken for 48 kHz would be another note within 10 ms.
const HERTZ: f64 = 900.0;
const PCM: u16 = 1;
const FLOAT: u16 = 3;

/// A second of the note at a quarter of full scale, in the forms that recorders write.
#[derive(Clone, Copy, Debug)]
struct Form {
    rate: u32,
    channels: u16,
    encoding: u16,
    bits: u16,
    is_extensible: bool,
    /// As written to a pipe: the header claims this many bytes.
    claimed: Option<u32>,
}

const PLAIN: Form = Form {
    rate: 48_000,
    channels: 1,
    encoding: PCM,
    bits: 16,
    is_extensible: false,
    claimed: None,
};

impl Form {
    fn bytes(self) -> Vec<u8> {
        let Self { rate, channels, encoding, bits, is_extensible, claimed } = self;
        let sample = |at: u32| {
            let value = 0.25 * (f64::from(at) * HERTZ * TAU / f64::from(rate)).sin();
            let integer = ((value * f64::from(i32::MAX)) as i32).to_le_bytes();
            match (encoding, bits) {
                (FLOAT, 32) => (value as f32).to_le_bytes().to_vec(),
                (FLOAT, _) => value.to_le_bytes().to_vec(),
                (_, 8) => vec![integer[3] ^ 0x80],
                _ => integer[4 - usize::from(bits / 8)..].to_vec(),
            }
        };
        let data: Vec<u8> = (0..rate).flat_map(|at| sample(at).repeat(channels.into())).collect();

        let (tag, block) = (if is_extensible { 0xfffe } else { encoding }, channels * bits / 8);
        let mut format = [tag, channels].map(u16::to_le_bytes).concat();
        format.extend([rate, rate * u32::from(block)].map(u32::to_le_bytes).concat());
        format.extend([block, bits].map(u16::to_le_bytes).concat());
        if is_extensible {
            format.extend([22, bits, 0, 0, encoding, 0].map(u16::to_le_bytes).concat());
            format.extend([0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71]);
        }
        let chunk = |name: &[u8], length: Option<u32>, body: &[u8]| {
            let length = length.unwrap_or(body.len() as u32).to_le_bytes();
            [name, &length, body, &[0][..body.len() % 2]].concat()
        };
        let chunks = [
            b"WAVE".to_vec(),
            chunk(b"bext", None, b"a note of odd length."),
            chunk(b"fmt ", None, &format),
            chunk(b"data", claimed, &data),
        ];
        chunk(b"RIFF", claimed.map(|length| length.saturating_add(200)), &chunks.concat())
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// How many periods of 10 ms hold the note, at its level and pitch.
#[cfg(unix)]
fn note_periods(recording: &Path) -> usize {
    let mut reader = hound::WavReader::open(recording).unwrap();
    assert_eq!((reader.spec().sample_rate, reader.spec().channels), (48_000, 1));
    let samples: Vec<i16> = reader.samples().map(Result::unwrap).collect();
    let is_note = |period: &&[i16]| {
        let part = |wave: fn(f64) -> f64| {
            let at = (0..).map(|at| wave(f64::from(at) * HERTZ * TAU / 48_000.0));
            at.zip(*period).map(|(wave, &sample)| wave * f64::from(sample)).sum::<f64>()
        };
        (0.2..0.3).contains(&(part(f64::sin).hypot(part(f64::cos)) / 240.0 / 32768.0))
    };
    samples.chunks(480).filter(is_note).count()
}

#[cfg(unix)]
#[test]
fn a_file_in_any_usual_form_is_heard_as_the_same_note() {
    let (realm, folder) = (Serving::start(&[]), tempfile::tempdir().unwrap());
    let (url, heard) = (realm.url(), folder.path().join("not/yet/there"));
    let join = |flags: &[&str]| {
        Running::start(&[&["join", &url, "--json", "--seconds", "150"], flags].concat())
    };
    // Beyond the range of a voice, since a recorder hears everyone.
    let mut listener = join(&["--voice-out", text(&heard), "--position", "2,0"]);
    listener.wait_for("event", "room_state");
    let mut counts = Vec::new();
    for form in [
        PLAIN,
        Form { rate: 8_000, bits: 8, ..PLAIN },
        Form { rate: 22_050, claimed: Some(0x7fff_f000), ..PLAIN },
        Form { rate: 44_100, channels: 2, encoding: FLOAT, bits: 32, ..PLAIN },
        Form { rate: 96_000, channels: 2, bits: 24, is_extensible: true, ..PLAIN },
        Form { rate: 16_000, encoding: FLOAT, bits: 64, claimed: Some(u32::MAX), ..PLAIN },
    ] {
        let file = folder.path().join("My Note.WAV");
        std::fs::write(&file, form.bytes()).unwrap();
        let mut speak = || {
            let mut speaker = join(&["--voice-in", text(&file)]);
            let started = listener.wait_for("event", "voice_recording");
            speaker.wait_for("event", "voice_sent");
            let address = speaker.stop()["address"].as_str().unwrap().to_owned();
            listener.wait_for("event", "left");
            let recording = heard.join(format!("{address}.wav"));
            assert_eq!([&started["speaker"], &started["file"]], [&address, text(&recording)]);
            counts.push(note_periods(&recording));
            (75..=130).contains(&counts[counts.len() - 1])
        };
        // This runs in real time, so a stall of the machine can spoil one call.
        assert!((0..3).any(|_| speak()), "{form:?}; good periods of 100 in each call: {counts:?}");
    }
    listener.stop();
    assert_eq!(heard.read_dir().unwrap().count(), counts.len());
}

#[test]
fn the_panel_marks_who_is_speaking() {
    let (realm, folder) = (Serving::start(&[]), tempfile::tempdir().unwrap());
    let (url, file) = (realm.url(), folder.path().join("long.wav"));
    let mut bytes = Form { claimed: Some(u32::MAX), ..PLAIN }.bytes();
    bytes.extend(bytes[bytes.len() - 96_000..].repeat(60));
    std::fs::write(&file, bytes).unwrap();
    let join = ["join", &url, "--json", "--seconds", "60"];
    let _speaker =
        Running::start(&[&join[..], &["--name", "Ada", "--voice-in", text(&file)]].concat());
    let mut recorder = Running::start(&[&join[..], &["--voice-out", text(folder.path())]].concat());
    recorder.wait_for("event", "voice_recording");

    let (_, panel, _) = finish(&["join", &url, "--seconds", "4"]);
    let marked: Vec<_> = panel.lines().filter(|line| line.ends_with("  speaking")).collect();
    assert!(matches!(marked[..], [line] if line.contains("Ada")), "{panel}");
}

#[test]
fn what_cannot_be_spoken_or_recorded_is_bad_input_with_its_cause() {
    let (realm, folder) = (Serving::start(&[]), tempfile::tempdir().unwrap());
    let (url, file) = (realm.url(), folder.path().join("in.wav"));
    let refused = |target: &str, flag: &str, cause: &str| {
        let (status, out, error) = finish(&["join", target, flag, text(&file), "--seconds", "1"]);
        assert!(status == Some(2) && out.is_empty() && error.contains(cause), "{cause}: {error}");
    };
    refused(&url, "--voice-in", "cannot speak");
    let header = PLAIN.bytes().len() - 96_000;
    for (bytes, cause) in [
        (Vec::new(), "ends before its audio starts"),
        (b"ID3\x04 an MP3 file by another name".to_vec(), "not a WAV file"),
        (Form { encoding: 0x55, ..PLAIN }.bytes(), "not a WAV file of integer or float"),
        (PLAIN.bytes()[..header].to_vec(), "holds no samples"),
        (Form { rate: 4000, ..PLAIN }.bytes(), "4000 Hz is not between"),
        (Form { rate: 0, ..PLAIN }.bytes(), "cannot speak"),
        (Form { channels: 0, ..PLAIN }.bytes(), "channel"),
    ] {
        std::fs::write(&file, bytes).unwrap();
        refused(&url, "--voice-in", cause);
    }
    refused(&url, "--voice-out", "cannot record in");
    refused(&realm.udp, "--voice-out", "--voice-out needs --realm URL");
}
