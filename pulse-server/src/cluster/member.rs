//! One relay's part in a cluster: it routes between the relay's feed, the bus and the tables.

use std::time::Duration;

use prost::Message;
use pulse_core::{Instant, WallClock};

use super::bans::Bans;
use super::cell::{Place, grid_fingerprint};
use super::interest::Interest;
use super::mirror::{Context, Mirror};
use super::outbox::Outbox;
use super::peers::Peers;
use super::publisher::Publisher;
use super::sessions::{Claim, Sessions};
use super::wire::{self, Avatars, Body, Envelope, Heartbeat};
use super::{BusCommand, ClusterStats, RelayId};
use crate::relay::{Change, Feed};
use crate::{BanList, Relay};

/// How often the relay's changes are published. It is the most that they wait.
const FLUSH: Duration = Duration::from_millis(5);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often tables are cleared of what has expired.
const SWEEP: Duration = Duration::from_millis(250);
/// However many relays ask for this one's sign-ins or bans, it answers at most this often.
const ANSWER_INTERVAL: Duration = Duration::from_millis(500);

/// A relay's part in a cluster, as a state machine: the bus's messages go in, [`BusCommand`]s come
/// out. It reads and changes its relay by itself, and may be driven on another thread, by the same
/// clock. Drain [`poll_command`](Self::poll_command) after each input.
///
/// Whoever can publish on the bus is trusted as a relay.
///
/// ```
/// use pulse_core::{Instant, UnixTime, WallClock};
/// use pulse_server::cluster::{BusCommand, Member};
/// use pulse_server::{Config, Relay};
///
/// let now = Instant::START;
/// let clock = WallClock::new(now, UnixTime::from_millis(1_800_000_000_000));
/// let relays = [(); 2].map(|()| Relay::new(now, clock, Config::new()));
/// let mut first = Member::new(now, clock, 1, &relays[0]);
/// let mut second = Member::new(now, clock, 2, &relays[1]);
/// first.handle_connection(now, true);
/// first.handle_timeout(now);
/// while let Some(command) = first.poll_command() {
///     if let BusCommand::Publish { payload, .. } = command {
///         second.handle_message(now, &payload);
///     }
/// }
/// assert_eq!(second.stats(now).other_relays, 1);
/// ```
#[derive(Debug)]
pub struct Member {
    feed: Feed,
    wall_clock: WallClock,
    changes: Vec<Change>,
    outbox: Outbox,

    interest: Interest,
    publisher: Publisher,
    mirror: Mirror,
    peers: Peers,
    sessions: Sessions,
    bans: Bans,

    next_flush: Instant,
    next_heartbeat: Instant,
    next_sweep: Instant,
    sign_ins_request: Request,
    bans_request: Request,
}

/// Whether other relays wait for an answer, and when the next may be given.
#[derive(Debug, Default)]
struct Request {
    is_open: bool,
    not_before: Instant,
}

impl Request {
    fn take(&mut self, now: Instant) -> bool {
        let is_due = self.is_open && now >= self.not_before;
        if is_due {
            *self = Self { is_open: false, not_before: now + ANSWER_INTERVAL };
        }
        is_due
    }
}

impl Member {
    /// The member for `relay` and all its shards, of which there must be only one. `id` must be
    /// random, and new on each run. The bus counts as down until told otherwise.
    pub fn new(now: Instant, wall_clock: WallClock, id: u64, relay: &Relay) -> Self {
        Self::on_feed(now, wall_clock, id, relay.feed())
    }

    pub(super) fn on_feed(now: Instant, wall_clock: WallClock, id: RelayId, feed: Feed) -> Self {
        Self {
            bans: Bans::new(feed.bans()),
            feed,
            wall_clock,
            changes: Vec::new(),
            outbox: Outbox::new(id),
            interest: Interest::default(),
            publisher: Publisher::default(),
            mirror: Mirror::default(),
            peers: Peers::default(),
            sessions: Sessions::default(),
            next_flush: now,
            next_heartbeat: now,
            next_sweep: now,
            sign_ins_request: Request::default(),
            bans_request: Request::default(),
        }
    }

