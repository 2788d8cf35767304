//! The rooms' part of the debug snapshot.

use std::collections::BTreeMap;

use serde::Serialize;

/// Declares an enum whose values print and serialize under fixed names.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            /// The name in the debug snapshot.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

named! {
    /// The state of a room, or of the Archipelago socket.
    RoomState {
        /// There is no such room to be in.
        #[default]
        None = "none",
        /// Logging in, or opening the connection.
        Connecting = "connecting",
        /// A WebSocket is open; the challenge or its signature is awaited.
        Identifying = "identifying",
        /// The signed challenge is with the server.
        ChallengeSent = "challenge_sent",
        /// Data can travel.
        Connected = "connected",
        /// The driver is restoring a LiveKit connection. Its peers stay meanwhile.
        Reconnecting = "reconnecting",
        /// Between attempts.
        Disconnected = "disconnected",
        /// Turned away for good, until the scene, island or realm changes.
        Refused = "refused",
    }
}

named! {
    /// How far the session as a whole has come.
    ConnectionState {
        /// No realm, an offline one, on hold, or between attempts.
        #[default]
        None = "none",
        /// The realm is known and the identity is not.
        WaitingIdentity = "waiting_identity",
        /// A signed login is under way.
        SignedLogin = "signed_login",
        /// Archipelago is to give us an island.
        Archipelago = "archipelago",
        /// There is a realm room; its own state says how it is doing.
        Connected = "connected",
    }
}

named! {
    /// What carries a room.
    RoomType {
        /// There is no room.
        #[default]
        None = "none",
        /// A ws-room.
        WebSocket = "websocket",
        /// A LiveKit room.
        LiveKit = "livekit",
    }
}

/// What crossed the rooms, and what was turned away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoomCounters {
    /// Packets handed to the driver.
    pub packets_sent: u64,
    /// Their bytes.
    pub bytes_sent: u64,
    /// Packets from known kinds of sender.
    pub packets_received: u64,
    /// Their bytes.
    pub bytes_received: u64,
    /// Packets that could not be read.
    pub malformed: u64,
    /// Packets from someone with no right to send them, or meant for another scene.
    pub untrusted: u64,
    /// Movement dropped because events were not drained, and members beyond a room's limit.
    pub overflowed: u64,
}

/// The state of the rooms, under the keys of the debug snapshot. It holds no token, but its text
/// comes from servers: show it through [`Escaped`](crate::text::Escaped).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoomsStatus {
    /// The realm's name, or empty.
    pub realm_name: String,
    /// The realm's adapter, or empty.
    pub adapter: String,
    /// Whether the realm has islands rather than one main room.
    pub uses_archipelago: bool,
    /// The session as a whole.
    pub connection_state: ConnectionState,
    /// What carries the main room.
    pub main_room_type: RoomType,
    /// The realm room, unless that is an island.
    pub main_room_state: RoomState,
    /// The Archipelago socket.
    pub archipelago_state: RoomState,
    /// Our island, or empty.
    pub island_id: String,
    /// The realm room, if that is an island.
    pub island_room_state: RoomState,
    /// The scene whose room we want, or empty.
    pub scene_room: String,
    /// That room.
    pub scene_room_state: RoomState,
    /// Whether LiveKit is switched on.
    pub livekit_enabled: bool,
    /// Whether the application or a kick has stopped the rooms.
    pub comms_on_hold: bool,
    /// Whether a main room exists, connected or not.
    pub main_connected: bool,
    /// Whether a scene room exists, connected or not.
    pub scene_connected: bool,
    /// The latest failure, or empty.
    pub last_room_error: String,
    /// Traffic since the start.
    pub room_counters: RoomCounters,
    /// Whether islands are switched on.
    pub archipelago_enabled: bool,
    /// The URL that profiles are fetched from, or empty.
    pub profile_service: String,
    /// How many profiles wait for that service.
    pub profiles_pending: usize,
    /// The room of private and community chat.
    pub private_chat_state: RoomState,
    /// Each [part](super::Part::as_str) whose latest attempt failed, and why.
    pub service_errors: BTreeMap<&'static str, String>,
}
