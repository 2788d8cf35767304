//! Plays an input to the machine. It is a module of `room`, which alone may call the machine.

use livekit_protocol::leave_request::Action;
use livekit_protocol::signal_response::Message as Response;
use livekit_protocol::{self as proto, SignalTarget};
use prost::Message;
use pulse_core::link::Delivery;
use pulse_fuzz::script::{self, Step};

use super::checker::{Checked, Socket, config};
use super::end::End;
use super::signalling::io::{Config, Fault};
use super::signalling::{Publish, Signalling};

// An action's low four bits are one of these. The high four are its argument.
const SIGNAL: u8 = 0;
const OPEN_SOCKET: u8 = 1;
const PEERS_UP: u8 = 2;
const DATA: u8 = 3;
const LOSE_SOCKET: u8 = 4;
const PEER_FAULT: u8 = 5;
const MICROPHONE: u8 = 6;
const LISTEN: u8 = 7;
const FLOOD: u8 = 8;
const METADATA: u8 = 9;
const CLOSE: u8 = 10;

pub(crate) fn stories() -> [Vec<u8>; 2] {
    let say = |message| (SIGNAL, proto::SignalResponse { message: Some(message) }.encode_to_vec());
    let call = |action| (action, Vec::new());
    let source = proto::TrackSource::Microphone.into();
    let track = proto::TrackInfo { sid: "TR_1".into(), source, ..Default::default() };
    let participant = |identity: &str| proto::ParticipantInfo {
        identity: identity.into(),
        sid: format!("PA_{identity}"),
        tracks: vec![track.clone()],
        ..Default::default()
    };
    let description = |certificate| proto::SessionDescription {
        sdp: format!("a=fingerprint:{certificate}\nm=audio 9\na=mid:0\na=ssrc:1 c\na=msid:PA TR_1"),
        ..Default::default()
    };
    let data = proto::DataPacket {
        participant_identity: "ann".into(),
        participant_sid: "PA_ann".into(),
        sequence: 1,
        value: Some(proto::data_packet::Value::User(Default::default())),
        ..Default::default()
    };
    let region = proto::RegionInfo { url: "wss://region.test".into(), ..Default::default() };
    let regions = Some(proto::RegionSettings { regions: vec![region] });
    let leave =
        proto::LeaveRequest { action: Action::Resume.into(), regions, ..Default::default() };
    let candidate_init = r#"{"candidate":"candidate:1"}"#.into();
    let trickle = proto::TrickleRequest { candidate_init, ..Default::default() };
    let published =
        proto::TrackPublishedResponse { cid: "mic-1".into(), track: Some(track.clone()) };
    let needed = proto::MediaSectionsRequirement { num_audios: 1, num_videos: 0 };

    [false, true].map(|subscriber_primary| {
        let seed = script::write([
            call(OPEN_SOCKET),
            say(Response::Join(proto::JoinResponse {
                participant: Some(participant("me")),
                other_participants: vec![participant("ann")],
                subscriber_primary,
                ..Default::default()
            })),
            say(Response::Answer(description('a'))),
            say(Response::Trickle(trickle.clone())),
            call(PEERS_UP),
            (LISTEN, b"ann streamer".to_vec()),
            say(Response::MediaSectionsRequirement(needed)),
            say(Response::Offer(description('a'))),
            say(Response::Answer(description('a'))),
            call(MICROPHONE | 2 << 4),
            say(Response::TrackPublished(published.clone())),
            say(Response::Answer(description('a'))),
            (DATA, data.encode_to_vec()),
            say(Response::Leave(leave.clone())),
            call(OPEN_SOCKET),
            say(Response::Reconnect(Default::default())),
            say(Response::Update(proto::ParticipantUpdate {
                participants: vec![participant("ann")],
            })),
            say(Response::Answer(description('b'))),
            call(PEERS_UP),
        ]);
        let Checked { machine, streams, .. } = play(&seed);
        assert!(machine.is_open() && machine.is_microphone_live() && streams.len() == 1);
        seed
    })
}

pub(crate) fn check(input: &[u8]) {
    play(input).fall_silent();
}

fn play(input: &[u8]) -> Checked {
    let is_crowd = input.get(1).is_some_and(|first_pause| first_pause % 2 == 1);
    let mut us = Checked::new(Config { is_crowd, ..config() });
    for Step { action, pause, bytes } in script::steps(input) {
        let (argument, text) = (usize::from(action >> 4), String::from_utf8_lossy(bytes));
        match action & 0xf {
            OPEN_SOCKET => us.open_socket(),
            PEERS_UP => us.act(Signalling::handle_peers_up),
            DATA => {
                let delivery = [Delivery::Reliable, Delivery::Unreliable][argument % 2];
                us.act(|machine, now| machine.handle_data(now, delivery, bytes.to_vec()));
            }
            LOSE_SOCKET => us.lose_socket([None, Some(401), Some(404), Some(503)][argument % 4]),
            PEER_FAULT => {
                let faults = [|_| Fault::Interrupted, Fault::Closed, Fault::Negotiation];
                let fault = faults[argument % 3](text.into());
                us.act(|machine, now| {
                    machine.handle_peer_fault(now, SignalTarget::Publisher, fault)
                });
            }
            MICROPHONE => {
                us.set_microphone([Publish::Nothing, Publish::Muted, Publish::Live][argument % 3]);
            }
            LISTEN => us.listen_to(&text.split(' ').collect::<Vec<_>>()),
            FLOOD => us.act(|machine, now| machine.handle_flood(now, argument as u32)),
            METADATA => us.act(|machine, _| machine.set_metadata(text.into())),
            CLOSE => us.act(|machine, _| machine.leave(End::Closed)),
            _ if us.socket == Socket::Open => {
                us.act(|machine, now| machine.handle_signal(now, bytes))
            }
            _ => {}
        }
        us.outputs.clear();
        us.wait(pause);
    }
    us
}
