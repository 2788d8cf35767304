//! A stay in a LiveKit room as a machine without sockets, clocks or WebRTC.
//!
//! Call a `handle_*` or `set_*` method, then carry out [`Signalling::poll_output`] until it gives
//! `None`. This file decides when to join, resume, rejoin and give up; [`messages`] follows what
//! the server says.
//!
//! A *session* is what the server knows as one participant sid. To *resume* is to open a new socket
//! to the same session and restart ICE: the WebRTC connections stay, so no data is lost. To
//! *rejoin* is to start a new session.
//!
//! The fuzz crate compiles this module by path, so it uses nothing of this crate but `room::end`.

#[cfg(test)]
mod checker;
pub(super) mod io;
mod messages;
mod microphone;
mod negotiation;
mod pings;
#[cfg(test)]
mod properties;
mod retry;
mod room;
pub(super) mod roster;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::{self as proto, ReconnectReason, SignalTarget};
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{LeaveReason, RoomInput};

use self::io::{Config, Dial, Fault, Output};
use self::microphone::Microphone;
pub(super) use self::microphone::Publish;
use self::negotiation::Negotiation;
use self::pings::Pings;
use self::retry::{MAX_ATTEMPTS, Retry};
use self::room::Room;
use self::subscriptions::Subscriptions;
use super::end::End;

/// A connection that is lost sooner than this counts as one more failed attempt.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// When the server ends a stay, its farewell over WebRTC can overtake the reason on the socket. To
/// come back as a duplicate would evict the newcomer, so we listen for this long first.
const REASON_WAIT: Duration = Duration::from_millis(250);
/// How many sockets a resume may open before the session is given up.
const RESUME_SOCKETS: u32 = 3;

pub(super) struct Signalling {
    timeout: Duration,
    single_connection: bool,
    state: State,
    session: Option<Session>,
    has_opened: bool,
    /// What to act on, and when, unless the server gives a reason first.
    suspected: Option<(Instant, Setback)>,
    retry: Retry,
    room: Room,
    our_metadata: Option<String>,
    microphone: Microphone,
    subscriptions: Subscriptions,
    outputs: VecDeque<Output>,
}

#[derive(Clone, Copy)]
enum State {
    /// Between two attempts.
    Paused {
        until: Instant,
    },
    /// The socket is opening.
    Dialing {
        deadline: Instant,
    },
    /// The server has yet to let us in.
    Greeting {
        deadline: Instant,
    },
    /// The WebRTC connections are coming up.
    Connecting {
        deadline: Instant,
    },
    Open {
        since: Instant,
    },
    Ended,
}

struct Session {
    sid: String,
    pings: Pings,
    negotiation: Negotiation,
    has_subscriber: bool,
    allows_resume: bool,
    /// Set from the loss of the socket until the room is open again.
    resume: Option<Resume>,
    has_opened: bool,
}

struct Resume {
    reason: ReconnectReason,
    sockets: u32,
    /// The last of our reliable packets that the server has.
    acknowledged: u32,
}

/// A loss after which another attempt may succeed.
struct Setback {
    cause: String,
    /// Set if the session may be resumed.
    resume: Option<ReconnectReason>,
    /// Whether the server asked us to come back.
    is_invited: bool,
}

/// Why a step cannot go on.
enum Stop {
    Setback(Setback),
    End(End),
}

impl Signalling {
    pub(super) fn new(now: Instant, config: Config) -> Self {
        let mut machine = Self {
            timeout: config.timeout,
            single_connection: config.single_connection,
            state: State::Paused { until: now },
            session: None,
            has_opened: false,
            suspected: None,
            room: Room::new(&config),
            retry: Retry::new(config.url, config.seed),
            our_metadata: None,
            microphone: Microphone::default(),
            subscriptions: Subscriptions::default(),
            outputs: VecDeque::new(),
        };
        machine.dial(now + config.timeout);
        machine
    }

    /// Whether data may be sent.
    pub(super) fn is_open(&self) -> bool {
        matches!(self.state, State::Open { .. }) && self.suspected.is_none()
    }

    /// Whether microphone audio may be sent.
    pub(super) fn is_microphone_live(&self) -> bool {
        self.microphone.is_live()
    }

