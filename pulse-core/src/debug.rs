//! The Multiplayer Debug panel: a typed snapshot with stable keys, and its lines.
//!
//! ```
//! use pulse_core::settings::Settings;
//! use pulse_core::{Client, Instant, UnixTime, WallClock};
//!
//! let now = Instant::START;
//! let client = Client::builder(Settings::default()).build(now, WallClock::new(now, UnixTime::default()), 1);
//! let snapshot = client.snapshot(now);
//! assert_eq!(snapshot.pulse_endpoint, "pulse-server.decentraland.org:7777");
//! assert!(snapshot.panel().iter().any(|line| line.to_string() == "Pulse: OFF"));
//! ```

mod meter;
mod panel;

use serde::Serialize;

pub(crate) use self::meter::Meter;
pub use self::meter::Rates;
pub use self::panel::{PanelLine, Tone};
use crate::connection::PulseState;
use crate::decoder::DecoderStats;
use crate::rooms::RoomsStatus;
use crate::roster::RoomLabel;
use crate::{Address, Client};

/// The state of a client. It serializes as one flat object in which every key is always present.
///
/// It holds no token. Its text comes from peers and servers, so escape it, as [`Self::panel`] does.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Our wallet, once signed in.
    pub address: Option<Address>,
    /// Why a server ended the session on both transports, or empty.
    pub session_end: String,
    /// The realm and its rooms.
    #[serde(flatten)]
    pub rooms: RoomsStatus,
    /// Whether this build has Pulse, which every build does.
    pub pulse_available: bool,
    /// Whether the settings turn Pulse on.
    pub pulse_enabled: bool,
    /// Where the Pulse connection stands.
    pub pulse_state: PulseState,
    /// `host:port`, even while Pulse is off.
    pub pulse_endpoint: String,
    /// The realm's name on Pulse, or empty.
    pub pulse_realm: String,
    /// Attempts in a row that failed.
    pub pulse_failures: u32,
    /// Whether Pulse was given up after five attempts.
    pub pulse_disabled_for_session: bool,
    /// Why the latest Pulse link ended, or empty.
    pub pulse_last_disconnect: String,
    /// The Pulse link's round trip in milliseconds.
    pub pulse_rtt_ms: Option<u32>,
    /// Recent Pulse traffic.
    pub pulse_rates: Rates,
    /// What the decoder has seen.
    pub pulse_counters: DecoderStats,
    /// Whether movement also goes to the realm room while Pulse carries it.
    pub dual_channel: bool,
    /// Every remote player, in the order of addresses.
    pub peers: Vec<PeerSnapshot>,
}

/// One row of the peer list.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PeerSnapshot {
    /// The wallet.
    pub address: Address,
    /// The profile's name, or empty.
    pub name: String,
    /// The sources that hold the peer.
    pub rooms: RoomLabel,
    /// The newest position reported, in world metres.
    pub position: Option<[f32; 3]>,
    /// The id of the emote that is playing.
    pub emote: Option<String>,
    /// Whether the peer is heard speaking. Audio does not pass through the client, so this is
    /// `false` until the driver's `Voice::mark_speaking` has seen the snapshot.
    pub speaking: bool,
}

impl Snapshot {
    pub(crate) fn of(client: &Client, pulse_rates: Rates) -> Self {
        let (settings, session) = (client.settings(), client.session());
        let connection = session.connection();
        let peers = client.peers().map(|peer| PeerSnapshot {
            address: peer.address(),
            name: peer.name().to_owned(),
            rooms: peer.rooms(),
            position: peer.state().map(|state| state.position),
            emote: peer.emote().map(|emote| emote.id().to_owned()),
            speaking: false,
        });
        Self {
            address: client.address(),
            session_end: client.session_end().map(ToString::to_string).unwrap_or_default(),
            rooms: client.rooms().status(),
            pulse_available: true,
            pulse_enabled: settings.pulse_enabled(),
            pulse_state: connection.state(),
            pulse_endpoint: settings.pulse_endpoint().to_string(),
            pulse_realm: session.outbound().realm().map_or("", |realm| realm.as_str()).to_owned(),
            pulse_failures: connection.failures(),
            pulse_disabled_for_session: connection.state() == PulseState::DisabledForSession,
            pulse_last_disconnect: connection
                .last_loss()
                .map(ToString::to_string)
                .unwrap_or_default(),
            pulse_rtt_ms: session.round_trip().and_then(|rtt| rtt.as_millis().try_into().ok()),
            pulse_rates,
            pulse_counters: session.decoder().stats(),
            dual_channel: settings.dual_channel(),
            peers: peers.collect(),
        }
    }
}
