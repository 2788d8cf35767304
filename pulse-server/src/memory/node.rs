//! One client, its drivers and both ends of its connections.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use pulse_core::link::{Delivery, DisconnectCode, LinkCommand};
use pulse_core::rooms::io::{self, RoomCommand, RoomInput};
use pulse_core::{Bytes, Client, Instant};

use super::filter::Filter;
use super::link::Link;
use super::pipe::{Path, earlier};
use super::stream::Stream;
use super::web::{self, Request, Web};
use super::{Channel, ClientId, Direction, Message};
use crate::{ConnectionId, Relay};

#[derive(Debug)]
pub(super) struct Node {
    id: ClientId,
    pub(super) client: Client,
    pub(super) path: Path,
    pub(super) is_asleep: bool,
    is_stalled: bool,
    has_crashed: bool,
    /// The newest is last. An older one lingers until the relay has noticed its end.
    links: Vec<Link>,
    dialled: u32,
    streams: Vec<Stream>,
    /// What the room driver holds for the client.
    room_inputs: VecDeque<(io::ConnectionId, RoomInput)>,
    client_deadline: Option<Instant>,
    /// Nothing is due before this.
    next_wake: Option<Instant>,
}

impl Node {
    pub(super) fn new(id: ClientId, client: Client, seed: u64) -> Self {
        Self {
            id,
            client,
            path: Path::new(seed),
            is_asleep: false,
            is_stalled: false,
            has_crashed: false,
            links: Vec::new(),
            dialled: 0,
            streams: Vec::new(),
            room_inputs: VecDeque::new(),
            client_deadline: Some(Instant::START),
            next_wake: Some(Instant::START),
        }
    }

    pub(super) fn index_of(connection: ConnectionId) -> usize {
        (connection.get() >> 32) as usize
    }

    /// Has the client run at the next opportunity.
    pub(super) fn touch(&mut self) -> &mut Self {
        (self.client_deadline, self.next_wake) = (Some(Instant::START), Some(Instant::START));
        self
    }

    pub(super) fn next_wake(&self) -> Option<Instant> {
        self.next_wake
    }

    pub(super) fn set_stalled(&mut self, now: Instant, is_stalled: bool) {
        if std::mem::replace(&mut self.is_stalled, is_stalled) && !self.is_asleep {
            self.links.iter_mut().for_each(|link| link.restart_timeouts(now));
        }
    }

    pub(super) fn crash(&mut self, now: Instant) {
        (self.has_crashed, self.is_asleep, self.is_stalled) = (true, false, false);
        self.room_inputs.clear();
        self.links.iter_mut().for_each(Link::forget_client);
        self.streams.iter_mut().for_each(|stream| stream.reset_at_client(now, &mut self.path));
    }

    pub(super) fn replace(&mut self, now: Instant, client: Client) -> Client {
        self.crash(now);
        self.has_crashed = false;
        std::mem::replace(&mut self.client, client)
    }

    fn is_running(&self) -> bool {
        !(self.is_asleep || self.is_stalled || self.has_crashed)
    }

    /// Does what is due, and returns whether anything was. A client that has input or has asked to
    /// be woken reads both transports, runs its timers once and writes both.
    pub(super) fn run(
        &mut self,
        now: Instant,
        mut relay: Option<&mut Relay>,
        web: &mut Web,
        filter: &mut Filter,
    ) -> bool {
        if self.next_wake.is_none_or(|wake| now < wake) {
            return false;
        }
        let (index, is_running) = (self.id.0, self.is_running());
        let mut has_work = self.client_deadline.is_some_and(|deadline| deadline <= now);
        let Self { client, path, room_inputs, .. } = self;
        for link in &mut self.links {
            link.run_relay_end(
                now,
                Ipv4Addr::from(index as u32).into(),
                relay.as_deref_mut(),
                path,
            );
            link.receive(now, self.is_asleep, path);
            if is_running {
                link.run_client_end(now, path, |id, input| {
                    has_work = true;
                    client.handle_link(now, id, input);
                });
            }
        }
        for stream in &mut self.streams {
            stream.run_server_end(now, index, web, path);
            if !self.is_asleep {
                stream.run_client_end(now, path, |id, input| room_inputs.push_back((id, input)));
            }
        }
        if is_running && (has_work || !room_inputs.is_empty()) {
            room_inputs.drain(..).for_each(|(id, input)| client.handle_room_input(now, id, input));
            client.handle_timeout(now);
            while let Some(command) = self.client.poll_link_command(now) {
                self.run_link_command(now, command, filter);
            }
            while web.is_in_use()
                && let Some((id, command)) = self.client.poll_driver_command()
            {
                self.run_room_command(now, id, command, filter);
            }
            self.client_deadline =
                if self.room_inputs.is_empty() { self.client.poll_timeout() } else { Some(now) };
        }
        self.links.retain(|link| !link.is_finished());
        self.streams.retain(|stream| !stream.is_finished());
        self.schedule();
        true
    }

    fn schedule(&mut self) {
        let links = self.links.iter().map(|link| link.next_wake(self.is_running()));
        let streams = self.streams.iter().map(|stream| stream.next_wake(self.is_asleep));
        let client = self.client_deadline.filter(|_| self.is_running());
        self.next_wake = links.chain(streams).fold(client, earlier);
    }
}

