//! A connection under any order of calls, answers and silences, watched from its transport's side.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use proptest::prelude::*;
use pulse_core::connection::{Connection, ConnectionEvent, Loss, PulseState};
use pulse_core::identity::{AuthChain, Identity, SignError, Ticket};
use pulse_core::link::{Delivery, DisconnectCode, Endpoint, LinkCommand, LinkId, LinkInput};
use pulse_core::{Address, Instant};

use crate::wire::*;

/// A full server's 60 s, and a quarter more.
const LONGEST_WAIT: Duration = Duration::from_secs(75);

/// A connection does not look inside a chain, so one serves for every request.
static CHAIN: LazyLock<AuthChain> =
    LazyLock::new(|| Identity::guest([1; 32], CALENDAR.at(at(0))).sign("anything"));

#[derive(Clone, Debug)]
enum Step {
    Endpoint(Option<&'static str>),
    Identity(Option<Address>),
    Pause(bool),
    Redial,
    Retry,
    Resume,
    /// The transport, the signer or the server gives the good answer that is awaited.
    Answer,
    SignerFails,
    Reject(&'static str),
    Close(u32),
    Fail,
    Garbage(Vec<u8>),
    Wait(u64),
}

fn outside_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        12 => Just(Step::Answer),
        1 => Just(Step::SignerFails),
        1 => prop::sample::select(&["no", "no", "banned"][..]).prop_map(Step::Reject),
        3 => prop_oneof![0..3u32, 0..11u32, 0..20u32].prop_map(Step::Close),
        1 => Just(Step::Fail),
        1 => prop::collection::vec(0x20..=0xffu8, 0..8).prop_map(Step::Garbage),
        6 => prop_oneof![0..100u64, 0..12_000u64, 0..90_000u64].prop_map(Step::Wait),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    use prop::{option::weighted, sample::select};
    prop_oneof![
        25 => outside_step(),
        1 => weighted(0.8, select(&["one.test", "two.test"][..])).prop_map(Step::Endpoint),
        1 => weighted(0.8, select(&[ADA, BO][..])).prop_map(Step::Identity),
        1 => prop::bool::weighted(0.3).prop_map(Step::Pause),
        3 => select(&[Step::Redial, Step::Retry, Step::Resume][..]),
    ]
}

/// The application, the transport and the signer.
struct Rig {
    connection: Connection,
    now: Instant,
    endpoint: Option<Endpoint>,
    identity: Option<Address>,
    is_paused: bool,
    /// The link that the transport has open, with what it was dialled for.
    open: Option<(LinkId, Endpoint, Address)>,
    dials: Vec<(Instant, LinkId)>,
    tickets: Vec<Ticket>,
    payloads: BTreeSet<String>,
    signed_on: BTreeSet<LinkId>,
    is_established: bool,
    /// All that came out, with its time.
    log: Vec<String>,
}

impl Rig {
    fn new() -> Self {
        let mut rig = Self {
            connection: Connection::new(1, CALENDAR),
            now: at(0),
            endpoint: None,
            identity: None,
            is_paused: false,
            open: None,
            dials: Vec::new(),
            tickets: Vec::new(),
            payloads: BTreeSet::new(),
            signed_on: BTreeSet::new(),
            is_established: false,
            log: Vec::new(),
        };
        rig.run([Step::Endpoint(Some("one.test")), Step::Identity(Some(ADA))]);
        rig
    }

    fn run(&mut self, steps: impl IntoIterator<Item = Step>) {
        for step in steps {
            self.take(step);
            self.drain();
        }
    }

    fn take(&mut self, step: Step) {
        let now = self.now;
        match step {
            Step::Endpoint(name) => {
                self.endpoint = name.map(|name| name.parse().expect("an endpoint"));
                self.connection.set_endpoint(now, self.endpoint.clone());
            }
            Step::Identity(identity) => {
                self.identity = identity;
                self.connection.set_identity(now, identity);
            }
            Step::Pause(is_paused) => {
                self.is_paused = is_paused;
                self.connection.set_paused(now, is_paused);
            }
            Step::Redial => self.connection.redial(now),
            Step::Retry => self.connection.retry(now),
            Step::Resume => self.connection.resume(now),
            Step::Answer => match self.connection.state() {
                PulseState::Connecting => self.report(LinkInput::Connected),
                PulseState::Signing => self.sign(Ok(CHAIN.clone())),
                _ => self.hear(&encode(verdict(None))),
            },
            Step::SignerFails => self.sign(Err(SignError::new("declined"))),
            Step::Reject(reason) => self.hear(&encode(verdict(Some(reason)))),
            Step::Close(code) => self.report(LinkInput::Closed(code.into())),
            Step::Fail => self.report(LinkInput::Failed("no route")),
            Step::Garbage(bytes) => self.hear(&bytes),
            Step::Wait(millis) => {
                self.now += Duration::from_millis(millis);
                self.connection.handle_timeout(self.now);
            }
        }
    }

    fn report(&mut self, input: LinkInput<'_>) {
        if let Some((link, ..)) = self.open {
            self.connection.handle_link(self.now, link, input);
        }
    }

    fn hear(&mut self, bytes: &[u8]) {
        self.report(LinkInput::Message { delivery: Delivery::Reliable, bytes });
    }

    fn sign(&mut self, answer: Result<AuthChain, SignError>) {
        if let Some(&ticket) = self.tickets.last() {
            self.connection.handle_signature(self.now, ticket, answer);
        }
    }

