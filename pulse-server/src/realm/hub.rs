//! Every WebSocket of the realm, without I/O: sign-in, rooms and island assignments.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use pulse_core::identity::AuthChain;
use pulse_core::link::Delivery;
use pulse_core::rooms::rfc4::Recipients;
use pulse_core::{Address, Instant, WallClock};

use super::directory::Directory;
use super::islands::{IslandRules, Islands};
use super::protocol::{self, Request, SocketKind};
use super::traffic::{ReadLimiter, SendQueue};
use crate::BanList;

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(20);
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
const TICK: Duration = Duration::from_secs(2);
/// A newcomer does not wait for the next tick, but a crowd of them shares one regrouping.
const NEWCOMER_DELAY: Duration = Duration::from_millis(100);

/// Names a socket, and is its alias in a ws-room.
pub(super) type SocketId = u32;

/// What to do next on a socket.
#[derive(Debug, PartialEq)]
pub(super) enum Transmit {
    Frame(Bytes),
    Close(&'static str),
}

#[derive(Debug)]
pub(super) struct Hub {
    directory: Arc<Directory>,
    sockets: BTreeMap<SocketId, Socket>,
    /// The signed-in sockets of Archipelago and of each room. An empty one has no entry.
    members: BTreeMap<SocketKind, BTreeMap<Address, SocketId>>,
    islands: Islands,
    last_id: SocketId,
    next_tick: Instant,
    ready: BTreeSet<SocketId>,
    /// Sockets whose queues overflowed, to be closed once the message at hand is delivered.
    too_slow: BTreeSet<SocketId>,
}

#[derive(Debug)]
struct Socket {
    kind: SocketKind,
    host: String,
    opened: Instant,
    stage: Stage,
    expires: Instant,
    queue: SendQueue,
    limiter: ReadLimiter,
}

#[derive(Debug)]
enum Stage {
    Open { challenge: String },
    Challenged { challenge: String, claimed: Address },
    Member(Address),
    Closing(&'static str),
}

impl Hub {
    pub(super) fn new(directory: Arc<Directory>, rules: IslandRules) -> Self {
        Self {
            directory,
            sockets: BTreeMap::new(),
            members: BTreeMap::new(),
            islands: Islands::new(rules),
            last_id: 0,
            next_tick: Instant::START,
            ready: BTreeSet::new(),
            too_slow: BTreeSet::new(),
        }
    }

    /// A client opened a socket under the name `host`. `nonce` must be unpredictable.
    pub(super) fn handle_open(
        &mut self,
        now: Instant,
        kind: SocketKind,
        host: String,
        nonce: u128,
    ) -> SocketId {
        while self.last_id == 0 || self.sockets.contains_key(&self.last_id) {
            self.last_id = self.last_id.wrapping_add(1);
        }
        let id = self.last_id;
        self.last_id = id.wrapping_add(1);
        let socket = Socket {
            kind,
            host,
            opened: now,
            stage: Stage::Open { challenge: format!("dcl-{nonce:032x}") },
            expires: now + SIGN_IN_TIMEOUT,
            queue: SendQueue::default(),
            limiter: ReadLimiter::default(),
        };
        self.sockets.insert(id, socket);
        id
    }

