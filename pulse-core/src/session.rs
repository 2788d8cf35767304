//! Pulse alone: a connection, a decoder and our outbound state, joined to one link.
//!
//! Use it to add Pulse to an engine that keeps its own table of peers and its own interpolation.
//! [`Client`](crate::Client) adds those, and rooms and scenes.
//!
//! ```
//! use pulse_core::link::LinkCommand;
//! use pulse_core::session::Session;
//! use pulse_core::{Address, AvatarState, Instant, ParcelGrid, UnixTime, WallClock};
//!
//! let now = Instant::START;
//! let mut session = Session::new(1, WallClock::new(now, UnixTime::default()), ParcelGrid::GENESIS_CITY);
//! session.set_identity(now, Some(Address::from_bytes([7; 20])));
//! session.set_endpoint(now, Some("localhost:7777".parse()?));
//! session.set_realm(now, Some("main".parse()?));
//! session.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
//! assert!(matches!(session.poll_command(now), Some(LinkCommand::Connect { .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod listener;

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use pulse_quant::ParcelGrid;

use self::listener::Listener;
pub use self::listener::{AreaError, ListenerArea};
use crate::connection::{Connection, ConnectionEvent, PulseState};
use crate::decoder::{DecodeError, Decoder, DecoderEvent, Update};
use crate::identity::{AuthChain, SignError, Ticket};
use crate::link::{Delivery, Endpoint, LinkCommand, LinkId, LinkInput};
use crate::outbound::{EmoteIdError, NonFiniteError, Outbound, Playback};
use crate::settings::PulseRealm;
use crate::{Address, AvatarState, Emote, Instant, WallClock};

/// Outside the grid we cannot be shown, yet observers who still have us on Pulse ignore our room
/// movement. After this long the link is closed, which hands us back to the rooms.
const EXCURSION_LIMIT: Duration = Duration::from_secs(2);
/// With this many connection events unread, no new attempt is made.
const MAX_EVENTS: usize = 256;

/// Something that happened in a [`Session`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SessionEvent {
    /// About the link. [`ConnectionEvent::Signed`] is handled for you and never appears.
    Connection(ConnectionEvent),
    /// About another player.
    Subject(DecoderEvent),
}

/// Messages and their bytes, over all links so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Traffic {
    /// Messages handed to the transport.
    pub packets_sent: u64,
    /// Their bytes.
    pub bytes_sent: u64,
    /// Messages received.
    pub packets_received: u64,
    /// Their bytes.
    pub bytes_received: u64,
}

impl Traffic {
    #[inline]
    fn note_received(&mut self, bytes: &[u8]) {
        self.packets_received += 1;
        self.bytes_received += bytes.len() as u64;
    }
}

/// One player's or one scene listener's stay on a Pulse server.
#[derive(Debug)]
pub struct Session {
    connection: Connection,
    decoder: Decoder,
    outbound: Outbound,
    listener: Option<Listener>,
    identity: Option<Address>,
    handshake: Option<Bytes>,
    is_paused: bool,
    has_logged_skip: bool,
    round_trip: Option<Duration>,
    traffic: Traffic,
    events: VecDeque<ConnectionEvent>,
}

impl Session {
    /// A player's session. It dials once it has an endpoint and an identity.
    pub fn new(seed: u64, clock: WallClock, grid: ParcelGrid) -> Self {
        Self {
            connection: Connection::new(seed, clock),
            decoder: Decoder::new(grid),
            outbound: Outbound::new(grid),
            listener: None,
            identity: None,
            handshake: None,
            is_paused: false,
            has_logged_skip: false,
            round_trip: None,
            traffic: Traffic::default(),
            events: VecDeque::new(),
        }
    }

    /// A scene listener's session: it sees the players in `area` and has no avatar. What is set
    /// about our own avatar or realm is never sent. Only current servers send a listener emotes.
    pub fn listener(seed: u64, clock: WallClock, area: ListenerArea) -> Self {
        let session = Self::new(seed, clock, area.grid());
        Self { listener: Some(Listener::new(area)), ..session }
    }

    /// Replaces what a [listener](Self::listener) watches, on the same grid. An older server
    /// needs a new link for that. A player's session ignores this.
    pub fn set_listener_area(&mut self, now: Instant, area: ListenerArea) {
        if self.listener.as_mut().is_some_and(|listener| listener.set_area(area)) {
            self.redial(now);
        }
    }

    /// See [`Connection::set_wall_clock`].
    pub fn set_wall_clock(&mut self, clock: WallClock) {
        self.connection.set_wall_clock(clock);
    }

