//! Stories in which the test plays the server to one machine, and the messages that they use.

mod recovery;
mod roster;
mod tracks;

use std::time::Duration;

use livekit_protocol::leave_request::Action;
use livekit_protocol::participant_info::State;
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::signal_response::Message as Response;
use livekit_protocol::{self as proto, ParticipantInfo, data_packet};
use prost::Message;
use pulse_core::link::Delivery::{self, Reliable, Unreliable};
use pulse_core::rooms::io::{LeaveReason, RoomInput};
use pulse_core::text::Secret;

use super::checker::{Checked, HOME, Socket, config};
use super::io::{Config, Dial, Output};
use super::{End, Publish, Signalling};

impl Checked {
    /// In an open room with these others, and nothing left to report.
    fn open_with(others: &[ParticipantInfo]) -> Self {
        let mut story = Self::new(config());
        story.join(others);
        story.connect("a", &[]);
        story.outputs.clear();
        story
    }

    fn join(&mut self, others: &[ParticipantInfo]) {
        self.open_socket();
        self.hear(Response::Join(join("PA_me", others)));
    }

    /// Answers the offer in flight from the node with this certificate, and brings WebRTC up.
    fn connect(&mut self, certificate: &str, streams: &[(u32, &str)]) {
        self.hear(Response::Answer(description(0, certificate, streams)));
        self.act(Signalling::handle_peers_up);
    }

    fn update(&mut self, participant: ParticipantInfo) {
        self.hear(update(participant));
    }

    fn data(&mut self, delivery: Delivery, identity: &str, sid: &str) {
        self.numbered_data(delivery, identity, sid, 0);
    }

    fn numbered_data(&mut self, delivery: Delivery, identity: &str, sid: &str, sequence: u32) {
        let user = proto::UserPacket { payload: b"hi".to_vec(), ..Default::default() };
        let packet = proto::DataPacket {
            participant_identity: identity.into(),
            participant_sid: sid.into(),
            sequence,
            value: Some(data_packet::Value::User(user)),
            ..Default::default()
        };
        self.act(|machine, now| machine.handle_data(now, delivery, packet.encode_to_vec()));
    }

    /// Waits for the next attempt.
    fn dial(&mut self) -> Dial {
        while self.socket != Socket::Opening && self.end.is_none() {
            self.wait(Duration::from_millis(10));
        }
        let dial = |output: &Output| match output {
            Output::Connect(dial) => Some(dial.clone()),
            _ => None,
        };
        self.outputs.iter().rev().find_map(dial).unwrap()
    }

    /// Takes what the application was told.
    fn reports(&mut self) -> Vec<RoomInput> {
        self.take(|output| match output {
            Output::Report(input) => Some(input.clone()),
            Output::Data(data) => Some(RoomInput::Data {
                sender: data.sender.clone(),
                bytes: data.payload.clone().into(),
            }),
            _ => None,
        })
    }

    /// Takes what the server was told, without pings.
    fn requests(&mut self) -> Vec<Request> {
        self.take(|output| match output {
            Output::Send(request) if !matches!(**request, Request::PingReq(_)) => {
                Some(*request.clone())
            }
            _ => None,
        })
    }

    fn take<T>(&mut self, pick: impl Fn(&Output) -> Option<T>) -> Vec<T> {
        let picked = self.outputs.iter().filter_map(&pick).collect();
        self.outputs.retain(|output| pick(output).is_none());
        picked
    }
}

pub(super) fn info(identity: &str, sid: &str, version: u32, metadata: &str) -> ParticipantInfo {
    let (identity, sid, metadata) = (identity.into(), sid.into(), metadata.into());
    ParticipantInfo { identity, sid, version, metadata, ..Default::default() }
}

pub(super) fn gone(identity: &str, sid: &str) -> ParticipantInfo {
    ParticipantInfo { state: State::Disconnected.into(), ..info(identity, sid, 0, "") }
}