    /// Takes a frame, and returns how long to wait before reading that socket's next.
    pub(super) fn handle_frame(
        &mut self,
        now: Instant,
        clock: WallClock,
        id: SocketId,
        frame: Bytes,
    ) -> Duration {
        let Some(socket) = self.sockets.get_mut(&id) else { return Duration::ZERO };
        let pause = socket.limiter.charge(now, frame.len());
        if let Stage::Member(_) = socket.stage {
            socket.expires = now + IDLE_TIMEOUT;
        }
        match (&socket.stage, socket.kind.read(frame)) {
            (_, None) => self.close(id, "unreadable frame"),
            (Stage::Open { challenge }, Some(Request::Identify(address))) => {
                match address.parse() {
                    Ok(claimed) => {
                        let is_here = self
                            .members
                            .get(&socket.kind)
                            .is_some_and(|m| m.contains_key(&claimed));
                        let reply = socket.kind.challenge(challenge.clone(), is_here);
                        socket.stage = Stage::Challenged { challenge: challenge.clone(), claimed };
                        self.send(id, reply, Delivery::Reliable);
                    }
                    Err(_) => self.close(id, "not a wallet address"),
                }
            }
            (Stage::Challenged { challenge, claimed }, Some(Request::Prove(json))) => {
                let chain = AuthChain::from_json(&json);
                match chain.and_then(|chain| chain.verify(challenge, clock.at(now))) {
                    Ok(signer) if signer == *claimed => self.admit(now, id, signer),
                    Ok(_) => self.close(id, "the auth chain is another wallet's"),
                    Err(error) => {
                        tracing::debug!(socket = id, %error, "sign-in refused");
                        self.close(id, "the auth chain does not prove the challenge");
                    }
                }
            }
            (&Stage::Member(player), Some(Request::Heartbeat { x, z })) => {
                if x.is_finite() && z.is_finite() && self.islands.place(player, x, z) {
                    self.next_tick = self.next_tick.min(now + NEWCOMER_DELAY);
                }
            }
            (Stage::Member(_), Some(Request::Update { body, delivery })) => {
                // A body that is not rfc4 is none of our business, and goes to everyone.
                let recipients = Recipients::of_packet(&body).unwrap_or_default();
                let kind = socket.kind.clone();
                self.tell_others(
                    &kind,
                    id,
                    &recipients,
                    protocol::peer_update(id, body, delivery),
                    delivery,
                );
            }
            (Stage::Member(_), Some(Request::Other)) => {}
            _ => self.close(id, "packet out of turn"),
        }
        self.close_slow_sockets();
        pause
    }

    /// The connection is gone.
    pub(super) fn handle_closed(&mut self, id: SocketId) {
        self.close(id, "closed by the client");
        self.sockets.remove(&id);
        self.close_slow_sockets();
    }

    /// Replaces the ban list, and sends away whoever is on the new one.
    pub(super) fn set_bans(&mut self, bans: BanList) {
        let members = self.members.values().flatten();
        let banned = members.filter(|&(&player, _)| bans.contains(player));
        for id in banned.map(|(_, &id)| id).collect::<Vec<_>>() {
            // A kick would tell a member of Archipelago that it has signed in elsewhere. It
            // learns of the ban when it dials again.
            if let kind @ SocketKind::Room(_) = &self.sockets[&id].kind {
                self.send(id, kind.ban(), Delivery::Reliable);
            }
            self.close(id, "banned");
        }
        self.directory.set_bans(bans);
        self.close_slow_sockets();
    }

    pub(super) fn handle_timeout(&mut self, now: Instant, clock: WallClock) {
        if now < self.next_tick {
            return;
        }
        self.next_tick = now + TICK;
        let expired = self.sockets.iter().filter(|(_, socket)| now >= socket.expires);
        for id in expired.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.close(id, "silent for too long");
        }
        for moved in self.islands.regroup() {
            let name = |number| format!("island-{number}");
            let id = self.members[&SocketKind::Archipelago][&moved.player];
            let (host, island) = (&self.sockets[&id].host, name(moved.to));
            let adapter = self.directory.room_adapter(host, &island, moved.player, clock.at(now));
            let frame = protocol::island_changed(island, moved.from.map(name), adapter);
            self.send(id, frame, Delivery::Reliable);
        }
        self.close_slow_sockets();
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        (!self.sockets.is_empty()).then_some(self.next_tick)
    }

    /// A socket for which [`Self::poll_transmit`] has something new.
    pub(super) fn poll_ready(&mut self) -> Option<SocketId> {
        self.ready.pop_first()
    }

