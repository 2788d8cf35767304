//! The relay's logic, without a socket or a clock.
//!
//! A message changes only its sender's avatar. Each tick then brings every observer up to
//! date with the avatars that it can see. Nothing is queued per observer, so one that is slow or
//! far away costs no memory, and catches up with a single delta.
//!
//! Shards share one [`registry`] of sessions and avatars. Each publishes its own clients' avatars
//! there, and copies all that changed into its [`world`] before a tick, so no shard waits for
//! another's tick. Other machines' avatars enter the registry through a [`feed`].

mod admission;
mod area;
mod avatar;
mod bucket;
mod client;
mod codes;
mod encoder;
mod feed;
mod gameplay;
mod handshake;
mod hold;
mod inspect;
mod joins;
mod nearest;
mod observer;
mod outbox;
mod prefetch;
mod registry;
mod shedder;
mod signature;
mod space;
mod stats;
mod tick;
mod view;
mod world;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use pulse_core::link::{Delivery, DisconnectCode};
use pulse_core::{Instant, WallClock};

pub(crate) use self::admission::SessionId;
use self::avatar::Moment;
pub(crate) use self::avatar::{AvatarRecord, EmoteRecord, Stamped};
use self::client::{Clients, Role};
pub(crate) use self::feed::{Change, Feed, RemoteError};
pub use self::inspect::ClientInfo;
use self::joins::JoinPacer;
use self::observer::Scratch;
use self::outbox::Outbox;
use self::registry::{Shard, Shared};
use self::shedder::Shedder;
pub use self::signature::{CheckedSignature, SignatureCheck};
use self::space::Realms;
pub use self::stats::Stats;
pub(crate) use self::stats::{Inbound, Outbound};
use self::world::World;
use crate::{BanList, Config, ConnectionId};

const TICKS_PER_SECOND: u32 = 20;
const AUTH_TIMEOUT: Duration = Duration::from_secs(30);
/// A tick this late means that the relay itself stood still, and messages have piled up.
const STALL: Duration = Duration::from_millis(250);
/// How long after a stall the pile may take to read.
const STALL_GRACE: Duration = Duration::from_secs(1);

/// The place of a client, or of another relay's avatar, in the tables of every shard. It is also
/// the subject id on the wire.
type Slot = u16;

/// What a [`Relay`] asks of its transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelayCommand<'a> {
    /// Send one message.
    #[non_exhaustive]
    Send {
        /// The receiver.
        to: ConnectionId,
        /// How it must travel.
        delivery: Delivery,
        /// The encoded message.
        bytes: &'a [u8],
    },
    /// End a connection. The relay has already forgotten it.
    #[non_exhaustive]
    Close {
        /// The connection.
        connection: ConnectionId,
        /// What to tell the client.
        code: DisconnectCode,
    },
}

/// A Pulse relay as a state machine: connections and messages go in, [`RelayCommand`]s come out.
///
/// ```
/// use pulse_core::link::DisconnectCode;
/// use pulse_core::{Instant, UnixTime, WallClock};
/// use pulse_server::{Config, ConnectionId, Relay, RelayCommand};
///
/// let clock = WallClock::new(Instant::START, UnixTime::from_millis(1_800_000_000_000));
/// let mut relay = Relay::new(Instant::START, clock, Config::new());
/// relay.handle_connect(Instant::START, ConnectionId::new(1), [127, 0, 0, 1].into());
/// while let Some(now) = relay.poll_timeout() {
///     relay.handle_timeout(now);
///     while let Some(command) = relay.poll_command() {
///         // This client never signs in.
///         assert!(matches!(command, RelayCommand::Close { code: DisconnectCode::AuthTimeout, .. }));
///     }
/// }
/// ```
#[derive(Debug)]
pub struct Relay {
    config: Config,
    started: Instant,
    wall_clock: WallClock,
    shared: Shared,
    shard: Shard,

    clients: Clients,
    slots: BTreeMap<ConnectionId, Slot>,
    listeners: BTreeSet<Slot>,
    signature_checks: VecDeque<SignatureCheck>,
    /// How many signature checks there have been.
    tickets: u64,
    realms: Realms,

    next_tick: Instant,
    /// When the latest stall began, and until when it excuses a burst.
    stall: (Instant, Instant),
    shedder: Shedder,
    joins: JoinPacer,
    world: World,
    /// The observers that the tick under way has yet to update.
    turns: VecDeque<Slot>,
    scratch: Scratch,
    outbox: Outbox,
    stats: Stats,
}

impl Relay {
    /// The time between two rounds of updates.
    pub const TICK: Duration = Duration::from_millis(1000 / TICKS_PER_SECOND as u64);

    /// A relay without clients. Signatures are checked against `wall_clock`.
    pub fn new(now: Instant, wall_clock: WallClock, mut config: Config) -> Self {
        let shared = Shared::new(std::mem::take(&mut config.bans));
        Self::join(shared, now, wall_clock, config)
    }

    /// Another shard of this relay, without clients, to be driven on another thread by the same
    /// clock. Players see each other across shards, and limits, bans, duplicate sessions and
    /// replays hold across them. Commands, statistics and [`clients`](Self::clients) are each
    /// shard's own.
    #[must_use]
    pub fn add_shard(&self) -> Self {
        Self::join(self.shared.clone(), self.started, self.wall_clock, self.config.clone())
    }

    fn join(shared: Shared, started: Instant, wall_clock: WallClock, config: Config) -> Self {
        let shard = shared.write().add_shard();
        Self {
            started,
            wall_clock,
            shared,
            shard,
            clients: Clients::default(),
            slots: BTreeMap::new(),
            listeners: BTreeSet::new(),
            signature_checks: VecDeque::new(),
            tickets: 0,
            realms: Realms::default(),
            next_tick: started,
            stall: (started, started),
            shedder: Shedder::new(config.max_deltas_per_second / TICKS_PER_SECOND),
            joins: JoinPacer::default(),
            world: World::default(),
            turns: VecDeque::new(),
            scratch: Scratch::default(),
            outbox: Outbox::default(),
            stats: Stats::default(),
            config,
        }
    }

