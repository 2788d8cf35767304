//! The seam between the room machines and a driver that speaks HTTP, WebSocket and LiveKit.
//!
//! The core emits [`RoomCommand`]s and the driver answers with [`RoomInput`]s under the same
//! [`ConnectionId`]. `comms-livekit` is one such driver.

use std::time::Duration;

use bytes::Bytes;

use crate::link::Delivery;
use crate::text::Secret;

/// Names one HTTP request, WebSocket or LiveKit room. Inputs about a closed one are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(u64);

impl ConnectionId {
    /// An id for using a driver by hand. The core numbers its own connections.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }
}

/// What the core asks of a driver.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RoomCommand {
    /// Make a request without a body. Answer with [`RoomInput::Response`] or [`RoomInput::Failed`].
    Http {
        /// `GET` or `POST`.
        method: &'static str,
        /// An `http` or `https` URL.
        url: String,
        /// Header names and values. The values may hold signatures.
        headers: Vec<(String, Secret)>,
    },
    /// `POST` a body of type `application/json`. Answer as for [`RoomCommand::Http`].
    PostJson {
        /// An `http` or `https` URL.
        url: String,
        /// The JSON text.
        body: String,
    },
    /// Open a binary WebSocket. Answer with [`RoomInput::Opened`] or [`RoomInput::Failed`].
    OpenSocket {
        /// A `ws` or `wss` URL.
        url: String,
        /// The subprotocol to ask for.
        subprotocol: &'static str,
    },
    /// Send one binary frame on a WebSocket.
    SendFrame(Bytes),
    /// Join a LiveKit room. Answer with [`RoomInput::Opened`] once it can carry data both ways.
    JoinRoom {
        /// The server's `ws` or `wss` URL, without the token.
        url: String,
        /// The access token.
        token: Secret,
    },
    /// Join a LiveKit room whose data has topics, and which carries no voice. Answer as for
    /// [`RoomCommand::JoinRoom`], but report its data as [`RoomInput::TopicData`]. The room may
    /// hold every player who is online.
    JoinTopicRoom {
        /// The server's `ws` or `wss` URL, without the token.
        url: String,
        /// The access token.
        token: Secret,
    },
    /// Publish data reliably under a topic in a LiveKit room.
    SendTopicData {
        /// The topic.
        topic: String,
        /// Exact participant identities; empty means everyone.
        recipients: Vec<String>,
        /// The payload.
        bytes: Bytes,
    },
    /// Publish data in a LiveKit room.
    SendData {
        /// How it must travel.
        delivery: Delivery,
        /// Exact participant identities; empty means everyone.
        recipients: Vec<String>,
        /// The payload.
        bytes: Bytes,
    },
    /// Set our participant metadata in a LiveKit room.
    SetMetadata(String),
    /// From now on, report this LiveKit room's unreliable data as [`RoomInput::UnreliableData`].
    /// A driver that cannot tell ignores this.
    ReportDelivery,
    /// Cancel the request, close the socket or leave the room. No answer is expected.
    Close,
}

/// What a driver reports. `Response`, `Left` and `Failed` are the last input of their connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RoomInput {
    /// The answer to an HTTP request, whatever its status.
    Response {
        /// The HTTP status.
        status: u16,
        /// The `Retry-After` header, if it held a number of seconds.
        retry_after: Option<Duration>,
        /// The body.
        body: Bytes,
    },
    /// The socket or room is ready. After [`RoomInput::Reconnecting`], it is ready again.
    Opened,
    /// One binary frame arrived on a WebSocket.
    Frame(Bytes),
    /// A LiveKit room lost its connection and the driver is restoring it. Participants stay; once
    /// it is back the driver reports who joined and left meanwhile.
    Reconnecting,
    /// A participant is in the LiveKit room, or changed their metadata.
    Participant {
        /// The identity that the server stamped.
        identity: String,
        /// Their metadata, or empty.
        metadata: String,
    },
    /// The participant with this identity left the LiveKit room.
    ParticipantLeft(String),
    /// Data arrived in a LiveKit room. It may precede its sender's [`RoomInput::Participant`].
    Data {
        /// The identity that the server stamped.
        sender: String,
        /// The payload.
        bytes: Bytes,
    },
    /// As [`RoomInput::Data`], but it travelled unreliably. A driver sends this form only after
    /// [`RoomCommand::ReportDelivery`].
    UnreliableData {
        /// The identity that the server stamped.
        sender: String,
        /// The payload.
        bytes: Bytes,
    },
    /// Data arrived in a room that was joined with [`RoomCommand::JoinTopicRoom`].
    TopicData {
        /// The identity that the server stamped.
        sender: String,
        /// The topic, or empty.
        topic: String,
        /// The payload.
        bytes: Bytes,
    },
    /// The LiveKit room's metadata.
    RoomMetadata(String),
    /// The LiveKit server issued a fresher token for this room.
    TokenRefreshed(Secret),
    /// The LiveKit server ended our stay.
    Left(LeaveReason),
    /// The request, socket or room failed or closed. The text names the cause and holds no token.
    Failed(String),
}

/// Why a LiveKit server ended a stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeaveReason {
    /// The same identity joined again.
    DuplicateIdentity,
    /// A moderator or the realm removed us.
    Removed,
    /// The room was closed or deleted.
    RoomClosed,
    /// The server is stopping.
    ServerShutdown,
    /// The server refused the token.
    Unauthorized,
    /// Another of LiveKit's `DisconnectReason` numbers.
    Other(i32),
}

impl LeaveReason {
    /// The meaning of one of LiveKit's `DisconnectReason` numbers.
    pub fn from_livekit(number: i32) -> Self {
        match number {
            2 => Self::DuplicateIdentity,
            3 => Self::ServerShutdown,
            4 => Self::Removed,
            5 | 10 => Self::RoomClosed,
            _ => Self::Other(number),
        }
    }
}
