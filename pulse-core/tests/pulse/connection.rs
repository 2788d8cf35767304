use std::time::Duration;

use pulse_core::Instant;
use pulse_core::connection::{Connection, ConnectionEvent, Loss, PulseState};
use pulse_core::identity::{Identity, SignError, SignRequest};
use pulse_core::link::{Delivery, LinkCommand, LinkId, LinkInput};

use crate::wire::*;

struct Dialler {
    connection: Connection,
    now: Instant,
    me: Identity,
}

impl Dialler {
    fn new() -> Self {
        let (mut connection, me) =
            (Connection::new(1, CALENDAR), Identity::guest([1; 32], CALENDAR.at(at(0))));
        connection.set_endpoint(at(0), Some("relay.test".parse().expect("an endpoint")));
        assert_eq!((connection.state(), connection.poll_command()), (PulseState::Down, None));
        connection.set_identity(at(0), Some(me.address()));
        Self { connection, now: at(0), me }
    }

    fn established() -> Self {
        let mut dialler = Self::new();
        dialler.sign_in(None);
        dialler
    }

    fn commands(&mut self) -> Vec<LinkCommand> {
        std::iter::from_fn(|| self.connection.poll_command()).collect()
    }

    fn input(&mut self, input: LinkInput<'_>) {
        self.connection.handle_link(self.now, self.connection.link().expect("a link"), input);
    }

    fn request(&mut self) -> SignRequest {
        let mut events = std::iter::from_fn(|| self.connection.poll_event());
        let request = events.find_map(|event| {
            if let ConnectionEvent::SignatureNeeded(request) = event { Some(request) } else { None }
        });
        request.expect("a request")
    }

    fn sign(&mut self, request: &SignRequest) {
        self.connection.handle_signature(
            self.now,
            request.ticket(),
            Ok(self.me.sign(request.payload())),
        );
    }

    fn send_handshake(&mut self) {
        assert!(matches!(self.commands().last(), Some(LinkCommand::Connect { .. })));
        self.input(LinkInput::Connected);
        let request = self.request();
        self.sign(&request);
    }

    fn sign_in(&mut self, error: Option<&str>) {
        self.send_handshake();
        self.input(LinkInput::Message {
            delivery: Delivery::Reliable,
            bytes: &encode(verdict(error)),
        });
    }

    fn close(&mut self, code: u32) {
        self.input(LinkInput::Closed(code.into()));
    }

    /// Sleeps until the next deadline, and returns how many seconds that was.
    fn wait(&mut self) -> Option<f32> {
        let before = self.now;
        self.now = self.connection.poll_timeout()?;
        self.connection.handle_timeout(self.now);
        Some((self.now - before).as_secs_f32())
    }

    fn state(&self) -> PulseState {
        self.connection.state()
    }
}

#[test]
fn each_disconnect_code_has_its_delay_or_is_final() {
    for code in 0..21 {
        let mut dialler = Dialler::established();
        dialler.close(code);
        assert_eq!(dialler.connection.last_loss(), Some(&Loss::Closed(code.into())));
        let delay = match code {
            0..=2 => 2.0,
            6 | 18 => 60.0,
            7..=10 | 17 => 10.0,
            _ => {
                assert_eq!(
                    (dialler.state(), dialler.wait()),
                    (PulseState::Dead, None),
                    "code {code}"
                );
                continue;
            }
        };
        assert!((delay..=delay * 1.25).contains(&dialler.wait().unwrap()), "code {code}");
        dialler.sign_in(None);
        dialler.close(code);
        assert_eq!(
            dialler.state() == PulseState::Dead,
            matches!(code, 9 | 10),
            "code {code} again"
        );
    }
}

#[test]
fn every_wait_has_its_limit() {
    let mut dialler = Dialler::new();
    assert_eq!((dialler.state(), dialler.wait()), (PulseState::Connecting, Some(10.0)));
    assert_eq!(dialler.connection.last_loss(), Some(&Loss::ConnectTimeout));
    dialler.wait();
    dialler.input(LinkInput::Connected);
    let abandoned = dialler.request();
    assert_eq!((dialler.state(), dialler.wait()), (PulseState::Signing, Some(10.0)));
    assert_eq!((dialler.state(), dialler.wait()), (PulseState::Idle, Some(2.0)));

    let request = dialler.request();
    dialler.sign(&abandoned);
    assert_eq!(dialler.state(), PulseState::Signing);
    dialler.connection.handle_signature(
        dialler.now,
        request.ticket(),
        Err(SignError::new("locked")),
    );
    assert_eq!((dialler.state(), dialler.wait()), (PulseState::Idle, Some(2.0)));
    let request = dialler.request();
    dialler.sign(&request);
    assert_eq!((dialler.state(), dialler.wait()), (PulseState::AwaitingResponse, Some(5.0)));
    assert_eq!(
        (dialler.connection.last_loss(), dialler.connection.failures()),
        (Some(&Loss::ResponseTimeout), 2)
    );
}

