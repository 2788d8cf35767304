//! A whole multiplayer client for a game: avatars, profiles, chat and the players in scenes.
//!
//! Give it a realm's URL and an identity, and it finds the realm's rooms and its Pulse server.
//!
//! ```no_run
//! # #[cfg(feature = "rooms")] {
//! use pulse_client::{AvatarState, Escaped, Event, GameClient};
//!
//! let mut client = GameClient::guest("http://127.0.0.1:8000", "Ada")?;
//! loop {
//!     let now = client.poll();
//!     client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
//!     while let Some(event) = client.poll_event() {
//!         if let Event::Chat(author, line) = event {
//!             println!("{author}: {}", Escaped(line.text()));
//!         }
//!     }
//!     for peer in client.peers() {
//!         println!("{} is at {:?}", Escaped(peer.name()), peer.pose(now));
//!     }
//!     client.wait(std::time::Duration::from_millis(16))?;
//! }
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`GameClient`] is polled from the game loop. [Spawned](GameClient::spawn), it runs on a thread
//! of its own and loses nothing while the game stalls. Both dereference to the [`Client`], whose
//! methods are what a game calls. Every type that those name is exported here.
//!
//! | Feature | Adds |
//! |---|---|
//! | `rooms` (default) | Realm URLs, chat, profiles and scene messages, on one tokio thread for the process |
//! | `voice` | Voice chat: `GameClient::voice`, with Opus and a jitter buffer |

mod builder;
mod client;
mod error;
#[cfg_attr(not(feature = "rooms"), path = "no_rooms.rs")]
mod rooms;

pub use builder::Builder;
pub use client::GameClient;
pub use error::Error;

// Time, threads and drivers.
#[cfg(feature = "rooms")]
pub use comms_livekit::{
    BuildError as RoomDriverError, Builder as RoomDriverBuilder, ConnectionMode, RoomDriver,
};
pub use pulse_core::{Instant, UnixTime, WallClock};
pub use pulse_enet::{BackgroundClient, ClientGuard, Transport, clock};

// Voice.
#[cfg(feature = "voice")]
pub use comms_livekit::{Microphone, Mixer, Speaker, SpeakerOutput, Voice, VoiceError};

// The client, its realm and its settings.
pub use pulse_core::rooms::{Adapter, AdapterError, Gatekeeper, ProfileService, Realm, RealmInfo};
pub use pulse_core::settings::{
    DclEnv, Deeplink, Deployment, Effects, Flags, PulseRealm, ServiceGroup, Setting, Settings,
    SettingsError, Source as SettingSource, Switch, Warning,
};
pub use pulse_core::text::{Escaped, Secret};
pub use pulse_core::{
    Client, ClientBuilder, Destination, DestinationError, Discovery, Event, ProfileSource,
    SessionEnd,
};

// Identities.
pub use pulse_core::identity::{
    AuthChain, Identity, IdentityError, PrivateKey, SignError, SignRequest, Ticket, VerifyError,
};
pub use pulse_core::{Address, ParseAddressError};
pub use pulse_enet::identity;

// Avatars.
pub use pulse_core::motion::{Locomotion, Pose};
pub use pulse_core::outbound::{EmoteIdError, NonFiniteError};
pub use pulse_core::profile::{Profile, ProfileError};
pub use pulse_core::roster::{Peer, PeerEvent, RoomLabel, Source};
pub use pulse_core::{AvatarState, Emote, EmoteEnd, Glide, Parcel, ParcelGrid};

// Rooms and their messages.
pub use pulse_core::Bytes;
pub use pulse_core::rooms::io::{ConnectionId, LeaveReason, RoomCommand, RoomInput};
pub use pulse_core::rooms::rfc4::{
    Chat, ChatReaction, CompressedLayout, Message, Movement, PacketError, Position,
    ProfileResponse, Reaction, Recipients, SceneMessage, SceneMessageKind, Sender,
};
pub use pulse_core::rooms::{
    AttachError, Channel, ChatPrivacy, ConnectionState, PacketFilter, Part, RawPacket, Refusal,
    RoomCounters, RoomError, RoomEvent, RoomKind, RoomState, RoomType, Rooms, RoomsStatus,
    SceneAccess, SendError,
};

// Scenes.
pub use pulse_core::scene::crdt::Entity;
pub use pulse_core::scene::{CurrentScene, Presence, SceneEvent, Scenes, Scope};

// The Pulse link and the debug panel.
pub use pulse_core::connection::{Connection, Loss, PulseState};
pub use pulse_core::debug::{PanelLine, PeerSnapshot, Rates, Snapshot, Tone};
pub use pulse_core::decoder::{Decoder, DecoderStats, TraceEntry};
pub use pulse_core::link::{
    Delivery, DisconnectCode, Endpoint, LinkCommand, LinkId, LinkInput, ParseEndpointError,
};
pub use pulse_core::outbound::Outbound;
pub use pulse_core::session::{AreaError, ListenerArea, Session, Traffic};

/// The sans-IO core, for the machines that work alone and for the CRDT codec.
pub use pulse_core;

/// Compiles the code in the README and the guides.
#[cfg(all(doctest, feature = "rooms"))]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/guides/client.md")]
#[doc = include_str!("../../docs/guides/integrating.md")]
#[doc = include_str!("../../docs/reference/rooms.md")]
#[doc = include_str!("../../docs/guides/transports.md")]
struct Guides;

#[cfg(all(doctest, feature = "voice"))]
#[doc = include_str!("../../docs/guides/voice.md")]
struct VoiceManual;
