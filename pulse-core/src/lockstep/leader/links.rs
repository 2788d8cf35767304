//! The leader's connections, whether or not they hold a seat.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use crate::Instant;
use crate::lockstep::LINGER;
use crate::lockstep::inbox::Inbox;
use crate::lockstep::wire::{self, ToFollower};

/// One connection to the leader. Ids rise and are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link(u64);

/// An encoded message, shared by all the connections that have yet to send it.
#[derive(Clone, Debug, Default)]
pub(super) struct Packet(Arc<Vec<u8>>);

impl Packet {
    pub(super) fn new(message: &ToFollower<'_>) -> Self {
        let mut packet = Self::default();
        packet.replace(message);
        packet
    }

    /// Reuses the buffer, unless a connection still holds the old message.
    pub(super) fn replace(&mut self, message: &ToFollower<'_>) {
        let bytes = Arc::make_mut(&mut self.0);
        bytes.clear();
        wire::encode(message, bytes);
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Calling {
        nonce: u64,
        until: Instant,
    },
    Seated(usize),
    /// It has been sent its last message, and should hang up.
    Leaving {
        until: Instant,
    },
}

#[derive(Debug)]
pub(super) struct Connection {
    pub(super) link: Link,
    pub(super) peer: SocketAddr,
    pub(super) role: Role,
    pub(super) inbox: Inbox,
    /// Short, since no frame ends before a follower has been sent all of it.
    outbox: VecDeque<Packet>,
    sent: usize,
}

impl Connection {
    pub(super) fn send(&mut self, packet: &Packet) {
        self.outbox.push_back(packet.clone());
    }

    pub(super) fn dismiss(&mut self, now: Instant, last_word: &Packet) {
        self.send(last_word);
        self.role = Role::Leaving { until: now + LINGER };
    }

    pub(super) fn unsent(&self) -> Option<&[u8]> {
        self.outbox.front().map(|packet| &packet.0[self.sent..])
    }

    pub(super) fn has_yet_to_send(&self, packet: &Packet) -> bool {
        self.outbox.iter().any(|queued| Arc::ptr_eq(&queued.0, &packet.0))
    }

    pub(super) fn handle_sent(&mut self, count: usize) {
        if self.unsent().is_some_and(|unsent| count < unsent.len()) {
            self.sent += count;
        } else {
            self.outbox.pop_front();
            self.sent = 0;
        }
    }

    /// When it has outstayed its welcome; `None` if it holds a seat.
    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.role {
            Role::Calling { until, .. } | Role::Leaving { until } => Some(until),
            Role::Seated(_) => None,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Links {
    /// Sorted by link, which is also by age.
    pub(super) open: Vec<Connection>,
    /// Those that the driver has yet to close.
    pub(super) to_close: VecDeque<Link>,
    issued: u64,
}

impl Links {
    pub(super) fn add(&mut self, peer: SocketAddr, role: Role, greeting: Packet) -> Link {
        self.issued += 1;
        let (link, outbox) = (Link(self.issued), VecDeque::from([greeting]));
        self.open.push(Connection { link, peer, role, inbox: Inbox::default(), outbox, sent: 0 });
        link
    }

    fn position(&self, link: Link) -> Option<usize> {
        self.open.binary_search_by_key(&link, |connection| connection.link).ok()
    }

    pub(super) fn get(&self, link: Link) -> Option<&Connection> {
        self.position(link).map(|at| &self.open[at])
    }

    pub(super) fn get_mut(&mut self, link: Link) -> Option<&mut Connection> {
        self.position(link).map(|at| &mut self.open[at])
    }

    pub(super) fn send(&mut self, link: Option<Link>, packet: &Packet) {
        if let Some(connection) = link.and_then(|link| self.get_mut(link)) {
            connection.send(packet);
        }
    }

    pub(super) fn close(&mut self, link: Link) -> Option<Connection> {
        let at = self.position(link)?;
        self.to_close.push_back(link);
        Some(self.open.remove(at))
    }
}
