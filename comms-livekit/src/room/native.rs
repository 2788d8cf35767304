//! The default backend: LiveKit's signalling on a WebSocket, and data and audio on str0m.
//!
//! [`Signalling`] makes the decisions. This module carries them out, and moves bytes between it,
//! the [`socket`], the WebRTC [`peer`]s, the application's queues and the [`voices`].

mod outbox;
mod peer;
mod routes;
mod socket;
mod voices;

use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use livekit_protocol::SignalTarget;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::RoomCommand;

use self::outbox::Outbox;
use self::peer::{Peer, PeerOutput};
use self::routes::Network;
use self::socket::{SignalSocket, SocketEvent};
use self::voices::Voices;
use super::reports::{FLUSH_INTERVAL, Reports};
use super::signalling::Signalling;
use super::signalling::io::{Config, Fault, Output};
use super::{End, MISUSE, Stay, admit, audio_of};
use crate::ConnectionMode;
use crate::builder::Options;
use crate::media::MediaEvent;
use crate::net::NetError;
use crate::queues::{Queued, TaskEnd};

/// After `Close`, for the server to acknowledge our reliable data. SCTP resends after a second.
const FLUSH_LIMIT: Duration = Duration::from_millis(1400);
const TARGETS: [SignalTarget; 2] = [SignalTarget::Publisher, SignalTarget::Subscriber];

struct Room<'a> {
    task_end: &'a mut TaskEnd,
    machine: Signalling,
    socket: SignalSocket,
    network: Network,
    /// By [`SignalTarget`]. The publisher carries what we send, and what we receive unless there
    /// is a subscriber.
    peers: [Option<Box<Peer>>; 2],
    outbox: Outbox,
    reports: Reports,
    voices: Voices,
    /// Whether the room was open at the end of the last turn, so that commands are being taken.
    was_open: bool,
    /// Set once the application has closed the room.
    leave_by: Option<Instant>,
}

pub(super) async fn run(options: &Options, stay: Stay<'_>, task_end: &mut TaskEnd) -> End {
    let config = Config {
        url: stay.url.into(),
        token: stay.token,
        single_connection: options.mode == ConnectionMode::Single,
        timeout: options.timeout,
        is_crowd: stay.has_topics,
        audio_of: if stay.has_topics { |_| None } else { audio_of },
        seed: RandomState::new().hash_one(()),
    };
    let room = Room {
        task_end,
        machine: Signalling::new(now(), config),
        socket: SignalSocket::default(),
        network: Network::new(options.dialer.clone()),
        peers: [None, None],
        outbox: Outbox::default(),
        reports: Reports::new(stay.has_topics),
        voices: Voices::new(stay.media),
        was_open: false,
        leave_by: None,
    };
    room.run().await
}

