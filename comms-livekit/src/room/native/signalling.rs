//! LiveKit's protocol as a machine without sockets: server messages and data packets in, requests
//! and reports out.
//!
//! The application hears nothing of a join until it can carry data. Then it gets `Opened`, what
//! changed since it last heard, and the data that came early, in that order.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::signal_response::Message as Response;
use livekit_protocol::{self as proto, data_packet, leave_request, request_response};
use prost::Message;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::RoomInput;
use pulse_core::text::Secret;

use super::roster::{Roster, Sender};
use crate::ConnectionMode;
use crate::room::{End, leave_reason};

/// From 13 a leave says whether to come back; from 18 channels are no longer opened in band.
const PROTOCOL: i32 = 16;
const MAX_EARLY_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub(super) enum Output {
    /// Tell the application.
    Report(Delivery, RoomInput),
    /// Send this to the server.
    Request(Box<Request>),
    /// Make our own connection and offer it. `alone` says that the server will offer none.
    Publish { alone: bool },
    /// The server's answer to our offer.
    Answer(String),
    /// The server's offer of its own connection.
    Offer { sdp: String, id: u32 },
    /// An address of the server for one of the two connections.
    Candidate(proto::SignalTarget, String),
}

pub(super) struct Signalling {
    token: Secret,
    our_metadata: Option<String>,
    /// What the application was last told, which outlives a connection.
    told_token: Secret,
    told_room_metadata: String,
    has_opened: bool,
    roster: Roster,
    joined: Option<Joined>,
    outputs: VecDeque<Output>,
}

/// What is known from the server's `join` until the connection ends.
struct Joined {
    identity: String,
    room_metadata: String,
    started: Instant,
    ping_interval: Duration,
    ping_timeout: Duration,
    next_ping: Instant,
    last_heard: Instant,
    /// `None` once the room is open.
    early: Option<EarlyData>,
}

/// Reliable packets that arrived while one of our channels was still opening.
#[derive(Default)]
struct EarlyData {
    packets: Vec<Vec<u8>>,
    bytes: usize,
}

/// The path and query of the signalling socket, for a server URL with this path and query.
pub(super) fn resource(path: &str, query: Option<&str>, mode: ConnectionMode) -> String {
    let base = path.trim_end_matches('/');
    let extra = query.filter(|q| !q.is_empty()).map(|q| format!("&{q}")).unwrap_or_default();
    if mode == ConnectionMode::SubscriberPrimary {
        return format!("{base}/rtc?protocol={PROTOCOL}&auto_subscribe=0{extra}");
    }
    let join = proto::JoinRequest {
        client_info: Some(proto::ClientInfo { protocol: PROTOCOL, ..Default::default() }),
        connection_settings: Some(proto::ConnectionSettings::default()),
        ..Default::default()
    };
    let wrapped =
        proto::WrappedJoinRequest { join_request: join.encode_to_vec(), ..Default::default() };
    format!("{base}/rtc/v1?join_request={}{extra}", URL_SAFE.encode(wrapped.encode_to_vec()))
}

impl Signalling {
    pub(super) fn new(token: Secret) -> Self {
        Self {
            told_token: token.clone(),
            token,
            our_metadata: None,
            told_room_metadata: String::new(),
            has_opened: false,
            roster: Roster::new(),
            joined: None,
            outputs: VecDeque::new(),
        }
    }

    /// The freshest token.
    pub(super) fn token(&self) -> &Secret {
        &self.token
    }

    pub(super) fn has_opened(&self) -> bool {
        self.has_opened
    }

    pub(super) fn set_metadata(&mut self, metadata: String) {
        self.our_metadata = Some(metadata);
        self.send_metadata();
    }

