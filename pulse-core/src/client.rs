//! The composer: it owns the machines and passes each one's output to the next.

mod builder;
mod commands;
mod destination;
mod dual_send;
mod event;
mod routing;

pub use self::builder::ClientBuilder;
pub use self::destination::{Destination, DestinationError};
use self::dual_send::DualSend;
pub use self::event::Event;
use crate::debug::{Meter, Snapshot};
use crate::identity::{AuthChain, Identity, SignError, Ticket};
use crate::link::{LinkCommand, LinkId, LinkInput};
use crate::profile::Profile;
use crate::queue::EventQueue;
use crate::rooms::Rooms;
use crate::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use crate::roster::{Peer, Roster};
use crate::scene::Scenes;
use crate::session::Session;
use crate::settings::{PulseRealm, Settings};
use crate::{Address, Instant, WallClock};

/// A whole multiplayer client without I/O: Pulse, a realm's rooms, the peers they report, and the
/// scenes that see those peers. The [crate's front page](crate) shows its loop.
///
/// Calls may come in any order, and output may be drained late. A client that is given only a
/// Pulse transport, or only a room driver, works with that alone.
#[derive(Debug)]
pub struct Client {
    settings: Settings,
    session: Session,
    rooms: Rooms,
    roster: Roster,
    scenes: Scenes,
    dual_send: DualSend,
    meter: Meter,
    address: Option<Address>,
    /// `None` when the application signs.
    signer: Option<Identity>,
    profile: Option<Profile>,
    /// The realm's own name, which the settings may override on Pulse.
    realm_name: Option<PulseRealm>,
    realm_url: String,
    uses_public_gatekeeper: bool,
    events: EventQueue<Event>,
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
        self.session.handle_link(now, link, input);
        self.route(now);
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

    /// Does what has fallen due. Calling it early, or on every frame, is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.session.handle_timeout(now);
        self.rooms.handle_timeout(now);
        self.roster.handle_timeout(now);
        self.route(now);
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
            movement,
        ];
        deadlines.into_iter().flatten().min()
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
        self.events.pop(Event::Overflow)
    }

    /// Every remote player, in the order of addresses. Ask each for its [pose](Peer::pose).
    pub fn peers(&self) -> impl ExactSizeIterator<Item = &Peer> {
        self.roster.peers()
    }

    /// The remote player with this address.
    pub fn peer(&self, address: Address) -> Option<&Peer> {
        self.roster.peer(address)
    }

    /// Appends to `batch` the CRDT messages that a running scene has yet to hear, and returns
    /// whether there were any.
    pub fn poll_scene_batch(&mut self, scene_id: &str, batch: &mut Vec<u8>) -> bool {
        self.scenes.poll_batch(scene_id, batch)
    }

    /// Our own wallet, once signed in.
    pub fn address(&self) -> Option<Address> {
        self.address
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
