//! A session under any order of calls and link endings, against a server that believes what it reads.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use proptest::prelude::*;
use pulse_core::connection::{ConnectionEvent, PulseState};
use pulse_core::decoder::DecoderEvent;
use pulse_core::identity::{AuthChain, Identity};
use pulse_core::link::{Delivery, LinkCommand, LinkId, LinkInput};
use pulse_core::session::{Session, SessionEvent};
use pulse_core::{Address, AvatarState, Emote, Instant, ParcelGrid};
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::server_message;

use crate::wire::*;

const REALMS: [&str; 2] = ["main", "other"];

/// Nothing here verifies a chain, so one for each wallet serves for every request.
static WALLETS: LazyLock<[(Address, AuthChain); 2]> = LazyLock::new(|| {
    let guests = [1, 2].map(|number| Identity::guest([number; 32], CALENDAR.at(at(0))));
    guests.map(|guest| (guest.address(), guest.sign("anything")))
});

#[derive(Clone, Debug)]
enum Step {
    Wallet(Option<usize>),
    Realm(Option<&'static str>),
    /// To the middle of this parcel east of the origin, which may be off the grid.
    Move(i32),
    Teleport(i32),
    Profile(u32),
    Emote(Option<&'static str>),
    Stall(bool),
    /// The transport or the server gives the good answer that is awaited.
    Answer,
    Close,
    Join(u8, &'static str),
    Leave(u8),
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    use prop::{option::weighted, sample::select};
    let parcel = || prop_oneof![9 => -20..20, 1 => Just(400)];
    prop_oneof![
        1 => weighted(0.8, 0..2usize).prop_map(Step::Wallet),
        2 => weighted(0.8, select(&REALMS[..])).prop_map(Step::Realm),
        3 => parcel().prop_map(Step::Move),
        2 => parcel().prop_map(Step::Teleport),
        1 => (0..9u32).prop_map(Step::Profile),
        3 => weighted(0.7, select(&["dance", "clap"][..])).prop_map(Step::Emote),
        1 => prop::bool::weighted(0.4).prop_map(Step::Stall),
        8 => Just(Step::Answer),
        1 => Just(Step::Close),
        4 => (1..5u8, select(&REALMS[..])).prop_map(|(id, realm)| Step::Join(id, realm)),
        2 => (1..5u8).prop_map(Step::Leave),
        5 => prop_oneof![0..200u64, 0..4000u64].prop_map(Step::Wait),
    ]
}

/// Our avatar, as the application wants it or as the server has been told.
#[derive(Clone, Debug, Default, PartialEq)]
struct Avatar {
    wallet: Option<Address>,
    realm: Option<String>,
    parcel: Option<i32>,
    profile_version: u32,
    emote: Option<String>,
}

/// The server's end of one link.
struct Link {
    id: LinkId,
    is_connected: bool,
    is_accepted: bool,
    is_stalled: bool,
    told: Avatar,
    /// The subjects that it has announced, each with its realm.
    subjects: Vec<(u8, &'static str)>,
}

struct Rig {
    session: Session,
    now: Instant,
    wanted: Avatar,
    link: Option<Link>,
    /// The subjects that an engine would have, going by events alone.
    avatars: BTreeSet<Address>,
    sent: (u64, u64),
}

fn subject(id: u8) -> Address {
    Address::from_bytes([id; 20])
}

impl Rig {
    fn new() -> Self {
        let mut session = Session::new(1, CALENDAR, ParcelGrid::default());
        session.set_endpoint(at(0), "relay.test".parse().ok());
        let (wanted, avatars) = Default::default();
        let mut rig = Self { session, now: at(0), wanted, link: None, avatars, sent: (0, 0) };
        rig.run([Step::Wallet(Some(0)), Step::Answer, Step::Answer]);
        rig
    }

    fn run(&mut self, steps: impl IntoIterator<Item = Step>) {
        for step in steps {
            self.take(step);
            self.drain();
        }
    }

    fn take(&mut self, step: Step) {
        let Self { session, now, wanted, .. } = self;
        match step {
            Step::Wallet(number) => {
                let wallet = number.map(|number| WALLETS[number].0);
                if std::mem::replace(&mut wanted.wallet, wallet)
                    .is_some_and(|old| Some(old) != wallet)
                {
                    wanted.emote = None;
                }
                session.set_identity(*now, wallet);
                session.set_profile_version(wanted.profile_version);
            }
            Step::Realm(realm) => {
                wanted.realm = realm.map(Into::into);
                session.set_realm(*now, realm.map(|name| name.parse().expect("a name")));
            }
            Step::Move(parcel) | Step::Teleport(parcel) => {
                wanted.parcel = Some(ORIGIN_PARCEL + parcel);
                let place = if matches!(step, Step::Move(_)) {
                    Session::set_state
                } else {
                    Session::teleport
                };
                let state = AvatarState::at([parcel as f32 * 16.0 + 8.0, 0.0, 8.0]);
                place(session, *now, &state).expect("finite");
            }
            Step::Profile(version) => {
                wanted.profile_version = version;
                session.set_profile_version(version);
            }
            Step::Emote(id) => {
                wanted.emote = id.map(Into::into);
                id.into_iter().for_each(|id| session.request_emote(Emote::new(id)).expect("short"));
                session.set_emote_playing(*now, id.is_some());
            }
            Step::Wait(millis) => {
                *now += Duration::from_millis(millis);
                session.handle_timeout(*now);
            }
            _ => self.take_from_server(step),
        }
    }

    fn take_from_server(&mut self, step: Step) {
        let Some(link) = &mut self.link else { return };
        let id = link.id;
        let mut report = |input: LinkInput<'_>| self.session.handle_link(self.now, id, input);
        let message: server_message::Message = match step {
            Step::Close => return report(LinkInput::Closed(0.into())),
            Step::Answer if !link.is_connected => {
                link.is_connected = true;
                return report(LinkInput::Connected);
            }
            Step::Answer if !link.is_accepted && link.told.wallet.is_some() => {
                link.is_accepted = true;
                verdict(None)
            }
            _ if !link.is_accepted => return,
            Step::Stall(is_stalled) => {
                link.is_stalled = is_stalled;
                return report(LinkInput::Stalled(is_stalled));
            }
            _ if link.told.realm.is_none() => return,
            Step::Join(number, realm) if link.subjects.iter().all(|(held, _)| *held != number) => {
                link.subjects.push((number, realm));
                join(number.into(), subject(number), realm, 0, state(0))
            }
            Step::Leave(number) => {
                link.subjects.retain(|(held, _)| *held != number);
                leave(number.into())
            }
            _ => return,
        };
        report(LinkInput::Message { delivery: Delivery::Reliable, bytes: &encode(message) });
    }

    fn drain(&mut self) {
        self.session.handle_timeout(self.now);
        while let Some(event) = self.session.poll_event() {
            match event {
                SessionEvent::Connection(ConnectionEvent::SignatureNeeded(request)) => {
                    let signer =
                        WALLETS.iter().find(|(wallet, _)| Some(*wallet) == self.wanted.wallet);
                    if let Some((_, chain)) = signer {
                        self.session.handle_signature(
                            self.now,
                            request.ticket(),
                            Ok(chain.clone()),
                        );
                    }
                }
                SessionEvent::Subject(DecoderEvent::Joined(wallet)) => {
                    assert!(self.avatars.insert(wallet), "joined twice")
                }
                SessionEvent::Subject(DecoderEvent::Left(wallet)) => {
                    assert!(self.avatars.remove(&wallet), "left twice")
                }
                SessionEvent::Subject(DecoderEvent::Moved(update)) => {
                    assert!(self.avatars.contains(&update.wallet), "a stranger moved")
                }
                _ => {}
            }
        }
        while let Some(command) = self.session.poll_command(self.now) {
            match command {
                LinkCommand::Connect { link: id, .. } => {
                    let (is_connected, is_accepted, is_stalled, told, subjects) =
                        Default::default();
                    let link = Link { id, is_connected, is_accepted, is_stalled, told, subjects };
                    assert!(self.link.replace(link).is_none(), "dialled over an open link");
                }
                LinkCommand::Send { bytes, .. } => {
                    self.sent = (self.sent.0 + 1, self.sent.1 + bytes.len() as u64);
                    self.link.as_mut().expect("a link to send on").read(decode(&bytes));
                }
                _ => self.link = None,
            }
        }
        self.check();
    }

    fn check(&self) {
        let announced = self.link.iter().flat_map(|link| &link.subjects);
        let in_our_realm =
            announced.filter(|(_, realm)| self.wanted.realm.as_deref() == Some(realm));
        assert_eq!(self.avatars, in_our_realm.map(|(number, _)| subject(*number)).collect());
        let held = self.session.decoder().subjects().map(|subject| subject.wallet());
        assert_eq!(self.avatars, held.collect());

        let told = self.link.as_ref().map(|link| link.told.clone()).unwrap_or_default();
        assert!(told.wallet.is_none_or(|wallet| Some(wallet) == self.wanted.wallet));
        assert!(told.realm.is_none() || self.wanted.realm.is_some(), "still in a realm");
        let traffic = self.session.traffic();
        assert_eq!((traffic.packets_sent, traffic.bytes_sent), self.sent);
        assert!(
            self.session.poll_timeout().is_none_or(|due| due > self.now),
            "a driver would spin"
        );
    }
}

impl Link {
    fn read(&mut self, message: Message) {
        let (told, is_handshake) = (&mut self.told, matches!(message, Message::Handshake(_)));
        assert!(self.is_connected, "sent before the link opened");
        assert_eq!(is_handshake, told.wallet.is_none(), "one handshake comes first");
        assert!(is_handshake || self.is_accepted, "sent before the verdict");
        assert!(!self.is_stalled || matches!(message, Message::Resync(_)), "sent into a stall");
        match message {
            Message::Handshake(request) => {
                let headers = String::from_utf8_lossy(&request.auth_chain);
                let mut wallets = WALLETS.iter().map(|(wallet, _)| *wallet);
                told.wallet = wallets.find(|wallet| headers.contains(&wallet.to_string()));
                if let Some(place) = request.initial_state {
                    told.parcel = place.state.map(|state| state.parcel_index);
                    (told.realm, told.emote) = (Some(place.realm), place.emote_id);
                }
            }
            Message::Teleport(request) => {
                (told.realm, told.parcel) = (Some(request.realm), Some(request.parcel_index));
            }
            Message::Input(input) => {
                assert!(told.realm.is_some(), "moved before it was placed");
                told.parcel = input.state.map(|state| state.parcel_index);
            }
            Message::EmoteStart(start) => told.emote = Some(start.emote_id),
            Message::EmoteStop(_) => told.emote = None,
            Message::ProfileAnnouncement(news) => told.profile_version = news.version as u32,
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(super::config(384))]

    #[test]
    fn the_subjects_are_those_announced_and_the_server_ends_up_with_our_avatar(
        batches in prop::collection::vec(prop::collection::vec(step(), 1..3), 0..80),
    ) {
        let mut rig = Rig::new();
        for batch in batches {
            batch.into_iter().for_each(|step| rig.take(step));
            rig.drain();
        }
        let Avatar { wallet, realm, parcel, .. } = rig.wanted.clone();
        rig.run(wallet.is_none().then_some(Step::Wallet(Some(0))));
        rig.run(realm.is_none().then_some(Step::Realm(Some("main"))));
        rig.run(parcel.is_none_or(|parcel| parcel > ORIGIN_PARCEL + 20).then_some(Step::Move(0)));
        for _ in 0..6 {
            rig.run([Step::Stall(false), Step::Answer, Step::Wait(1000)]);
        }
        prop_assert_eq!(rig.session.connection().state(), PulseState::Established);
        prop_assert_eq!(rig.link.unwrap().told, rig.wanted);
    }
}
