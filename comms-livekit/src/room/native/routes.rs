//! The ways in which one WebRTC connection's datagrams can reach the server.
//!
//! UDP is tried first. For each address that the server names, the routing table says which local
//! address reaches it, and that becomes a host candidate. Behind a NAT the server learns our outer
//! address from our connectivity checks, so no STUN server is needed or contacted. While ICE has no
//! path, [`tunnel`]s are added beside UDP: first TCP to the server, and then its TURN servers.

mod network;
mod tunnel;
mod turn;

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use str0m::Candidate;
use str0m::net::{Protocol, TcpType, Transmit};
use tokio::io::ReadBuf;
use tokio::net::UdpSocket;

pub(super) use self::network::Network;
use self::tunnel::{Tunnel, TunnelEvent};

pub(super) const MAX_DATAGRAM_BYTES: usize = 2048;
/// For each of UDP and TCP.
const MAX_SERVER_ADDRESSES: usize = 16;
/// How long a stage has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(750);
/// A datagram that starts with a smaller byte is STUN (RFC 7983), which ICE sends on every route.
const FIRST_DTLS_BYTE: u8 = 20;

/// What ICE must be told.
pub(super) enum RouteChange {
    Local(Candidate),
    Remote(Candidate),
    Closed { candidate: Candidate, was_in_use: bool },
}

/// The two ends of a datagram, as ICE knows them.
pub(super) struct Path {
    pub(super) protocol: Protocol,
    pub(super) local: SocketAddr,
    pub(super) remote: SocketAddr,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    /// Addresses wait for the server's description.
    Waiting,
    Udp,
    Tcp,
    Turn,
}

pub(super) struct Routes {
    network: Network,
    stage: Stage,
    next_stage: Option<Instant>,
    remotes: Vec<Remote>,
    sockets: Vec<(Candidate, UdpSocket)>,
    tunnels: Vec<Tunnel>,
    /// The local end of the route that ICE has chosen.
    in_use: Option<(Protocol, SocketAddr)>,
    /// Whether a tunnel was in use before ICE restarted. UDP then gets no head start.
    needed_tunnel: bool,
    datagrams: VecDeque<Transmit>,
    changes: VecDeque<RouteChange>,
}

struct Remote {
    candidate: Candidate,
    is_tried: bool,
}

impl Routes {
    pub(super) fn new(network: Network) -> Self {
        Self {
            network,
            stage: Stage::Waiting,
            next_stage: None,
            remotes: Vec::new(),
            sockets: Vec::new(),
            tunnels: Vec::new(),
            in_use: None,
            needed_tunnel: false,
            datagrams: VecDeque::new(),
            changes: VecDeque::new(),
        }
    }

    pub(super) fn set_network(&mut self, network: Network) {
        self.network = network;
    }

    /// Closes every route for an ICE restart, and returns their candidates.
    pub(super) fn reset(&mut self) -> Vec<Candidate> {
        let old = std::mem::replace(self, Self::new(self.network.clone()));
        self.needed_tunnel = old.in_use.is_some_and(|end| old.socket(end).is_none());
        let tunnels = old.tunnels.into_iter().filter_map(|tunnel| tunnel.candidate);
        tunnels.chain(old.sockets.into_iter().map(|(candidate, _)| candidate)).collect()
    }

    /// The server's description is in force.
    pub(super) fn start(&mut self, now: Instant) {
        if self.stage == Stage::Waiting {
            let is_hurried = self.needed_tunnel || self.network.is_relay_only();
            self.enter(now, if is_hurried { Stage::Turn } else { Stage::Udp });
        }
    }

    pub(super) fn add_remote(&mut self, line: &str) {
        let Ok(candidate) = Candidate::from_sdp_string(line) else { return };
        let is_dialable = match candidate.proto() {
            Protocol::Udp => true,
            Protocol::Tcp => candidate.tcptype() == Some(TcpType::Passive),
            _ => false,
        };
        let mut alike = self.remotes().filter(|known| known.proto() == candidate.proto());
        if is_dialable
            && self.network.allows(candidate.addr())
            && alike.clone().count() < MAX_SERVER_ADDRESSES
            && alike.all(|known| known.addr() != candidate.addr())
        {
            drop(alike);
            self.remotes.push(Remote { candidate, is_tried: false });
            self.try_remotes();
        }
    }

    pub(super) fn remotes(&self) -> impl Iterator<Item = &Candidate> + Clone {
        self.remotes.iter().map(|remote| &remote.candidate)
    }

    pub(super) fn is_server(&self, address: SocketAddr) -> bool {
        self.remotes().any(|known| known.addr() == address)
    }

