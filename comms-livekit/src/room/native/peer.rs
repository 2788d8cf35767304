//! One WebRTC connection to the server, with its two data channels and its audio.

mod audio;
mod descriptions;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use pulse_core::link::Delivery;
use str0m::change::SdpPendingOffer;
use str0m::channel::ChannelId;
use str0m::config::DtlsCert;
use str0m::media::Mid;
use str0m::net::Receive;
use str0m::rtp::Extension;
use str0m::{Event, IceConnectionState, IceCreds, Input, Output, Rtc, RtcError};

pub(super) use self::audio::AudioPacket;
use self::audio::Sender;
use super::routes::{MAX_DATAGRAM_BYTES, Network, RouteChange, Routes};
use crate::media::OutgoingFrame;
use crate::room::MAX_PACKET_BYTES;
use crate::room::signalling::io::Fault;

const RELIABLE: &str = "_reliable";
const LOSSY: &str = "_lossy";
/// A channel takes no more while this much is unacknowledged. Lossy data gets little, since what
/// waits behind congestion is stale when it arrives.
const RELIABLE_BUFFER_BYTES: usize = 128 << 10;
const LOSSY_BUFFER_BYTES: usize = 16 << 10;

/// What the connection has for the room.
pub(super) enum PeerOutput {
    Data(Delivery, Vec<u8>),
    Audio(AudioPacket),
    /// One of our addresses, to be sent to the server.
    Candidate(String),
    Fault(Fault),
}

pub(super) struct Peer {
    rtc: Rtc,
    routes: Routes,
    /// These two outlive `rtc` in a migration. The credentials are those of our last ICE restart.
    certificate: Option<DtlsCert>,
    credentials: Option<IceCreds>,
    pending_offer: Option<SdpPendingOffer>,
    has_offered: bool,
    restarts: u32,
    channels: Channels,
    sender: Option<Sender>,
    receive_sections: Vec<Mid>,
    /// The streams that the server's latest description declares.
    ssrcs: Vec<u32>,
    has_path: bool,
    /// When an ICE restart must have found a path.
    path_due: Option<Instant>,
    is_closed: bool,
    outputs: VecDeque<PeerOutput>,
    created: Instant,
    deadline: Instant,
}

#[derive(Default)]
struct Channels {
    reliable: Option<ChannelId>,
    lossy: Option<ChannelId>,
}

impl Peer {
    pub(super) fn new(now: Instant, network: Network) -> Self {
        let certificate = str0m::crypto::from_feature_flags().dtls_provider.generate_certificate();
        Self {
            rtc: new_rtc(now, certificate.clone(), None),
            routes: Routes::new(network),
            certificate,
            credentials: None,
            pending_offer: None,
            has_offered: false,
            restarts: 0,
            channels: Channels::default(),
            sender: None,
            receive_sections: Vec::new(),
            ssrcs: Vec::new(),
            has_path: false,
            path_due: None,
            is_closed: false,
            outputs: VecDeque::new(),
            created: now,
            deadline: now,
        }
    }

    pub(super) fn set_network(&mut self, network: Network) {
        self.routes.set_network(network);
    }

    pub(super) fn handle_candidate(&mut self, line: &str) {
        self.routes.add_remote(line);
        self.drain();
    }

    /// Takes one datagram or change of route from the network.
    pub(super) fn poll_receive(&mut self, context: &mut Context<'_>, now: Instant) -> Poll<()> {
        let mut buffer = [0; MAX_DATAGRAM_BYTES];
        if let Some((path, datagram)) = ready!(self.routes.poll_receive(context, &mut buffer))
            // Anyone can write to a UDP port. What is not part of this connection is ignored.
            && let Ok(receive) = Receive::new(path.protocol, path.remote, path.local, datagram)
        {
            let input = Input::Receive(now, receive);
            // The server's DTLS hello can beat our own ICE check, and a retry would cost a second.
            if self.routes.is_server(path.remote) || self.rtc.accepts(&input) {
                self.handle_input(input);
            }
        }
        self.drain();
        Poll::Ready(())
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_none_or(|deadline| now < deadline) {
            return;
        }
        self.routes.handle_timeout(now);
        if self.path_due.take_if(|due| now >= *due).is_some() {
            self.outputs.push_back(PeerOutput::Fault(Fault::Interrupted));
        }
        if self.next_primer().is_some_and(|due| now >= due) {
            self.sender.iter_mut().for_each(|sender| sender.prime(&mut self.rtc, now));
        }
        self.handle_input(Input::Timeout(now));
        self.drain();
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let deadlines =
            [Some(self.deadline), self.path_due, self.routes.poll_timeout(), self.next_primer()];
        deadlines.into_iter().flatten().min().filter(|_| !self.is_closed)
    }

    /// Says whether the channel had room for the packet.
    pub(super) fn write(&mut self, delivery: Delivery, packet: &[u8]) -> bool {
        let (id, limit) = match delivery {
            Delivery::Reliable => (self.channels.reliable, RELIABLE_BUFFER_BYTES),
            Delivery::Unreliable => (self.channels.lossy, LOSSY_BUFFER_BYTES),
        };
        let id = id.filter(|_| !self.is_closed);
        let Some(mut channel) = id.and_then(|id| self.rtc.channel(id)) else { return false };
        if channel.buffered_amount() >= limit {
            return false;
        }
        let written = channel.write(true, packet).map_err(|error| self.fail(&error));
        self.drain();
        written == Ok(true)
    }

