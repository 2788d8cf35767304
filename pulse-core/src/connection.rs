//! Dialling a Pulse server, signing in, and deciding whether to come back.
//!
//! ```
//! use pulse_core::connection::{Connection, ConnectionEvent, PulseState};
//! use pulse_core::link::{LinkCommand, LinkInput};
//! use pulse_core::{Address, Instant, UnixTime, WallClock};
//!
//! let now = Instant::START;
//! let mut connection = Connection::new(1, WallClock::new(now, UnixTime::from_millis(5000)));
//! connection.set_identity(now, Some(Address::from_bytes([7; 20])));
//! connection.set_endpoint(now, Some("localhost".parse()?));
//!
//! let Some(LinkCommand::Connect { link, .. }) = connection.poll_command() else { unreachable!() };
//! connection.handle_link(now, link, LinkInput::Connected);
//! let Some(ConnectionEvent::SignatureNeeded(request)) = connection.poll_event() else { unreachable!() };
//! assert_eq!((request.payload(), connection.state()), ("connect:/:5000:{}", PulseState::Signing));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A link carries one handshake. Whatever goes wrong, the link is closed and a new one is dialled,
//! so there is one way back from every state.

mod event;
mod retry;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message as _;
use pulse_proto::pulse::{ServerMessage, server_message};

pub use self::event::{ConnectionEvent, Loss, PulseState};
use self::retry::{COOLDOWN, Retry, Verdict};
use crate::identity::{AuthChain, Issuer, SignError, SignedFetch, Ticket, Tickets};
use crate::link::{DisconnectCode, Endpoint, LinkCommand, LinkId, LinkInput};
use crate::outbound::MAX_PACKET_BYTES;
use crate::text::{Secret, excerpt};
use crate::{Address, Instant, UnixTime, WallClock};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const SIGNER_LIMIT: Duration = Duration::from_secs(10);
const RESPONSE_LIMIT: Duration = Duration::from_secs(5);
/// What is left of a packet for the chain, beside the handshake's other fields.
const MAX_SIGNED_BYTES: usize = MAX_PACKET_BYTES - 32;
/// With this many events unread, no new attempt is made.
const MAX_EVENTS: usize = 256;

/// The life of the link to one Pulse server.
#[derive(Debug)]
pub struct Connection {
    clock: WallClock,
    endpoint: Option<Endpoint>,
    identity: Option<Address>,
    is_paused: bool,
    /// The session has ended on every transport.
    is_halted: bool,
    phase: Phase,
    links: u64,
    tickets: Tickets,
    last_signed: UnixTime,
    retry: Retry,
    last_loss: Option<Loss>,
    wants_close: bool,
    wants_connect: bool,
    events: VecDeque<ConnectionEvent>,
}

#[derive(Debug)]
enum Phase {
    Down { retry_at: Instant },
    Connecting { deadline: Instant },
    Idle { retry_at: Instant },
    Signing { deadline: Instant, ticket: Ticket, request: SignedFetch },
    AwaitingResponse { deadline: Instant },
    Established,
    Dead,
    DisabledForSession,
}

impl Connection {
    /// Off, until it has an endpoint and an identity. `seed` spreads the retries of many clients.
    pub fn new(seed: u64, clock: WallClock) -> Self {
        Self {
            clock,
            endpoint: None,
            identity: None,
            is_paused: false,
            is_halted: false,
            phase: Phase::Down { retry_at: Instant::START },
            links: 0,
            tickets: Tickets::new(Issuer::Pulse),
            last_signed: UnixTime::default(),
            retry: Retry::new(seed),
            last_loss: None,
            wants_close: false,
            wants_connect: false,
            events: VecDeque::new(),
        }
    }

    /// Renews the calendar time that handshakes carry.
    pub fn set_wall_clock(&mut self, clock: WallClock) {
        self.clock = clock;
    }

    /// Sets the server, or turns Pulse off. A new one is dialled at once, with a clean record.
    pub fn set_endpoint(&mut self, now: Instant, endpoint: Option<Endpoint>) {
        if self.endpoint != endpoint {
            self.endpoint = endpoint;
            self.retry.forget_endpoint();
            self.start_over(now);
        }
    }

    /// Sets the wallet that signatures will prove. Another wallet starts anew, even when dead.
    pub fn set_identity(&mut self, now: Instant, identity: Option<Address>) {
        if self.identity != identity {
            self.identity = identity;
            self.start_over(now);
        }
    }

    /// Closes the link without a strike and stays down until unpaused.
    pub fn set_paused(&mut self, now: Instant, paused: bool) {
        if std::mem::replace(&mut self.is_paused, paused) != paused {
            self.redial(now);
        }
    }

    /// Closes the link and counts as dead until unhalted, which dials at once with a clean record.
    pub(crate) fn set_halted(&mut self, now: Instant, halted: bool) {
        match (std::mem::replace(&mut self.is_halted, halted), halted) {
            (false, true) => self.redial(now),
            (true, false) => self.start_over(now),
            _ => {}
        }
    }