    pub(super) fn handle_connected(&mut self) {
        self.next_stage = None;
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        if self.next_stage.is_some_and(|due| now >= due) {
            self.enter(now, if self.stage == Stage::Udp { Stage::Tcp } else { Stage::Turn });
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.next_stage
    }

    pub(super) fn poll_change(&mut self) -> Option<RouteChange> {
        self.changes.pop_front()
    }

    /// Receives one datagram into `buffer`. `None` says that a route changed instead.
    pub(super) fn poll_receive<'a>(
        &mut self,
        context: &mut Context<'_>,
        buffer: &'a mut [u8; MAX_DATAGRAM_BYTES],
    ) -> Poll<Option<(Path, &'a [u8])>> {
        let path = |local: &Candidate, remote| Path {
            protocol: local.proto(),
            local: local.addr(),
            remote,
        };
        for (index, tunnel) in self.tunnels.iter_mut().enumerate() {
            let Poll::Ready(event) = tunnel.poll_event(context) else { continue };
            match (event, &tunnel.candidate) {
                (Some(TunnelEvent::Datagram(remote, datagram)), Some(local)) => {
                    if let Some(filled) = buffer.get_mut(..datagram.len()) {
                        filled.copy_from_slice(&datagram);
                        return Poll::Ready(Some((path(local, remote), filled)));
                    }
                }
                (Some(TunnelEvent::Open(candidate)), None) => {
                    tunnel.candidate = Some(candidate.clone());
                    self.changes.push_back(RouteChange::Local(candidate));
                }
                (Some(_), _) => {}
                (None, _) => {
                    if let Some(candidate) = self.tunnels.remove(index).candidate {
                        let was_in_use = self.in_use == Some(end_of(&candidate));
                        self.changes.push_back(RouteChange::Closed { candidate, was_in_use });
                    }
                }
            }
            return Poll::Ready(None);
        }
        for (local, socket) in &self.sockets {
            let mut read = ReadBuf::new(buffer);
            match socket.poll_recv_from(context, &mut read) {
                Poll::Ready(Ok(remote)) => {
                    let length = read.filled().len();
                    return Poll::Ready(Some((path(local, remote), &buffer[..length])));
                }
                // Some systems report an earlier datagram's ICMP error here. ICE is the judge.
                Poll::Ready(Err(_)) => context.waker().wake_by_ref(),
                Poll::Pending => {}
            }
        }
        Poll::Pending
    }

    pub(super) fn send(&mut self, transmit: Transmit) {
        let end = (transmit.proto, transmit.source);
        let is_end = |tunnel: &&Tunnel| tunnel.candidate.as_ref().map(end_of) == Some(end);
        let is_payload = transmit.contents.first().is_some_and(|&byte| byte >= FIRST_DTLS_BYTE);
        if let Some(tunnel) = self.tunnels.iter().find(is_end) {
            tunnel.send(transmit.destination, transmit.contents.into());
        } else if self.socket(end).is_some() {
            self.datagrams.push_back(transmit);
        } else {
            return;
        }
        if is_payload {
            self.in_use = Some(end);
        }
    }

    pub(super) async fn transmit(&mut self) {
        while let Some(datagram) = self.datagrams.pop_front() {
            if let Some(socket) = self.socket((datagram.proto, datagram.source)) {
                // ICE tries pairs that have no route. To it, a failed send is a lost datagram.
                _ = socket.send_to(&datagram.contents, datagram.destination).await;
            }
        }
    }

    fn socket(&self, end: (Protocol, SocketAddr)) -> Option<&UdpSocket> {
        self.sockets.iter().find(|(local, _)| end_of(local) == end).map(|(_, socket)| socket)
    }

    fn enter(&mut self, now: Instant, stage: Stage) {
        self.stage = stage;
        self.next_stage = (stage < Stage::Turn).then_some(now + HEAD_START);
        self.try_remotes();
        if stage == Stage::Turn {
            let open = |server| turn::open(self.network.clone(), server);
            self.tunnels.extend(self.network.turn_servers().cloned().map(open));
        }
    }

    fn try_remotes(&mut self) {
        for index in 0..self.remotes.len() {
            let Remote { candidate, is_tried } = &mut self.remotes[index];
            let is_udp = candidate.proto() == Protocol::Udp;
            let stage = if is_udp { Stage::Udp } else { Stage::Tcp };
            if self.stage < stage || std::mem::replace(is_tried, true) {
                continue;
            }
            let (candidate, address) = (candidate.clone(), candidate.addr());
            if self.network.is_relay_only() {
            } else if !is_udp {
                self.tunnels.push(tunnel::open_tcp(address));
            } else if let Err(error) = self.listen_towards(address) {
                tracing::debug!("no route to {address}: {error}");
            }
            // A relay may reach what we cannot.
            self.changes.push_back(RouteChange::Remote(candidate));
        }
    }

    fn listen_towards(&mut self, remote: SocketAddr) -> io::Result<()> {
        let ip = source_address(remote)?;
        if self.sockets.iter().any(|(local, _)| local.addr().ip() == ip) {
            return Ok(());
        }
        let socket = std::net::UdpSocket::bind((ip, 0))?;
        socket.set_nonblocking(true)?;
        let candidate =
            Candidate::host(socket.local_addr()?, Protocol::Udp).map_err(io::Error::other)?;
        self.sockets.push((candidate.clone(), UdpSocket::from_std(socket)?));
        self.changes.push_back(RouteChange::Local(candidate));
        Ok(())
    }
}

fn end_of(local: &Candidate) -> (Protocol, SocketAddr) {
    (local.proto(), local.addr())
}

/// The local address that the system would send from. Connecting a UDP socket sends nothing.
fn source_address(remote: SocketAddr) -> io::Result<IpAddr> {
    Ok(connect_udp(remote)?.local_addr()?.ip())
}

fn connect_udp(remote: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let any: IpAddr =
        if remote.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = std::net::UdpSocket::bind((any, 0))?;
    socket.connect(remote)?;
    Ok(socket)
}
