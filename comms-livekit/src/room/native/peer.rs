//! One WebRTC connection to the server, with its two data channels and its UDP sockets.
//!
//! There is no gathering. For each address that the server names, the routing table says which
//! local address reaches it, and that becomes a host candidate. Behind a NAT the server learns our
//! outer address from our connectivity checks, so no STUN server is needed or contacted.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use pulse_core::link::Delivery;
use str0m::change::{SdpAnswer, SdpOffer, SdpPendingOffer};
use str0m::channel::{ChannelConfig, ChannelId, Reliability};
use str0m::net::{Protocol, Receive, Transmit};
use str0m::{Candidate, Event, IceConnectionState, Input, Output, Rtc, RtcError};
use tokio::io::ReadBuf;
use tokio::net::UdpSocket;

use crate::room::{End, MAX_PACKET_BYTES};

const RELIABLE: &str = "_reliable";
const LOSSY: &str = "_lossy";
const MAX_SERVER_ADDRESSES: usize = 16;
/// A channel takes no more while this much is unacknowledged. Lossy data gets little, since what
/// waits behind congestion is stale when it arrives.
const RELIABLE_BUFFER_BYTES: usize = 128 << 10;
const LOSSY_BUFFER_BYTES: usize = 16 << 10;

/// What the connection has for the session.
pub(super) enum PeerOutput {
    Data(Delivery, Vec<u8>),
    /// One of our addresses, to be sent to the server.
    Candidate(String),
}

pub(super) struct Peer {
    rtc: Rtc,
    pending_offer: Option<SdpPendingOffer>,
    /// Whether the server is on this machine. A remote one has no business naming loopback.
    server_is_local: bool,
    server_addresses: Vec<Candidate>,
    /// How many of those ICE has. They wait for the server's description.
    addresses_in_use: Option<usize>,
    sockets: Vec<(SocketAddr, UdpSocket)>,
    reliable: Option<ChannelId>,
    lossy: Option<ChannelId>,
    transmits: VecDeque<Transmit>,
    outputs: VecDeque<PeerOutput>,
    deadline: Instant,
}

impl Peer {
    pub(super) fn new(now: Instant, server: SocketAddr) -> Self {
        let rtc = Rtc::builder()
            .set_crypto_provider(Arc::new(str0m::crypto::from_feature_flags()))
            .clear_codecs()
            .set_sctp_max_buffered_amount(
                RELIABLE_BUFFER_BYTES + LOSSY_BUFFER_BYTES + 2 * MAX_PACKET_BYTES,
            )
            .build(now);
        Self {
            rtc,
            pending_offer: None,
            server_is_local: server.ip().to_canonical().is_loopback(),
            server_addresses: Vec::new(),
            addresses_in_use: None,
            sockets: Vec::new(),
            reliable: None,
            lossy: None,
            transmits: VecDeque::new(),
            outputs: VecDeque::new(),
            deadline: now,
        }
    }

    pub(super) fn offer(&mut self) -> Result<String, End> {
        let mut changes = self.rtc.sdp_api();
        changes.add_channel(RELIABLE.into());
        changes.add_channel_with_config(ChannelConfig {
            label: LOSSY.into(),
            ordered: false,
            reliability: Reliability::MaxRetransmits { retransmits: 0 },
            ..ChannelConfig::default()
        });
        let (offer, pending) = changes.apply().expect("two channels were added");
        self.pending_offer = Some(pending);
        self.drain()?;
        Ok(offer.to_sdp_string())
    }

    pub(super) fn handle_answer(&mut self, sdp: &str) -> Result<(), End> {
        let Some(pending) = self.pending_offer.take() else { return Ok(()) };
        let answer = SdpAnswer::from_sdp_string(&self.take_candidates(sdp)).map_err(bad_sdp)?;
        self.rtc.sdp_api().accept_answer(pending, answer).map_err(bad_sdp)?;
        self.start_ice()
    }

    /// Returns our answer.
    pub(super) fn handle_offer(&mut self, sdp: &str) -> Result<String, End> {
        let offer = SdpOffer::from_sdp_string(&self.take_candidates(sdp)).map_err(bad_sdp)?;
        let answer = self.rtc.sdp_api().accept_offer(offer).map_err(bad_sdp)?;
        self.start_ice()?;
        Ok(answer.to_sdp_string())
    }