    /// Says whether to go on dialling after the last strike. Turning this on revives a connection
    /// that was disabled for the session.
    pub(crate) fn set_required(&mut self, now: Instant, is_required: bool) {
        self.retry.is_required = is_required;
        if is_required && matches!(self.phase, Phase::DisabledForSession) {
            self.phase = Phase::Down { retry_at: now };
        }
    }

    /// The wallet signed in again, perhaps with a renewed chain. A working link is kept; otherwise
    /// earlier refusals no longer count.
    pub(crate) fn handle_sign_in(&mut self, now: Instant) {
        if self.link().is_none() {
            self.start_over(now);
        }
        self.retry.forgive();
    }

    /// Replaces an open link by a new one, without a strike.
    pub fn redial(&mut self, now: Instant) {
        if self.link().is_some() {
            self.wants_close = !std::mem::take(&mut self.wants_connect) || self.wants_close;
            self.phase = Phase::Down { retry_at: now };
            self.report(Loss::ClosedByUs);
        }
        self.handle_timeout(now);
    }

    /// Clears the strikes and dials at once if there is no link: the user asked for Pulse. Only
    /// an identity that the server refused stays dead.
    pub fn retry(&mut self, now: Instant) {
        self.retry.forgive();
        if self.link().is_none() && !self.died_of(DisconnectCode::AuthFailed) {
            self.phase = Phase::Down { retry_at: now };
            self.handle_timeout(now);
        }
    }

    /// The application is back in the foreground. Strikes are cleared, and for 30 s one
    /// "duplicate session" is taken for our own stale connection rather than another device.
    pub fn resume(&mut self, now: Instant) {
        self.retry.resume(now);
        let reclaims = self.died_of(DisconnectCode::DuplicateSession) && self.retry.reclaim(now);
        if reclaims || matches!(self.phase, Phase::Down { .. } | Phase::DisabledForSession) {
            self.phase = Phase::Down { retry_at: now };
            self.handle_timeout(now);
        }
    }

    /// Takes what the transport reports. Inputs about an earlier link are ignored.
    pub fn handle_link(&mut self, now: Instant, link: LinkId, input: LinkInput<'_>) {
        if self.link() != Some(link) {
            return;
        }
        match (input, &self.phase) {
            (LinkInput::Connected, Phase::Connecting { .. }) => {
                self.phase = Phase::Idle { retry_at: now };
                self.handle_timeout(now);
            }
            (LinkInput::Message { bytes, .. }, Phase::AwaitingResponse { .. }) => {
                self.handle_response(now, bytes);
            }
            (LinkInput::Closed(code), _) => self.fail(now, Loss::Closed(code)),
            (LinkInput::Failed(cause), _) => self.fail(now, Loss::Transport(excerpt(cause))),
            _ => {}
        }
    }

    /// Takes the answer to [`ConnectionEvent::SignatureNeeded`]. A stale ticket is ignored.
    pub fn handle_signature(
        &mut self,
        now: Instant,
        ticket: Ticket,
        chain: Result<AuthChain, SignError>,
    ) {
        let Phase::Signing { ticket: wanted, request, .. } = &self.phase else { return };
        if ticket != *wanted {
            return;
        }
        match chain.map(|chain| request.headers_json(&chain)) {
            Ok(headers) if headers.len() <= MAX_SIGNED_BYTES => {
                self.phase = Phase::AwaitingResponse { deadline: now + RESPONSE_LIMIT };
                self.events.push_back(ConnectionEvent::Signed(Secret::new(headers)));
            }
            Ok(_) => self.signer_failed(now, SignError::new("its chain does not fit a handshake")),
            Err(error) => self.signer_failed(now, error),
        }
    }

