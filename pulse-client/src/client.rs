//! The client and both of its drivers, in one turn.

use std::io;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use pulse_core::settings::Settings;
use pulse_core::{Client, Instant};
#[cfg(feature = "rooms")]
use pulse_core::{identity::Identity, profile::Profile, rooms::Realm};
use pulse_enet::{BackgroundClient, Polled, PulseClient, Waiter, clock};

use crate::Builder;
#[cfg(feature = "rooms")]
use crate::Error;
use crate::rooms::RoomSide;

/// A [`Client`] with its Pulse transport and its room driver. It dereferences to the client. See
/// the [crate's front page](crate) for its loop.
///
/// It talks only while [polled](Self::poll). If frames may stall for more than a few seconds,
/// [`spawn`](Self::spawn) it. Dropping it tells the servers goodbye, which blocks for up to two
/// seconds if a room is slow to close.
#[derive(Debug)]
pub struct GameClient {
    // First, so that Pulse hears the goodbye before the rooms are waited for.
    pulse: PulseClient,
    rooms: RoomSide,
    /// Made by the first sleep, so that a game loop holds no event queue.
    waiter: Option<Waiter>,
}

impl GameClient {
    /// A new guest with this name, heading for the realm at `realm_url`.
    #[cfg(feature = "rooms")]
    pub fn guest(realm_url: &str, name: &str) -> Result<Self, Error> {
        let mut client = Self::connect(realm_url, pulse_enet::identity::guest()?)?;
        client.set_profile(clock::now(), Profile::new(name))?;
        Ok(client)
    }

    /// `identity`, heading for the realm at `realm_url`. The client finds the realm's rooms and
    /// its Pulse server, as [`Discovery::Public`](crate::Discovery::Public) says.
    #[cfg(feature = "rooms")]
    pub fn connect(realm_url: &str, identity: Identity) -> Result<Self, Error> {
        let realm = Realm::from_url(realm_url)?;
        let mut client = Self::builder(Settings::default()).build()?;
        client.sign_in(clock::now(), identity);
        client.join(clock::now(), realm.into());
        Ok(client)
    }

    /// Starts configuring a client, for what the shorter ways leave to their defaults.
    pub fn builder(settings: Settings) -> Builder {
        Builder::new(settings)
    }

    pub(crate) fn assemble(pulse: PulseClient, rooms: RoomSide) -> Self {
        Self { pulse, rooms, waiter: None }
    }

    /// One turn: reads Pulse and the rooms, runs the timers once, and writes to both. Call it once
    /// a frame. It never blocks. Returns the time, for the frame's other calls.
    ///
    /// No timer runs while room input is unread, so a long frame is not taken for the silence of
    /// other players.
    pub fn poll(&mut self) -> Instant {
        let now = clock::now();
        self.pulse.receive(now);
        if self.rooms.receive(&mut self.pulse, now) {
            self.pulse.handle_timeout(now);
        }
        self.rooms.transmit(&mut self.pulse, now);
        self.pulse.transmit(now);
        now
    }

    /// Switches voice chat on, and returns its controls. Until the first call, no audio is received.
    ///
    /// The controls and what they make work without the client. So take them before
    /// [`spawn`](Self::spawn), and they serve the threaded client too.
    #[cfg(feature = "voice")]
    pub fn voice(&self) -> crate::Voice {
        self.rooms.voice()
    }

    /// When to poll again even if nothing arrives.
    pub fn poll_timeout(&self) -> Option<Instant> {
        if self.rooms.has_input() { Some(Instant::START) } else { self.pulse.poll_timeout() }
    }

    /// Sends what the client has been told since the last turn, then sleeps until it is worth
    /// polling or `limit` has passed. This is for a program that has no frames of its own.
    pub fn wait(&mut self, limit: Duration) -> io::Result<()> {
        let now = clock::now();
        self.rooms.transmit(&mut self.pulse, now);
        self.pulse.transmit(now);
        let waiter = self.take_waiter()?;
        let deadline = self.poll_timeout().into_iter().fold(now + limit, Instant::min);
        self.waiter.insert(waiter).wait(Some(deadline))
    }

    /// Moves the turns to a thread named `pulse-client`. Connections then stay up and peers stay
    /// current however long the game stalls, and chat and scene messages wait for it as events.
    ///
    /// ```no_run
    /// # #[cfg(feature = "rooms")] {
    /// use pulse_client::{AvatarState, GameClient, clock};
    ///
    /// let background = GameClient::guest("http://127.0.0.1:8000", "Ada")?.spawn()?;
    /// loop {
    ///     let (mut client, now) = (background.lock(), clock::now());
    ///     client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
    ///     let events: Vec<_> = std::iter::from_fn(|| client.poll_event()).collect();
    ///     let poses: Vec<_> = client.peers().filter_map(|peer| peer.pose(now)).collect();
    ///     drop(client);
    ///     // Act on `events` and draw `poses`, however long it takes.
    /// }
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawn(mut self) -> io::Result<BackgroundClient> {
        let waiter = self.take_waiter()?;
        BackgroundClient::spawn("pulse-client", self, waiter)
    }

    /// The one waiter that both drivers wake.
    fn take_waiter(&mut self) -> io::Result<Waiter> {
        if let Some(waiter) = self.waiter.take() {
            return Ok(waiter);
        }
        let waiter = Waiter::new()?;
        self.pulse.notify(&waiter, 0)?;
        self.rooms.notify(waiter.waker());
        Ok(waiter)
    }
}

impl Polled for GameClient {
    fn turn(&mut self) -> Option<Instant> {
        self.poll();
        self.poll_timeout()
    }
}

impl Deref for GameClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.pulse
    }
}

impl DerefMut for GameClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.pulse
    }
}