    pub(super) fn set_metadata(&mut self, metadata: String) {
        self.our_metadata = Some(metadata);
        self.send_metadata();
    }

    pub(super) fn set_microphone(&mut self, now: Instant, wanted: Publish) {
        self.microphone.set(wanted);
        self.settle(now, Ok(()));
    }

    /// Listens to these identities, of those in [`Output::Publishers`], and to no others.
    pub(super) fn set_subscriptions(&mut self, now: Instant, identities: BTreeSet<String>) {
        self.subscriptions.set(identities);
        self.settle(now, Ok(()));
    }

    /// Leaves the room, and ends with `end`.
    pub(super) fn leave(&mut self, end: End) {
        if !matches!(self.state, State::Ended) {
            self.drop_session(!matches!(end, End::Left(_)));
            self.state = State::Ended;
            self.outputs.push_back(Output::End(end));
        }
    }

    pub(super) fn handle_socket_open(&mut self) {
        if let State::Dialing { deadline } = self.state {
            self.state = State::Greeting { deadline };
            self.resuming().into_iter().for_each(|resume| resume.sockets += 1);
        }
    }

    /// The socket closed or did not open. `status` is the server's, if it refused over HTTP.
    pub(super) fn handle_socket_lost(&mut self, now: Instant, cause: String, status: Option<u16>) {
        let stop = match (self.state, status) {
            (State::Paused { .. } | State::Ended, _) => return,
            (_, Some(401 | 403)) if self.retry.is_home() => {
                End::Left(LeaveReason::Unauthorized).into()
            }
            (State::Dialing { deadline }, Some(404))
                if self.single_connection && self.session.is_none() && self.retry.is_home() =>
            {
                // A server from before single connections.
                self.single_connection = false;
                return self.dial(deadline);
            }
            (_, Some(400..500)) => Setback::rejoin(cause).into(),
            _ => match self.suspected.take() {
                Some((_, setback)) => setback.into(),
                None => Setback::resume(cause, ReconnectReason::RrSignalDisconnected).into(),
            },
        };
        self.settle(now, Err(stop));
    }

    /// Takes one message of the socket.
    pub(super) fn handle_signal(&mut self, now: Instant, message: &[u8]) {
        if matches!(self.state, State::Greeting { .. }) || self.is_signalling() {
            let outcome = self.follow(now, message);
            self.settle(now, outcome);
        }
    }

    /// Takes the offer that [`Output::CreateOffer`] asked for.
    pub(super) fn handle_local_offer(&mut self, now: Instant, sdp: String) {
        if let Some(session) = &mut self.session {
            session.negotiation.handle_local_offer(now, sdp, &mut self.outputs);
        }
    }

    /// Takes our answer to [`Output::Offer`].
    pub(super) fn handle_local_answer(&mut self, sdp: String) {
        if let (true, Some(session)) = (self.is_signalling(), &mut self.session) {
            session.negotiation.handle_local_answer(sdp, &mut self.outputs);
        }
    }

    /// Takes one of our own addresses.
    pub(super) fn handle_local_candidate(&mut self, target: SignalTarget, line: &str) {
        let init = serde_json::json!({ "candidate": line, "sdpMLineIndex": 0 });
        let (candidate_init, target) = (init.to_string(), target.into());
        self.send(Request::Trickle(proto::TrickleRequest {
            candidate_init,
            target,
            r#final: false,
        }));
    }

    /// Every WebRTC connection has a path and open data channels. Call it whenever that holds and
    /// all outputs have been carried out.
    pub(super) fn handle_peers_up(&mut self, now: Instant) {
        if let (State::Connecting { .. }, Some(session)) = (self.state, &mut self.session)
            && !session.negotiation.is_restarting()
            && self.suspected.is_none()
        {
            (session.resume, session.has_opened) = (None, true);
            (self.state, self.has_opened) = (State::Open { since: now }, true);
            let outcome = self.room.open(&mut self.outputs);
            self.settle(now, outcome);
        }
    }