    /// Does what has fallen due. Calling it early is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_none_or(|due| now < due) {
            return;
        }
        match self.phase {
            Phase::Down { .. } => {
                self.links += 1;
                self.wants_connect = true;
                self.phase = Phase::Connecting { deadline: now + CONNECT_LIMIT };
            }
            Phase::Idle { .. } => self.request_signature(now),
            Phase::Connecting { .. } => self.fail(now, Loss::ConnectTimeout),
            Phase::Signing { .. } => self.signer_failed(now, SignError::new("no answer in 10 s")),
            Phase::AwaitingResponse { .. } => self.fail(now, Loss::ResponseTimeout),
            Phase::Established | Phase::Dead | Phase::DisabledForSession => {}
        }
    }

    /// When to call [`Self::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Instant> {
        let may_start = self.endpoint.is_some()
            && self.identity.is_some()
            && !self.is_paused
            && !self.is_halted
            && self.events.len() < MAX_EVENTS;
        match self.phase {
            Phase::Down { retry_at } | Phase::Idle { retry_at } => may_start.then_some(retry_at),
            Phase::Connecting { deadline }
            | Phase::Signing { deadline, .. }
            | Phase::AwaitingResponse { deadline } => Some(deadline),
            Phase::Established | Phase::Dead | Phase::DisabledForSession => None,
        }
    }

    /// The next thing for the transport to do: connect or close.
    pub fn poll_command(&mut self) -> Option<LinkCommand> {
        if std::mem::take(&mut self.wants_close) {
            return Some(LinkCommand::Close);
        }
        std::mem::take(&mut self.wants_connect).then_some(())?;
        Some(LinkCommand::Connect { link: self.link()?, endpoint: self.endpoint.clone()? })
    }

    /// The next thing to know or do.
    pub fn poll_event(&mut self) -> Option<ConnectionEvent> {
        self.events.pop_front()
    }

    /// The link that is open or opening.
    pub fn link(&self) -> Option<LinkId> {
        let is_down =
            matches!(self.phase, Phase::Down { .. } | Phase::Dead | Phase::DisabledForSession);
        (!is_down).then_some(LinkId::new(self.links))
    }

    #[inline]
    pub(crate) fn is_established_on(&self, link: LinkId) -> bool {
        matches!(self.phase, Phase::Established) && link == LinkId::new(self.links)
    }

    /// Where the connection stands.
    pub fn state(&self) -> PulseState {
        match self.phase {
            _ if self.endpoint.is_none() => PulseState::Off,
            _ if self.is_halted => PulseState::Dead,
            Phase::Down { .. } => PulseState::Down,
            Phase::Connecting { .. } => PulseState::Connecting,
            Phase::Idle { .. } => PulseState::Idle,
            Phase::Signing { .. } => PulseState::Signing,
            Phase::AwaitingResponse { .. } => PulseState::AwaitingResponse,
            Phase::Established => PulseState::Established,
            Phase::Dead => PulseState::Dead,
            Phase::DisabledForSession => PulseState::DisabledForSession,
        }
    }

    /// Attempts in a row that ended before they were established.
    pub fn failures(&self) -> u32 {
        self.retry.failures()
    }

    /// Why the latest link ended, unless we closed it ourselves.
    pub fn last_loss(&self) -> Option<&Loss> {
        self.last_loss.as_ref()
    }

    fn start_over(&mut self, now: Instant) {
        self.retry.forgive();
        self.last_loss = None;
        if self.link().is_none() {
            self.phase = Phase::Down { retry_at: now };
        }
        self.redial(now);
    }

    fn request_signature(&mut self, now: Instant) {
        // A server takes a repeated timestamp for a replay.
        let time = self.clock.at(now);
        let is_repeat = time <= self.last_signed && time.abs_diff(self.last_signed) < COOLDOWN;
        self.last_signed =
            if is_repeat { self.last_signed + Duration::from_millis(1) } else { time };
        let request = SignedFetch::connect(self.last_signed);
        let ask = self.tickets.request(request.payload());
        self.phase = Phase::Signing { deadline: now + SIGNER_LIMIT, ticket: ask.ticket(), request };
        self.events.push_back(ConnectionEvent::SignatureNeeded(ask));
    }

    /// The link is unspent, so it is kept. The server closes it if this goes on.
    fn signer_failed(&mut self, now: Instant, error: SignError) {
        self.phase = Phase::Idle { retry_at: now + COOLDOWN };
        self.events.push_back(ConnectionEvent::SignerFailed(error));
    }

    fn handle_response(&mut self, now: Instant, bytes: &[u8]) {
        let message = ServerMessage::decode(bytes).ok().and_then(|envelope| envelope.message);
        let Some(server_message::Message::Handshake(response)) = message else { return };
        if response.success {
            self.phase = Phase::Established;
            self.retry.note_established();
            self.events.push_back(ConnectionEvent::Established);
        } else if response.error() == "banned" {
            // The code that follows this answer would arrive after we had closed.
            self.fail(now, Loss::Closed(DisconnectCode::Banned));
        } else {
            self.fail(now, Loss::Rejected(excerpt(response.error())));
        }
    }

    fn fail(&mut self, now: Instant, loss: Loss) {
        let was_established = matches!(self.phase, Phase::Established);
        (self.wants_close, self.wants_connect) = (true, false);
        self.phase = match self.retry.judge(now, &loss, was_established) {
            Verdict::RetryIn(delay) => Phase::Down { retry_at: now + delay },
            Verdict::Dead => Phase::Dead,
            Verdict::DisableForSession => Phase::DisabledForSession,
        };
        self.last_loss = Some(loss.clone());
        self.report(loss);
        self.handle_timeout(now);
    }

    /// Anything still queued is about the link that has just ended.
    fn report(&mut self, loss: Loss) {
        self.events.retain(|event| {
            !matches!(event, ConnectionEvent::SignatureNeeded(_) | ConnectionEvent::Signed(_))
        });
        self.events.push_back(ConnectionEvent::Lost(loss));
    }

    fn died_of(&self, code: DisconnectCode) -> bool {
        matches!(self.phase, Phase::Dead) && self.last_loss == Some(Loss::Closed(code))
    }
}
