//! What is fixed when a client is made.

use pulse_quant::ParcelGrid;

use super::realm::CurrentRealm;
use super::{Client, Discovery, ProfileSource};
use crate::rooms::rfc4::CompressedLayout;
use crate::rooms::{Gatekeeper, Rooms};
use crate::session::{ListenerArea, Session};
use crate::settings::Settings;
use crate::{Instant, Rng, WallClock};

/// Configures a [`Client`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    settings: Settings,
    grid: ParcelGrid,
    layout: CompressedLayout,
    gatekeeper: Option<Gatekeeper>,
    uses_public_gatekeeper: bool,
    preview_gatekeeper: Option<Gatekeeper>,
    discovery: Discovery,
    uses_webtransport: bool,
    profile_source: ProfileSource,
    served_area: Option<ListenerArea>,
}

impl ClientBuilder {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            grid: ParcelGrid::default(),
            layout: CompressedLayout::default(),
            gatekeeper: None,
            uses_public_gatekeeper: false,
            preview_gatekeeper: None,
            discovery: Discovery::default(),
            uses_webtransport: false,
            profile_source: ProfileSource::default(),
            served_area: None,
        }
    }

    /// The parcel grid, which must be the Pulse server's. Default: Genesis City.
    pub fn grid(self, grid: ParcelGrid) -> Self {
        Self { grid, ..self }
    }

    /// How to read compressed room movement. Default: [`CompressedLayout::JumpFlag`].
    pub fn compressed_layout(self, layout: CompressedLayout) -> Self {
        Self { layout, ..self }
    }

    /// Asks Decentraland's gatekeeper for scene rooms, in the deployment that the settings name.
    /// Without a gatekeeper there are scene rooms only in a realm that has its own.
    pub fn public_gatekeeper(self) -> Self {
        Self { gatekeeper: None, uses_public_gatekeeper: true, ..self }
    }

    /// Asks this gatekeeper for scene rooms.
    pub fn gatekeeper(self, gatekeeper: Gatekeeper) -> Self {
        Self { gatekeeper: Some(gatekeeper), uses_public_gatekeeper: false, ..self }
    }

    /// See [`Rooms::with_preview_gatekeeper`].
    pub fn preview_gatekeeper(self, gatekeeper: Gatekeeper) -> Self {
        Self { preview_gatekeeper: Some(gatekeeper), ..self }
    }

    /// Which of a realm's services the client finds by itself. Default: only its rooms.
    pub fn discovery(self, discovery: Discovery) -> Self {
        Self { discovery, ..self }
    }

    /// Says that the Pulse transport is WebTransport, so that [discovery](Self::discovery) finds a
    /// server's URL and not its ENet port.
    pub fn webtransport(self) -> Self {
        Self { uses_webtransport: true, ..self }
    }

    /// Where profiles are fetched from. Default: the realm's lambdas service.
    pub fn profile_source(self, profile_source: ProfileSource) -> Self {
        Self { profile_source, ..self }
    }

    /// Makes the client a scene's [authoritative server](Rooms::as_scene_server) and not a player.
    ///
    /// It has no avatar, so ignores [`Client::set_state`]. It joins the room of the scene that it
    /// last [started](Client::start_scene), and watches the players in `area` as a Pulse
    /// [listener](Session::listener).
    pub fn authoritative_server(self, area: ListenerArea) -> Self {
        Self { served_area: Some(area), ..self }
    }

    /// The client. It connects nowhere until it is signed in. `seed` spreads the retries of
    /// different clients, so draw it at random outside tests.
    pub fn build(self, now: Instant, clock: WallClock, seed: u64) -> Client {
        let mut seeds = Rng::new(seed);
        let rooms = Rooms::new(seeds.next_u64(), clock)
            .with_compressed_movement(self.layout, self.grid)
            .passing_profiles_on();
        let (session, rooms) = match self.served_area {
            Some(area) => {
                (Session::listener(seeds.next_u64(), clock, area), rooms.as_scene_server())
            }
            None => (Session::new(seeds.next_u64(), clock, self.grid), rooms),
        };
        let mut client = Client {
            settings: self.settings,
            session,
            rooms: self.preview_gatekeeper.into_iter().fold(rooms, Rooms::with_preview_gatekeeper),
            roster: Default::default(),
            scenes: Default::default(),
            dual_send: Default::default(),
            meter: Default::default(),
            account: Default::default(),
            session_state: Default::default(),
            realm: CurrentRealm::new(self.discovery, self.uses_webtransport),
            profiles: Default::default(),
            scene_feed: Default::default(),
            scene_emotes: Default::default(),
            gatekeeper: self.gatekeeper,
            uses_public_gatekeeper: self.uses_public_gatekeeper,
            profile_source: self.profile_source,
            muted: Default::default(),
            server_position: None,
            events: Default::default(),
            rooms_wait_for_reader: false,
        };
        client.ask_for_approval();
        client.follow_realm(now);
        client
    }
}