    fn drain(&mut self) {
        while let Some(command) = self.connection.poll_command() {
            self.log.push(format!("{:?} {command:?}", self.now));
            match command {
                LinkCommand::Connect { link, endpoint } => {
                    assert_eq!(self.open, None, "dialled over an open link");
                    assert!(self.dials.last().is_none_or(|(_, last)| *last < link), "an old id");
                    self.open = Some((link, endpoint, self.identity.expect("signed in")));
                    self.dials.push((self.now, link));
                }
                _ => self.open = None,
            }
        }
        while let Some(event) = self.connection.poll_event() {
            self.log.push(format!("{:?} {event:?}", self.now));
            match event {
                ConnectionEvent::SignatureNeeded(request) => {
                    assert!(self.payloads.insert(request.payload().into()), "a replay");
                    self.tickets.push(request.ticket());
                }
                ConnectionEvent::Signed(_) => {
                    let (link, ..) = self.open.as_ref().expect("a link for the handshake");
                    assert!(self.signed_on.insert(*link), "two handshakes on one link");
                }
                ConnectionEvent::Established => {
                    assert!(!std::mem::replace(&mut self.is_established, true));
                }
                ConnectionEvent::Lost(_) => self.is_established = false,
                _ => {}
            }
        }
        self.check();
    }

    fn check(&self) {
        let (state, deadline) = (self.connection.state(), self.connection.poll_timeout());
        let wanted = self.endpoint.as_ref().zip(self.identity).filter(|_| !self.is_paused);
        assert_eq!(self.open.as_ref().map(|open| open.0), self.connection.link());
        if let Some((link, endpoint, identity)) = &self.open {
            assert_eq!(Some((endpoint, *identity)), wanted, "an unwanted link is open");
            assert!(!self.is_established || self.signed_on.contains(link));
        }
        assert_eq!(self.is_established, state == PulseState::Established);
        assert_eq!(self.endpoint.is_none(), state == PulseState::Off);

        use PulseState::{Dead, DisabledForSession, Established};
        let is_waiting =
            wanted.is_some() && ![Established, Dead, DisabledForSession].contains(&state);
        assert_eq!(deadline.is_some(), is_waiting, "in {state}");
        assert!(deadline.is_none_or(|due| self.now < due && due <= self.now + LONGEST_WAIT));
        if state == Dead {
            let loss = self.connection.last_loss();
            let is_final = |code: DisconnectCode| ![0, 1, 2, 6, 7, 8].contains(&u32::from(code));
            assert!(
                matches!(loss, Some(Loss::Closed(code)) if is_final(*code)),
                "dead of {loss:?}"
            );
        }
    }

    /// Lets every wait run out, on a good network.
    fn heal(&mut self) {
        self.run([Step::Fail, Step::Wait(LONGEST_WAIT.as_millis() as u64)]);
        self.run([Step::Answer, Step::Answer, Step::Answer]);
    }
}

proptest! {
    #![proptest_config(super::config(256))]

    #[test]
    fn transport_events_and_state_agree_however_late_they_are_drained(
        batches in prop::collection::vec(prop::collection::vec(step(), 1..4), 0..80),
    ) {
        let mut rig = Rig::new();
        for batch in batches {
            batch.into_iter().for_each(|step| rig.take(step));
            rig.drain();
        }
        rig.run([Step::Pause(false), Step::Endpoint(Some("good.test")), Step::Identity(Some(BO))]);
        rig.heal();
        prop_assert_eq!(rig.connection.state(), PulseState::Established);
        prop_assert_eq!(rig.connection.failures(), 0);
    }

    #[test]
    fn news_of_earlier_links_and_tickets_changes_nothing(
        steps in prop::collection::vec((step(), any::<usize>()), 0..120),
    ) {
        let (mut plain, mut haunted) = (Rig::new(), Rig::new());
        let welcome = encode(verdict(None));
        for (step, dice) in steps {
            let Rig { connection, now, dials, tickets, .. } = &mut haunted;
            let (_, link) = dials[dice % dials.len()];
            if connection.link() != Some(link) {
                let message = LinkInput::Message { delivery: Delivery::Reliable, bytes: &welcome };
                for input in [LinkInput::Connected, message, LinkInput::Closed(5.into())] {
                    connection.handle_link(*now, link, input);
                }
            }
            if let Some(&ticket) = tickets.iter().rev().nth(1 + dice % 3) {
                connection.handle_signature(*now, ticket, Ok(CHAIN.clone()));
            }
            plain.run([step.clone()]);
            haunted.run([step]);
        }
        prop_assert_eq!(plain.log, haunted.log);
    }

    #[test]
    fn left_alone_it_dials_at_most_every_two_seconds_and_returns_to_a_server_that_has_worked(
        steps in prop::collection::vec(outside_step(), 0..120),
    ) {
        let mut rig = Rig::new();
        rig.run([Step::Answer, Step::Answer, Step::Answer]);
        rig.run(steps);
        let was_dead = rig.connection.state() == PulseState::Dead;
        rig.heal();
        let expected = if was_dead { PulseState::Dead } else { PulseState::Established };
        prop_assert_eq!(rig.connection.state(), expected);
        for pair in rig.dials.windows(2) {
            prop_assert!(pair[1].0 - pair[0].0 >= Duration::from_secs(2), "{pair:?}");
        }
    }
}
