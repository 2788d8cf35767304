//! What the rooms tell the application.

use std::time::Duration;

use super::adapter::AdapterError;
use super::io::{LeaveReason, RoomInput};
use super::messages::RawPacket;
use super::realm::RealmInfo;
use super::refusal::Refusal;
use super::rfc4::{Chat, ChatReaction, Message, PacketError, SceneMessage, Sender};
use super::services::{Channel, SceneAccess};
use super::status::RoomState;
use crate::identity::{SignError, SignRequest};
use crate::text::{Escaped, excerpt};
use crate::{Address, SessionEnd};

/// One of the two rooms a client can be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RoomKind {
    /// The island, a world's main room, or a preview's ws-room.
    Realm,
    /// The room of the scene we stand in.
    Scene,
}

impl RoomKind {
    /// Both rooms, for the methods that take a choice of rooms.
    pub const ALL: &[Self] = &[Self::Realm, Self::Scene];
}

/// The part of the session that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The request for the realm's `/about`.
    About,
    /// The island discovery socket.
    Archipelago,
    /// A room, or the login that leads to it.
    Room(RoomKind),
    /// The service that profiles are fetched from.
    Profiles,
    /// The room of private and community chat, or the login that leads to it.
    PrivateChat,
}

impl Part {
    /// Its name in the debug snapshot.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::About => "about",
            Self::Archipelago => "archipelago",
            Self::Room(RoomKind::Realm) => "realm_room",
            Self::Room(RoomKind::Scene) => "scene_room",
            Self::Profiles => "profiles",
            Self::PrivateChat => "private_chat",
        }
    }
}

/// Something the application should know or do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum RoomEvent {
    /// Sign this and pass the chain to [`Rooms::handle_signature`](super::Rooms::handle_signature).
    SignatureNeeded(SignRequest),
    /// The realm's name and services are known.
    RealmKnown(RealmInfo),
    /// A room's state changed.
    State {
        /// Which room.
        room: RoomKind,
        /// Its new state.
        state: RoomState,
    },
    /// Scene messages can, or can no longer, travel. Pass this on as the scene's
    /// `is_connected_scene_room`. Every `true` is followed by a `false` before the next `true`.
    SceneRoomReady {
        /// The scene.
        scene_id: String,
        /// Whether data can travel.
        ready: bool,
    },
    /// A player is in a room. It precedes their messages.
    PeerJoined {
        /// Which room.
        room: RoomKind,
        /// Who.
        peer: Address,
    },
    /// A player left a room, or the room ended. One who reconnects leaves and joins again.
    PeerLeft {
        /// Which room.
        room: RoomKind,
        /// Who.
        peer: Address,
    },
    /// A player's message.
    ///
    /// Chat, reactions and profiles come once. Movement, emotes and profile versions come once
    /// for each room they crossed. Profile requests are answered for you, and scene messages have
    /// their own event.
    Message {
        /// The room it crossed.
        room: RoomKind,
        /// The sender as the room stamped it.
        peer: Address,
        /// What it said.
        message: Message,
    },
    /// A message for the current scene or a global one.
    SceneMessage {
        /// The sender as the room stamped it.
        sender: Sender,
        /// What it said.
        message: SceneMessage,
    },
    /// A player's LiveKit metadata: JSON that may name their `lambdasEndpoint`. The player chose
    /// it, so check a host against a list before fetching from it.
    PeerMetadata {
        /// Which room.
        room: RoomKind,
        /// Whose.
        peer: Address,
        /// The text.
        metadata: String,
    },
    /// A LiveKit room's metadata: JSON that may list `sceneAdmins`.
    RoomMetadata {
        /// Which room.
        room: RoomKind,
        /// The text.
        metadata: String,
    },
    /// An attempt failed or a connection ended.
    #[non_exhaustive]
    Failed {
        /// What failed.
        part: Part,
        /// Why.
        error: RoomError,
        /// The pause before the next attempt, or `None` if there will be none.
        retry_in: Option<Duration>,
    },
    /// Every room was left, and stays so until [`Rooms::retry`](super::Rooms::retry), another
    /// realm or another identity.
    Stopped(RoomError),
    /// A room is closed to us, and is not tried again until the scene, island or realm changes, or
    /// [`Rooms::retry`](super::Rooms::retry). It follows the [`Self::Failed`] that has the details.
    #[non_exhaustive]
    Refused {
        /// Which room.
        room: RoomKind,
        /// The scene, if it is a scene's room.
        scene_id: Option<String>,
        /// Why.
        refusal: Refusal,
    },
    /// The answer to [`Rooms::check_scene_access`](super::Rooms::check_scene_access).
    #[non_exhaustive]
    SceneAccess {
        /// The scene that was asked about.
        scene_id: String,
        /// What the service said.
        access: SceneAccess,
    },
    /// A scene's [authoritative server](Sender::AuthoritativeServer) came into a room or left it.
    #[non_exhaustive]
    SceneServer {
        /// Which room.
        room: RoomKind,
        /// Whether it is there now.
        is_present: bool,
    },
    /// A packet as it came, if [asked for](super::Rooms::set_packet_filter).
    Packet(RawPacket),
    /// The state of the room of private and community chat changed.
    PrivateChatState(RoomState),
    /// A line of private or community chat. Escape it before showing it.
    #[non_exhaustive]
    ChannelChat {
        /// Where to answer.
        channel: Channel,
        /// Who wrote it.
        author: Address,
        /// The line.
        chat: Chat,
    },
    /// An emoji on a line of private or community chat.
    #[non_exhaustive]
    ChannelReaction {
        /// Where the line is.
        channel: Channel,
        /// Who reacted.
        author: Address,
        /// The emoji and the line's id.
        reaction: ChatReaction,
    },
}