    pub(super) fn handle_signal(&mut self, now: Instant, message: &[u8]) -> Result<(), End> {
        let Ok(proto::SignalResponse { message }) = Message::decode(message) else {
            return Err(End::Lost("the server sent a malformed signalling message".into()));
        };
        match (message, &mut self.joined) {
            (Some(Response::Leave(leave)), _) => return Err(end_of(&leave)),
            (Some(Response::Join(join)), None) => self.join(now, join)?,
            (Some(message), Some(joined)) => {
                joined.last_heard = now;
                self.follow(message)?;
            }
            _ => {}
        }
        self.report_changes();
        Ok(())
    }

    /// Takes one message of a data channel. Whatever is not a participant's data is skipped.
    #[expect(deprecated, reason = "older servers name the sender only in these fields")]
    pub(super) fn handle_data(&mut self, delivery: Delivery, message: Vec<u8>) -> Result<(), End> {
        let Some(joined) = &mut self.joined else { return Ok(()) };
        if let Some(early) = &mut joined.early {
            return early.hold(delivery, message);
        }
        let Ok(packet) = proto::DataPacket::decode(message.as_slice()) else { return Ok(()) };
        let Some(data_packet::Value::User(user)) = packet.value else { return Ok(()) };
        let either = |new: String, old: String| if new.is_empty() { old } else { new };
        let sender = either(packet.participant_identity, user.participant_identity);
        let sid = either(packet.participant_sid, user.participant_sid);
        if sender == joined.identity {
            return Ok(());
        }
        let leaves_again = match self.roster.heard(&sender, &sid)? {
            Sender::Member => None,
            // Last words are delivered, but data adds its sender, who must not linger.
            Sender::Departed if delivery == Delivery::Reliable => Some(sender.clone()),
            Sender::Departed | Sender::Nameless => return Ok(()),
        };
        self.report_changes();
        let data = RoomInput::Data { sender, bytes: user.payload.into() };
        self.outputs.push_back(Output::Report(delivery, data));
        self.outputs.extend(leaves_again.map(RoomInput::ParticipantLeft).map(report));
        Ok(())
    }

    /// Every data channel is open.
    pub(super) fn handle_open(&mut self) -> Result<(), End> {
        let Some(early) = self.joined.as_mut().and_then(|j| j.early.take()) else { return Ok(()) };
        self.has_opened = true;
        self.outputs.push_back(report(RoomInput::Opened));
        self.roster.open();
        self.report_changes();
        early
            .packets
            .into_iter()
            .try_for_each(|packet| self.handle_data(Delivery::Reliable, packet))
    }

    /// The connection is gone, and another will be tried.
    pub(super) fn handle_lost(&mut self) {
        if self.joined.take().is_some_and(|joined| joined.early.is_none()) {
            self.outputs.push_back(report(RoomInput::Reconnecting));
        }
        self.roster.suspend();
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) -> Result<(), End> {
        let Some(joined) = &mut self.joined else { return Ok(()) };
        if now >= joined.last_heard + joined.ping_timeout {
            return Err(End::Lost(format!("no answer to pings for {:?}", joined.ping_timeout)));
        }
        if now >= joined.next_ping {
            joined.next_ping = now + joined.ping_interval;
            // The server only echoes it, so any clock will do.
            let timestamp = (now - joined.started).as_millis() as i64;
            self.request(Request::PingReq(proto::Ping { timestamp, rtt: 0 }));
        }
        Ok(())
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let joined = self.joined.as_ref()?;
        Some(joined.next_ping.min(joined.last_heard + joined.ping_timeout))
    }

    pub(super) fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    fn join(&mut self, now: Instant, join: proto::JoinResponse) -> Result<(), End> {
        let seconds = |given: i32, usual: u64| match given {
            1..=300 => Duration::from_secs(given as u64),
            _ => Duration::from_secs(usual),
        };
        let us = join.participant.unwrap_or_default();
        if us.permission.is_some_and(|may| !may.can_publish_data) {
            tracing::warn!("the token does not allow data: LiveKit will discard what we send");
        }
        let ping_interval = seconds(join.ping_interval, 5);
        self.joined = Some(Joined {
            identity: us.identity,
            room_metadata: join.room.unwrap_or_default().metadata,
            started: now,
            ping_interval,
            ping_timeout: seconds(join.ping_timeout, 15).max(2 * ping_interval),
            next_ping: now + ping_interval,
            last_heard: now,
            early: Some(EarlyData::default()),
        });
        self.outputs.push_back(Output::Publish { alone: !join.subscriber_primary });
        self.send_metadata();
        let participants = join.other_participants;
        self.follow(Response::Update(proto::ParticipantUpdate { participants }))
    }