/// Pulse.
impl Node {
    pub(super) fn forget_relay(&mut self) {
        self.links.iter_mut().for_each(Link::forget_relay);
    }

    /// The relay's name for the link that the client has open.
    pub(super) fn open_link(&self) -> Option<ConnectionId> {
        self.links.last().filter(|link| link.is_open_at_client()).map(|link| link.connection)
    }

    pub(super) fn send_pulse(
        &mut self,
        now: Instant,
        (connection, direction): (ConnectionId, Direction),
        delivery: Delivery,
        bytes: Bytes,
        filter: &mut Filter,
    ) {
        let channel = Channel::Pulse(delivery);
        let message = Message { at: now, client: self.id, direction, channel, bytes: &bytes };
        if let Some(link) = self.links.iter_mut().find(|link| link.connection == connection)
            && let Some(at) = filter.departure(&message)
        {
            link.send(at, direction, delivery, bytes, &mut self.path);
            self.next_wake = earlier(self.next_wake, link.next_arrival());
        }
    }

    pub(super) fn close_at_relay(
        &mut self,
        now: Instant,
        which: ConnectionId,
        code: DisconnectCode,
    ) {
        if let Some(link) = self.links.iter_mut().find(|link| link.connection == which) {
            link.close_at_relay(now, code, &mut self.path);
            self.next_wake = earlier(self.next_wake, link.next_arrival());
        }
    }

    fn run_link_command(&mut self, now: Instant, command: LinkCommand, filter: &mut Filter) {
        match command {
            LinkCommand::Connect { link, .. } => {
                self.dialled += 1;
                let connection =
                    ConnectionId::new((self.id.0 as u64) << 32 | u64::from(self.dialled));
                self.links.push(Link::dial(now, link, connection, &mut self.path));
            }
            LinkCommand::Send { delivery, bytes } => {
                if let Some(link) = self.open_link() {
                    self.send_pulse(now, (link, Direction::Up), delivery, bytes, filter);
                }
            }
            _ => {
                if let Some(link) = self.links.last_mut().filter(|link| link.is_open_at_client()) {
                    link.close_at_client(now, &mut self.path);
                }
            }
        }
    }
}

/// Rooms.
impl Node {
    /// The WebSockets that the client has open, each with its place among the streams.
    pub(super) fn open_sockets(&self) -> impl Iterator<Item = (usize, &str)> {
        let open = self.streams.iter().enumerate().filter(|(_, stream)| stream.is_open_socket());
        open.map(|(place, stream)| (place, stream.url.as_str()))
    }

    /// The place of the stream that a host knows by this number.
    pub(super) fn find_socket(&self, host: usize, socket: u32) -> Option<usize> {
        self.streams.iter().position(|stream| stream.server == Some((host, socket)))
    }

    pub(super) fn send_frame(
        &mut self,
        now: Instant,
        (place, direction): (usize, Direction),
        frame: Bytes,
        filter: &mut Filter,
    ) {
        let stream = &mut self.streams[place];
        let channel = Channel::Socket(&stream.url);
        let message = Message { at: now, client: self.id, direction, channel, bytes: &frame };
        if let Some(at) = filter.departure(&message) {
            stream.send(at, direction, frame, &mut self.path);
            self.next_wake = earlier(self.next_wake, stream.next_wake(self.is_asleep));
        }
    }

    pub(super) fn close_at_server(&mut self, now: Instant, place: usize) {
        self.streams[place].close_at_server(now, &mut self.path);
        self.next_wake = earlier(self.next_wake, self.streams[place].next_wake(self.is_asleep));
    }

    fn run_room_command(
        &mut self,
        now: Instant,
        id: io::ConnectionId,
        command: RoomCommand,
        filter: &mut Filter,
    ) {
        let place = self.streams.iter().position(|it| it.id == id && it.is_open_at_client());
        match (command, place) {
            (RoomCommand::Http { method, url, headers }, _) => {
                let path = web::split(&url).1.to_owned();
                let request = Request { method, path, headers, body: String::new() };
                self.streams.push(Stream::open(now, id, url, Some(request), &mut self.path));
            }
            (RoomCommand::PostJson { url, body }, _) => {
                let path = web::split(&url).1.to_owned();
                let request = Request { method: "POST", path, headers: Vec::new(), body };
                self.streams.push(Stream::open(now, id, url, Some(request), &mut self.path));
            }
            (RoomCommand::OpenSocket { url, .. }, _) => {
                self.streams.push(Stream::open(now, id, url, None, &mut self.path));
            }
            (RoomCommand::JoinRoom { .. } | RoomCommand::JoinTopicRoom { .. }, _) => {
                let failure = RoomInput::Failed("this network has no LiveKit server".into());
                self.room_inputs.push_back((id, failure));
            }
            (RoomCommand::SendFrame(frame), Some(place)) => {
                self.send_frame(now, (place, Direction::Up), frame, filter);
            }
            (RoomCommand::Close, Some(place)) => {
                self.streams[place].close_at_client(now, &mut self.path);
            }
            _ => {}
        }
    }
}
