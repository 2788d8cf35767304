//! One UDP port for several threads, read and written in batches.
//!
//! On Linux each thread has a socket of its own, and the kernel keeps a client on one of them.
//! Elsewhere the first thread reads for all and passes datagrams on; each still sends for itself.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;

use mio::{Interest, Poll, Token, Waker};
use pulse_enet::host::{Host, Transmit};
use quinn_udp::{BATCH_SIZE, RecvMeta, UdpSocketState};
use socket2::{Domain, Type};

#[cfg(target_os = "linux")]
pub(super) use self::linux::{Batches, bind};
#[cfg(not(target_os = "linux"))]
pub(super) use self::portable::{Batches, bind};
use crate::metrics::SocketStats;

#[cfg(target_os = "linux")]
pub(super) type Socket = Endpoint;
#[cfg(not(target_os = "linux"))]
pub(super) type Socket = portable::Socket;

/// Holds a tick's inputs from thousands of clients. The system may grant less.
const SOCKET_BUFFER: usize = 4 << 20;

/// How a thread sleeps, and how others wake it.
pub(super) struct Alarm {
    pub(super) poll: Poll,
    pub(super) waker: Arc<Waker>,
}

impl Alarm {
    pub(super) fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self { waker: Arc::new(Waker::new(poll.registry(), Token(0))?), poll })
    }
}

/// An unbound socket.
fn open(address: SocketAddr) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    // Where the system refuses one of these, its default still makes a working server.
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER);
    let _ = socket.set_send_buffer_size(SOCKET_BUFFER);
    if address.is_ipv6() {
        let _ = socket.set_only_v6(false);
    }
    Ok(socket)
}

/// A bound socket, with the calls that every system has.
pub(super) struct Endpoint {
    socket: mio::net::UdpSocket,
    /// `None` where the system refuses one of its options, as Wine does. Datagrams then go one to a
    /// call, and the system chooses the address that answers come from.
    state: Option<UdpSocketState>,
    /// Bound to every local address, so each answer must name its own.
    is_wildcard: bool,
    buffers: Vec<u8>,
}

impl Endpoint {
    fn new(socket: UdpSocket) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            state: UdpSocketState::new((&socket).into()).ok(),
            is_wildcard: socket.local_addr()?.ip().is_unspecified(),
            socket: mio::net::UdpSocket::from_std(socket),
            buffers: vec![0; BATCH_SIZE * Host::MAX_DATAGRAM],
        })
    }

    fn wake_on_input(&mut self, alarm: &Alarm) -> io::Result<()> {
        alarm.poll.registry().register(&mut self.socket, Token(1), Interest::READABLE)
    }

    fn max_segments(&self) -> usize {
        self.state.as_ref().map_or(1, UdpSocketState::max_gso_segments)
    }

    /// Reads one batch, and gives each datagram with its sender and the address that it was sent
    /// to. True if more may be waiting.
    fn receive(
        &mut self,
        stats: &mut SocketStats,
        mut on_datagram: impl FnMut(SocketAddr, Option<IpAddr>, &[u8]),
    ) -> bool {
        let mut chunks = self.buffers.chunks_mut(Host::MAX_DATAGRAM);
        let mut buffers: [_; BATCH_SIZE] =
            std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        let read = match &self.state {
            Some(state) => {
                self.socket.try_io(|| state.recv((&self.socket).into(), &mut buffers, &mut metas))
            }
            None => self.socket.recv_from(&mut buffers[0]).map(|(len, from)| {
                (metas[0].addr, metas[0].len, metas[0].stride) = (from, len, len);
                1
            }),
        };
        let count = match read {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            // Windows reports a client's closed port, and an oversize datagram, as errors.
            Err(_) => {
                stats.skipped += 1;
                return true;
            }
        };
        for (meta, buffer) in metas.iter().zip(&buffers).take(count) {
            // Some systems join datagrams from one sender.
            for datagram in buffer[..meta.len.min(buffer.len())].chunks(meta.stride.max(1)) {
                stats.received += 1;
                on_datagram(meta.addr, meta.dst_ip.filter(|_| self.is_wildcard), datagram);
            }
        }
        count == BATCH_SIZE || self.state.is_none()
    }

    /// One system call. What fails is lost like any other datagram; ENet repeats the reliable ones.
    fn send(&self, transmit: &Transmit, stats: &mut SocketStats) {
        let segments = transmit.bytes.len().div_ceil(transmit.segment_size) as u64;
        let transmit = quinn_udp::Transmit {
            destination: transmit.to,
            ecn: None,
            contents: transmit.bytes,
            segment_size: (segments > 1).then_some(transmit.segment_size),
            src_ip: transmit.from,
        };
        let sent = match &self.state {
            Some(state) => state.try_send((&self.socket).into(), &transmit),
            None => self.socket.send_to(transmit.contents, transmit.destination).map(drop),
        };
        match sent {
            Ok(()) => stats.sent += segments,
            Err(_) => stats.send_failures += segments,
        }
    }
}
