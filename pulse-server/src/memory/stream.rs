//! Both ends of one HTTP request or WebSocket, which behaves like TCP under the real room driver.

use std::time::Duration;

use pulse_core::rooms::io::{ConnectionId, RoomInput};
use pulse_core::{Bytes, Instant};

use super::Direction;
use super::pipe::{Path, Pipe, earlier};
use super::web::{self, Request, Web};

/// The figures of `comms-livekit`.
const OPEN_TIMEOUT: Duration = Duration::from_secs(15);
const PING_PERIOD: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
enum Segment {
    Request(Request),
    Response(u16, Bytes),
    /// The request for a WebSocket, or its acceptance.
    Upgrade,
    Frame(Bytes),
    /// The client's ping, or its answer.
    Ping,
    Close(&'static str),
}

#[derive(Debug)]
pub(super) struct Stream {
    pub(super) id: ConnectionId,
    pub(super) url: String,
    up: Pipe<Segment>,
    down: Pipe<Segment>,
    /// `None` once the client's end is closed.
    client: Option<ClientEnd>,
    /// The host, and its number for the socket, while the server's end is open.
    pub(super) server: Option<(usize, u32)>,
    /// The server reads nothing before this.
    paused_until: Option<Instant>,
}

#[derive(Debug)]
struct ClientEnd {
    gives_up: Instant,
    /// `None` until the WebSocket is open.
    next_ping: Option<Instant>,
}

impl Stream {
    /// Makes the request, or without one opens a WebSocket.
    pub(super) fn open(
        now: Instant,
        id: ConnectionId,
        url: String,
        request: Option<Request>,
        path: &mut Path,
    ) -> Self {
        let mut up = Pipe::new();
        up.send_reliable(now, request.map_or(Segment::Upgrade, Segment::Request), path);
        let client = Some(ClientEnd { gives_up: now + OPEN_TIMEOUT, next_ping: None });
        Self { id, url, up, down: Pipe::new(), client, server: None, paused_until: None }
    }

    pub(super) fn is_open_at_client(&self) -> bool {
        self.client.is_some()
    }

    pub(super) fn is_open_socket(&self) -> bool {
        self.client.as_ref().is_some_and(|end| end.next_ping.is_some())
    }

    pub(super) fn is_finished(&self) -> bool {
        self.client.is_none() && self.server.is_none()
    }

    pub(super) fn send(
        &mut self,
        at: Instant,
        direction: Direction,
        frame: Bytes,
        path: &mut Path,
    ) {
        let pipe = if direction == Direction::Up { &mut self.up } else { &mut self.down };
        pipe.send_reliable(at, Segment::Frame(frame), path);
    }

    /// Closes in order: what was sent before still arrives.
    pub(super) fn close_at_client(&mut self, now: Instant, path: &mut Path) {
        self.client = None;
        self.up.send_reliable(now, Segment::Close("closed by the client"), path);
    }

    /// Closes as a crash does. The server hears of it unless the one reset is lost.
    pub(super) fn reset_at_client(&mut self, now: Instant, path: &mut Path) {
        self.client = None;
        self.up.abandon();
        self.up.send_once(now, Segment::Close("reset by the client"), path);
    }

    pub(super) fn close_at_server(&mut self, now: Instant, path: &mut Path) {
        self.server = None;
        self.down.send_reliable(now, Segment::Close("the server closed the connection"), path);
    }

    pub(super) fn next_wake(&self, is_asleep: bool) -> Option<Instant> {
        let server = earlier(self.up.next_arrival(), self.paused_until);
        let timers =
            self.client.as_ref().and_then(|end| earlier(Some(end.gives_up), end.next_ping));
        earlier(server, earlier(timers, self.down.next_arrival()).filter(|_| !is_asleep))
    }

    pub(super) fn run_server_end(
        &mut self,
        now: Instant,
        node: usize,
        web: &mut Web,
        path: &mut Path,
    ) {
        self.up.advance(now, path);
        self.paused_until.take_if(|until| *until <= now);
        while !path.is_uplink_held
            && self.paused_until.is_none()
            && let Some(segment) = self.up.unread.pop_front()
        {
            match (segment, self.server) {
                (Segment::Request(request), _) => {
                    let answer = web.canned.get(&self.url).cloned().or_else(|| {
                        Some(web.hosts[web.find_running(&self.url)?].site.respond(now, &request))
                    });
                    let answer = answer
                        .map_or(Segment::Close("connection refused"), |(status, body)| {
                            Segment::Response(status, body)
                        });
                    let delay = web.delays.get(&self.url).copied().unwrap_or_default();
                    self.down.send_reliable(now + delay, answer, path);
                }
                (Segment::Upgrade, _) => {
                    self.server = web.find_running(&self.url).and_then(|index| {
                        let host = &mut web.hosts[index];
                        let socket = host.site.handle_open(now, web::split(&self.url).1)?;
                        host.clients.insert(socket, node);
                        Some((index, socket))
                    });
                    let refusal = Segment::Close("connection refused");
                    self.down.send_reliable(
                        now,
                        self.server.map_or(refusal, |_| Segment::Upgrade),
                        path,
                    );
                }
                (Segment::Frame(frame), Some((host, socket))) => {
                    let pause = web.hosts[host].site.handle_frame(now, socket, frame);
                    self.paused_until = (!pause.is_zero()).then(|| now + pause);
                }
                (Segment::Ping, Some(_)) => self.down.send_reliable(now, Segment::Ping, path),
                (Segment::Close(_), Some((host, socket))) => {
                    self.server = None;
                    web.hosts[host].clients.remove(&socket);
                    web.hosts[host].site.handle_closed(socket);
                }
                _ => {}
            }
        }
    }

    /// Does the driver's part, which goes on while the application is stalled.
    pub(super) fn run_client_end(
        &mut self,
        now: Instant,
        path: &mut Path,
        mut report: impl FnMut(ConnectionId, RoomInput),
    ) {
        self.down.advance(now, path);
        while let Some(segment) = self.down.unread.pop_front() {
            let Some(end) = &mut self.client else {
                // The system answers for a socket that is gone, once it has nothing left to send.
                if self.up.next_arrival().is_none() {
                    self.reset_at_client(now, path);
                }
                continue;
            };
            end.gives_up = now + SILENCE_TIMEOUT;
            match segment {
                Segment::Upgrade => {
                    end.next_ping = Some(now + PING_PERIOD);
                    report(self.id, RoomInput::Opened);
                }
                Segment::Frame(frame) => report(self.id, RoomInput::Frame(frame)),
                Segment::Response(status, body) => {
                    self.client = None;
                    report(self.id, RoomInput::Response { status, retry_after: None, body });
                }
                Segment::Close(cause) => {
                    self.client = None;
                    report(self.id, RoomInput::Failed(cause.into()));
                }
                Segment::Ping | Segment::Request(_) => {}
            }
        }
        let Some(end) = &mut self.client else { return };
        if end.gives_up <= now {
            self.reset_at_client(now, path);
            report(self.id, RoomInput::Failed("the server did not answer in time".into()));
        } else if let Some(next_ping) = end.next_ping.as_mut().filter(|at| **at <= now) {
            *next_ping = now + PING_PERIOD;
            self.up.send_reliable(now, Segment::Ping, path);
        }
    }
}