    fn follow(&mut self, message: Response) -> Result<(), End> {
        let Some(joined) = &mut self.joined else { return Ok(()) };
        match message {
            Response::Answer(answer) => self.outputs.push_back(Output::Answer(answer.sdp)),
            Response::Offer(proto::SessionDescription { sdp, id, .. }) => {
                self.outputs.push_back(Output::Offer { sdp, id });
            }
            Response::Trickle(trickle) => {
                let init = serde_json::from_str::<serde_json::Value>(&trickle.candidate_init);
                if let Some(line) = init.unwrap_or_default()["candidate"].as_str() {
                    self.outputs.push_back(Output::Candidate(trickle.target(), line.into()));
                }
            }
            Response::Update(update) => {
                let mut others =
                    update.participants.into_iter().filter(|p| p.identity != joined.identity);
                others.try_for_each(|info| self.roster.update(info))?;
            }
            Response::RoomUpdate(proto::RoomUpdate { room: Some(room) }) => {
                joined.room_metadata = room.metadata;
            }
            Response::RefreshToken(token) => self.token = Secret::new(token),
            Response::RoomMoved(moved) => {
                self.token = Secret::new(moved.token);
                return Err(End::Lost("the server moved us to another room".into()));
            }
            Response::RequestResponse(answer)
                if answer.reason() != request_response::Reason::Ok =>
            {
                tracing::warn!(reason = ?answer.reason(), "LiveKit refused our metadata");
            }
            _ => {}
        }
        Ok(())
    }

    fn report_changes(&mut self) {
        let Some(joined) = self.joined.as_ref().filter(|j| j.early.is_none()) else { return };
        if self.told_room_metadata != joined.room_metadata {
            self.told_room_metadata.clone_from(&joined.room_metadata);
            self.outputs.push_back(report(RoomInput::RoomMetadata(joined.room_metadata.clone())));
        }
        if self.told_token != self.token {
            self.told_token = self.token.clone();
            self.outputs.push_back(report(RoomInput::TokenRefreshed(self.token.clone())));
        }
        self.outputs.extend(self.roster.drain_changes().map(report));
    }

    fn send_metadata(&mut self) {
        if let (Some(_), Some(metadata)) = (&self.joined, self.our_metadata.clone()) {
            let update = proto::UpdateParticipantMetadata { metadata, ..Default::default() };
            self.request(Request::UpdateMetadata(update));
        }
    }

    fn request(&mut self, request: Request) {
        self.outputs.push_back(Output::Request(Box::new(request)));
    }
}

impl EarlyData {
    fn hold(&mut self, delivery: Delivery, message: Vec<u8>) -> Result<(), End> {
        if delivery == Delivery::Reliable {
            self.bytes += message.len() + size_of::<Vec<u8>>();
            self.packets.push(message);
        }
        if self.bytes > MAX_EARLY_BYTES {
            return Err(End::Lost(format!("over {MAX_EARLY_BYTES} bytes came while joining")));
        }
        Ok(())
    }
}

fn report(input: RoomInput) -> Output {
    Output::Report(Delivery::Reliable, input)
}

fn end_of(leave: &proto::LeaveRequest) -> End {
    // Servers from before protocol 13 have only the flag.
    if leave.can_reconnect || leave.action() != leave_request::Action::Disconnect {
        End::Lost(format!("the server asked us to reconnect ({})", leave.reason().as_str_name()))
    } else {
        End::Left(leave_reason(leave.reason))
    }
}