    /// Renews the calendar time, which drifts from the monotonic clock.
    pub fn handle_wall_clock(&mut self, wall_clock: WallClock) {
        self.wall_clock = wall_clock;
    }

    /// The bus has come up or gone down. While it is down, nothing is published, the avatars of
    /// other relays expire, and their bans hold.
    pub fn handle_connection(&mut self, now: Instant, is_up: bool) {
        self.outbox.stats.is_connected = is_up;
        (self.peers.connected_at, self.next_heartbeat) = (now, now);
    }

    /// A message has arrived, on any subject. Any bytes are safe, and so are this member's own.
    pub fn handle_message(&mut self, now: Instant, payload: &[u8]) {
        let fits = payload.len() <= wire::MAX_BYTES;
        let Some(Ok(envelope)) = fits.then(|| Envelope::decode(payload)) else {
            return self.outbox.stats.malformed += 1;
        };
        let Envelope { relay, tick, sequence, body } = envelope;
        let own = self.outbox.relay;
        if relay == own {
            return;
        }
        self.outbox.stats.messages_received += 1;
        self.outbox.stats.bytes_received += payload.len() as u64;
        self.outbox.tick = self.feed.server_tick(now);
        let offset = self.outbox.tick.wrapping_sub(tick);
        if !self.peers.contains(relay) {
            // A relay that has just started learns from this what sign-ins and bans it lacks.
            self.next_heartbeat = now;
        }
        let Some(peer) = self.peers.hear(now, relay, offset) else {
            return self.outbox.stats.overflows += 1;
        };
        let sent_at = peer.sent_at(now, offset);
        if sequence != 0 {
            peer.count(sequence);
        }
        match body {
            Some(Body::Avatars(avatars)) => self.handle_avatars((now, sent_at), relay, avatars),
            Some(Body::AskAvatars(cell)) => self.publisher.repeat_soon(cell),
            Some(Body::Heartbeat(Heartbeat { grid, bans })) => {
                let differs = grid != grid_fingerprint(&self.feed.grid());
                if !std::mem::replace(&mut peer.has_other_grid, differs) && differs {
                    tracing::warn!("another relay has another parcel grid; its players are unseen");
                }
                if peer.has_gap {
                    self.outbox.send_to_all(Body::AskSignIns(relay));
                }
                self.bans.handle_heartbeat(now, (relay, bans), &self.feed, &mut self.outbox);
            }
            Some(Body::SignIns(message)) => {
                peer.has_gap &= !message.starts_over;
                for sign_in in &message.sign_ins {
                    self.handle_sign_in(now, relay, sign_in);
                }
                self.sessions.flush(&mut self.outbox);
            }
            Some(Body::AskSignIns(asked)) => self.sign_ins_request.is_open |= asked == own,
            Some(Body::Bans(chunk)) => self.bans.handle_chunk(now, &chunk, &self.feed),
            Some(Body::AskBans(asked)) => self.bans_request.is_open |= asked == own,
            // A later version may have more kinds.
            None => {}
        }
    }

    /// Publishes what has changed on the relay, and does whatever else is due.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.next_flush = now + FLUSH;
        self.outbox.tick = self.feed.server_tick(now);
        let mut changes = std::mem::take(&mut self.changes);
        self.feed.poll(&mut changes);
        changes.drain(..).for_each(|change| self.handle_change(now, change));
        self.changes = changes;
        self.sessions.flush(&mut self.outbox);
        self.publisher.flush(now, &mut self.outbox);

        if self.bans.follow(self.feed.bans()) || now >= self.next_heartbeat {
            self.next_heartbeat = now + HEARTBEAT;
            let (grid, bans) = (grid_fingerprint(&self.feed.grid()), self.bans.own_id);
            self.outbox.send_to_all(Body::Heartbeat(Heartbeat { grid, bans }));
        }
        if self.sign_ins_request.take(now) {
            self.sessions.repeat(&self.feed, &mut self.outbox);
        }
        if self.bans_request.take(now) {
            self.bans.send(&mut self.outbox);
        }
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP;
            self.sweep(now);
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next: every 5 ms.
    pub fn poll_timeout(&self) -> Instant {
        self.next_flush
    }

