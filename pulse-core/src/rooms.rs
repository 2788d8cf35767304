//! A realm's rooms: discovery, sign-in, retries and the messages that travel through them.
//!
//! Players meet in two rooms: the realm's (an island, a world's main room or a preview's ws-room)
//! and the current scene's. [`Rooms`] keeps a client there and, if asked, in the room of private
//! chat. It does no I/O: a driver such as `comms-livekit` carries out its [commands](io::RoomCommand).
//!
//! ```
//! use pulse_core::identity::Identity;
//! use pulse_core::rooms::io::{RoomCommand, RoomInput};
//! use pulse_core::rooms::{Realm, RoomEvent, RoomKind, Rooms};
//! use pulse_core::{Instant, UnixTime, WallClock};
//!
//! let (now, today) = (Instant::START, UnixTime::from_millis(1_800_000_000_000));
//! let me = Identity::guest([7; 32], today);
//! let mut rooms = Rooms::new(1, WallClock::new(now, today));
//! rooms.set_identity(now, Some(me.address()));
//! let adapter = "livekit:ws://localhost:7880?access_token=t0ken".parse()?;
//! rooms.set_realm(now, Some(Realm::from_adapter("main", adapter)));
//!
//! // The driver's part.
//! let Some((id, RoomCommand::JoinRoom { .. })) = rooms.poll_command() else { unreachable!() };
//! rooms.handle_input(now, id, RoomInput::Opened);
//!
//! while let Some(event) = rooms.poll_event() {
//!     match event {
//!         RoomEvent::SignatureNeeded(request) => {
//!             rooms.handle_signature(now, request.ticket(), Ok(me.sign(request.payload())));
//!         }
//!         other => println!("{other:?}"),
//!     }
//! }
//! assert!(rooms.is_connected(RoomKind::Realm));
//! rooms.send_chat(now, "hello")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adapter;
mod connect;
mod context;
mod desired;
mod event;
pub mod io;
mod messages;
mod realm;
mod refusal;
pub mod rfc4;
mod services;
mod status;
mod transport;
mod url;
pub mod ws_voice;

use std::mem::replace;

use crate::identity::{AuthChain, SignError, Ticket};
use crate::{Address, Instant, ParcelGrid, WallClock};
pub use adapter::{Adapter, AdapterError};
use connect::Connections;
use context::{Context, Input};
pub use desired::CurrentScene;
use desired::Desired;
pub use event::{AttachError, Part, RoomError, RoomEvent, RoomKind, SendError};
use io::{ConnectionId, RoomCommand, RoomInput};
use messages::{Inbox, Outbox, Reporter};
pub use messages::{PacketFilter, RawPacket};
pub use realm::{Gatekeeper, ProfileService, Realm, RealmInfo};
pub use refusal::Refusal;
use rfc4::CompressedLayout;
pub(crate) use services::Fetched;
use services::Services;
pub use services::{Channel, ChatPrivacy, SceneAccess};
pub use status::{ConnectionState, RoomCounters, RoomState, RoomType, RoomsStatus};

/// Keeps a client in its realm room and its scene room.
///
/// The setters may be called in any order and on every frame: one that changes nothing does
/// nothing. Nothing is joined until there is both a realm and an identity.
#[derive(Debug)]
pub struct Rooms {
    cx: Context,
    desired: Desired,
    connections: Connections,
    services: Services,
    inbox: Inbox,
    outbox: Outbox,
    reporter: Reporter,
}

impl Rooms {
    /// No realm, no identity and no gatekeeper. `seed` spreads the retries of different clients.
    pub fn new(seed: u64, clock: WallClock) -> Self {
        Self {
            cx: Context::new(seed, clock),
            desired: Desired::default(),
            connections: Connections::default(),
            services: Services::default(),
            inbox: Inbox::default(),
            outbox: Outbox::default(),
            reporter: Reporter::default(),
        }
    }

