//! The relay's logic, without a socket or a clock.
//!
//! A message changes only its sender's avatar. Each tick then brings every observer up to
//! date with the avatars that it can see. Nothing is queued per observer, so one that is slow or
//! far away costs no memory, and catches up with a single delta.

mod admission;
mod area;
mod avatar;
mod bucket;
mod client;
mod codes;
mod gameplay;
mod handshake;
mod hold;
mod inspect;
mod observer;
mod outbox;
mod shedder;
mod space;
mod stats;
mod view;

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use pulse_core::link::{Delivery, DisconnectCode};
use pulse_core::{Address, Instant, WallClock};

use self::admission::{Pending, Replays};
use self::avatar::{Avatar, Moment};
use self::client::{Client, Role};
pub use self::inspect::ClientInfo;
use self::observer::{Scratch, TickContext};
use self::outbox::Outbox;
use self::shedder::Shedder;
use self::space::{Realms, Space};
pub use self::stats::Stats;
pub(crate) use self::stats::{Inbound, Outbound};
use crate::{BanList, Config, ConnectionId};

const TICKS_PER_SECOND: u32 = 20;
const AUTH_TIMEOUT: Duration = Duration::from_secs(30);
/// A tick this late means that the relay itself stood still, and messages have piled up.
const STALL: Duration = Duration::from_millis(250);
/// How long after a stall the pile may take to read.
const STALL_GRACE: Duration = Duration::from_secs(1);

/// A client's place in the relay's tables, which is also its subject id on the wire.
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

    clients: Vec<Option<Box<Client>>>,
    /// Apart from `clients`, so that a tick can change an observer while it reads the avatars.
    avatars: Vec<Option<Box<Avatar>>>,
    slots: BTreeMap<ConnectionId, Slot>,
    wallets: BTreeMap<Address, Slot>,
    /// Reused oldest first, so that a late delta rarely meets its id's next owner.
    free: VecDeque<Slot>,
    pending: Pending,
    replays: Replays,
    realms: Realms,

    next_tick: Instant,
    /// When the latest stall began, and until when it excuses a burst.
    stall: (Instant, Instant),
    shedder: Shedder,
    space: Space,
    scratch: Scratch,
    outbox: Outbox,
    stats: Stats,
}

impl Relay {
    /// The time between two rounds of updates.
    pub const TICK: Duration = Duration::from_millis(1000 / TICKS_PER_SECOND as u64);

    /// A relay without clients. Signatures are checked against `wall_clock`.
    pub fn new(now: Instant, wall_clock: WallClock, config: Config) -> Self {
        Self {
            started: now,
            wall_clock,
            clients: Vec::new(),
            avatars: Vec::new(),
            slots: BTreeMap::new(),
            wallets: BTreeMap::new(),
            free: (0..Config::MAX_CLIENTS as Slot).collect(),
            pending: Pending::default(),
            replays: Replays::default(),
            realms: Realms::default(),
            next_tick: now,
            stall: (now, now),
            shedder: Shedder::new(config.max_deltas_per_second / TICKS_PER_SECOND),
            space: Space::default(),
            scratch: Scratch::new(Config::MAX_CLIENTS),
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
        let slot =
            self.free.front().copied().filter(|_| self.slots.len() < self.config.max_clients);
        let admitted = slot
            .ok_or(DisconnectCode::ServerFull)
            .and_then(|slot| Ok((slot, self.pending.admit(ip, &self.config)?)));
        let (slot, origin) = match admitted {
            Ok(admitted) => admitted,
            Err(code) => return self.close(connection, code),
        };
        self.free.pop_front();
        let index = usize::from(slot);
        if index == self.clients.len() {
            self.clients.push(None);
            self.avatars.push(None);
        }
        self.clients[index] = Some(Box::new(Client::new(connection, origin, now + AUTH_TIMEOUT)));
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
        if let Some(client) = slot.and_then(|&slot| self.clients[usize::from(slot)].as_mut()) {
            client.congested = congested;
        }
    }

    /// Tells the relay, once a tick, what fraction of the time its thread was busy. Near 1, it
    /// updates far avatars less often until the load falls. Without this it never sheds load.
    pub fn handle_load(&mut self, busy: f32) {
        self.shedder.handle_load(busy);
    }

    /// Replaces the ban list, and disconnects whoever is on the new one.
    pub fn set_bans(&mut self, bans: BanList) {
        let banned = self.wallets.iter().filter(|&(&wallet, _)| bans.contains(wallet));
        for slot in banned.map(|(_, &slot)| slot).collect::<Vec<_>>() {
            self.kick(slot, DisconnectCode::Banned);
        }
        self.config.bans = bans;
    }

    /// Disconnects everyone with the code that tells clients to come back.
    pub fn close_all(&mut self) {
        while let Some((_, &slot)) = self.slots.first_key_value() {
            self.kick(slot, DisconnectCode::Graceful);
        }
    }

    /// Runs a tick if one is due. Missed ticks are not made up.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_none_or(|due| now < due) {
            return;
        }
        self.notice_stall(now);
        let on_schedule = self.next_tick + Self::TICK;
        self.next_tick = if on_schedule > now { on_schedule } else { now + Self::TICK };
        self.stats.ticks += 1;

        let moment = self.moment(now);
        for slot in 0..self.clients.len() {
            let role = self.clients[slot].as_ref().map(|client| &client.role);
            if matches!(role, Some(&Role::Pending { deadline, .. }) if now >= deadline) {
                self.kick(slot as Slot, DisconnectCode::AuthTimeout);
            }
            if let Some(avatar) = &mut self.avatars[slot] {
                avatar.begin_tick(moment);
            }
        }
        self.realms.forget_unused();
        self.replays.expire(now);
        self.outbox.recycle();
        if !self.outbox.is_full() {
            self.update_observers();
        }
    }

    fn update_observers(&mut self) {
        self.space.rebuild(self.avatars.iter().flatten().filter_map(|avatar| avatar.place));
        self.stats.visible_pairs = 0;
        let mut tick = TickContext {
            number: self.stats.ticks,
            share: self.shedder.share(),
            space: &self.space,
            avatars: &mut self.avatars,
            scratch: &mut self.scratch,
            outbox: &mut self.outbox,
            stats: &mut self.stats,
        };
        for (slot, client) in self.clients.iter_mut().enumerate() {
            if let Some(client) = client {
                client.update(slot as Slot, &mut tick);
            }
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
        let client = self.clients[usize::from(slot)].take()?;
        self.avatars[usize::from(slot)] = None;
        self.slots.remove(&client.connection);
        self.free.push_back(slot);
        match client.role {
            Role::Pending { origin, .. } => self.pending.release(origin),
            Role::SignedIn { wallet, area, .. } => {
                self.wallets.remove(&wallet);
                self.stats.listeners -= usize::from(area.is_some());
            }
        }
        Some(client.connection)
    }
}