    /// The next thing for the bus to do.
    pub fn poll_command(&mut self) -> Option<BusCommand> {
        self.outbox.pop()
    }

    /// The wallets that this relay or any other has banned.
    pub fn bans(&self) -> BanList {
        self.bans.all.clone()
    }

    /// The gauges and counters.
    pub fn stats(&self, now: Instant) -> ClusterStats {
        ClusterStats {
            other_relays: self.peers.alive(now),
            cells: self.interest.cells(),
            remote_avatars: self.mirror.shown(),
            ..self.outbox.stats
        }
    }

    fn handle_change(&mut self, now: Instant, change: Change) {
        let Self { interest, publisher, sessions, outbox, .. } = self;
        let (grid, today) = (self.feed.grid(), self.wall_clock.at(now));
        match change {
            Change::SignedIn(session) if sessions.accepted_at(session).is_none() => {
                sessions.accept(now, today, session);
            }
            Change::SignedIn(_) => {}
            Change::Avatar(record) => {
                let Some(place) = Place::of(&grid, &record) else { return };
                let session = record.session;
                // Subscribing first, we hear of any relay that missed this avatar by subscribing later.
                interest.set_player(now, session, place.sight(), outbox);
                let accepted_at = || {
                    let known = sessions.accepted_at(session);
                    known.unwrap_or_else(|| sessions.accept(now, today, session))
                };
                publisher.update(now, (place.cell(), record), accepted_at, outbox);
            }
            Change::Watching { session, parcels } => {
                let cells = parcels.iter().map(|(realm, at)| Place::new(&grid, realm, *at).cell());
                interest.set_listener(now, session, cells.collect(), outbox);
            }
            Change::Left(session) => {
                interest.remove(now, session);
                publisher.remove(session, outbox);
            }
        }
    }

    fn handle_sign_in(&mut self, now: Instant, relay: RelayId, sign_in: &wire::SignIn) {
        let Some(session) = sign_in.session() else { return self.outbox.stats.malformed += 1 };
        let claim = (Claim { session, accepted_at: sign_in.accepted_at, relay }, sign_in.has_ended);
        let times = (now, self.wall_clock.at(now));
        self.sessions.handle_claim(times, claim, self.outbox.relay, &self.feed);
    }

    fn handle_avatars(
        &mut self,
        (now, sent_at): (Instant, Instant),
        relay: RelayId,
        Avatars { left, whole, moved }: Avatars,
    ) {
        // An avatar can overtake its sign-in, which must first end the wallet's session here.
        for avatar in &whole {
            if self.mirror.is_new((relay, avatar.id)) {
                self.handle_sign_in(now, relay, &avatar.sign_in);
            }
        }
        let Self { feed, interest, mirror, outbox, .. } = self;
        let tick = |age: u32| feed.server_tick(sent_at - Duration::from_millis(age.into()));
        let context = &mut Context { now, feed, interest, stats: &mut outbox.stats };
        left.into_iter().for_each(|id| mirror.handle_left((relay, id), context));
        for avatar in whole {
            let name = ((relay, avatar.id), avatar.revision);
            let accepted_at = avatar.sign_in.accepted_at;
            let Some(record) = avatar.read(&tick) else {
                context.stats.malformed += 1;
                continue;
            };
            let claim = Claim { session: record.session, accepted_at, relay };
            mirror.handle_whole(name, claim, record, context);
        }
        for wire::Move { id, revision, latest } in moved {
            mirror.handle_move(((relay, id), revision), latest.read(&tick), context);
        }
    }

    fn sweep(&mut self, now: Instant) {
        let Self { feed, interest, outbox, peers, .. } = self;
        interest.expire(now, outbox);
        self.mirror.expire(Context { now, feed, interest, stats: &mut outbox.stats });
        self.sessions.expire(now, feed);
        if outbox.stats.is_connected {
            peers.expire(now);
            self.bans.expire(|relay| peers.contains(relay), feed);
        }
    }
}