    /// Reads compressed movement in this layout and on this grid, instead of
    /// [`CompressedLayout::JumpFlag`] on Genesis City.
    #[must_use]
    pub fn with_compressed_movement(mut self, layout: CompressedLayout, grid: ParcelGrid) -> Self {
        (self.inbox.layout, self.inbox.grid) = (layout, grid);
        self
    }

    /// Names the gatekeeper for local previews, which never use the ordinary one. Without it a
    /// preview's scene messages travel in its ws-room.
    #[must_use]
    pub fn with_preview_gatekeeper(mut self, gatekeeper: Gatekeeper) -> Self {
        self.desired.preview_gatekeeper = Some(gatekeeper);
        self
    }

    /// Joins each scene's room as its [authoritative server](rfc4::Sender::AuthoritativeServer),
    /// and no realm room. Outside previews the gatekeeper lets only one wallet do that.
    #[must_use]
    pub fn as_scene_server(mut self) -> Self {
        self.desired.is_scene_server = true;
        self
    }

    /// Reads compressed movement on this grid from now on, as in a world with bounds of its own.
    pub fn set_compressed_grid(&mut self, grid: ParcelGrid) {
        self.inbox.set_grid(grid);
    }

    /// Renews the calendar time that signatures and chat carry.
    pub fn set_wall_clock(&mut self, clock: WallClock) {
        self.cx.clock = clock;
    }

    /// Sets the wallet that signatures will prove. Another wallet starts the session anew, without
    /// the last one's attached rooms, emote and profile.
    pub fn set_identity(&mut self, now: Instant, identity: Option<Address>) {
        self.change(now, |Self { cx, desired, connections, outbox, .. }| {
            let before = replace(&mut desired.identity, identity);
            if before == identity {
                return;
            }
            connections.restart(cx);
            if before.is_some() {
                RoomKind::ALL.iter().for_each(|&room| connections.leave(cx, room));
                outbox.change_wallet(identity);
            }
        });
    }

    /// Says in later logins whether the wallet is a guest's.
    pub fn set_guest(&mut self, is_guest: bool) {
        self.desired.is_guest = is_guest;
    }

    /// Leaves the realm and joins another, or none.
    pub fn set_realm(&mut self, now: Instant, realm: Option<Realm>) {
        self.change(now, |rooms| {
            if rooms.desired.realm != realm {
                rooms.desired.realm = realm;
                rooms.connections.change_realm(&mut rooms.cx, &rooms.desired);
            }
        });
    }

    /// Sets the world position that Archipelago hears each second. A non-finite one is ignored.
    pub fn set_position(&mut self, now: Instant, position: [f32; 3]) {
        if position.iter().all(|metres| metres.is_finite()) {
            self.change(now, |rooms| rooms.desired.position = Some(position));
        }
    }

    /// Sets the scene whose room to be in; `None` on an empty parcel.
    pub fn set_scene(&mut self, now: Instant, scene: Option<CurrentScene>) {
        self.change(now, |rooms| {
            if rooms.desired.scene_id() != scene.as_ref().map(|scene| scene.id.as_str()) {
                rooms.connections.leave(&mut rooms.cx, RoomKind::Scene);
            }
            rooms.desired.scene = scene;
        });
    }

    /// Says whether a scene without parcels, such as a portable experience, is running. Its
    /// messages travel in the realm room, wherever the player stands.
    pub fn set_scene_global(&mut self, now: Instant, scene_id: &str, is_running: bool) {
        self.change(now, |rooms| match is_running {
            true => rooms.desired.global_scenes.insert(scene_id.to_owned()),
            false => rooms.desired.global_scenes.remove(scene_id),
        });
    }