pub(super) fn audio(sid: &str) -> proto::TrackInfo {
    let source = proto::TrackSource::Microphone.into();
    proto::TrackInfo { sid: sid.into(), source, ..Default::default() }
}

pub(super) fn join(our_sid: &str, others: &[ParticipantInfo]) -> proto::JoinResponse {
    proto::JoinResponse {
        participant: Some(info("me", our_sid, 0, "")),
        other_participants: others.to_vec(),
        room: Some(proto::Room { metadata: "{}".into(), ..Default::default() }),
        ..Default::default()
    }
}

pub(super) fn update(participant: ParticipantInfo) -> Response {
    Response::Update(proto::ParticipantUpdate { participants: vec![participant] })
}

pub(super) fn leave(action: Action, regions: &[&str]) -> Response {
    let region = |url: &&str| proto::RegionInfo { url: (*url).into(), ..Default::default() };
    let regions = Some(proto::RegionSettings { regions: regions.iter().map(region).collect() });
    Response::Leave(proto::LeaveRequest { action: action.into(), regions, ..Default::default() })
}

/// Accepts a track, and gives it its `cid` as a sid.
pub(super) fn published(cid: &str) -> Response {
    let track = Some(audio(cid));
    Response::TrackPublished(proto::TrackPublishedResponse { cid: cid.into(), track })
}

pub(super) fn requirement(audios: usize) -> Response {
    let needed = proto::MediaSectionsRequirement { num_audios: audios as u32, num_videos: 0 };
    Response::MediaSectionsRequirement(needed)
}

/// A description that sends these SSRCs and tracks.
pub(super) fn description(
    id: u32,
    certificate: &str,
    streams: &[(u32, &str)],
) -> proto::SessionDescription {
    let mut sdp = format!("v=0\r\na=fingerprint:sha-256 {certificate}\r\n");
    for (mid, (ssrc, track)) in streams.iter().enumerate() {
        sdp +=
            &format!("m=audio 9\r\na=mid:{mid}\r\na=ssrc:{ssrc} cname:x\r\na=msid:PA {track}\r\n");
    }
    proto::SessionDescription { id, sdp, ..Default::default() }
}

fn present(identity: &str, metadata: &str) -> RoomInput {
    RoomInput::Participant { identity: identity.into(), metadata: metadata.into() }
}

fn left(identity: &str) -> RoomInput {
    RoomInput::ParticipantLeft(identity.into())
}

fn hi(sender: &str) -> RoomInput {
    RoomInput::Data { sender: sender.into(), bytes: "hi".into() }
}

#[test]
fn the_socket_lies_under_the_servers_own_path_and_query() {
    let mut dial = Checked::new(config()).dial();
    assert_eq!(dial.resource("/", None), "/rtc/v1?join_request=EgYKAhgQEgA=");
    dial.single_connection = false;
    let resource = dial.resource("/lk/", Some("region=eu"));
    assert_eq!(resource, "/lk/rtc?protocol=16&auto_subscribe=0&region=eu");
    dial.resume = Some(("PA_me".into(), proto::ReconnectReason::RrSignalDisconnected));
    assert!(dial.resource("/", None).ends_with("=0&reconnect=1&reconnect_reason=1&sid=PA_me"));
}

#[test]
fn damaged_messages_are_refused_or_skipped_without_a_panic() {
    let others = [info("ann", "PA_1", 1, "a")];
    let join =
        proto::JoinResponse { ping_interval: -1, ping_timeout: i32::MAX, ..join("PA_me", &others) };
    let sound = proto::SignalResponse { message: Some(Response::Join(join)) }.encode_to_vec();
    let mut refused = 0;
    for (index, byte) in (0..sound.len()).flat_map(|i| (0..=255).map(move |byte| (i, byte))) {
        let mut damaged = sound.clone();
        damaged[index] = byte;
        let mut story = Checked::new(config());
        story.open_socket();
        story.act(|machine, now| machine.handle_signal(now, &damaged));
        refused += usize::from(story.end.is_some());
        story.fall_silent();
    }
    assert!(refused > 0);
}
