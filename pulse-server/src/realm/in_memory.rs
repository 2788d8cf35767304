//! The realm's routes for [`crate::memory::Network`]: the same directory and hub, without I/O.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use pulse_core::{Instant, Rng, WallClock};
use serde_json::json;

use super::directory::{ABOUT, ARCHIPELAGO, Directory, GATEKEEPER, ROOMS};
use super::hub::{Hub, SocketId, Transmit};
use super::islands::IslandRules;
use super::protocol::SocketKind;
use crate::memory::web::{Request, Site};

const RELAY_PORT: u16 = 7777;

#[derive(Debug)]
pub(crate) struct MemoryRealm {
    host: String,
    directory: Arc<Directory>,
    hub: Hub,
    clock: WallClock,
    nonces: Rng,
    /// The socket whose frames are being taken.
    draining: Option<SocketId>,
}

impl MemoryRealm {
    pub(crate) fn new(name: &str, host: &str, clock: WallClock, seed: u64) -> Self {
        let mut directory = Directory::new(name);
        directory.pulse = Some((Ipv4Addr::UNSPECIFIED, RELAY_PORT).into());
        let directory = Arc::new(directory);
        let hub = Hub::new(directory.clone(), IslandRules::default());
        Self {
            host: host.to_owned(),
            directory,
            hub,
            clock,
            nonces: Rng::new(seed),
            draining: None,
        }
    }
}

impl Site for MemoryRealm {
    fn respond(&self, now: Instant, request: &Request) -> (u16, Bytes) {
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.expose()));
        let (directory, host, now) = (&self.directory, &self.host, self.clock.at(now));
        let answer = match (request.method, request.path.as_str()) {
            ("GET", ABOUT) => Ok(directory.about(host).to_string()),
            ("POST", GATEKEEPER) => {
                directory.scene_adapter(host, headers, now).map(|it| it.to_string())
            }
            target => directory.serve(target, headers, request.body.as_bytes(), now),
        };
        match answer {
            Ok(body) => (200, body.into()),
            Err((status, reason)) => (status, json!({ "error": reason }).to_string().into()),
        }
    }

    fn handle_open(&mut self, now: Instant, path: &str) -> Option<SocketId> {
        let kind = match path {
            ARCHIPELAGO => SocketKind::Archipelago,
            _ => SocketKind::Room(path.strip_prefix(ROOMS)?.to_owned()),
        };
        Some(self.hub.handle_open(now, kind, self.host.clone(), self.nonces.next_u64().into()))
    }

    fn handle_frame(&mut self, now: Instant, socket: SocketId, frame: Bytes) -> Duration {
        self.hub.handle_frame(now, self.clock, socket, frame)
    }

    fn handle_closed(&mut self, socket: SocketId) {
        self.hub.handle_closed(socket);
    }

    fn handle_timeout(&mut self, now: Instant) {
        if self.hub.poll_timeout().is_some() {
            self.hub.handle_timeout(now, self.clock);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.hub.poll_timeout()
    }

    fn poll_transmit(&mut self) -> Option<(SocketId, Option<Bytes>)> {
        loop {
            let socket = self.draining.take().or_else(|| self.hub.poll_ready())?;
            match self.hub.poll_transmit(socket) {
                Some(Transmit::Frame(frame)) => {
                    self.draining = Some(socket);
                    return Some((socket, Some(frame)));
                }
                Some(Transmit::Close(_)) => {
                    self.hub.handle_closed(socket);
                    return Some((socket, None));
                }
                None => {}
            }
        }
    }

    fn restarted(&self, clock: WallClock, seed: u64) -> Box<dyn Site> {
        Box::new(Self::new(&self.directory.name, &self.host, clock, seed))
    }
}
