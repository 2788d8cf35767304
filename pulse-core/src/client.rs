//! The composer: it owns the machines and passes each one's output to the next.

mod account;
mod blocking;
mod builder;
mod commands;
mod destination;
mod dual_send;
mod event;
mod event_queue;
mod lifecycle;
mod profiles;
mod realm;
mod routing;
mod scene_emotes;
mod scene_feed;
mod services;
mod session_state;

use std::collections::BTreeSet;

use self::account::Account;
pub use self::builder::ClientBuilder;
pub use self::destination::{Destination, DestinationError};
use self::dual_send::DualSend;
pub use self::event::Event;
use self::event_queue::EventQueue;
pub use self::profiles::ProfileSource;
use self::profiles::Profiles;
use self::realm::CurrentRealm;
pub use self::realm::Discovery;
use self::scene_emotes::SceneEmotes;
use self::scene_feed::SceneFeed;
use self::session_state::SessionState;
use crate::debug::{Meter, Snapshot};
use crate::identity::{AuthChain, SignError, SignRequest, Ticket};
use crate::link::{LinkCommand, LinkId, LinkInput};
use crate::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use crate::rooms::{Gatekeeper, RoomKind, Rooms};
use crate::roster::{Peer, Roster};
use crate::scene::Scenes;
use crate::session::Session;
use crate::settings::Settings;
use crate::{Address, Instant, SessionEnd, WallClock};

/// A whole multiplayer client without I/O: Pulse, a realm's rooms, the peers they report, and the
/// scenes that see those peers. The [crate's front page](crate) shows its loop.
///
/// Calls may come in any order, and output may be drained late. A client that is given only a
/// Pulse transport, or only a room driver, works with that alone.
#[derive(Debug)]
pub struct Client {
    settings: Settings,
    // The facts that several machines need, each with its one owner.
    account: Account,
    session_state: SessionState,
    realm: CurrentRealm,
    profiles: Profiles,
    // The machines.
    session: Session,
    rooms: Rooms,
    roster: Roster,
    scenes: Scenes,
    // What lies between them.
    dual_send: DualSend,
    scene_feed: SceneFeed,
    scene_emotes: SceneEmotes,
    meter: Meter,
    gatekeeper: Option<Gatekeeper>,
    uses_public_gatekeeper: bool,
    profile_source: ProfileSource,
    muted: BTreeSet<Address>,
    /// Where a scene's authoritative server stands, having no avatar.
    server_position: Option<[f32; 3]>,
    events: EventQueue,
    /// The rooms stopped because too many messages were unread, and return once those are read.
    rooms_wait_for_reader: bool,
}

/// What drivers call.
impl Client {
    /// Renews the calendar time that signatures and chat carry.
    pub fn set_wall_clock(&mut self, clock: WallClock) {
        self.session.set_wall_clock(clock);
        self.rooms.set_wall_clock(clock);
    }

    /// Takes what the Pulse transport reports.
    pub fn handle_link(&mut self, now: Instant, link: LinkId, input: LinkInput<'_>) {
        let mut has_news = false;
        let is_delta = self.session.handle_plain_delta(now, link, input, |update| {
            let moved = self.roster.handle_update(now, update);
            has_news =
                moved.is_some_and(|peer| self.scene_feed.handle_move(peer, &mut self.scenes));
        });
        if !is_delta {
            self.session.handle_link(now, link, input);
        }
        if !is_delta || has_news || self.roster.has_events() || self.session.decoder().has_events()
        {
            self.route(now);
        }
    }

    /// The next thing for the Pulse transport to do.
    pub fn poll_link_command(&mut self, now: Instant) -> Option<LinkCommand> {
        self.session.poll_command(now)
    }

    /// Takes what the room driver, or an [attached](Self::attach_room) room, reports.
    pub fn handle_room_input(&mut self, now: Instant, connection: ConnectionId, input: RoomInput) {
        self.rooms.handle_input(now, connection, input);
        self.route(now);
    }

    /// The next thing to do on any room connection. Once a driver has taken its own commands,
    /// these are the ones for [attached](Self::attach_room) rooms.
    pub fn poll_room_command(&mut self) -> Option<(ConnectionId, RoomCommand)> {
        self.rooms.poll_command()
    }

