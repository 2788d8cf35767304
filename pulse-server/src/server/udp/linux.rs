//! Linux: a socket for each thread through `SO_REUSEPORT`, and `sendmmsg`.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;

use nix::libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo};
use nix::sys::socket::sockopt::{IpRecvTos, ReusePort, UdpGroSegment};
use nix::sys::socket::{
    ControlMessage, MsgFlags, MultiHeaders, SockaddrStorage, sendmmsg, setsockopt,
};
use pulse_enet::host::Transmit;

use super::{Alarm, Endpoint, open};
use crate::metrics::SocketStats;

/// The most datagrams in one `sendmmsg`.
const BATCH: usize = 64;

/// A socket for each alarm, all on one port, and their address.
pub(in crate::server) fn bind(
    mut address: SocketAddr,
    alarms: &[Alarm],
) -> io::Result<(Vec<Endpoint>, SocketAddr)> {
    let mut endpoints = Vec::new();
    for alarm in alarms {
        // The first offers to share only once it is bound, so that a port in use is an error.
        let socket = open(address)?;
        setsockopt(&socket, ReusePort, &!endpoints.is_empty())?;
        socket.bind(&address.into())?;
        setsockopt(&socket, ReusePort, &(alarms.len() > 1))?;
        let socket = UdpSocket::from(socket);
        address = socket.local_addr()?;
        let mut endpoint = Endpoint::new(socket)?;
        // Joined datagrams would not fit the buffers. A kernel that refuses this joins none.
        let _ = setsockopt(&endpoint.socket, UdpGroSegment, &false);
        let _ = setsockopt(&endpoint.socket, IpRecvTos, &false);
        endpoint.wake_on_input(alarm)?;
        endpoints.push(endpoint);
    }
    Ok((endpoints, address))
}

/// A socket in use, on its thread.
pub(in crate::server) struct Batches {
    endpoint: Endpoint,
    /// With room for no source address, for an IPv4 one and for an IPv6 one.
    headers: [MultiHeaders<SockaddrStorage>; 3],
    receivers: Vec<Option<SockaddrStorage>>,
}

impl Batches {
    pub(in crate::server) fn new(endpoint: Endpoint) -> Self {
        let spaces =
            [None, Some(nix::cmsg_space!(in_pktinfo)), Some(nix::cmsg_space!(in6_pktinfo))];
        let headers = spaces.map(|space| MultiHeaders::preallocate(BATCH, space));
        Self { endpoint, headers, receivers: Vec::with_capacity(BATCH) }
    }

    pub(in crate::server) fn max_segments(&self) -> usize {
        self.endpoint.max_segments()
    }

    /// Reads one batch. True if more may be waiting.
    pub(in crate::server) fn receive(
        &mut self,
        stats: &mut SocketStats,
        on_datagram: impl FnMut(SocketAddr, Option<IpAddr>, &[u8]),
    ) -> bool {
        self.endpoint.receive(stats, on_datagram)
    }

    /// Sends in order. Joined datagrams take a call of their own, in which they cross the network
    /// stack as one; the others share calls.
    pub(in crate::server) fn send<'a>(
        &mut self,
        transmits: impl Iterator<Item = Transmit<'a>>,
        stats: &mut SocketStats,
    ) {
        let (mut datagrams, mut from) = ([[IoSlice::new(&[])]; BATCH], None);
        for transmit in transmits {
            let is_joined = transmit.bytes.len() > transmit.segment_size;
            if is_joined || transmit.from != from || self.receivers.len() == BATCH {
                self.send_batch(&datagrams, from, stats);
            }
            if is_joined {
                self.endpoint.send(&transmit, stats);
            } else {
                (datagrams[self.receivers.len()], from) =
                    ([IoSlice::new(transmit.bytes)], transmit.from);
                self.receivers.push(Some(transmit.to.into()));
            }
        }
        self.send_batch(&datagrams, from, stats);
    }

    /// Sends a datagram to each of the receivers, and forgets them.
    fn send_batch(
        &mut self,
        datagrams: &[[IoSlice; 1]],
        from: Option<IpAddr>,
        stats: &mut SocketStats,
    ) {
        let (v4, v6);
        let (headers, source) = match from {
            None => (&mut self.headers[0], None),
            Some(IpAddr::V4(ip)) => {
                let ipi_spec_dst = in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
                v4 = in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr: in_addr { s_addr: 0 } };
                (&mut self.headers[1], Some(ControlMessage::Ipv4PacketInfo(&v4)))
            }
            Some(IpAddr::V6(ip)) => {
                v6 = in6_pktinfo { ipi6_ifindex: 0, ipi6_addr: in6_addr { s6_addr: ip.octets() } };
                (&mut self.headers[2], Some(ControlMessage::Ipv6PacketInfo(&v6)))
            }
        };
        let (socket, mut done) = (self.endpoint.socket.as_raw_fd(), 0);
        while done < self.receivers.len() {
            let (datagrams, receivers) = (&datagrams[done..], &self.receivers[done..]);
            let flags = MsgFlags::empty();
            let sent = sendmmsg(socket, headers, datagrams, receivers, source.as_slice(), flags)
                .map_or(0, Iterator::count);
            // A call stops at the first datagram that fails, which is then given up.
            stats.sent += sent as u64;
            stats.send_failures += u64::from(sent == 0);
            done += sent.max(1);
        }
        self.receivers.clear();
    }
}