    pub(super) fn handle_candidate(&mut self, line: &str) -> Result<(), End> {
        self.note_address(line);
        self.use_new_addresses()
    }

    pub(super) fn handle_datagram(
        &mut self,
        now: Instant,
        (source, destination): (SocketAddr, SocketAddr),
        datagram: &[u8],
    ) -> Result<(), End> {
        // Anyone can write to a UDP port. What is not part of this connection is ignored.
        let Ok(receive) = Receive::new(Protocol::Udp, source, destination, datagram) else {
            return Ok(());
        };
        let input = Input::Receive(now, receive);
        // The server's DTLS hello can beat our own ICE check, and a retry would cost a second.
        let is_server = || self.server_addresses.iter().any(|known| known.addr() == source);
        if is_server() || self.rtc.accepts(&input) {
            self.rtc.handle_input(input)?;
        }
        self.drain()
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) -> Result<(), End> {
        if now >= self.deadline {
            self.rtc.handle_input(Input::Timeout(now))?;
            self.drain()?;
        }
        Ok(())
    }

    /// Says whether the channel had room for the packet.
    pub(super) fn write(&mut self, delivery: Delivery, packet: &[u8]) -> Result<bool, End> {
        let (id, limit) = match delivery {
            Delivery::Reliable => (self.reliable, RELIABLE_BUFFER_BYTES),
            Delivery::Unreliable => (self.lossy, LOSSY_BUFFER_BYTES),
        };
        let Some(mut channel) = id.and_then(|id| self.rtc.channel(id)) else { return Ok(false) };
        let written = channel.buffered_amount() < limit && channel.write(true, packet)?;
        self.drain()?;
        Ok(written)
    }

    pub(super) fn is_open(&self) -> bool {
        self.reliable.is_some() && self.lossy.is_some()
    }

    /// Whether the server has acknowledged all reliable data.
    pub(super) fn is_flushed(&mut self) -> bool {
        let channel = self.reliable.and_then(|id| self.rtc.channel(id));
        channel.is_none_or(|mut channel| channel.buffered_amount() == 0)
    }

    pub(super) fn poll_timeout(&self) -> Instant {
        self.deadline
    }

    pub(super) fn poll_output(&mut self) -> Option<PeerOutput> {
        self.outputs.pop_front()
    }