    /// See [`Connection::set_endpoint`].
    pub fn set_endpoint(&mut self, now: Instant, endpoint: Option<Endpoint>) {
        self.connection.set_endpoint(now, endpoint);
        self.route(now);
    }

    /// See [`Connection::set_identity`]. The previous wallet's emote is discarded.
    pub fn set_identity(&mut self, now: Instant, identity: Option<Address>) {
        if std::mem::replace(&mut self.identity, identity).is_some_and(|old| Some(old) != identity)
        {
            self.outbound.stop_emote();
        }
        self.connection.set_identity(now, identity);
        self.route(now);
    }

    /// Moves to another realm on the same link. `None` leaves the realm, which takes a new link.
    pub fn set_realm(&mut self, now: Instant, realm: Option<PulseRealm>) {
        if self.listener.is_some() {
            return;
        }
        let had_realm = self.outbound.realm().is_some();
        self.outbound.set_realm(realm);
        if had_realm && self.outbound.realm().is_none() {
            self.redial(now);
        }
        self.decoder.set_realm(now, self.outbound.realm().map(PulseRealm::as_str));
    }

    /// See [`Outbound::set_state`].
    pub fn set_state(&mut self, now: Instant, state: &AvatarState) -> Result<(), NonFiniteError> {
        self.outbound.set_state(now, state)?;
        self.follow_excursion(now);
        Ok(())
    }

    /// See [`Outbound::teleport`].
    pub fn teleport(&mut self, now: Instant, state: &AvatarState) -> Result<(), NonFiniteError> {
        self.outbound.teleport(now, state)?;
        self.follow_excursion(now);
        Ok(())
    }

    /// See [`Outbound::set_profile_version`].
    pub fn set_profile_version(&mut self, version: u32) {
        self.outbound.set_profile_version(version);
    }

    /// See [`Outbound::request_emote`].
    pub fn request_emote(&mut self, emote: Emote) -> Result<(), EmoteIdError> {
        self.outbound.request_emote(emote)
    }

    /// See [`Outbound::set_emote_playing`].
    pub fn set_emote_playing(&mut self, now: Instant, playing: bool) -> Option<Playback> {
        self.outbound.set_emote_playing(now, playing)
    }

    /// See [`Outbound::stop_emote`].
    pub fn stop_emote(&mut self) {
        self.outbound.stop_emote();
    }

    /// See [`Connection::retry`].
    pub fn retry(&mut self, now: Instant) {
        self.connection.retry(now);
    }

    /// See [`Connection::resume`].
    pub fn resume(&mut self, now: Instant) {
        self.connection.resume(now);
    }

    pub(crate) fn set_halted(&mut self, now: Instant, halted: bool) {
        self.connection.set_halted(now, halted);
        self.route(now);
    }

    pub(crate) fn redial(&mut self, now: Instant) {
        self.connection.redial(now);
        self.route(now);
    }

    pub(crate) fn set_required(&mut self, now: Instant, is_required: bool) {
        self.connection.set_required(now, is_required);
    }

    pub(crate) fn handle_sign_in(&mut self, now: Instant) {
        self.connection.handle_sign_in(now);
    }

    /// Takes what the transport reports. Inputs about an earlier link are ignored.
    pub fn handle_link(&mut self, now: Instant, link: LinkId, input: LinkInput<'_>) {
        if self.connection.link() != Some(link) {
            return;
        }
        match input {
            LinkInput::Message { delivery, bytes } => self.decode(now, link, delivery, bytes),
            LinkInput::RoundTrip(round_trip) => {
                self.round_trip = Some(round_trip);
                self.decoder.handle_round_trip(round_trip);
            }
            LinkInput::Stalled(is_stalled) => self.outbound.handle_stall(is_stalled),
            _ => {}
        }
        self.connection.handle_link(now, link, input);
        self.route(now);
    }

    /// The short way for what nearly every input is: an unreliable delta on an established link,
    /// with no event waiting. Returns `false` for any other, which needs [`Self::handle_link`].
    #[inline(always)]
    pub(crate) fn handle_plain_delta(
        &mut self,
        now: Instant,
        link: LinkId,
        input: LinkInput<'_>,
        on_update: impl FnOnce(&mut Update),
    ) -> bool {
        let LinkInput::Message { delivery: Delivery::Unreliable, bytes } = input else {
            return false;
        };
        let is_taken = self.connection.is_established_on(link)
            && !self.decoder.has_events()
            && self.decoder.handle_plain_delta(now, bytes, on_update);
        if is_taken {
            self.traffic.note_received(bytes);
        }
        is_taken
    }