    /// Names the gatekeeper. Without one there are scene rooms only in a world, or in a realm that
    /// has its own.
    pub fn set_gatekeeper(&mut self, now: Instant, gatekeeper: Option<Gatekeeper>) {
        self.change(now, |rooms| {
            if rooms.desired.gatekeeper == gatekeeper {
                return;
            }
            let before = rooms.connections.scene_login(&rooms.desired);
            rooms.desired.gatekeeper = gatekeeper;
            if rooms.connections.scene_login(&rooms.desired) != before {
                rooms.connections.leave_own(&mut rooms.cx, RoomKind::Scene);
            }
        });
    }

    /// Off, this leaves Archipelago, islands, the scene room and a LiveKit main room. A realm
    /// that is one ws-room is unaffected.
    pub fn set_livekit_enabled(&mut self, now: Instant, enabled: bool) {
        self.change(now, |rooms| rooms.desired.livekit_off = !enabled);
    }

    /// Off, this leaves Archipelago and the island. The scene room and a main room stay.
    pub fn set_archipelago_enabled(&mut self, now: Instant, enabled: bool) {
        self.change(now, |rooms| rooms.desired.archipelago_off = !enabled);
    }

    /// Leaves both rooms until [`Self::release_hold`], as when loading or going to the background.
    pub fn hold(&mut self, now: Instant) {
        self.change(now, |rooms| rooms.desired.on_hold = true);
    }

    /// Ends a hold.
    pub fn release_hold(&mut self, now: Instant) {
        self.change(now, |rooms| rooms.desired.on_hold = false);
    }

    /// Ends a stop, forgets refusals and retries at once. Connected rooms are kept.
    pub fn retry(&mut self, now: Instant) {
        self.change(now, |rooms| {
            rooms.connections.retry(&mut rooms.cx, &rooms.desired);
            rooms.services.retry();
        });
    }

    /// [`Self::retry`] and [`Self::release_hold`] together.
    pub fn resume(&mut self, now: Instant) {
        self.retry(now);
        self.release_hold(now);
    }

    /// Uses a LiveKit room that the application owns, instead of finding one.
    ///
    /// Feed its happenings to [`Self::handle_input`] under the returned id, starting with
    /// [`RoomInput::Opened`], and carry out the commands that bear that id. It is never retried:
    /// after it ends or is closed, attach again. A scene room lasts until the scene changes.
    pub fn attach(&mut self, now: Instant, room: RoomKind) -> Result<ConnectionId, AttachError> {
        self.change(now, |rooms| rooms.connections.attach(&mut rooms.cx, &rooms.desired, room))
    }

    /// Stops using an attached room, and goes back to finding that kind of room.
    pub fn detach(&mut self, now: Instant, room: RoomKind) {
        self.change(now, |rooms| {
            if rooms.connections.is_attached(room) {
                rooms.connections.leave(&mut rooms.cx, room);
            }
        });
    }

    /// Takes what a driver reports. Inputs about a closed connection are ignored.
    pub fn handle_input(&mut self, now: Instant, connection: ConnectionId, input: RoomInput) {
        if self.cx.admit(connection, &input) {
            self.handle(now, Input::Io(connection, &input));
        }
    }

    /// Takes the answer to [`RoomEvent::SignatureNeeded`]. A stale or foreign ticket is ignored.
    pub fn handle_signature(
        &mut self,
        now: Instant,
        ticket: Ticket,
        chain: Result<AuthChain, SignError>,
    ) {
        self.handle(now, Input::Signature(ticket, &chain));
    }