    /// Call this only as fast as the socket takes frames: what waits here is what is bounded.
    pub(super) fn poll_transmit(&mut self, id: SocketId) -> Option<Transmit> {
        let socket = self.sockets.get_mut(&id)?;
        socket.queue.pop().map(Transmit::Frame).or(match socket.stage {
            Stage::Closing(reason) => Some(Transmit::Close(reason)),
            _ => None,
        })
    }

    /// A wallet may be in Archipelago and in many rooms, but in each only once. The socket that
    /// opened later stays: a proof can arrive long after its client has given up and dialled again.
    fn admit(&mut self, now: Instant, id: SocketId, player: Address) {
        let kind = self.sockets[&id].kind.clone();
        if self.directory.is_banned(player) {
            self.send(id, kind.ban(), Delivery::Reliable);
            return self.close(id, "banned");
        }
        if let Some(&member) = self.members.get(&kind).and_then(|members| members.get(&player)) {
            let is_late = self.sockets[&id].opened < self.sockets[&member].opened;
            if is_late {
                // A kick in place of the welcome would mean a ban.
                self.send(id, kind.welcome(player, id, &BTreeMap::new()), Delivery::Reliable);
            }
            let older = if is_late { id } else { member };
            self.send(older, kind.kick(), Delivery::Reliable);
            self.close(older, "signed in elsewhere");
            if is_late {
                return;
            }
        }
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        (socket.stage, socket.expires) = (Stage::Member(player), now + IDLE_TIMEOUT);
        let members = self.members.entry(kind.clone()).or_default();
        let welcome = kind.welcome(player, id, members);
        members.insert(player, id);
        self.send(id, welcome, Delivery::Reliable);
        self.announce(&kind, id, protocol::peer_joined(id, player));
    }

    fn close(&mut self, id: SocketId, reason: &'static str) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        if let Stage::Closing(_) = socket.stage {
            return;
        }
        tracing::debug!(socket = id, kind = ?socket.kind, reason, "closing");
        self.ready.insert(id);
        let Stage::Member(player) = std::mem::replace(&mut socket.stage, Stage::Closing(reason))
        else {
            return;
        };
        let kind = socket.kind.clone();
        match self.members.get_mut(&kind) {
            Some(members) if members.len() > 1 => drop(members.remove(&player)),
            _ => drop(self.members.remove(&kind)),
        }
        if kind == SocketKind::Archipelago {
            self.islands.remove(player);
        }
        self.announce(&kind, id, protocol::peer_left(id));
    }

    /// Only a room tells its members of each other.
    fn announce(&mut self, kind: &SocketKind, about: SocketId, frame: Bytes) {
        if let SocketKind::Room(_) = kind {
            self.tell_others(kind, about, &Recipients::EVERYONE, frame, Delivery::Reliable);
        }
    }

    fn tell_others(
        &mut self,
        kind: &SocketKind,
        from: SocketId,
        recipients: &Recipients,
        frame: Bytes,
        delivery: Delivery,
    ) {
        let members = self.members.get(kind).into_iter().flatten();
        let readers = members.filter(|&(&player, &id)| id != from && recipients.includes(player));
        for id in readers.map(|(_, &id)| id).collect::<Vec<_>>() {
            self.send(id, frame.clone(), delivery);
        }
    }

    fn send(&mut self, id: SocketId, frame: Bytes, delivery: Delivery) {
        // Nothing may follow a frame that was lost.
        let Some(socket) = self.sockets.get_mut(&id).filter(|_| !self.too_slow.contains(&id))
        else {
            return;
        };
        match socket.queue.push(frame, delivery) {
            Ok(()) => self.ready.insert(id),
            Err(_) => self.too_slow.insert(id),
        };
    }

    fn close_slow_sockets(&mut self) {
        while let Some(id) = self.too_slow.pop_first() {
            self.close(id, "too far behind");
        }
    }
}
