//! One bot: a session, its transport and its place on its route.

use std::io;

use pulse_core::connection::ConnectionEvent;
use pulse_core::decoder::{Cause, DecoderEvent};
use pulse_core::identity::Identity;
use pulse_core::link::{Delivery, Endpoint, LinkCommand};
use pulse_core::session::{Session, SessionEvent};
use pulse_core::settings::PulseRealm;
use pulse_core::{Address, Instant, ParcelGrid};
use pulse_enet::{Transport, clock};

use super::route::{self, Route, STEPS_PER_LAP};
use super::tally::{Counts, Tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Offline,
    /// It counts against the server's limit on handshakes from one address.
    Dialing,
    Walking,
}

#[derive(Debug)]
pub(super) struct Bot {
    identity: Identity,
    session: Session,
    pub(super) transport: Transport,
    pub(super) stage: Stage,
    pub(super) has_tried: bool,
    pub(super) alarm: Option<Instant>,
    /// The session's order to connect, held until the swarm has room for another handshake.
    held: Option<LinkCommand>,
    route: Route,
    /// The step that is to be sent next.
    step: usize,
}

impl Bot {
    pub(super) fn new(
        now: Instant,
        route: Route,
        endpoint: Endpoint,
        realm: PulseRealm,
    ) -> io::Result<Self> {
        let mut entropy = [0; 32];
        getrandom::fill(&mut entropy).map_err(io::Error::other)?;
        let seed = getrandom::u64().map_err(io::Error::other)?;
        let identity = Identity::guest(entropy, clock::unix_time());
        let mut session = Session::new(seed, clock::wall_clock(), ParcelGrid::GENESIS_CITY);
        session.set_identity(now, Some(identity.address()));
        session.set_realm(now, Some(realm));
        session.set_endpoint(now, Some(endpoint));
        let mut bot = Self {
            identity,
            session,
            transport: Transport::new(),
            stage: Stage::Offline,
            has_tried: false,
            alarm: None,
            held: None,
            route,
            step: seed as usize % STEPS_PER_LAP,
        };
        bot.advance(now);
        Ok(bot)
    }

    pub(super) fn wallet(&self) -> Address {
        self.identity.address()
    }

    pub(super) fn counts(&self) -> Counts {
        let stats = self.session.decoder().stats();
        Counts { deltas: stats.deltas, resyncs: stats.resyncs }
    }

    /// Lets the held connection go ahead, if the session still wants it.
    pub(super) fn dial(&mut self) -> bool {
        let Some(connect) = self.held.take() else { return false };
        self.session.set_wall_clock(clock::wall_clock());
        self.transport.handle_command(connect);
        self.stage = Stage::Dialing;
        true
    }

    /// Does all that is due. True if the bot has begun to wait for [`Self::dial`].
    pub(super) fn drive(&mut self, index: usize, tally: &mut Tally) -> bool {
        let now = clock::now();
        let due = self.session.poll_timeout().filter(|&due| due <= now);
        if let Some(due) = due.filter(|_| self.stage == Stage::Walking) {
            tally.lag.add(now - due);
        }
        self.transport.poll(|link, input| self.session.handle_link(now, link, input));
        self.session.handle_timeout(now);
        while let Some(event) = self.session.poll_event() {
            self.handle_event(now, event, tally);
        }
        let was_waiting = self.held.is_some();
        while let Some(command) = self.session.poll_command(now) {
            match command {
                LinkCommand::Connect { .. } => {
                    self.held = Some(command);
                    continue;
                }
                LinkCommand::Close => self.held = None,
                // The session's own cadence sets the pace: each input sent is a step taken.
                LinkCommand::Send { delivery: Delivery::Unreliable, .. } => {
                    tally.note_sent(now, index, self.step);
                    self.advance(now);
                }
                _ => {}
            }
            self.transport.handle_command(command);
        }
        self.transport.flush();
        self.held.is_some() && !was_waiting
    }

    fn handle_event(&mut self, now: Instant, event: SessionEvent, tally: &mut Tally) {
        match event {
            SessionEvent::Subject(DecoderEvent::Moved(update)) if update.cause == Cause::Delta => {
                tally.note_seen(now, update.wallet, route::step_facing(update.state.yaw));
            }
            SessionEvent::Connection(ConnectionEvent::SignatureNeeded(request)) => {
                let chain = self.identity.sign(request.payload());
                self.session.handle_signature(now, request.ticket(), Ok(chain));
            }
            SessionEvent::Connection(ConnectionEvent::Established) => {
                (self.stage, self.has_tried) = (Stage::Walking, true);
            }
            SessionEvent::Connection(ConnectionEvent::Lost(loss)) => {
                tally.note_loss(self.stage == Stage::Walking, loss.to_string());
                (self.stage, self.has_tried) = (Stage::Offline, true);
            }
            _ => {}
        }
    }

    fn advance(&mut self, now: Instant) {
        self.step = (self.step + 1) % STEPS_PER_LAP;
        self.session.set_state(now, &self.route.state(self.step)).expect("routes are finite");
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.session.poll_timeout().into_iter().chain(self.transport.poll_timeout()).min()
    }
}
