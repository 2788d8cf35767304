//! A tunnel through a TURN server (RFC 8656), reached over UDP, TCP or TLS.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use str0m::Candidate;
use str0m::net::Protocol;
use tokio::io::AsyncWriteExt;
use tokio::net::UdpSocket;
use tokio::time::Instant;
use turn_client_proto::api::{
    Transmit, TurnClientApi, TurnConfig, TurnEvent, TurnPollRet, TurnRecvRet,
};
use turn_client_proto::client::TurnClient;
use turn_client_proto::tcp::TurnClientTcp;
use turn_client_proto::types::{self, TransportType, TurnCredentials};
use turn_client_proto::udp::TurnClientUdp;

use super::network::{Network, Transport, TurnServer};
use super::tunnel::{Tunnel, TunnelEnd, TunnelEvent, read_frame};
use super::{MAX_DATAGRAM_BYTES, MAX_SERVER_ADDRESSES, connect_udp};
use crate::net::Duplex;

const STUN_HEADER_BYTES: usize = 20;
/// The client is asked for its deadline at least this often, and at most every millisecond.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub(super) fn open(network: Network, server: TurnServer) -> Tunnel {
    let name = server.target.blame(format_args!("TURN over {:?}", server.transport));
    Tunnel::spawn(
        name,
        |end| async move { Relay::connect(&network, &server).await?.run(end).await },
    )
}

enum Link {
    Udp(UdpSocket),
    Stream(Box<dyn Duplex>, BytesMut),
}

struct Relay {
    link: Link,
    client: TurnClient,
    started: Instant,
    /// The addresses that we have asked to be let through.
    permitted: BTreeSet<IpAddr>,
}

impl Relay {
    async fn connect(network: &Network, server: &TurnServer) -> io::Result<Self> {
        let mut addresses = server.target.resolve().await.map_err(io::Error::other)?;
        addresses.retain(|&address| network.allows(address));
        let config =
            TurnConfig::new(TurnCredentials::new(&server.username, server.password.expose()));
        let (link, client) = if server.transport == Transport::Udp {
            // A datagram cannot try both families, and IPv4 is the one that is rarely a dead end.
            addresses.sort_by_key(SocketAddr::is_ipv6);
            let socket = addresses.into_iter().find_map(|address| connect_udp(address).ok());
            let socket = socket.ok_or(io::ErrorKind::HostUnreachable)?;
            socket.set_nonblocking(true)?;
            let client = TurnClientUdp::allocate(socket.local_addr()?, socket.peer_addr()?, config);
            (Link::Udp(UdpSocket::from_std(socket)?), client.into())
        } else {
            let dialing = network.dialer().dial_among(&server.target, addresses);
            let (stream, remote) = dialing.await.map_err(io::Error::other)?;
            // The client only uses our own address to tell connections apart.
            let client = TurnClientTcp::allocate((Ipv4Addr::UNSPECIFIED, 0).into(), remote, config);
            (Link::Stream(stream, BytesMut::new()), client.into())
        };
        Ok(Self { link, client, started: Instant::now(), permitted: BTreeSet::new() })
    }

    async fn run(mut self, mut end: TunnelEnd) -> io::Result<()> {
        loop {
            let pause = self.advance(&end).await?;
            tokio::select! {
                message = self.link.receive() => {
                    if let Some(datagram) = self.handle_message(message?) {
                        end.report(datagram).await;
                    }
                }
                outgoing = end.outgoing.recv() => match outgoing {
                    Some((to, datagram)) => self.relay(to, datagram).await?,
                    None => {
                        _ = self.client.delete(self.now());
                        return self.advance(&end).await.map(drop);
                    }
                },
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Runs the client's timers and sends its requests. Returns how long it can sleep.
    async fn advance(&mut self, end: &TunnelEnd) -> io::Result<Duration> {
        let now = self.now();
        let mut state = self.client.poll(now);
        while let Some(request) = self.client.poll_transmit(now) {
            self.link.send(&request.data).await?;
            state = self.client.poll(now);
        }
        while let Some(event) = self.client.poll_event() {
            match event {
                TurnEvent::AllocationCreated(_, address) => {
                    let candidate = Candidate::relayed(address, address, Protocol::Udp);
                    end.report(TunnelEvent::Open(candidate.map_err(io::Error::other)?)).await;
                }
                TurnEvent::AllocationCreateFailed(_) => {
                    return Err(io::Error::other("the server gave no allocation"));
                }
                _ => {}
            }
        }
        let TurnPollRet::WaitUntil(deadline) = state else {
            return Err(io::Error::other("the allocation has ended"));
        };
        Ok(deadline.saturating_duration_since(now).clamp(Duration::from_millis(1), LONGEST_SLEEP))
    }

    fn handle_message(&mut self, message: Bytes) -> Option<TunnelEvent> {
        // We bind no channel, so all that a server may send is STUN, whose first bits are zero.
        message.first().filter(|&&byte| byte < 0x40)?;
        let (now, client) = (self.now(), &mut self.client);
        let received =
            Transmit::new(message, client.transport(), client.remote_addr(), client.local_addr());
        let TurnRecvRet::PeerData(data) = client.recv(received, now) else { return None };
        Some(TunnelEvent::Datagram(data.peer, Bytes::copy_from_slice(data.data())))
    }

    /// The first datagrams to an address are lost while it is being permitted. ICE repeats them.
    async fn relay(&mut self, to: SocketAddr, datagram: Vec<u8>) -> io::Result<()> {
        let now = self.now();
        if self.permitted.len() < MAX_SERVER_ADDRESSES && self.permitted.insert(to.ip()) {
            _ = self.client.create_permission(TransportType::Udp, to.ip(), now);
        }
        match self.client.send_to(TransportType::Udp, to, datagram, now) {
            Ok(Some(wrapped)) => self.link.send(&wrapped.build().data).await,
            Ok(None) | Err(_) => Ok(()),
        }
    }

    fn now(&self) -> types::Instant {
        types::Instant::ZERO + self.started.elapsed()
    }
}

impl Link {
    /// The next message. Cancelling it loses nothing.
    async fn receive(&mut self) -> io::Result<Bytes> {
        match self {
            Self::Udp(socket) => {
                let mut datagram = Vec::with_capacity(MAX_DATAGRAM_BYTES);
                socket.recv_buf(&mut datagram).await?;
                Ok(datagram.into())
            }
            Self::Stream(stream, buffer) => {
                let length = |head: &[u8]| {
                    let [_, _, high, low] = *head.first_chunk()?;
                    Some(STUN_HEADER_BYTES + usize::from(u16::from_be_bytes([high, low])))
                };
                read_frame(stream, buffer, length).await
            }
        }
    }

    async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        match self {
            Self::Udp(socket) => socket.send(message).await.map(drop),
            Self::Stream(stream, _) => {
                stream.write_all(message).await?;
                stream.flush().await
            }
        }
    }
}
