//! The listener for ENet: a host on a UDP socket.

use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_enet::clock;
use pulse_enet::host::{Host, HostEvent};

use super::listener::{Event, Listener, OnEvent};
use super::udp::{Batches, Socket};
use crate::metrics::SocketStats;
use crate::{Config, ConnectionId};

/// Connections beyond the relay's, for telling those it refuses why.
const SPARE_CONNECTIONS: usize = 1024;

pub(super) struct EnetListener {
    socket: Batches,
    host: Host,
    stats: SocketStats,
}

impl EnetListener {
    pub(super) fn new(socket: Socket, config: &Config) -> Self {
        let capacity = config.max_pending.saturating_add(config.max_clients + SPARE_CONNECTIONS);
        Self {
            socket: Batches::new(socket),
            host: Host::with_capacity(config.client_timeout, capacity),
            stats: SocketStats::default(),
        }
    }
}

impl Listener for EnetListener {
    fn receive(&mut self, deadline: Instant, on_event: OnEvent) -> usize {
        let (mut now, mut count) = (clock::now(), 0);
        loop {
            let mut skipped = 0;
            let more = self.socket.receive(&mut self.stats, |from, at, datagram| {
                count += 1;
                self.host.handle_datagram_at(now, from, at, datagram, |event| {
                    skipped += u64::from(!forward(now, event, on_event));
                });
            });
            self.stats.skipped += skipped;
            if more {
                now = clock::now();
            }
            if !more || now >= deadline {
                return count;
            }
        }
    }

    fn handle_timeout(&mut self, now: Instant, on_event: OnEvent) {
        self.host.handle_timeout(now, |event| _ = forward(now, event, on_event));
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.host.poll_timeout()
    }

    fn send(&mut self, now: Instant, to: ConnectionId, delivery: Delivery, bytes: &[u8]) {
        self.host.send(now, to, delivery, bytes);
    }

    fn close(&mut self, now: Instant, connection: ConnectionId, code: DisconnectCode) {
        self.host.close(now, connection, code);
    }

    fn flush(&mut self, _: Instant) {
        let transmits = self.host.drain_transmits(self.socket.max_segments());
        self.socket.send(transmits, &mut self.stats);
    }

    fn count(&self, total: &mut SocketStats) {
        super::add_up(total, &self.stats);
    }
}

/// False if the event concerns no connection.
fn forward(now: Instant, event: HostEvent<'_>, on_event: OnEvent) -> bool {
    let (connection, event) = match event {
        HostEvent::Connected { connection, address, .. } => {
            (connection, Event::Connected(address.ip()))
        }
        HostEvent::Message { connection, bytes, .. } => (connection, Event::Message(bytes)),
        HostEvent::Congestion { connection, congested, .. } => {
            (connection, Event::Congestion(congested))
        }
        HostEvent::Closed { connection, code, .. } => (connection, Event::Closed(code)),
        _ => return false,
    };
    on_event(now, connection, event);
    true
}