    /// The next thing for the room driver to do. It is never about an attached room.
    pub fn poll_driver_command(&mut self) -> Option<(ConnectionId, RoomCommand)> {
        self.rooms.poll_driver_command()
    }

    /// Which of the two rooms a connection carries, if either.
    pub fn room_of(&self, connection: ConnectionId) -> Option<RoomKind> {
        self.rooms.room_of(connection)
    }

    /// Takes an [`Event::SignatureNeeded`] from among the waiting events, for a driver that has the
    /// signer and must reconnect while the application reads none.
    pub fn poll_sign_request(&mut self) -> Option<SignRequest> {
        self.events.pop_sign_request()
    }

    /// Takes the answer to [`Event::SignatureNeeded`]. A stale ticket is ignored.
    pub fn handle_signature(
        &mut self,
        now: Instant,
        ticket: Ticket,
        chain: Result<AuthChain, SignError>,
    ) {
        self.deliver_signature(now, ticket, chain);
        self.route(now);
    }

    /// Does what has fallen due. Calling it early, or on every frame, is harmless. Hand over the
    /// input of both transports first, so that no timer takes unread input for silence.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.can_rejoin_rooms() {
            self.rooms_wait_for_reader = false;
            self.rooms.retry(now);
        }
        self.session.handle_timeout(now);
        self.rooms.handle_timeout(now);
        self.roster.handle_timeout(now);
        self.scene_emotes.handle_timeout(now, &mut self.scenes);
        self.route(now);
        self.seek_profiles(now);
        self.dual_send.send_due(now, &self.settings, self.session.outbound(), &mut self.rooms);
        self.meter.sample(now, &self.session);
    }

    /// When to call [`Self::handle_timeout`] and then drain the commands.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let movement = self.dual_send.due(&self.settings, self.session.outbound(), &self.rooms);
        let deadlines = [
            self.session.poll_timeout(),
            self.rooms.poll_timeout(),
            self.roster.poll_timeout(),
            self.profiles.poll_timeout(),
            self.scene_emotes.poll_timeout(),
            self.can_rejoin_rooms().then_some(Instant::START),
            movement,
        ];
        deadlines.into_iter().flatten().min()
    }

    fn can_rejoin_rooms(&self) -> bool {
        self.rooms_wait_for_reader && self.events.unread_messages().0 == 0
    }
}

/// What the application reads.
impl Client {
    /// Starts configuring a client.
    pub fn builder(settings: Settings) -> ClientBuilder {
        ClientBuilder::new(settings)
    }

    /// The next thing to know or do.
    pub fn poll_event(&mut self) -> Option<Event> {
        let event = self.events.pop();
        self.report_unread();
        event
    }

    /// Every remote player who is not blocked, in the order of addresses. Ask each for its
    /// [pose](Peer::pose).
    #[inline]
    pub fn peers(&self) -> impl ExactSizeIterator<Item = &Peer> {
        self.roster.peers()
    }

    /// Appends to `batch` the CRDT messages that a running scene has yet to hear, and returns
    /// whether there were any.
    pub fn poll_scene_batch(&mut self, scene_id: &str, batch: &mut Vec<u8>) -> bool {
        self.scene_feed.flush(&self.roster, &mut self.scenes);
        self.scenes.poll_batch(scene_id, batch)
    }

    /// Our own wallet, once signed in.
    pub fn address(&self) -> Option<Address> {
        self.account.address()
    }

    /// Why a server has ended the session, until it is tried again or reclaimed.
    pub fn session_end(&self) -> Option<&SessionEnd> {
        self.session_state.end()
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The Pulse machines, for their state and counters.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The room machines, for their state.
    pub fn rooms(&self) -> &Rooms {
        &self.rooms
    }

    /// The running scenes, and whom they see.
    pub fn scenes(&self) -> &Scenes {
        &self.scenes
    }

    /// Everything that a debug panel shows.
    pub fn snapshot(&self, now: Instant) -> Snapshot {
        Snapshot::of(self, self.meter.rates(now, &self.session))
    }
}