    /// Receives one datagram into `buffer`, and gives its source and destination.
    pub(super) fn poll_receive(
        &self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<(SocketAddr, SocketAddr)> {
        for (local, socket) in &self.sockets {
            match socket.poll_recv_from(context, buffer) {
                Poll::Ready(Ok(source)) => return Poll::Ready((source, *local)),
                // Some systems report an earlier datagram's ICMP error here. ICE is the judge.
                Poll::Ready(Err(_)) => context.waker().wake_by_ref(),
                Poll::Pending => {}
            }
        }
        Poll::Pending
    }

    pub(super) async fn transmit(&mut self) {
        while let Some(Transmit { source, destination, contents, .. }) = self.transmits.pop_front()
        {
            if let Some((_, socket)) = self.sockets.iter().find(|(local, _)| *local == source) {
                // ICE tries pairs that have no route. To it, a failed send is a lost datagram.
                _ = socket.send_to(&contents, destination).await;
            }
        }
    }

    /// Moves a description's candidates to where trickled ones go, so that one rule covers both.
    fn take_candidates(&mut self, sdp: &str) -> String {
        let (candidates, rest): (Vec<_>, Vec<_>) =
            sdp.split_inclusive('\n').partition(|line| line.starts_with("a=candidate:"));
        candidates.iter().for_each(|line| self.note_address(line["a=".len()..].trim_end()));
        rest.concat()
    }

    fn note_address(&mut self, line: &str) {
        let Ok(candidate) = Candidate::from_sdp_string(line) else { return };
        if is_usable(&candidate, self.server_is_local)
            && self.server_addresses.len() < MAX_SERVER_ADDRESSES
            && self.server_addresses.iter().all(|known| known.addr() != candidate.addr())
        {
            self.server_addresses.push(candidate);
        }
    }

    fn start_ice(&mut self) -> Result<(), End> {
        self.addresses_in_use.get_or_insert(0);
        self.drain()?;
        self.use_new_addresses()
    }

    fn use_new_addresses(&mut self) -> Result<(), End> {
        let Some(in_use) = self.addresses_in_use else { return Ok(()) };
        self.addresses_in_use = Some(self.server_addresses.len());
        for index in in_use..self.server_addresses.len() {
            let remote = self.server_addresses[index].clone();
            match self.listen_towards(remote.addr()) {
                Ok(()) => {
                    self.drain()?;
                    self.rtc.add_remote_candidate(remote);
                    self.drain()?;
                }
                Err(error) => tracing::debug!("no route to {}: {error}", remote.addr()),
            }
        }
        Ok(())
    }

    fn listen_towards(&mut self, remote: SocketAddr) -> io::Result<()> {
        let ip = source_address(remote)?;
        if self.sockets.iter().any(|(local, _)| local.ip() == ip) {
            return Ok(());
        }
        let socket = std::net::UdpSocket::bind((ip, 0))?;
        socket.set_nonblocking(true)?;
        let local = socket.local_addr()?;
        let candidate = Candidate::host(local, Protocol::Udp).map_err(io::Error::other)?;
        self.sockets.push((local, UdpSocket::from_std(socket)?));
        let added = self.rtc.add_local_candidate(candidate);
        self.outputs.extend(added.map(|added| PeerOutput::Candidate(added.to_sdp_string())));
        Ok(())
    }

    /// str0m wants this after every change.
    fn drain(&mut self) -> Result<(), End> {
        loop {
            match self.rtc.poll_output()? {
                Output::Transmit(transmit) => self.transmits.push_back(transmit),
                Output::Event(event) => self.handle_event(event)?,
                Output::Timeout(deadline) => {
                    self.deadline = deadline;
                    return Ok(());
                }
            }
        }
    }

    fn handle_event(&mut self, event: Event) -> Result<(), End> {
        let delivery_on = |id| match Some(id) {
            id if id == self.reliable => Some(Delivery::Reliable),
            id if id == self.lossy => Some(Delivery::Unreliable),
            _ => None,
        };
        match event {
            Event::ChannelOpen(id, label) if label == RELIABLE => {
                _ = self.reliable.get_or_insert(id)
            }
            Event::ChannelOpen(id, label) if label == LOSSY => _ = self.lossy.get_or_insert(id),
            Event::ChannelData(message) => {
                let delivery = delivery_on(message.id);
                self.outputs.extend(delivery.map(|how| PeerOutput::Data(how, message.data)));
            }
            Event::ChannelClose(id) if delivery_on(id).is_some() => {
                return Err(End::Lost("the server closed a data channel".into()));
            }
            Event::Closed => return Err(End::Lost("the server closed the data connection".into())),
            // Before that, more addresses may be on their way.
            Event::IceConnectionStateChange(IceConnectionState::Disconnected) if self.is_open() => {
                return Err(End::Lost("the server stopped answering over UDP".into()));
            }
            _ => {}
        }
        Ok(())
    }
}

fn is_usable(candidate: &Candidate, server_is_local: bool) -> bool {
    let ip = candidate.addr().ip().to_canonical();
    candidate.proto() == Protocol::Udp
        && !ip.is_unspecified()
        && !ip.is_multicast()
        && (server_is_local || !ip.is_loopback())
}

/// The local address that the system would send from. Connecting a UDP socket sends nothing.
fn source_address(remote: SocketAddr) -> io::Result<IpAddr> {
    let any: IpAddr =
        if remote.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let probe = std::net::UdpSocket::bind((any, 0))?;
    probe.connect(remote)?;
    Ok(probe.local_addr()?.ip())
}

/// The parser's error would quote the description, which holds the ICE password.
fn bad_sdp<E>(_: E) -> End {
    End::Lost("the server sent a session description that cannot be used".into())
}

impl From<RtcError> for End {
    fn from(error: RtcError) -> Self {
        Self::Lost(format!("WebRTC failed: {error}"))
    }
}