    /// Sends a frame of the microphone, or drops it if the track is not up.
    pub(super) fn write_audio(&mut self, now: Instant, frame: &OutgoingFrame) {
        if let (true, Some(sender)) = (self.is_up(), &mut self.sender) {
            sender.write(&mut self.rtc, now, frame);
            // str0m sends RTP from its timer.
            self.handle_input(Input::Timeout(now));
            self.drain();
        }
    }

    /// Whether it has a path to the server and both data channels.
    pub(super) fn is_up(&self) -> bool {
        let Channels { reliable, lossy } = self.channels;
        self.has_path && !self.is_closed && reliable.is_some() && lossy.is_some()
    }

    /// Whether the server has acknowledged all reliable data.
    pub(super) fn is_flushed(&mut self) -> bool {
        let channel = self.channels.reliable.and_then(|id| self.rtc.channel(id));
        channel.is_none_or(|mut channel| channel.buffered_amount() == 0)
    }

    pub(super) fn poll_output(&mut self) -> Option<PeerOutput> {
        self.outputs.pop_front()
    }

    pub(super) async fn transmit(&mut self) {
        self.routes.transmit().await;
    }

    fn next_primer(&self) -> Option<Instant> {
        self.sender.as_ref().filter(|_| self.is_up())?.next_primer(self.created)
    }

    fn handle_input(&mut self, input: Input<'_>) {
        if !self.is_closed
            && let Err(error) = self.rtc.handle_input(input)
        {
            self.fail(&error);
        }
    }

    /// Tells ICE what changed about the routes. str0m wants to be drained after every change.
    fn drain(&mut self) {
        self.drain_rtc();
        while let Some(change) = self.routes.poll_change() {
            match change {
                RouteChange::Local(candidate) => {
                    let added = self.rtc.add_local_candidate(candidate);
                    self.outputs.extend(added.map(|c| PeerOutput::Candidate(c.to_sdp_string())));
                }
                RouteChange::Remote(candidate) => self.rtc.add_remote_candidate(candidate),
                RouteChange::Closed { candidate, was_in_use } => {
                    self.rtc.direct_api().invalidate_candidate(&candidate);
                    if was_in_use {
                        self.lose_path();
                    }
                }
            }
            self.drain_rtc();
        }
    }

    fn drain_rtc(&mut self) {
        while !self.is_closed {
            match self.rtc.poll_output() {
                Ok(Output::Transmit(transmit)) => self.routes.send(transmit),
                Ok(Output::Event(event)) => self.handle_event(event),
                Ok(Output::Timeout(deadline)) => return self.deadline = deadline,
                Err(error) => self.fail(&error),
            }
        }
    }

    fn handle_event(&mut self, event: Event) {
        let Channels { reliable, lossy } = &mut self.channels;
        let delivery_on = |id| match Some(id) {
            id if id == *reliable => Some(Delivery::Reliable),
            id if id == *lossy => Some(Delivery::Unreliable),
            _ => None,
        };
        match event {
            Event::RtpPacket(packet) => {
                self.outputs.extend(AudioPacket::new(&self.rtc, packet).map(PeerOutput::Audio));
            }
            Event::ChannelOpen(id, label) if label == RELIABLE => _ = reliable.get_or_insert(id),
            Event::ChannelOpen(id, label) if label == LOSSY => _ = lossy.get_or_insert(id),
            Event::ChannelData(message) => {
                let delivery = delivery_on(message.id);
                self.outputs.extend(delivery.map(|how| PeerOutput::Data(how, message.data)));
            }
            Event::ChannelClose(id) if delivery_on(id).is_some() => {
                self.close("the server closed a data channel".into());
            }
            Event::Closed => self.close("the server closed the data connection".into()),
            Event::IceConnectionStateChange(state) if state.is_connected() => {
                (self.has_path, self.path_due) = (true, None);
                self.routes.handle_connected();
            }
            Event::IceConnectionStateChange(IceConnectionState::Disconnected) => self.lose_path(),
            _ => {}
        }
    }

    fn lose_path(&mut self) {
        // Before there was one, more addresses may be on their way.
        if std::mem::take(&mut self.has_path) {
            self.outputs.push_back(PeerOutput::Fault(Fault::Interrupted));
        }
    }

    fn fail(&mut self, error: &RtcError) {
        self.close(format!("WebRTC failed: {error}"));
    }

    fn close(&mut self, cause: String) {
        self.is_closed = true;
        self.outputs.push_back(PeerOutput::Fault(Fault::Closed(cause)));
    }
}

fn new_rtc(now: Instant, certificate: Option<DtlsCert>, credentials: Option<IceCreds>) -> Rtc {
    let mut config = Rtc::builder()
        .set_crypto_provider(Arc::new(str0m::crypto::from_feature_flags()))
        .clear_codecs()
        .enable_opus(true, true)
        // Packets come out as they arrive and with their SSRC, so none waits or is misattributed.
        .set_rtp_mode(true)
        // Without the mid extension, only streams that a description declares are received.
        .clear_extension_map()
        .set_extension(1, Extension::AudioLevel)
        .set_sctp_max_buffered_amount(
            RELIABLE_BUFFER_BYTES + LOSSY_BUFFER_BYTES + 2 * MAX_PACKET_BYTES,
        );
    if let Some(certificate) = certificate {
        config = config.set_dtls_cert(certificate);
    }
    if let Some(credentials) = credentials {
        config = config.set_local_ice_credentials(credentials);
    }
    config.build(now)
}
