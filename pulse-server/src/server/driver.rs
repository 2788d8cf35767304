//! The server's thread: it moves bytes between the socket, the ENet host and the relay.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token, Waker};
use pulse_core::Instant;
use pulse_enet::clock;
use pulse_enet::host::{Host, HostEvent};
use socket2::{Domain, Socket, Type};

use super::{Shared, lock};
use crate::metrics::{Metrics, SocketStats};
use crate::{Config, Relay, RelayCommand};

/// Holds a tick's inputs from thousands of clients. The system may grant less.
const SOCKET_BUFFER: usize = 4 << 20;
/// How long one spell of reading may put off a tick.
const READ_SLICE: Duration = Duration::from_millis(5);
/// A long tick is sent in batches of this many messages, with reading in between.
const SEND_BATCH: usize = 2048;
/// How long a stopping server waits for its goodbyes to be acknowledged.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Driver {
    socket: UdpSocket,
    poll: Poll,
    events: Events,
    buffer: Box<[u8; Host::MAX_DATAGRAM]>,
    /// The socket is edge-triggered, so this holds until a read finds it empty.
    readable: bool,
    host: Host,
    relay: Relay,
    shared: Arc<Shared>,
    stats: SocketStats,
    awake_since: Instant,
    /// The time, and the busy time, at which the relay was last told the load.
    last_load: (Instant, Duration),
}

impl Driver {
    pub(super) fn bind(
        address: SocketAddr,
        config: Config,
        shared: Arc<Shared>,
    ) -> io::Result<(Self, Waker)> {
        let mut socket = open(address)?;
        let poll = Poll::new()?;
        poll.registry().register(&mut socket, Token(0), Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), Token(1))?;
        let now = clock::now();
        let driver = Self {
            socket,
            poll,
            events: Events::with_capacity(2),
            buffer: Box::new([0; Host::MAX_DATAGRAM]),
            readable: true,
            host: Host::new(config.client_timeout),
            relay: Relay::new(now, clock::wall_clock(), config),
            shared,
            stats: SocketStats::default(),
            awake_since: now,
            last_load: (now, Duration::ZERO),
        };
        driver.publish();
        Ok((driver, waker))
    }

    pub(super) fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    pub(super) fn run(mut self) -> io::Result<()> {
        while !self.shared.stopping.load(Ordering::Relaxed) {
            if let Some(bans) = lock(&self.shared.new_bans).take() {
                self.relay.set_bans(bans);
            }
            self.turn();
            self.sleep(
                self.relay.poll_timeout().into_iter().chain(self.host.poll_timeout()).min(),
            )?;
        }
        let deadline = clock::now() + SHUTDOWN_GRACE;
        loop {
            self.relay.close_all();
            self.turn();
            match self.host.poll_timeout().filter(|_| clock::now() < deadline) {
                Some(next) => self.sleep(Some(next))?,
                None => return Ok(()),
            }
        }
    }

    fn turn(&mut self) {
        self.relay.handle_wall_clock(clock::wall_clock());
        self.read();
        let now = clock::now();
        self.host
            .handle_timeout(now, |event| forward(now, event, &mut self.relay, &mut self.stats));
        if self.relay.poll_timeout().is_some_and(|due| now >= due) {
            self.report_load(now);
            self.relay.handle_timeout(now);
        }
        while self.send_batch() {
            self.readable = true;
            self.read();
        }
        self.publish();
    }

    fn read(&mut self) {
        let mut now = clock::now();
        let deadline = now + READ_SLICE;
        while self.readable && now < deadline {
            match self.socket.recv_from(&mut self.buffer[..]) {
                Ok((length, from)) => {
                    self.stats.received += 1;
                    self.host.handle_datagram(now, from, &self.buffer[..length], |event| {
                        forward(now, event, &mut self.relay, &mut self.stats);
                    });
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.readable = false,
                // Windows reports a client's closed port, and an oversize datagram, as errors.
                Err(_) => self.stats.skipped += 1,
            }
            now = clock::now();
        }
    }

    /// Whether the relay has more to send.
    fn send_batch(&mut self) -> bool {
        let now = clock::now();
        let more = (0..SEND_BATCH).all(|_| {
            let command = self.relay.poll_command().inspect(|&command| match command {
                RelayCommand::Send { to, delivery, bytes } => {
                    self.host.send(now, to, delivery, bytes)
                }
                RelayCommand::Close { connection, code } => self.host.close(now, connection, code),
            });
            command.is_some()
        });
        while let Some((to, datagram)) = self.host.poll_transmit(now) {
            match self.socket.send_to(datagram, to) {
                Ok(_) => self.stats.sent += 1,
                // It is lost like any other; ENet repeats the reliable ones.
                Err(_) => self.stats.send_failures += 1,
            }
        }
        more
    }

    fn sleep(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        if self.readable {
            return Ok(());
        }
        let now = clock::now();
        self.note_busy(now);
        match self.poll.poll(&mut self.events, deadline.map(|deadline| deadline - now)) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        self.readable = !self.events.is_empty();
        self.awake_since = clock::now();
        Ok(())
    }

    fn note_busy(&mut self, now: Instant) {
        self.stats.busy += now - std::mem::replace(&mut self.awake_since, now);
    }

    fn report_load(&mut self, now: Instant) {
        self.note_busy(now);
        let (then, busy_then) = std::mem::replace(&mut self.last_load, (now, self.stats.busy));
        self.relay.handle_load((self.stats.busy - busy_then).div_duration_f32(now - then));
    }

    fn publish(&self) {
        *lock(&self.shared.metrics) = Metrics { relay: self.relay.stats(), socket: self.stats };
    }
}

fn forward(now: Instant, event: HostEvent<'_>, relay: &mut Relay, stats: &mut SocketStats) {
    match event {
        HostEvent::Connected { connection, address, .. } => {
            relay.handle_connect(now, connection, address.ip());
        }
        HostEvent::Message { connection, bytes, .. } => {
            relay.handle_message(now, connection, bytes)
        }
        HostEvent::Congestion { connection, congested, .. } => {
            relay.handle_congestion(connection, congested);
        }
        HostEvent::Closed { connection, code, .. } => relay.handle_disconnect(connection, code),
        _ => stats.skipped += 1,
    }
}

fn open(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    // Where the system refuses one of these, its default still makes a working server.
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER);
    let _ = socket.set_send_buffer_size(SOCKET_BUFFER);
    if address.is_ipv6() {
        let _ = socket.set_only_v6(false);
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(UdpSocket::from_std(socket.into()))
}
