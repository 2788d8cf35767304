//! One speaker's packets, from a LiveKit track or a ws-room, through the jitter buffer and Opus.
#![cfg_attr(fuzzing, no_main)]

/// The way from a connection to an output is private to its crate, so its source is compiled here.
#[path = "../../comms-livekit/src"]
#[allow(dead_code, unused_imports)]
mod driver {
    pub mod media;
    pub mod voice;
}

use std::time::{Duration, Instant};

use driver::{media, voice};
use media::{IncomingPacket, Media, Payload, SocketVoice, Speaker};
use prost::Message as _;
use pulse_core::Bytes;
use pulse_core::rooms::ws_voice::WsVoice;
use pulse_fuzz::packets::SENDER;
use pulse_fuzz::script;
use pulse_proto::rfc5::{WsPacket, WsWelcome, ws_packet};
use voice::Voice;
use voice::codec::{Encoder, FRAME};

const TRACK: u8 = 0;
const SOCKET: u8 = 1;
/// Long enough for concealment to run out.
const MAX_PAUSE: Duration = Duration::from_millis(512);

pulse_fuzz::target!(streams, check);

/// A rising note both ways, and on the track under each of Opus's modes and lengths.
fn streams() -> Vec<Vec<u8>> {
    let mut encoder = Encoder::new();
    let packets = Vec::from_iter((0..6).filter_map(|frame| {
        let note = std::array::from_fn(|at| 0.3 * (at as f32 * (4 + frame) as f32 / 150.0).sin());
        encoder.encode(&note).map(<[u8]>::to_vec)
    }));
    let on_track = |first_byte: Option<u8>| {
        script::write((0u16..).step_by(2).zip(&packets).map(|(index, opus)| {
            let (sequence, timestamp) = (index.to_le_bytes(), u32::from(index) * FRAME as u32);
            let first_byte = [first_byte.unwrap_or(opus[0])];
            (TRACK, [&sequence[..], &timestamp.to_le_bytes(), &first_byte, &opus[1..]].concat())
        }))
    };
    let welcome = WsWelcome { alias: 1, peer_identities: [(0, SENDER.to_string())].into() };
    let welcome = WsPacket { message: Some(ws_packet::Message::WelcomeMessage(welcome)) };
    let frames = (0..).zip(&packets).map(|(index, opus)| WsVoice::encode(index, opus));
    let frames = std::iter::once(welcome.encode_to_vec().into()).chain(frames);
    let modes = (0..64).map(|mode| on_track(Some(mode << 2)));
    modes.chain([on_track(None), script::write(frames.map(|frame| (SOCKET, frame)))]).collect()
}

fn check(input: &[u8]) {
    let (media, speaker) = (Media::new(), Speaker::Player(SENDER));
    let (voice, room) = (Voice::of(media.clone()), media.open_room(0));
    let (mut socket, _speaking_half) = SocketVoice::new(&media, 1, WsVoice::SUBPROTOCOL).split();
    room.set_publishers([speaker.clone()]);
    let mut output = voice.output(&speaker, Voice::SAMPLE_RATE, 1).expect("a valid format");
    let (mut now, mut samples) = (Instant::now(), Vec::new());
    for script::Step { action, pause, bytes } in script::steps(input) {
        if action & 1 == SOCKET {
            socket.takes(&Bytes::copy_from_slice(bytes));
        } else if let Some(([a, b, timestamp @ ..], opus)) = bytes.split_first_chunk::<6>() {
            let packet = IncomingPacket {
                stream: (action >> 6).into(),
                sequence: u16::from_le_bytes([*a, *b]),
                timestamp: u32::from_le_bytes(*timestamp),
                arrival: now,
                payload: Payload::Opus(opus),
            };
            room.receive(&speaker, packet);
        }
        samples.resize(pause.min(MAX_PAUSE).as_millis() as usize * FRAME / 20, 0.0);
        output.pull_at(now, &mut samples);
        assert!(samples.iter().all(|sample| sample.abs() <= 1.0));
        now += pause;
    }
}
