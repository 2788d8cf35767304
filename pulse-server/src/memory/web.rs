//! The HTTP and WebSocket servers of a network.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use pulse_core::text::Secret;
use pulse_core::{Bytes, Instant, WallClock};

/// A server without I/O. It numbers its own sockets.
pub(crate) trait Site: fmt::Debug + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// The status and body that answer a request.
    fn respond(&self, now: Instant, request: &Request) -> (u16, Bytes);
    /// Accepts a WebSocket, unless there is none at this path.
    fn handle_open(&mut self, now: Instant, path: &str) -> Option<u32>;
    /// Takes a frame, and returns how long to wait before reading that socket's next.
    fn handle_frame(&mut self, now: Instant, socket: u32, frame: Bytes) -> Duration;
    fn handle_closed(&mut self, socket: u32);
    fn handle_timeout(&mut self, now: Instant);
    fn poll_timeout(&self) -> Option<Instant>;
    /// The next frame for a socket, or `None` in its place when the socket is to be closed.
    fn poll_transmit(&mut self) -> Option<(u32, Option<Bytes>)>;
    /// A new server like this one, which remembers nothing.
    fn restarted(&self, clock: WallClock, seed: u64) -> Box<dyn Site>;
}

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "realm"), expect(dead_code, reason = "only a realm reads a request"))]
pub(crate) struct Request {
    pub(crate) method: &'static str,
    pub(crate) path: String,
    pub(crate) headers: Vec<(String, Secret)>,
    pub(crate) body: String,
}

#[derive(Debug)]
pub(super) struct Host {
    pub(super) name: String,
    pub(super) site: Box<dyn Site>,
    pub(super) is_up: bool,
    /// The client at the far end of each socket.
    pub(super) clients: BTreeMap<u32, usize>,
}

#[derive(Debug, Default)]
pub(super) struct Web {
    pub(super) hosts: Vec<Host>,
    pub(super) canned: BTreeMap<String, (u16, Bytes)>,
    pub(super) delays: BTreeMap<String, Duration>,
}

impl Web {
    /// Until there is a server, room commands are left to the test.
    pub(super) fn is_in_use(&self) -> bool {
        !self.hosts.is_empty() || !self.canned.is_empty()
    }

    pub(super) fn find(&self, url: &str) -> Option<usize> {
        self.hosts.iter().position(|host| host.name == split(url).0)
    }

    pub(super) fn find_running(&self, url: &str) -> Option<usize> {
        self.find(url).filter(|&host| self.hosts[host].is_up)
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.hosts.iter().filter_map(|host| host.site.poll_timeout()).min()
    }
}

/// A URL's host and path.
pub(super) fn split(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split_once('?').map_or(rest, |(rest, _)| rest);
    rest.split_at(rest.find('/').unwrap_or(rest.len()))
}