    /// Does what has fallen due. Calling it early is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.handle(now, Input::Timeout);
    }

    /// The next thing to do on any connection, [attached](Self::attach) ones included.
    pub fn poll_command(&mut self) -> Option<(ConnectionId, RoomCommand)> {
        self.cx.poll_attached_command().or_else(|| self.cx.poll_driver_command())
    }

    /// The next thing for the driver to do. The commands of attached rooms are left for
    /// [`Self::poll_command`].
    pub fn poll_driver_command(&mut self) -> Option<(ConnectionId, RoomCommand)> {
        self.cx.poll_driver_command()
    }

    /// The next thing for the application to know.
    pub fn poll_event(&mut self) -> Option<RoomEvent> {
        self.cx.poll_event()
    }

    /// When to call [`Self::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Instant> {
        let connections = self.connections.deadline(&self.desired);
        [connections, self.services.deadline(), self.outbox.deadline()].into_iter().flatten().min()
    }

    /// The realm, once it is known.
    pub fn realm(&self) -> Option<&RealmInfo> {
        self.connections.info()
    }

    /// Whether a room can carry data now.
    pub fn is_connected(&self, room: RoomKind) -> bool {
        self.connections.connected(room).is_some()
    }

    /// Which of the two rooms a connection carries, if either.
    pub fn room_of(&self, connection: ConnectionId) -> Option<RoomKind> {
        let carries =
            |kind| self.connections.room(kind).is_some_and(|room| room.id() == connection);
        RoomKind::ALL.iter().copied().find(|&kind| carries(kind))
    }

    /// Everything that a debug panel shows of the rooms.
    pub fn status(&self) -> RoomsStatus {
        let mut status = self.connections.status(&self.cx, &self.desired);
        self.services.describe(&mut status);
        let failing = self.connections.failing_parts().chain(self.services.failing_parts());
        let error =
            |part: Part| Some((part.as_str(), self.cx.errors.get(part.as_str())?.to_string()));
        status.service_errors.extend(failing.filter_map(error));
        status
    }
}

/// What [`Client`](crate::Client) needs, which owns the session, the profiles and the event queue.
impl Rooms {
    /// Asks for no profile unbidden, and passes on every announcement and answer.
    pub(crate) fn passing_profiles_on(mut self) -> Self {
        self.inbox.passes_profiles_on = true;
        self
    }

    /// Leaves every room. Unlike a hold or a stop, nothing else ends this; its end ends a stop too.
    pub(crate) fn set_halted(&mut self, now: Instant, halted: bool) {
        self.change(now, |rooms| {
            if replace(&mut rooms.desired.is_halted, halted) && !halted {
                rooms.connections.retry(&mut rooms.cx, &rooms.desired);
            }
        });
    }

    /// Counts the events that wait further up, and their bytes, towards our own bounds.
    pub(crate) fn set_unread(&mut self, events: usize, bytes: usize) {
        self.cx.unread_above = (events, bytes);
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.connections.is_offline()
    }

    pub(crate) fn is_scene_server(&self) -> bool {
        self.desired.is_scene_server
    }

    /// Whether Archipelago has left us without an island for too long.
    pub(crate) fn lacks_island(&self) -> bool {
        self.connections.lacks_island()
    }

    /// Shakes hands with Archipelago anew, and returns whether there is one.
    pub(crate) fn restart_archipelago(&mut self, now: Instant) -> bool {
        self.change(now, |rooms| rooms.connections.restart_archipelago(&mut rooms.cx))
    }

    pub(crate) fn realm_room_name(&self) -> Option<&str> {
        self.connections.realm_room_name()
    }
}

impl Rooms {
    fn handle(&mut self, now: Instant, input: Input<'_>) {
        self.change(now, |Self { cx, desired, connections, services, .. }| {
            connections.handle(cx, desired, input);
            services.handle(cx, connections, input);
        });
    }

    /// Makes a change at `now`, then lets every machine draw its consequences.
    fn change<T>(&mut self, now: Instant, change: impl FnOnce(&mut Self) -> T) -> T {
        self.cx.now = self.cx.now.max(now);
        let outcome = change(self);
        let Self { cx, desired, connections, services, inbox, outbox, reporter } = self;
        if cx.is_overflowing() {
            connections.stop(cx, RoomError::Overflow);
        }
        connections.reconcile(cx, desired);
        services.reconcile(cx, desired, connections);
        // A scene is told of its room after the players in it.
        inbox.drain(cx, desired, connections, outbox);
        reporter.report(cx, desired, connections);
        outbox.flush(cx, connections);
        outcome
    }
}
