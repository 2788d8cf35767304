//! The client and both of its drivers, in one turn.

use std::ops::{Deref, DerefMut};

use js_sys::Function;
use pulse_core::identity::Identity;
use pulse_core::profile::Profile;
use pulse_core::rooms::rfc4::PacketError;
use pulse_core::rooms::{AdapterError, Realm};
use pulse_core::settings::Settings;
use pulse_core::{Client, Instant, WallClock};

use crate::background::Bell;
use crate::link::Transport;
use crate::rooms::RoomDriver;
use crate::{BackgroundClient, Builder, Voice, clock, identity};

/// Why a client could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The realm's URL is not one.
    #[error(transparent)]
    Realm(#[from] AdapterError),
    /// The profile does not fit a packet.
    #[error(transparent)]
    Profile(#[from] PacketError),
}

/// A [`Client`] with its Pulse transport and its room driver. It dereferences to the client.
///
/// It talks only while [polled](Self::poll), and a hidden tab has no frames, so most programs
/// [`spawn`](Self::spawn) it. Dropping it tells the servers goodbye.
#[derive(Debug)]
pub struct GameClient {
    core: Client,
    pulse: Transport,
    rooms: RoomDriver,
    pub(crate) bell: Bell,
    pub(crate) polled_at: Instant,
}

impl GameClient {
    /// A new guest with this name, heading for the realm at `realm_url`.
    pub fn guest(realm_url: &str, name: &str) -> Result<Self, Error> {
        let mut client = Self::connect(realm_url, identity::guest())?;
        client.set_profile(clock::now(), Profile::new(name))?;
        Ok(client)
    }

    /// `identity`, heading for the realm at `realm_url`, whose rooms and Pulse server it finds.
    pub fn connect(realm_url: &str, identity: Identity) -> Result<Self, Error> {
        let realm = Realm::from_url(realm_url)?;
        let mut client = Self::builder(Settings::default()).build();
        client.sign_in(clock::now(), identity);
        client.join(clock::now(), realm.into());
        Ok(client)
    }

    /// Starts configuring a client, for what the shorter ways leave to their defaults.
    pub fn builder(settings: Settings) -> Builder {
        Builder::new(settings)
    }

    pub(crate) fn assemble(core: Client, hashes: Vec<String>, livekit: Option<Function>) -> Self {
        let (pulse, rooms) = (Transport::new(hashes), RoomDriver::new(livekit));
        Self { core, pulse, rooms, bell: Bell::new(), polled_at: Instant::START }
    }

    /// One turn: reads Pulse and the rooms, runs the timers once, and writes to both. Call it once
    /// a frame. Returns the time, for the frame's other calls.
    pub fn poll(&mut self) -> Instant {
        let now = clock::now();
        self.polled_at = now;
        self.core.set_wall_clock(WallClock::new(now, clock::unix_time()));
        self.pulse.receive(&mut self.core, now);
        self.rooms.receive(&mut self.core, now);
        self.core.handle_timeout(now);
        self.rooms.transmit(&mut self.core, &self.bell);
        self.pulse.transmit(&mut self.core, now, &self.bell);
        now
    }

    /// The voice chat of this client's LiveKit rooms.
    pub fn voice(&self) -> &Voice {
        self.rooms.voice()
    }

    /// Also takes a turn when input arrives, and every 50 ms while nothing else polls. Connections
    /// then stay up while the tab is hidden, and chat and scene messages wait as events.
    pub fn spawn(self) -> BackgroundClient {
        self.spawn_with(|| {})
    }

    /// Like [`Self::spawn`], and calls `after_turn` after each such turn, with the client unlocked.
    pub fn spawn_with(self, after_turn: impl Fn() + 'static) -> BackgroundClient {
        BackgroundClient::new(self, after_turn)
    }
}

impl Deref for GameClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.core
    }
}

impl DerefMut for GameClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.core
    }
}