impl Room<'_> {
    async fn run(mut self) -> End {
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let mut closed = std::pin::pin!(self.task_end.reporter.closed());
        self.voices.follow_plan(now(), &mut self.machine);
        loop {
            if let Err(end) = self.turn().await {
                // The first end is the one to report, even if saying goodbye finds another.
                self.machine.leave(end.clone());
                while !matches!(self.follow_machine().await, Ok(false)) {}
                return end;
            }
            if let Some(deadline) = self.poll_timeout().map(Into::into)
                && deadline != timer.deadline()
            {
                timer.as_mut().reset(deadline);
            }
            let takes_commands = self.was_open && self.leave_by.is_none();
            tokio::select! {
                () = poll_fn(|context| receive(&mut self.peers, context)) => {}
                event = self.socket.next() => self.handle_socket(event),
                event = self.voices.next() => self.handle_media(event),
                // Until the room is open, commands wait in their queue.
                queued = self.task_end.commands.recv(), if takes_commands => match queued {
                    Some(queued) => self.handle_command(queued),
                    None => self.leave_by = Some(now() + FLUSH_LIMIT),
                },
                () = &mut closed, if !self.was_open => self.machine.leave(End::Closed),
                () = &mut timer => {}
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Does everything that is due after an input.
    async fn turn(&mut self) -> Result<(), End> {
        self.peers.iter_mut().flatten().for_each(|peer| peer.handle_timeout(now()));
        self.follow_peers();
        self.machine.handle_timeout(now());
        loop {
            self.follow_machine().await?;
            if self.peers[0].is_some() && self.peers.iter().flatten().all(|peer| peer.is_up()) {
                self.machine.handle_peers_up(now());
            }
            self.send_backlog()?;
            for peer in self.peers.iter_mut().flatten() {
                peer.transmit().await;
            }
            self.follow_peers();
            if !self.follow_machine().await? {
                return Ok(self.reports.flush(&self.task_end.reporter)?);
            }
        }
    }

    fn send_backlog(&mut self) -> Result<(), End> {
        if self.machine.is_open() && !self.was_open {
            // Taken while still not open, so that unreliable data from before is dropped as stale.
            for _ in 0..self.task_end.commands.len() {
                if let Ok(queued) = self.task_end.commands.try_recv() {
                    self.handle_command(queued);
                }
            }
        }
        self.was_open = self.machine.is_open();
        let (true, Some(publisher)) = (self.was_open, &mut self.peers[0]) else { return Ok(()) };
        self.outbox.send(|packet| publisher.write(Delivery::Reliable, packet));
        match self.leave_by {
            Some(_) if self.outbox.is_empty() && publisher.is_flushed() => Err(End::Closed),
            Some(deadline) if now() >= deadline => {
                tracing::warn!("leaving a LiveKit room before it acknowledged all reliable data");
                Err(End::Closed)
            }
            _ => Ok(()),
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let flush = self.reports.has_news_left().then(|| now() + FLUSH_INTERVAL);
        let own = [self.machine.poll_timeout(), self.leave_by, flush].into_iter().flatten();
        own.chain(self.peers.iter().flatten().filter_map(|peer| peer.poll_timeout())).min()
    }

    fn handle_socket(&mut self, event: SocketEvent) {
        match event {
            SocketEvent::Open(server) => {
                self.network.set_server(server);
                self.machine.handle_socket_open();
            }
            SocketEvent::Message(message) => self.machine.handle_signal(now(), &message),
            SocketEvent::Lost(error) => {
                let status =
                    if let NetError::Refused(status) = error { Some(status) } else { None };
                self.machine.handle_socket_lost(now(), error.to_string(), status);
            }
        }
    }

    fn handle_media(&mut self, event: MediaEvent) {
        match (event, &mut self.peers[0]) {
            (MediaEvent::Plan, _) => self.voices.follow_plan(now(), &mut self.machine),
            (MediaEvent::Frame(frame), Some(publisher)) if self.machine.is_microphone_live() => {
                publisher.write_audio(now(), &frame);
            }
            (MediaEvent::Frame(_), _) => {}
        }
    }

    fn handle_command(&mut self, Queued { command, share }: Queued) {
        let (delivery, topic, recipients, bytes) = match command {
            RoomCommand::SendData { delivery, recipients, bytes } => {
                (delivery, None, recipients, bytes)
            }
            RoomCommand::SendTopicData { topic, recipients, bytes } => {
                (Delivery::Reliable, Some(topic), recipients, bytes)
            }
            RoomCommand::SetMetadata(metadata) => return self.machine.set_metadata(metadata),
            RoomCommand::ReportDelivery => return self.reports.tell_delivery(),
            _ => return self.machine.leave(End::Failed(MISUSE.into())),
        };
        let packet = self.outbox.encode(delivery, topic, recipients, bytes);
        match admit(delivery, packet.bytes.len(), &self.task_end.reporter) {
            Ok(true) if delivery == Delivery::Reliable => self.outbox.push(packet, share),
            Ok(true) => {
                let publisher = self.peers[0].as_mut().filter(|_| self.was_open);
                if !publisher.is_some_and(|peer| peer.write(delivery, &packet.bytes)) {
                    self.task_end.reporter.count_drop();
                }
            }
            Ok(false) => {}
            Err(end) => self.machine.leave(end),
        }
    }

    /// Carries out the machine's outputs, and says whether there were any.
    async fn follow_machine(&mut self) -> Result<bool, End> {
        let mut has_acted = false;
        while let Some(output) = self.machine.poll_output() {
            has_acted = true;
            match output {
                Output::Report(input) => self.reports.news(input, &self.task_end.reporter)?,
                Output::Data(data) => self.reports.data(data, &self.task_end.reporter)?,
                Output::Connect(dial) => self.socket.connect(self.network.dialer().clone(), dial),
                Output::Send(request) => self.socket.send(*request),
                Output::Disconnect { flush } => self.socket.disconnect(flush).await,
                Output::CreatePeers { subscriber } => {
                    let peer = || Box::new(Peer::new(now(), self.network.clone()));
                    self.peers = [Some(peer()), subscriber.then(peer)];
                }
                Output::DropPeers => {
                    self.peers = [None, None];
                    self.outbox.forget_sent();
                }
                Output::IceServers { servers, relay_only } => {
                    self.network.set_turn_servers(&servers, relay_only);
                    for peer in self.peers.iter_mut().flatten() {
                        peer.set_network(self.network.clone());
                    }
                }
                Output::CreateOffer(changes) => {
                    let offer = self.negotiate(SignalTarget::Publisher, |p| p.offer(&changes));
                    offer.into_iter().for_each(|sdp| self.machine.handle_local_offer(now(), sdp));
                }
                Output::Answer(answer) => {
                    self.negotiate(SignalTarget::Publisher, |p| p.handle_answer(now(), &answer));
                }
                Output::Offer(offer) => {
                    let answer =
                        self.negotiate(SignalTarget::Subscriber, |p| p.handle_offer(now(), &offer));
                    answer.into_iter().for_each(|sdp| self.machine.handle_local_answer(sdp));
                }
                Output::Candidate(target, line) => {
                    if let Some(peer) = &mut self.peers[target as usize] {
                        peer.handle_candidate(&line);
                    }
                }
                Output::Resend { after } => self.outbox.resend(after),
                Output::Publishers(identities) => {
                    self.voices.set_publishers(identities);
                    self.voices.follow_plan(now(), &mut self.machine);
                }
                Output::Streams(streams) => self.voices.set_streams(now(), streams),
                Output::End(end) => return Err(end),
            }
        }
        Ok(has_acted)
    }

    fn negotiate<T>(
        &mut self,
        target: SignalTarget,
        step: impl FnOnce(&mut Peer) -> Result<T, Fault>,
    ) -> Option<T> {
        let outcome = step(self.peers[target as usize].as_mut()?);
        outcome.map_err(|fault| self.machine.handle_peer_fault(now(), target, fault)).ok()
    }

    fn follow_peers(&mut self) {
        for (target, peer) in TARGETS.into_iter().zip(&mut self.peers) {
            while let Some(output) = peer.as_mut().and_then(|peer| peer.poll_output()) {
                match output {
                    PeerOutput::Data(how, message) => self.machine.handle_data(now(), how, message),
                    PeerOutput::Audio(packet) => self.voices.receive(&packet, &mut self.machine),
                    PeerOutput::Candidate(line) => {
                        self.machine.handle_local_candidate(target, &line)
                    }
                    PeerOutput::Fault(fault) => {
                        self.machine.handle_peer_fault(now(), target, fault)
                    }
                }
            }
        }
    }
}

/// Lets each peer take one input from the network, and is ready if any did.
fn receive(peers: &mut [Option<Box<Peer>>], context: &mut Context<'_>) -> Poll<()> {
    let polls = peers.iter_mut().flatten().map(|peer| peer.poll_receive(context, now()));
    if polls.filter(Poll::is_ready).count() > 0 { Poll::Ready(()) } else { Poll::Pending }
}

fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
