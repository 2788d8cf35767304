//! One client and both ends of its links.

use std::net::Ipv4Addr;
use std::time::Duration;

use pulse_core::link::{DisconnectCode, LinkCommand, LinkId, LinkInput};
use pulse_core::{Client, Instant, Rng};

use super::Conditions;
use super::pipe::{Packet, Pipe};
use crate::{ConnectionId, Relay};

const PING_PERIOD: Duration = Duration::from_millis(500);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);
const RELAY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Node {
    index: usize,
    pub(super) client: Client,
    pub(super) conditions: Conditions,
    pub(super) is_asleep: bool,
    rng: Rng,
    /// The newest is last. An older one lingers until the relay has noticed its end.
    links: Vec<Link>,
    dialled: u32,
    client_deadline: Option<Instant>,
}

#[derive(Debug)]
struct Link {
    id: LinkId,
    connection: ConnectionId,
    up: Pipe,
    down: Pipe,
    next_ping: Instant,
    /// When each end last heard the other; `None` while that end is closed.
    client_heard: Option<Instant>,
    relay_heard: Option<Instant>,
}

impl Node {
    pub(super) fn new(index: usize, client: Client, seed: u64) -> Self {
        Self {
            index,
            client,
            conditions: Conditions::default(),
            is_asleep: false,
            rng: Rng::new(seed),
            links: Vec::new(),
            dialled: 0,
            client_deadline: Some(Instant::START),
        }
    }

    pub(super) fn index_of(connection: ConnectionId) -> usize {
        (connection.get() >> 32) as usize
    }

    /// The client, which will be run at the next opportunity.
    pub(super) fn touch(&mut self) -> &mut Client {
        self.client_deadline = Some(Instant::START);
        &mut self.client
    }

    pub(super) fn forget_relay(&mut self) {
        self.links.iter_mut().for_each(|link| link.relay_heard = None);
    }

    pub(super) fn send_down(&mut self, now: Instant, to: ConnectionId, packet: Packet) {
        if let Some(link) = self.links.iter_mut().find(|link| link.connection == to) {
            link.relay_heard.take_if(|_| matches!(packet, Packet::Close(_)));
            link.down.send(now, packet, &self.conditions, &mut self.rng);
        }
    }

    /// Timeouts are checked when pings are sent, which is often enough.
    pub(super) fn next_wake(&self) -> Option<Instant> {
        let links = self.links.iter().flat_map(|link| {
            [Some(link.next_ping), link.up.next_arrival(), link.down.next_arrival()]
        });
        links.chain([self.client_deadline.filter(|_| !self.is_asleep)]).flatten().min()
    }

    /// Does what is due, and returns whether anything was.
    pub(super) fn run(&mut self, now: Instant, mut relay: Option<&mut Relay>) -> bool {
        if self.next_wake().is_none_or(|wake| now < wake) {
            return false;
        }
        for link in 0..self.links.len() {
            self.run_relay_end(now, link, relay.as_deref_mut());
            self.run_client_end(now, link);
        }
        if !self.is_asleep {
            self.client.handle_timeout(now);
            while let Some(command) = self.client.poll_link_command(now) {
                self.obey(now, command);
            }
            self.client_deadline = self.client.poll_timeout();
        }
        self.links.retain(|link| link.client_heard.is_some() || link.relay_heard.is_some());
        true
    }

    fn run_relay_end(&mut self, now: Instant, link: usize, mut relay: Option<&mut Relay>) {
        let Self { links, conditions, rng, .. } = self;
        let link = &mut links[link];
        while let Some(packet) = link.up.receive(now, conditions, rng) {
            match (packet, relay.as_deref_mut(), link.relay_heard) {
                (Packet::Open, Some(relay), None) => {
                    link.down.send(now, Packet::Open, conditions, rng);
                    relay.handle_connect(
                        now,
                        link.connection,
                        Ipv4Addr::from(self.index as u32).into(),
                    );
                }
                (Packet::Message(_, bytes), Some(relay), Some(_)) => {
                    relay.handle_message(now, link.connection, &bytes)
                }
                (Packet::Close(_), Some(relay), Some(_)) => {
                    link.relay_heard = None;
                    relay.handle_disconnect(link.connection, None);
                    continue;
                }
                (Packet::Ping, Some(_), Some(_)) => {}
                _ => continue,
            }
            link.relay_heard = Some(now);
        }
        if let (Some(relay), Some(_)) =
            (relay, link.relay_heard.take_if(|heard| now - *heard >= RELAY_TIMEOUT))
        {
            relay.handle_disconnect(link.connection, None);
        }
        if link.next_ping <= now {
            link.next_ping = now + PING_PERIOD;
            if link.relay_heard.is_some() {
                link.down.send(now, Packet::Ping, conditions, rng);
            }
            if link.client_heard.is_some() && !self.is_asleep {
                link.up.send(now, Packet::Ping, conditions, rng);
            }
        }
    }

    fn run_client_end(&mut self, now: Instant, link: usize) {
        let link = &mut self.links[link];
        // A sleeper's datagrams are lost, and so are all for an end that has closed.
        if self.is_asleep || link.client_heard.is_none() {
            return link.down.lose_due(now);
        }
        while let Some(packet) = link.down.receive(now, &self.conditions, &mut self.rng) {
            link.client_heard = Some(now);
            let input = match &packet {
                Packet::Open => LinkInput::Connected,
                Packet::Message(delivery, bytes) => {
                    LinkInput::Message { delivery: *delivery, bytes }
                }
                Packet::Close(code) => LinkInput::Closed(*code),
                Packet::Ping => LinkInput::RoundTrip(self.conditions.round_trip),
            };
            self.client.handle_link(now, link.id, input);
        }
        if link.client_heard.is_some_and(|heard| now - heard >= CLIENT_TIMEOUT) {
            self.client.handle_link(now, link.id, LinkInput::Closed(DisconnectCode::None));
        }
    }

    fn obey(&mut self, now: Instant, command: LinkCommand) {
        let packet = match command {
            LinkCommand::Connect { link, .. } => {
                self.dialled += 1;
                self.links.push(Link {
                    id: link,
                    connection: ConnectionId::new(
                        (self.index as u64) << 32 | u64::from(self.dialled),
                    ),
                    up: Pipe::default(),
                    down: Pipe::default(),
                    next_ping: now + PING_PERIOD,
                    client_heard: Some(now),
                    relay_heard: None,
                });
                Packet::Open
            }
            LinkCommand::Send { delivery, bytes } => Packet::Message(delivery, bytes),
            _ => Packet::Close(DisconnectCode::None),
        };
        let Some(link) = self.links.last_mut().filter(|link| link.client_heard.is_some()) else {
            return;
        };
        if matches!(packet, Packet::Close(_)) {
            // The goodbye is sent once, and what was waiting to be sent again is abandoned.
            (link.client_heard, link.up) = (None, Pipe::default());
            if self.conditions.loses(&mut self.rng) {
                return;
            }
        }
        link.up.send(now, packet, &self.conditions, &mut self.rng);
    }
}