/// Why an attempt failed or a connection ended. It prints safely and holds no token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RoomError {
    /// The driver reported a failure.
    #[error("the connection failed: {}", Escaped(.0))]
    Connection(String),
    /// The server or the signer took too long.
    #[error("no answer in time")]
    Timeout,
    /// The server turned a request down.
    #[error("the server answered {status}: {}", Escaped(.message))]
    #[non_exhaustive]
    Http {
        /// The HTTP status.
        status: u16,
        /// The server's explanation.
        message: String,
        /// How long it asked us to wait.
        retry_after: Option<Duration>,
        /// What it amounts to, if asking again is of no use.
        refusal: Option<Refusal>,
    },
    /// The server sent something that the protocol does not allow.
    #[error("the server sent {0}")]
    Protocol(&'static str),
    /// The server named a room that we cannot use.
    #[error(transparent)]
    Adapter(#[from] AdapterError),
    /// The signer failed.
    #[error(transparent)]
    Signature(#[from] SignError),
    /// A LiveKit server ended our stay.
    #[error("the room's server ended our stay ({0:?})")]
    Left(LeaveReason),
    /// The room lists us as banned.
    #[error("this wallet is banned from the room")]
    Banned,
    /// The wallet signed in elsewhere, or the realm turned it away. [`Self::session_end`] says which.
    #[error("sent away by the server: {}", Escaped(.0))]
    Kicked(String),
    /// Events piled up unread.
    #[error("too many unread events; drain poll_event, then retry")]
    Overflow,
    /// Archipelago has accepted us but names no island.
    #[error("no island was assigned; current realms form islands only for players on Pulse")]
    NoIsland,
}

impl RoomError {
    /// Which kind of refusal this is, if it is one.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Http { refusal, .. } => *refusal,
            Self::Banned => Some(Refusal::Banned),
            Self::Left(LeaveReason::Removed) => Some(Refusal::Removed),
            _ => None,
        }
    }

    /// The error that an input amounts to, if it is the last of its connection.
    pub(super) fn ending(input: &RoomInput) -> Option<Self> {
        match input {
            RoomInput::Failed(cause) => Some(Self::Connection(excerpt(cause))),
            RoomInput::Left(LeaveReason::DuplicateIdentity) => Some(Self::signed_in_elsewhere()),
            RoomInput::Left(reason) => Some(Self::Left(*reason)),
            RoomInput::Response { .. } => Some(Self::Protocol("an HTTP answer on a socket")),
            _ => None,
        }
    }

    pub(super) fn signed_in_elsewhere() -> Self {
        Self::Kicked(SessionEnd::SignedInElsewhere.to_string())
    }

    pub(super) fn wallet_banned() -> Self {
        Self::Kicked(SessionEnd::Banned.to_string())
    }

    /// Which kind of [kick](Self::Kicked) this is, if it is one.
    pub fn session_end(&self) -> Option<SessionEnd> {
        /// A ws-room gives its reason only as text. This is the preview server's for a second login.
        const ALREADY_LOGGED_IN: &str = "Already logged in";
        let Self::Kicked(reason) = self else { return None };
        Some(if *self == Self::signed_in_elsewhere() || reason == ALREADY_LOGGED_IN {
            SessionEnd::SignedInElsewhere
        } else if *self == Self::wallet_banned() {
            SessionEnd::Banned
        } else {
            SessionEnd::Kicked(reason.clone())
        })
    }
}

/// Why a message was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// None of the rooms it was meant for can carry data now.
    #[error("no room that could carry the message is connected")]
    NotConnected,
    /// Commands have piled up unread.
    #[error("too many unsent commands; drain poll_command")]
    Backlog,
    /// The message cannot be written.
    #[error(transparent)]
    Packet(#[from] PacketError),
    /// The recipient, or the service that passes community chat on, is not in the chat room.
    #[error("the recipient is not online")]
    Offline,
    /// The service would drop the message without a word. Send it again in a moment.
    #[error("too many community messages; wait a quarter of a second")]
    TooFast,
}

/// Why an application's own room cannot be attached.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    /// A scene room belongs to the current scene, and there is none.
    #[error("there is no current scene; call set_scene first")]
    NoScene,
    /// The rooms are on hold or stopped, or LiveKit is off.
    #[error("rooms are on hold, stopped or switched off")]
    Inactive,
}