#[test]
fn fault_15_a_rejection_closes_the_link_and_five_of_them_disable_pulse() {
    let mut dialler = Dialler::new();
    for strike in 1..=5 {
        dialler.sign_in(Some("bad \x1b[2Jclock"));
        assert_eq!(
            (dialler.commands(), dialler.connection.failures()),
            (vec![LinkCommand::Close], strike)
        );
        assert_eq!(dialler.wait().is_some(), strike < 5);
    }
    assert_eq!(dialler.state(), PulseState::DisabledForSession);
    assert!(dialler.connection.last_loss().unwrap().to_string().ends_with(r"bad \u{1b}[2Jclock"));

    dialler.connection.retry(dialler.now);
    assert_eq!((dialler.state(), dialler.connection.failures()), (PulseState::Connecting, 0));
}

#[test]
fn fault_14_an_endpoint_that_has_worked_is_retried_for_ever_and_resume_lifts_a_disabling() {
    let mut dialler = Dialler::established();
    dialler.close(1);
    assert!((0..200).all(|_| dialler.wait().is_some()));

    dialler.connection.set_endpoint(dialler.now, Some("other.test".parse().unwrap()));
    assert_eq!(std::iter::from_fn(|| dialler.wait()).count(), 9);
    assert_eq!(dialler.state(), PulseState::DisabledForSession);
    dialler.connection.resume(dialler.now);
    assert_eq!(dialler.state(), PulseState::Connecting);
}

#[test]
fn fault_26_a_close_during_the_handshake_ends_that_attempt_alone() {
    let mut dialler = Dialler::new();
    dialler.commands();
    dialler.input(LinkInput::Connected);
    let (request, old_link) = (dialler.request(), dialler.connection.link().unwrap());
    dialler.close(0);
    dialler.wait();
    dialler.sign(&request);
    for input in [LinkInput::Connected, LinkInput::Closed(5.into())] {
        dialler.connection.handle_link(dialler.now, old_link, input);
    }
    assert_eq!(dialler.state(), PulseState::Connecting);
    assert!(
        matches!(dialler.commands()[..], [LinkCommand::Close, LinkCommand::Connect { link, .. }] if link == LinkId::new(2))
    );
}

#[test]
fn after_a_resume_a_duplicate_session_is_reclaimed_once() {
    let mut dialler = Dialler::established();
    dialler.connection.resume(dialler.now);
    dialler.close(4);
    dialler.sign_in(None);
    dialler.close(4);
    dialler.connection.resume(dialler.now);
    assert_eq!(dialler.state(), PulseState::Dead);

    dialler.now += Duration::from_secs(30);
    dialler.connection.resume(dialler.now);
    assert_eq!(dialler.state(), PulseState::Connecting);
}

#[test]
fn a_refused_or_banned_identity_is_dead_until_another_signs_in() {
    let (mut refused, mut banned) = (Dialler::new(), Dialler::new());
    refused.close(3);
    refused.connection.retry(at(0));
    banned.sign_in(Some("banned"));
    for mut dialler in [refused, banned] {
        dialler.connection.resume(at(0));
        assert_eq!(dialler.state(), PulseState::Dead);
        dialler.connection.set_identity(at(0), Some(ADA));
        assert_eq!(dialler.state(), PulseState::Connecting);
    }
}

#[test]
fn two_handshakes_in_one_millisecond_have_different_timestamps() {
    let mut dialler = Dialler::new();
    let payloads = [(); 2].map(|()| {
        dialler.connection.redial(at(0));
        dialler.input(LinkInput::Connected);
        dialler.request().payload().to_owned()
    });
    assert_eq!(payloads, ["connect:/:1800000000000:{}", "connect:/:1800000000001:{}"]);
}

#[test]
fn a_limit_on_our_address_is_waited_out_however_long_it_lasts() {
    let mut dialler = Dialler::new();
    for pause in [10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 60.0] {
        dialler.close(17);
        assert!((pause..=pause * 1.25).contains(&dialler.wait().unwrap()), "{pause}");
    }
}
