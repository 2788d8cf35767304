//! One ENet connection, without a socket or a clock.
//!
//! Each connection has a `rusty_enet` host to itself. A shared host walks all of its peers twice
//! on every call and writes to all of them whenever one comes or goes; this way, work is done only
//! for a peer that has some.

mod attempt;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode};
use rusty_enet::{EventNoRef, HostSettings, Packet, PacketKind, PacketReceived, PeerID, PeerState};

use self::attempt::Attempt;
use crate::dialect::Dialect;
use crate::filter::{DatagramFilter, Refusal};
use crate::wire;

/// The most memory that unacknowledged messages may take.
pub(crate) const MAX_BACKLOG: usize = 1 << 20;
/// About what ENet allocates for a queued message besides its bytes.
const MESSAGE_OVERHEAD: usize = 200;
/// A disconnect that nobody waits to see acknowledged is sent this often.
const DISCONNECT_REPEATS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The longest message, in either direction.
    pub(crate) message: usize,
    /// Bytes held while an earlier message is missing.
    pub(crate) reordering: usize,
    /// How long the peer may be silent.
    pub(crate) timeout: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    Connected,
    Message { delivery: Delivery, bytes: &'a [u8] },
    Closed(DisconnectCode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SendError {
    #[error("the connection is not open")]
    NotOpen,
    #[error("a message of {0} bytes is over the limit")]
    Oversize(usize),
    #[error("over {MAX_BACKLOG} bytes of messages are unacknowledged")]
    Backlog,
}

/// What `rusty_enet` takes for its socket. Datagrams in here are in the stock dialect.
#[derive(Debug, Default)]
struct MemorySocket {
    /// The next datagram, or empty.
    incoming: Vec<u8>,
    outgoing: Vec<Vec<u8>>,
}

impl rusty_enet::Socket for MemorySocket {
    type Address = ();
    type Error = Infallible;

    fn send(&mut self, (): (), datagram: &[u8]) -> Result<usize, Infallible> {
        self.outgoing.push(datagram.to_vec());
        Ok(datagram.len())
    }

    fn receive(
        &mut self,
        buffer: &mut [u8; wire::MAX_DATAGRAM],
    ) -> Result<Option<((), PacketReceived)>, Infallible> {
        let length = self.incoming.len();
        buffer[..length].copy_from_slice(&self.incoming);
        self.incoming.clear();
        Ok((length > 0).then_some(((), PacketReceived::Complete(length))))
    }
}

/// A message that counts towards the backlog until ENet lets go of it.
struct Queued {
    bytes: Box<[u8]>,
    backlog: Arc<AtomicUsize>,
}

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.bytes.len() + MESSAGE_OVERHEAD, Relaxed);
    }
}

pub(crate) struct Connection {
    enet: rusty_enet::Host<MemorySocket>,
    /// What ENet takes for the time, in milliseconds.
    clock: Arc<AtomicU64>,
    backlog: Arc<AtomicUsize>,
    dialect: Dialect,
    filter: DatagramFilter,
    timeout: Duration,
    last_heard: Instant,
    /// `None` at the end that accepted.
    attempt: Option<Attempt>,
}

impl Connection {
    /// A connection that waits for the peer's request.
    pub(crate) fn accept(now: Instant, dialect: Dialect, limits: Limits) -> Self {
        Self::new(now, dialect, limits, 0)
    }

    /// A connection with its request ready to send. `seed` tells it from earlier ones.
    pub(crate) fn dial(now: Instant, limits: Limits, seed: u32) -> Self {
        let mut connection = Self::new(now, Dialect::CSharp, limits, seed);
        connection.enet.connect((), wire::CHANNELS, 0).expect("a new host has a free peer");
        connection.flush(now);
        let request =
            connection.enet.socket().outgoing.iter().flat_map(|sent| wire::commands(sent)).next();
        let connect_id = request.and_then(|request| request.connect_id());
        connection.attempt = Some(Attempt::new(now, connect_id.expect("the request is written")));
        connection
    }

