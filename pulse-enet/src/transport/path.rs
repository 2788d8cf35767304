//! A connection to one address, on a socket of that address's family.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use mio::net::UdpSocket;
use pulse_core::Instant;
use pulse_core::link::DisconnectCode;

use crate::clock;
use crate::connection::{Connection, Event, Limits};
use crate::filter::Refusal;
use crate::waiter::Watch;
use crate::wire;

const MAX_MESSAGE: usize = 64 << 10;
/// Room for a crowd's joins while the first of them is sent again.
const MAX_REORDERING: usize = 1 << 20;
/// Room for a crowd's deltas during a stalled frame.
const RECEIVE_BUFFER: usize = 1 << 20;
/// A flood must not keep the caller's frame.
const DATAGRAMS_PER_POLL: usize = 1024;

#[derive(Debug)]
pub(super) struct Path {
    pub(super) address: SocketAddr,
    pub(super) socket: UdpSocket,
    pub(super) connection: Connection,
    /// The latest complaint from the network, such as a closed port.
    pub(super) error: Option<io::Error>,
    /// The last read stopped before the socket was empty.
    pub(super) has_more: bool,
}

impl Path {
    pub(super) fn open(
        now: Instant,
        address: SocketAddr,
        timeout: Duration,
        watch: Option<&Watch>,
    ) -> io::Result<Self> {
        let local: SocketAddr = match address {
            _ if address.ip().is_loopback() => (address.ip(), 0).into(),
            SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
            SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
        };
        let socket = std::net::UdpSocket::bind(local)?;
        socket.connect(address)?;
        socket.set_nonblocking(true)?;
        // The system's default size will do where it refuses this one.
        let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
        let mut socket = UdpSocket::from_std(socket);
        watch.map_or(Ok(()), |watch| watch.add(&mut socket))?;

        let limits = Limits { message: MAX_MESSAGE, reordering: MAX_REORDERING, timeout };
        let connection = Connection::dial(now, limits, RandomState::new().hash_one(address) as u32);
        let mut path = Self { address, socket, connection, error: None, has_more: false };
        path.flush(now);
        Ok(path)
    }

    /// Reads what has arrived, runs the timers and sends what they produce.
    pub(super) fn poll(
        &mut self,
        now: Instant,
        mut on_event: impl FnMut(Event<'_>),
    ) -> Result<(), Refusal> {
        let mut buffer = [0; wire::MAX_DATAGRAM];
        self.has_more = true;
        for _ in 0..DATAGRAMS_PER_POLL {
            match self.socket.recv(&mut buffer) {
                Ok(length) => {
                    match self.connection.handle_datagram(now, &buffer[..length], &mut on_event) {
                        Ok(()) | Err(Refusal::Malformed) => {}
                        Err(fatal) => return Err(fatal),
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // An answer to something we sent; datagrams may be waiting behind it.
                Err(error) if is_closed_port(&error) => self.error = Some(error),
                Err(error) => {
                    self.note(error);
                    self.has_more = false;
                    break;
                }
            }
        }
        self.connection.service(now, on_event);
        self.transmit();
        Ok(())
    }

    pub(super) fn flush(&mut self, now: Instant) {
        self.connection.flush(now);
        self.transmit();
    }

    /// A datagram that the socket refuses is lost like any other; ENet repeats the reliable ones.
    fn transmit(&mut self) {
        let failures = self.connection.datagrams().filter_map(|d| self.socket.send(&d).err());
        if let Some(error) = failures.last() {
            self.note(error);
        }
    }

    fn note(&mut self, error: io::Error) {
        if error.kind() != ErrorKind::WouldBlock {
            self.error = Some(error);
        }
    }
}

fn is_closed_port(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset)
}

impl Drop for Path {
    fn drop(&mut self) {
        self.connection.abort(clock::now(), DisconnectCode::None);
        self.transmit();
    }
}