    pub(super) fn handle_peer_fault(&mut self, now: Instant, target: SignalTarget, fault: Fault) {
        let Some(session) = &self.session else { return };
        let setback = match fault {
            Fault::Negotiation(cause) => {
                return self.settle(now, Err(Setback::rejoin(cause).into()));
            }
            // ICE is about to restart, and a node that hands us over closes its connections.
            _ if session.resume.is_some() => return,
            Fault::Closed(cause) => Setback::rejoin(cause),
            Fault::Interrupted => {
                let reason = match target {
                    SignalTarget::Publisher => ReconnectReason::RrPublisherFailed,
                    SignalTarget::Subscriber => ReconnectReason::RrSubscriberFailed,
                };
                Setback::resume("the server stopped answering over WebRTC".into(), reason)
            }
        };
        self.suspected.get_or_insert((now + REASON_WAIT, setback));
    }

    /// Takes one message of a data channel.
    pub(super) fn handle_data(&mut self, now: Instant, delivery: Delivery, message: Vec<u8>) {
        if self.session.is_some() {
            let outcome = self.room.handle_data(delivery, message, &mut self.outputs);
            self.settle(now, outcome);
        }
    }

    /// This stream carries far more than any audio does. Its speaker is dropped for a while.
    pub(super) fn handle_flood(&mut self, now: Instant, ssrc: u32) {
        self.subscriptions.bar(now, ssrc);
        self.settle(now, Ok(()));
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_some_and(|deadline| now >= deadline) {
            let outcome = self.run_timers(now);
            self.settle(now, outcome);
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let own = match self.state {
            State::Paused { until } => Some(until),
            State::Dialing { deadline }
            | State::Greeting { deadline }
            | State::Connecting { deadline } => Some(deadline),
            State::Open { .. } => self.session.as_ref()?.negotiation.deadline(),
            State::Ended => return None,
        };
        let ping = self.session.as_ref().filter(|_| self.is_signalling());
        let ping = ping.map(|session| session.pings.deadline());
        let suspected = self.suspected.as_ref().map(|(at, _)| *at);
        [own, ping, suspected, self.subscriptions.deadline()].into_iter().flatten().min()
    }

    pub(super) fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    fn run_timers(&mut self, now: Instant) -> Result<(), Stop> {
        self.subscriptions.handle_timeout(now);
        if let Some((_, setback)) = self.suspected.take_if(|(at, _)| now >= *at) {
            return Err(setback.into());
        }
        let silence = |cause| Setback::resume(cause, ReconnectReason::RrSignalDisconnected);
        let answer_due = self.session.as_ref().and_then(|session| session.negotiation.deadline());
        let setback = match self.state {
            State::Paused { until } if now >= until => {
                self.dial(now + self.timeout);
                None
            }
            State::Dialing { deadline } if now >= deadline => {
                Some(silence(format!("timed out after {:?}", self.timeout)))
            }
            State::Greeting { deadline } if now >= deadline => {
                Some(Setback::rejoin("timed out waiting for the server to let us join".into()))
            }
            State::Connecting { deadline } if now >= deadline => Some(Setback::rejoin(
                "timed out opening the data channels; a firewall may block UDP, TCP and TURN"
                    .into(),
            )),
            State::Open { .. } if answer_due.is_some_and(|due| now >= due) => {
                Some(silence("the server did not answer an offer".into()))
            }
            _ => None,
        };
        if let Some(setback) = setback {
            return Err(setback.into());
        }
        if let (true, Some(session)) = (self.is_signalling(), &mut self.session)
            && let Some(ping) = session.pings.handle_timeout(now).map_err(silence)?
        {
            self.send(Request::PingReq(ping));
        }
        Ok(())
    }

    /// Ends every step: does what has become possible, or acts on what went wrong.
    fn settle(&mut self, now: Instant, outcome: Result<(), Stop>) {
        self.room.report_changes(&mut self.outputs);
        match outcome.and_then(|()| self.advance()) {
            Ok(()) => {}
            Err(Stop::End(end)) => self.leave(end),
            Err(Stop::Setback(setback)) => self.try_again(now, setback),
        }
    }

    fn advance(&mut self) -> Result<(), Stop> {
        if matches!(self.state, State::Open { .. }) {
            self.microphone.advance(&mut self.outputs);
            self.subscriptions.advance(&mut self.room.roster, &mut self.outputs);
        }
        if let (true, Some(session)) = (self.is_signalling(), &mut self.session) {
            let track = self.microphone.published().map(|track| track.cid.as_str());
            session.negotiation.advance(track, &mut self.outputs).map_err(Setback::rejoin)?;
        }
        Ok(())
    }

    fn try_again(&mut self, now: Instant, Setback { cause, resume, is_invited }: Setback) {
        // Retrying a first join is up to the core, which may want a new token for it.
        if !self.has_opened {
            return self.leave(End::Failed(cause));
        }
        match self.state {
            State::Open { since } => {
                self.outputs.push_back(Output::Report(RoomInput::Reconnecting));
                if now >= since + STABLE_AFTER {
                    self.retry.reset();
                }
            }
            _ if !is_invited => self.retry.rotate(),
            _ => {}
        }
        let Some(pause) = self.retry.next_pause(is_invited) else {
            return self
                .leave(End::Failed(format!("{MAX_ATTEMPTS} attempts to rejoin failed: {cause}")));
        };
        tracing::debug!("reconnecting to a LiveKit room: {cause}");
        match (resume, &mut self.session) {
            (Some(reason), Some(session)) if session.can_resume() => {
                session.resume.get_or_insert(Resume { reason, sockets: 0, acknowledged: 0 });
                self.suspected = None;
                self.outputs.push_back(Output::Disconnect { flush: false });
            }
            _ => self.drop_session(true),
        }
        self.state = State::Paused { until: now + pause };
    }

    /// Without a goodbye, the server keeps our avatar in the room for some twenty seconds.
    fn drop_session(&mut self, say_goodbye: bool) {
        let flush =
            say_goodbye && (matches!(self.state, State::Greeting { .. }) || self.is_signalling());
        if flush {
            let reason = proto::DisconnectReason::ClientInitiated.into();
            let leave = proto::LeaveRequest { reason, ..Default::default() };
            self.outputs.push_back(Request::Leave(leave).into());
        }
        self.outputs.push_back(Output::Disconnect { flush });
        self.suspected = None;
        if self.session.take().is_some() {
            self.outputs.push_back(Output::DropPeers);
            self.room.suspend();
            self.microphone.reset();
            self.subscriptions.reset(&mut self.outputs);
        }
    }

    fn dial(&mut self, deadline: Instant) {
        let resume = self.session.as_ref().and_then(|session| {
            session.resume.as_ref().map(|resume| (session.sid.clone(), resume.reason))
        });
        self.state = State::Dialing { deadline };
        self.outputs.push_back(Output::Connect(Dial {
            url: self.retry.url().into(),
            token: self.room.token.clone(),
            single_connection: self.single_connection,
            resume,
        }));
    }

    fn resuming(&mut self) -> Option<&mut Resume> {
        self.session.as_mut()?.resume.as_mut()
    }

    /// Whether the server has let us in on the present socket.
    fn is_signalling(&self) -> bool {
        matches!(self.state, State::Connecting { .. } | State::Open { .. })
    }

    fn send_metadata(&mut self) {
        if let Some(metadata) = self.our_metadata.clone() {
            let update = proto::UpdateParticipantMetadata { metadata, ..Default::default() };
            self.send(Request::UpdateMetadata(update));
        }
    }

    fn send(&mut self, request: Request) {
        if self.is_signalling() {
            self.outputs.push_back(request.into());
        }
    }
}

impl Session {
    fn can_resume(&self) -> bool {
        // The sid goes into a URL as it is.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        self.has_opened
            && self.allows_resume
            && (1..=64).contains(&self.sid.len())
            && self.sid.bytes().all(is_plain)
            && self.resume.as_ref().is_none_or(|resume| resume.sockets < RESUME_SOCKETS)
    }
}

impl Setback {
    fn rejoin(cause: String) -> Self {
        Self { cause, resume: None, is_invited: false }
    }

    fn resume(cause: String, reason: ReconnectReason) -> Self {
        Self { cause, resume: Some(reason), is_invited: false }
    }
}

impl From<Setback> for Stop {
    fn from(setback: Setback) -> Self {
        Self::Setback(setback)
    }
}

impl From<End> for Stop {
    fn from(end: End) -> Self {
        Self::End(end)
    }
}
