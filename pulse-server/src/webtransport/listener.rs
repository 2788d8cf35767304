//! The sessions as a relay's thread sees them.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use mio::Waker;
use pulse_core::Instant;
use pulse_core::link::framing::{MAX_DATAGRAM_BYTES, write_frame};
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_enet::clock;

use super::WebTransport;
use super::quic::QuicThread;
use super::session::{self, Handle, Report, Reports};
use crate::ConnectionId;
use crate::metrics::SocketStats;
use crate::server::{Event, Listener, OnEvent};

/// The reliable bytes that wait for a client at which it counts as congested. It recovers at half.
const CONGESTED_BACKLOG: usize = 128 << 10;
/// Past this it is given up.
const MAX_BACKLOG: usize = 4 << 20;
const SWEEP_INTERVAL: Duration = Duration::from_millis(50);
/// No protobuf message, so the relay charges it as it does any corrupt packet.
const CORRUPT: &[u8] = &[0xff];

pub(super) struct SessionListener {
    open: HashMap<ConnectionId, Peer>,
    /// The sessions whose task still runs: the open ones, and those that are being closed.
    running: usize,
    /// The peers that have frames to flush.
    written: Vec<ConnectionId>,
    reports: Reports,
    next_sweep: Instant,
    stats: SocketStats,
    // Last, so that no handle keeps the socket when the thread has ended.
    _thread: QuicThread,
}

struct Peer {
    handle: Box<Handle>,
    frames: Vec<u8>,
    is_congested: bool,
}

impl SessionListener {
    pub(super) fn start(
        webtransport: WebTransport,
        client_timeout: Duration,
        waker: Arc<Waker>,
    ) -> io::Result<Self> {
        let (reporter, reports) = session::queue(waker);
        Ok(Self {
            open: HashMap::new(),
            running: 0,
            written: Vec::new(),
            reports,
            next_sweep: Instant::START,
            stats: SocketStats::default(),
            _thread: QuicThread::start(webtransport, client_timeout, reporter)?,
        })
    }
}

impl Peer {
    fn flush(&mut self) {
        self.handle.unsent.fetch_add(self.frames.len(), Ordering::Relaxed);
        // If the session has ended, its report is on the way.
        let _ = self.handle.frames.send(std::mem::take(&mut self.frames));
    }
}

impl Listener for SessionListener {
    fn receive(&mut self, deadline: Instant, on_event: OnEvent) -> usize {
        let mut count = 0;
        while let Some((id, report)) = self.reports.next() {
            let now = clock::now();
            match report {
                Report::Opened(ip, handle) => {
                    self.running += 1;
                    self.open.insert(id, Peer { handle, frames: Vec::new(), is_congested: false });
                    on_event(now, id, Event::Connected(ip));
                }
                Report::Ended => {
                    self.running -= 1;
                    if self.open.remove(&id).is_some() {
                        on_event(now, id, Event::Closed(None));
                    }
                }
                _ if !self.open.contains_key(&id) => self.stats.skipped += 1,
                Report::Message(bytes) => on_event(now, id, Event::Message(&bytes)),
                Report::Corrupt => on_event(now, id, Event::Message(CORRUPT)),
            }
            count += 1;
            if now >= deadline {
                break;
            }
        }
        count
    }

    fn handle_timeout(&mut self, now: Instant, on_event: OnEvent) {
        if now < self.next_sweep {
            return;
        }
        self.next_sweep = now + SWEEP_INTERVAL;
        // A peer that is dropped here is closed with code 0, as for a timeout.
        self.open.retain(|&id, peer| {
            let backlog = peer.handle.unsent.load(Ordering::Relaxed);
            let is_congested = backlog > CONGESTED_BACKLOG >> u32::from(peer.is_congested);
            if backlog > MAX_BACKLOG {
                on_event(now, id, Event::Closed(Some(DisconnectCode::None)));
            } else if std::mem::replace(&mut peer.is_congested, is_congested) != is_congested {
                on_event(now, id, Event::Congestion(is_congested));
            }
            backlog <= MAX_BACKLOG
        });
    }

    fn poll_timeout(&self) -> Option<Instant> {
        (self.running > 0).then_some(self.next_sweep)
    }

    fn send(&mut self, _: Instant, to: ConnectionId, delivery: Delivery, bytes: &[u8]) {
        let Some(peer) = self.open.get_mut(&to) else { return };
        let is_queued = match delivery {
            Delivery::Reliable => {
                self.written.extend(peer.frames.is_empty().then_some(to));
                let written = write_frame(&mut peer.frames, bytes);
                written.inspect_err(|error| tracing::error!(%error, "a message is lost")).is_ok()
            }
            Delivery::Unreliable => {
                bytes.len() <= MAX_DATAGRAM_BYTES
                    && peer.handle.session.send_datagram(Bytes::copy_from_slice(bytes)).is_ok()
            }
        };
        self.stats.send_failures += u64::from(!is_queued);
    }

    fn close(&mut self, _: Instant, connection: ConnectionId, code: DisconnectCode) {
        if let Some(mut peer) = self.open.remove(&connection) {
            peer.flush();
            let _ = peer.handle.close.send(code);
        }
    }

    fn flush(&mut self, _: Instant) {
        for id in self.written.drain(..) {
            self.open.get_mut(&id).into_iter().for_each(Peer::flush);
        }
    }

    fn count(&self, total: &mut SocketStats) {
        total.skipped += self.stats.skipped;
        total.send_failures += self.stats.send_failures;
    }
}