    /// Renews the calendar time, which drifts from the monotonic clock.
    pub fn handle_wall_clock(&mut self, wall_clock: WallClock) {
        self.wall_clock = wall_clock;
    }

    /// A client has connected from `ip`. An id that is still in use is taken over.
    pub fn handle_connect(&mut self, now: Instant, connection: ConnectionId, ip: IpAddr) {
        self.handle_disconnect(connection, None);
        if self.slots.is_empty() {
            self.next_tick = now + Self::TICK;
            // Ticks do this too, but there are none while nobody stays connected.
            self.realms.forget_unused();
        }
        let admitted = self.shared.write().admit(ip.into(), &self.config);
        let slot = match admitted {
            Ok(slot) => slot,
            Err(code) => return self.close(connection, code),
        };
        self.clients.insert(slot, connection, now + AUTH_TIMEOUT);
        self.stats.pending += 1;
        self.slots.insert(connection, slot);
        self.stats.connections += 1;
    }

    /// A message has arrived. Any bytes are safe, and an unknown connection is ignored.
    pub fn handle_message(&mut self, now: Instant, from: ConnectionId, bytes: &[u8]) {
        let Some(&slot) = self.slots.get(&from) else { return };
        self.notice_stall(now);
        self.stats.bytes_received += bytes.len() as u64;
        if let Err(code) = self.dispatch(now, slot, bytes) {
            self.kick(slot, code);
        }
    }

    /// A connection has ended without the relay asking. If the transport ended it for breaking a
    /// limit, `kicked_with` is the code it sent, for the statistics.
    pub fn handle_disconnect(
        &mut self,
        connection: ConnectionId,
        kicked_with: Option<DisconnectCode>,
    ) {
        if let Some(&slot) = self.slots.get(&connection) {
            self.remove(slot);
            kicked_with.into_iter().for_each(|code| self.stats.count_kick(code));
        }
    }

    /// Pauses or resumes updates to a client whose transport has fallen behind.
    pub fn handle_congestion(&mut self, connection: ConnectionId, congested: bool) {
        let slot = self.slots.get(&connection);
        if let Some(client) = slot.and_then(|&slot| self.clients.get_mut(slot)) {
            client.congested = congested;
        }
    }

    /// Tells the relay, once a tick, what fraction of the time its thread was busy. Near 1, it
    /// updates far avatars less often, and introduces a crowd more slowly, until the load falls.
    /// Without this it never sheds load.
    pub fn handle_load(&mut self, busy: f32) {
        self.shedder.handle_load(busy);
    }

    /// Replaces the ban list, and disconnects whoever is on the new one.
    pub fn set_bans(&mut self, bans: BanList) {
        self.shared.write().set_bans(bans);
        self.close_evicted();
    }

    /// Disconnects everyone with the code that tells clients to come back.
    pub fn close_all(&mut self) {
        while let Some((_, &slot)) = self.slots.first_key_value() {
            self.kick(slot, DisconnectCode::Graceful);
        }
    }

    /// When the next tick is due. `None` while there is no client.
    pub fn poll_timeout(&self) -> Option<Instant> {
        (!self.slots.is_empty()).then_some(self.next_tick)
    }

    /// The next thing for the transport to do. A tick's messages come grouped by receiver, the
    /// reliable ones first.
    #[inline]
    pub fn poll_command(&mut self) -> Option<RelayCommand<'_>> {
        self.outbox.pop(&mut self.stats)
    }

    fn moment(&self, now: Instant) -> Moment {
        let uptime = (now - self.started).as_millis() as u64;
        Moment { now, millis: uptime + u64::from(self.config.first_tick) }
    }

    fn notice_stall(&mut self, now: Instant) {
        if now - self.next_tick > STALL && now >= self.stall.1 {
            self.stall = (self.next_tick, now + STALL_GRACE);
        }
    }

    /// The earliest that a message read at `now` can have arrived.
    fn earliest_arrival(&self, now: Instant) -> Instant {
        if now < self.stall.1 { self.stall.0 } else { now }
    }

    /// Disconnects the clients whose sessions the registry has ended.
    fn close_evicted(&mut self) {
        let evictions = self.shared.write().take_evictions(self.shard);
        evictions.into_iter().for_each(|(slot, code)| self.kick(slot, code));
    }

    fn kick(&mut self, slot: Slot, code: DisconnectCode) {
        if let Some(connection) = self.remove(slot) {
            self.close(connection, code);
        }
    }

    fn close(&mut self, connection: ConnectionId, code: DisconnectCode) {
        tracing::debug!(connection = connection.get(), "disconnecting: {code}");
        self.stats.count_kick(code);
        self.outbox.close(connection, code);
    }

    fn remove(&mut self, slot: Slot) -> Option<ConnectionId> {
        let client = self.clients.remove(slot)?;
        self.slots.remove(&client.connection);
        self.listeners.remove(&slot);
        self.joins.remove(slot);
        self.shared.write().release(self.shard, slot);
        if let Role::Pending(_) = client.role {
            self.stats.pending -= 1;
            self.signature_checks.retain(|check| check.ticket.slot != slot);
        }
        Some(client.connection)
    }
}

/// The avatars of a shard that is dropped leave the other shards.
impl Drop for Relay {
    fn drop(&mut self) {
        let mut registry = self.shared.write();
        self.slots.values().for_each(|&slot| registry.release(self.shard, slot));
    }
}