    /// See [`Connection::handle_signature`].
    pub fn handle_signature(
        &mut self,
        now: Instant,
        ticket: Ticket,
        chain: Result<AuthChain, SignError>,
    ) {
        self.connection.handle_signature(now, ticket, chain);
        self.route(now);
    }

    /// Does what has fallen due. Calling it early is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.follow_excursion(now);
        if self.events.len() < MAX_EVENTS {
            self.connection.handle_timeout(now);
            self.route(now);
        }
    }

    /// When to call [`Self::handle_timeout`] and then [`Self::poll_command`].
    pub fn poll_timeout(&self) -> Option<Instant> {
        let connection = self.connection.poll_timeout().filter(|_| self.events.len() < MAX_EVENTS);
        let excursion = self.excursion_end().filter(|_| !self.is_paused);
        let update = self.listener.as_ref().filter(|_| self.is_established());
        let deadlines = [
            connection,
            excursion,
            update.and_then(Listener::poll_timeout),
            self.decoder.poll_timeout(),
            self.outbound.poll_timeout(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// The next thing for the transport to do. Messages are made now, from the newest state, so a
    /// late caller never sends a backlog.
    pub fn poll_command(&mut self, now: Instant) -> Option<LinkCommand> {
        if let Some(command) = self.connection.poll_command() {
            return Some(command);
        }
        let reliable = |bytes| (Delivery::Reliable, bytes);
        let is_established = self.is_established();
        let listener = self.listener.as_mut().filter(|_| is_established);
        let (delivery, bytes) = (self.handshake.take().map(reliable))
            .or_else(|| listener?.poll_transmit(now).map(reliable))
            .or_else(|| self.outbound.poll_transmit(now))
            .or_else(|| self.decoder.poll_transmit(now).map(reliable))?;
        self.traffic.packets_sent += 1;
        self.traffic.bytes_sent += bytes.len() as u64;
        Some(LinkCommand::Send { delivery, bytes })
    }

    /// The next thing to know or do.
    pub fn poll_event(&mut self) -> Option<SessionEvent> {
        match self.events.pop_front() {
            Some(event) => Some(SessionEvent::Connection(event)),
            None => self.decoder.poll_event().map(SessionEvent::Subject),
        }
    }

    /// The link's state, failures and last loss.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// The other players.
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// Our own avatar.
    pub fn outbound(&self) -> &Outbound {
        &self.outbound
    }

    /// The current link's round trip, if its transport reports one.
    pub fn round_trip(&self) -> Option<Duration> {
        self.round_trip
    }

    /// What has crossed the links.
    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    fn decode(&mut self, now: Instant, link: LinkId, delivery: Delivery, bytes: &[u8]) {
        self.traffic.note_received(bytes);
        match self.decoder.handle_message(now, delivery, bytes) {
            Ok(()) => {}
            // Skipping it might lose a join for good; a new link brings every join again.
            Err(DecodeError::Backlog) => {
                let cause = LinkInput::Failed("too many unread events; drain poll_event");
                self.connection.handle_link(now, link, cause);
            }
            Err(error) if !std::mem::replace(&mut self.has_logged_skip, true) => {
                tracing::warn!("skipped a Pulse message: {error}; further ones are only counted");
            }
            Err(_) => {}
        }
    }

    fn is_established(&self) -> bool {
        self.connection.state() == PulseState::Established
    }

    fn excursion_end(&self) -> Option<Instant> {
        Some(self.outbound.outside_since().filter(|_| self.listener.is_none())? + EXCURSION_LIMIT)
    }

    fn follow_excursion(&mut self, now: Instant) {
        self.is_paused = self.excursion_end().is_some_and(|end| end <= now);
        self.connection.set_paused(now, self.is_paused);
        self.route(now);
    }

    /// Passes the connection's news to the other machines.
    fn route(&mut self, now: Instant) {
        while let Some(event) = self.connection.poll_event() {
            match &event {
                ConnectionEvent::Signed(headers) => {
                    self.handshake = Some(match &mut self.listener {
                        Some(listener) => listener.handshake(headers.expose()),
                        None => self.outbound.handshake(now, headers.expose()),
                    });
                    continue;
                }
                ConnectionEvent::Established => match &mut self.listener {
                    Some(listener) => listener.handle_established(),
                    None => self.outbound.handle_established(),
                },
                ConnectionEvent::Lost(loss) => {
                    (self.handshake, self.round_trip, self.has_logged_skip) = (None, None, false);
                    self.decoder.clear();
                    self.outbound.handle_link_lost();
                    if self.listener.as_mut().is_some_and(|listener| listener.handle_loss(loss)) {
                        self.connection.retry(now);
                    }
                }
                _ => {}
            }
            self.events.push_back(event);
        }
    }
}