    fn new(now: Instant, dialect: Dialect, limits: Limits, seed: u32) -> Self {
        let clock = Arc::new(AtomicU64::new(0));
        let time = Arc::clone(&clock);
        let settings = HostSettings {
            peer_limit: 1,
            channel_limit: wire::CHANNELS,
            time: Box::new(move || Duration::from_millis(time.load(Relaxed))),
            seed: Some(seed),
            ..HostSettings::default()
        };
        let mut enet = rusty_enet::Host::new(MemorySocket::default(), settings)
            .expect("the settings are valid");
        enet.set_mtu(wire::MTU)
            .and(enet.peer_mut(PeerID(0)).set_mtu(wire::MTU))
            .and(enet.set_maximum_packet_size(limits.message))
            .and(enet.set_maximum_waiting_data(limits.reordering))
            .expect("the limits are valid");
        Self {
            enet,
            clock,
            backlog: Arc::default(),
            dialect,
            filter: DatagramFilter::new(limits.message),
            timeout: limits.timeout,
            last_heard: now,
            attempt: None,
        }
    }

    fn peer(&mut self) -> &mut rusty_enet::Peer<MemorySocket> {
        self.enet.peer_mut(PeerID(0))
    }

    fn set_clock(&self, now: Instant) {
        self.clock.store(enet_time(now), Relaxed);
    }

