//! What the signalling machine is built with, is told, and asks for.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::{self as proto, ReconnectReason, SignalTarget};
use prost::Message;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::RoomInput;
use pulse_core::text::Secret;

use crate::room::end::End;

/// From 13 a leave says whether to come back; from 18 channels are no longer opened in band.
const PROTOCOL: i32 = 16;

#[derive(Clone)]
pub(in crate::room) struct Config {
    pub(in crate::room) url: String,
    pub(in crate::room) token: Secret,
    /// Whether to ask for one WebRTC connection rather than one for each direction.
    pub(in crate::room) single_connection: bool,
    /// The time allowed for each attempt to join or resume.
    pub(in crate::room) timeout: Duration,
    /// Whether the room may hold everyone who is online. A full roster then leaves people out
    /// instead of ending the stay.
    pub(in crate::room) is_crowd: bool,
    /// Which audio of the participant with this identity can be subscribed to.
    pub(in crate::room) audio_of: fn(&str) -> Option<Audio>,
    /// Varies the pauses between attempts.
    pub(in crate::room) seed: u64,
}

/// Which of a participant's tracks count as their audio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::room) enum Audio {
    Microphone,
    AnySource,
}

#[derive(Debug, PartialEq)]
pub(in crate::room) enum Output {
    /// Tell the application.
    Report(RoomInput),
    /// Hand a participant's data to the application.
    Data(Data),
    /// Open the signalling socket.
    Connect(Dial),
    /// Send this on the socket.
    Send(Box<Request>),
    /// Drop the socket, or stop opening it. With `flush`, first send what it holds.
    Disconnect { flush: bool },
    /// Make our WebRTC connection, and one for the server to offer if `subscriber` is set.
    CreatePeers { subscriber: bool },
    /// Drop the WebRTC connections.
    DropPeers,
    /// The TURN servers to fall back on. With `relay_only`, no direct path may be used.
    IceServers { servers: Vec<proto::IceServer>, relay_only: bool },
    /// Make an offer on our connection, and pass it to `handle_local_offer`.
    CreateOffer(Changes),
    /// Apply the server's answer to our connection.
    Answer(Description),
    /// Answer the server's offer of its connection, through `handle_local_answer`.
    Offer(Description),
    /// An address of the server for one of the two connections.
    Candidate(SignalTarget, String),
    /// Send again the reliable packets numbered above this, which the server does not have.
    Resend { after: u32 },
    /// The identities of all who have audio now.
    Publishers(Vec<String>),
    /// The SSRC and the speaker's identity of every audio stream to play now.
    Streams(Vec<(u32, String)>),
    /// The stay is over. This is the last output.
    End(End),
}

#[derive(Debug, PartialEq)]
pub(in crate::room) struct Data {
    pub(in crate::room) delivery: Delivery,
    pub(in crate::room) sender: String,
    pub(in crate::room) topic: String,
    pub(in crate::room) payload: Vec<u8>,
}

/// What an offer is to hold besides the data channels and the sections of earlier offers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::room) struct Changes {
    pub(in crate::room) restart_ice: bool,
    /// How many more sections to receive audio on.
    pub(in crate::room) receive_sections: usize,
    /// The id of the one track that we send. A section with another id stops sending.
    pub(in crate::room) microphone: Option<String>,
}

/// A session description from the server.
#[derive(Debug, PartialEq)]
pub(in crate::room) struct Description {
    pub(in crate::room) sdp: String,
    /// Whether it has new ICE credentials.
    pub(in crate::room) restarts_ice: bool,
    /// Whether it has a new certificate: another node has taken over the session.
    pub(in crate::room) is_migration: bool,
    /// The audio streams that it declares.
    pub(in crate::room) ssrcs: Vec<u32>,
}

/// What went wrong with a WebRTC connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::room) enum Fault {
    /// Its path stopped working. An ICE restart may find another.
    Interrupted,
    /// It was closed or broke.
    Closed(String),
    /// A session description could not be made or applied.
    Negotiation(String),
}

/// One attempt to open the signalling socket.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::room) struct Dial {
    pub(in crate::room) url: String,
    pub(in crate::room) token: Secret,
    pub(in crate::room) single_connection: bool,
    /// The session to resume, and why.
    pub(in crate::room) resume: Option<(String, ReconnectReason)>,
}

impl Dial {
    /// The path and query to request, given those of [`url`](Self::url).
    pub(in crate::room) fn resource(&self, path: &str, query: Option<&str>) -> String {
        let base = path.trim_end_matches('/');
        let extra = query.filter(|q| !q.is_empty()).map(|q| format!("&{q}")).unwrap_or_default();
        if !self.single_connection {
            let resume = self.resume.as_ref().map(|(sid, reason)| {
                format!("&reconnect=1&reconnect_reason={}&sid={sid}", *reason as i32)
            });
            let resume = resume.unwrap_or_default();
            return format!("{base}/rtc?protocol={PROTOCOL}&auto_subscribe=0{resume}{extra}");
        }
        let (participant_sid, reason) = self.resume.clone().unwrap_or_default();
        let join = proto::JoinRequest {
            client_info: Some(proto::ClientInfo { protocol: PROTOCOL, ..Default::default() }),
            connection_settings: Some(proto::ConnectionSettings::default()),
            reconnect: self.resume.is_some(),
            reconnect_reason: reason.into(),
            participant_sid,
            ..Default::default()
        };
        let wrapped =
            proto::WrappedJoinRequest { join_request: join.encode_to_vec(), ..Default::default() };
        format!("{base}/rtc/v1?join_request={}{extra}", URL_SAFE.encode(wrapped.encode_to_vec()))
    }
}

impl From<Request> for Output {
    fn from(request: Request) -> Self {
        Self::Send(Box::new(request))
    }
}
