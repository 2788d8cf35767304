//! One join: a signalling socket and one or two WebRTC connections, until they end.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::task::Poll;
use std::time::Duration;

use futures_util::SinkExt;
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::{self as proto, SignalTarget};
use prost::Message as _;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::RoomCommand;
use tokio::io::ReadBuf;
use tokio::time::{Instant, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::RejoinState;
use super::peer::{Peer, PeerOutput};
use super::signalling::Output;
use crate::net::{self, NetError};
use crate::queues::{Queued, TaskEnd};
use crate::room::{End, MISUSE, admit};
use crate::socket::{self, Socket};

const SIGNAL_WRITE_LIMIT: Duration = Duration::from_secs(5);
/// After `Close`, for the server to acknowledge our reliable data. SCTP resends after a second.
const FLUSH_LIMIT: Duration = Duration::from_millis(1400);
const GOODBYE_LIMIT: Duration = Duration::from_millis(500);
const MAX_DATAGRAM_BYTES: usize = 2048;

pub(super) struct Session<'a> {
    socket: Socket,
    server: SocketAddr,
    rejoin: &'a mut RejoinState,
    task_end: &'a mut TaskEnd,
    /// Our connection. It carries what we send, and what we receive unless there is a subscriber.
    publisher: Option<Box<Peer>>,
    subscriber: Option<Box<Peer>>,
    opened_at: Option<Instant>,
    /// Set once the application has closed the room.
    leave_by: Option<Instant>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        socket: Socket,
        server: SocketAddr,
        rejoin: &'a mut RejoinState,
        task_end: &'a mut TaskEnd,
    ) -> Self {
        let (publisher, subscriber, opened_at, leave_by) = (None, None, None, None);
        Self { socket, server, rejoin, task_end, publisher, subscriber, opened_at, leave_by }
    }

    /// Returns how the join ended, and for how long the room was open.
    pub(super) async fn run(mut self, open_by: Instant) -> (End, Duration) {
        let Err(end) = self.serve(open_by).await;
        let open_for = self.opened_at.map_or(Duration::ZERO, |at| at.elapsed());
        let end = self.wind_up(end).await;
        (end, open_for)
    }

    async fn serve(&mut self, open_by: Instant) -> Result<std::convert::Infallible, End> {
        let mut datagram = [0; MAX_DATAGRAM_BYTES];
        let mut timer = std::pin::pin!(tokio::time::sleep_until(open_by));
        let mut closed = std::pin::pin!(self.task_end.reporter.closed());
        loop {
            let is_open = self.opened_at.is_some();
            let own_deadline = if is_open { self.leave_by } else { Some(open_by) };
            if own_deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(self.timed_out());
            }
            let peers = [&self.publisher, &self.subscriber].into_iter().flatten();
            let deadlines =
                peers.map(|p| p.poll_timeout()).chain(self.rejoin.signalling.poll_timeout());
            if let Some(deadline) = deadlines.map(Instant::from_std).chain(own_deadline).min()
                && deadline != timer.deadline()
            {
                timer.as_mut().reset(deadline);
            }

            let mut buffer = ReadBuf::new(&mut datagram);
            let receive = poll_fn(|context| {
                let peers = [
                    (SignalTarget::Publisher, &self.publisher),
                    (SignalTarget::Subscriber, &self.subscriber),
                ];
                let ready = peers.into_iter().find_map(|(target, peer)| {
                    match peer.as_ref()?.poll_receive(context, &mut buffer) {
                        Poll::Ready(route) => Some((target, route)),
                        Poll::Pending => None,
                    }
                });
                ready.map_or(Poll::Pending, Poll::Ready)
            });
            tokio::select! {
                (target, route) = receive => {
                    if let Some(peer) = self.peer(target) {
                        peer.handle_datagram(now(), route, buffer.filled())?;
                    }
                }
                signal = socket::receive(&mut self.socket) => {
                    if let Some(signal) = signal? {
                        self.rejoin.signalling.handle_signal(now(), &signal)?;
                    }
                }
                // Until the room is open, commands wait in their queue.
                queued = self.task_end.commands.recv(), if is_open && self.leave_by.is_none() => {
                    match queued {
                        Some(queued) => self.handle_command(queued)?,
                        None => self.leave_by = Some(Instant::now() + FLUSH_LIMIT),
                    }
                }
                () = &mut closed, if !is_open => return Err(End::Closed),
                () = &mut timer => {}
            }
            self.advance().await?;
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Does everything that is due after an input.
    async fn advance(&mut self) -> Result<(), End> {
        self.rejoin.signalling.handle_timeout(now())?;
        self.follow_signalling().await?;
        if self.opened_at.is_none()
            && self.publisher.as_ref().is_some_and(|peer| peer.is_open())
            && self.subscriber.as_ref().is_none_or(|peer| peer.is_open())
        {
            // Taken while still not open, so that unreliable data from before is dropped as stale.
            for _ in 0..self.task_end.commands.len() {
                if let Ok(queued) = self.task_end.commands.try_recv() {
                    self.handle_command(queued)?;
                }
            }
            self.opened_at = Some(Instant::now());
            self.rejoin.signalling.handle_open()?;
        }
        if let (Some(_), Some(publisher)) = (self.opened_at, &mut self.publisher) {
            let backlog = &mut self.rejoin.outbox.backlog;
            while let Some((packet, _)) = backlog.front()
                && publisher.write(Delivery::Reliable, packet)?
            {
                backlog.pop_front();
            }
            if self.leave_by.is_some() && backlog.is_empty() && publisher.is_flushed() {
                return Err(End::Closed);
            }
        }
        self.follow_peer(SignalTarget::Publisher).await?;
        self.follow_peer(SignalTarget::Subscriber).await?;
        self.follow_signalling().await
    }

    fn handle_command(&mut self, Queued { command, share }: Queued) -> Result<(), End> {
        match command {
            RoomCommand::SendData { delivery, recipients, bytes } => {
                let packet = self.rejoin.outbox.encode(delivery, recipients, bytes);
                if !admit(delivery, packet.len(), &self.task_end.reporter)? {
                    return Ok(());
                }
                if delivery == Delivery::Reliable {
                    self.rejoin.outbox.backlog.push_back((packet, share));
                    return Ok(());
                }
                let publisher = self.publisher.as_mut().filter(|_| self.opened_at.is_some());
                if !publisher.map_or(Ok(false), |peer| peer.write(delivery, &packet))? {
                    self.task_end.reporter.count_drop();
                }
            }
            RoomCommand::SetMetadata(metadata) => self.rejoin.signalling.set_metadata(metadata),
            _ => return Err(End::Failed(MISUSE.into())),
        }
        Ok(())
    }

    async fn follow_signalling(&mut self) -> Result<(), End> {
        while let Some(output) = self.rejoin.signalling.poll_output() {
            match output {
                Output::Report(delivery, input) => {
                    self.task_end.reporter.report(delivery, input)?
                }
                Output::Request(request) => self.send(*request).await?,
                Output::Publish { alone } => {
                    let server = self.server;
                    let new_peer = || Box::new(Peer::new(now(), server));
                    self.subscriber = (!alone).then(new_peer);
                    let sdp = self.publisher.insert(new_peer()).offer()?;
                    self.send(Request::Offer(description("offer", sdp, 1))).await?;
                }
                Output::Answer(sdp) => {
                    self.publisher.as_mut().map(|peer| peer.handle_answer(&sdp)).transpose()?;
                }
                Output::Offer { sdp, id } => {
                    if let Some(subscriber) = &mut self.subscriber {
                        let sdp = subscriber.handle_offer(&sdp)?;
                        self.send(Request::Answer(description("answer", sdp, id))).await?;
                    }
                }
                Output::Candidate(target, line) => {
                    self.peer(target).map(|peer| peer.handle_candidate(&line)).transpose()?;
                }
            }
        }
        Ok(())
    }

    async fn follow_peer(&mut self, target: SignalTarget) -> Result<(), End> {
        let Some(peer) = self.peer(target) else { return Ok(()) };
        peer.handle_timeout(now())?;
        peer.transmit().await;
        while let Some(output) = self.peer(target).and_then(Peer::poll_output) {
            match output {
                PeerOutput::Data(how, message) => {
                    self.rejoin.signalling.handle_data(how, message)?
                }
                PeerOutput::Candidate(line) => {
                    let init = serde_json::json!({ "candidate": line, "sdpMLineIndex": 0 });
                    let (candidate_init, target) = (init.to_string(), target.into());
                    let trickle = proto::TrickleRequest { candidate_init, target, r#final: false };
                    self.send(Request::Trickle(trickle)).await?;
                }
            }
        }
        Ok(())
    }

    /// Hands over what was received, says goodbye, and settles how the join ended.
    async fn wind_up(&mut self, mut end: End) -> End {
        for target in [SignalTarget::Publisher, SignalTarget::Subscriber] {
            while let Some(output) = self.peer(target).and_then(Peer::poll_output) {
                if let PeerOutput::Data(delivery, message) = output
                    && let Err(failed @ End::Failed(_)) =
                        self.rejoin.signalling.handle_data(delivery, message)
                {
                    end = failed;
                }
            }
        }
        let verdict = timeout(GOODBYE_LIMIT, self.say_goodbye(matches!(end, End::Lost(_)))).await;
        if let Ok(Some(left)) = verdict {
            end = left;
        }
        if matches!(end, End::Lost(_)) {
            self.rejoin.signalling.handle_lost();
        }
        while let Some(output) = self.rejoin.signalling.poll_output() {
            if let Output::Report(delivery, input) = output
                && !matches!(end, End::Failed(_))
                && let Err(overflow) = self.task_end.reporter.report(delivery, input)
            {
                end = overflow.into();
            }
        }
        end
    }

    /// Without a leave, the server keeps our avatar in the room for some twenty seconds.
    ///
    /// When the server ends a stay, its UDP farewell can overtake the reason on the socket. So
    /// after a loss this first listens for one: to rejoin as a duplicate would evict the newcomer.
    async fn say_goodbye(&mut self, was_lost: bool) -> Option<End> {
        if was_lost
            && let Ok(Some(left @ End::Left(_))) = timeout(GOODBYE_LIMIT / 2, self.hear_out()).await
        {
            return Some(left);
        }
        let reason = proto::DisconnectReason::ClientInitiated.into();
        self.send(Request::Leave(proto::LeaveRequest { reason, ..Default::default() }))
            .await
            .ok()?;
        socket::close(&mut self.socket).await;
        None
    }

    async fn hear_out(&mut self) -> Option<End> {
        loop {
            if let Some(signal) = socket::receive(&mut self.socket).await.ok()?
                && let Err(end) = self.rejoin.signalling.handle_signal(now(), &signal)
            {
                return Some(end);
            }
        }
    }

    async fn send(&mut self, request: Request) -> Result<(), NetError> {
        let encoded = proto::SignalRequest { message: Some(request) }.encode_to_vec();
        let sending = async { Ok(self.socket.send(Message::binary(encoded)).await?) };
        net::within(SIGNAL_WRITE_LIMIT, sending).await
    }

    fn peer(&mut self, target: SignalTarget) -> Option<&mut Peer> {
        match target {
            SignalTarget::Publisher => self.publisher.as_deref_mut(),
            SignalTarget::Subscriber => self.subscriber.as_deref_mut(),
        }
    }

    fn timed_out(&self) -> End {
        if self.opened_at.is_some() {
            tracing::warn!("leaving a LiveKit room before it acknowledged all reliable data");
            return End::Closed;
        }
        End::Lost(match self.publisher {
            None => "timed out waiting for the server to let us join".into(),
            Some(_) => "timed out opening the data channels; UDP may be blocked".into(),
        })
    }
}

fn description(kind: &str, sdp: String, id: u32) -> proto::SessionDescription {
    proto::SessionDescription { r#type: kind.into(), sdp, id, ..Default::default() }
}

fn now() -> std::time::Instant {
    Instant::now().into_std()
}