    pub(crate) fn handle_datagram(
        &mut self,
        now: Instant,
        datagram: &[u8],
        on_event: impl FnMut(Event<'_>),
    ) -> Result<(), Refusal> {
        let header = wire::u16_at(datagram, 0).filter(|_| datagram.len() <= wire::MAX_DATAGRAM);
        let header = header.ok_or(Refusal::Malformed)?;
        let incoming = &mut self.enet.socket_mut().incoming;
        incoming.clear();
        incoming.extend_from_slice(datagram);
        if header & wire::PEER_ID != wire::PEER_ID {
            // Whichever id the peer knows us by, this host has only peer 0.
            wire::set_u16_at(incoming, 0, header & !wire::PEER_ID);
        }
        self.dialect.translate(incoming);
        if self.attempt.as_mut().is_some_and(|attempt| !attempt.admit(incoming)) {
            incoming.clear();
            return Err(Refusal::Malformed);
        }
        self.filter.check(incoming).inspect_err(|_| incoming.clear())?;
        if let Some(attempt) = &mut self.attempt {
            attempt.note_acknowledgements(now, enet_time(now), incoming);
        }
        self.last_heard = now;
        self.service(now, on_event);
        Ok(())
    }

    /// Runs ENet's timers, sends what is queued and reports what has arrived.
    pub(crate) fn service(&mut self, now: Instant, mut on_event: impl FnMut(Event<'_>)) {
        self.set_clock(now);
        while let Ok(Some(event)) = self.enet.service() {
            match event.no_ref() {
                EventNoRef::Connect { .. } => {
                    self.tune();
                    on_event(Event::Connected);
                }
                EventNoRef::Receive { channel_id, packet, .. } => {
                    let delivery = match channel_id {
                        wire::RELIABLE_CHANNEL => Delivery::Reliable,
                        _ => Delivery::Unreliable,
                    };
                    on_event(Event::Message { delivery, bytes: packet.data() });
                }
                EventNoRef::Disconnect { data, .. } => on_event(Event::Closed(data.into())),
            }
        }
    }

    fn tune(&mut self) {
        // Silence is judged by `is_silent`. ENet's own verdict, for a peer that talks but never
        // acknowledges, must not come first: after a stall it is passed before any reading.
        let timeout = self.timeout.clamp(Duration::from_secs(30), Duration::from_secs(3600));
        let timeout = timeout.as_millis() as u32;
        self.peer().set_timeout(0, timeout, timeout);
        // With any deceleration, both ends discard movement whenever the round trip rises.
        self.peer().set_throttle(5000, 2, 0);
    }

    /// Queues a message on the channel that Pulse uses for `delivery`.
    pub(crate) fn send(&mut self, delivery: Delivery, bytes: &[u8]) -> Result<(), SendError> {
        match delivery {
            Delivery::Reliable => self.send_on(wire::RELIABLE_CHANNEL, PacketKind::Reliable, bytes),
            Delivery::Unreliable => {
                let kind = PacketKind::Unreliable { sequenced: true };
                self.send_on(wire::UNRELIABLE_CHANNEL, kind, bytes)
            }
        }
    }

    pub(crate) fn send_on(
        &mut self,
        channel: u8,
        kind: PacketKind,
        bytes: &[u8],
    ) -> Result<(), SendError> {
        let cost = bytes.len() + MESSAGE_OVERHEAD;
        if bytes.len() > self.enet.maximum_packet_size() {
            return Err(SendError::Oversize(bytes.len()));
        } else if self.backlog() + cost > MAX_BACKLOG {
            return Err(SendError::Backlog);
        }
        self.backlog.fetch_add(cost, Relaxed);
        let queued = Box::new(Queued { bytes: bytes.into(), backlog: Arc::clone(&self.backlog) });
        self.peer().send(channel, &Packet::new(queued, kind)).map_err(|_| SendError::NotOpen)
    }

    pub(crate) fn ping(&mut self) {
        self.peer().ping();
    }

    /// How long after the last acknowledgement ENet pings by itself.
    pub(crate) fn set_ping_interval(&mut self, interval: Duration) {
        self.peer().set_ping_interval(interval.as_millis() as u32);
    }

    /// Turns queued messages into datagrams.
    pub(crate) fn flush(&mut self, now: Instant) {
        self.set_clock(now);
        self.enet.flush();
    }

    /// Starts a disconnect that is repeated until acknowledged.
    pub(crate) fn close(&mut self, now: Instant, code: DisconnectCode) {
        self.flush(now);
        self.peer().disconnect(code.into());
        self.flush(now);
    }

    /// Disconnects without waiting for an answer.
    pub(crate) fn abort(&mut self, now: Instant, code: DisconnectCode) {
        self.flush(now);
        let earlier = self.enet.socket().outgoing.len();
        self.peer().disconnect_now(code.into());
        let outgoing = &mut self.enet.socket_mut().outgoing;
        if let Some(disconnect) = outgoing.get(earlier).cloned() {
            outgoing.resize(earlier + DISCONNECT_REPEATS, disconnect);
        }
    }

    /// Takes the datagrams that are ready, in the peer's dialect.
    pub(crate) fn datagrams(&mut self) -> impl Iterator<Item = Vec<u8>> {
        let dialect = self.dialect;
        std::mem::take(&mut self.enet.socket_mut().outgoing).into_iter().map(move |mut datagram| {
            dialect.translate(&mut datagram);
            datagram
        })
    }

    /// The memory taken by messages not yet sent, or not yet acknowledged.
    pub(crate) fn backlog(&self) -> usize {
        self.backlog.load(Relaxed)
    }

    pub(crate) fn last_heard(&self) -> Instant {
        self.last_heard
    }

    /// What the dialing end sent before this time has arrived or is lost; the network holds none of it.
    pub(crate) fn confirmed_until(&self) -> Instant {
        self.attempt.as_ref().map_or(Instant::START, |attempt| attempt.confirmed_until)
    }

    pub(crate) fn is_silent(&self, now: Instant) -> bool {
        now - self.last_heard >= self.timeout
    }

    pub(crate) fn is_ended(&self) -> bool {
        self.enet.peer(PeerID(0)).state() == PeerState::Disconnected
    }

    pub(crate) fn mtu(&self) -> usize {
        self.enet.peer(PeerID(0)).mtu().into()
    }

    pub(crate) fn round_trip(&self) -> Duration {
        self.enet.peer(PeerID(0)).round_trip_time()
    }
}

pub(crate) fn enet_time(now: Instant) -> u64 {
    // ENet takes a time of zero for "never".
    now.since_start().as_millis() as u64 + 1000
}

impl std::fmt::Debug for Connection {
    // ENet's own `Debug` prints its buffers, which hold signatures.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connection").field("dialect", &self.dialect).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
