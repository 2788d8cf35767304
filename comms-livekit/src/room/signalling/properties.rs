//! The machine against a model of the server, in any order of messages, calls and faults. Once the
//! faults stop, the two agree on everything.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use livekit_protocol::leave_request::Action;
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::signal_response::Message as Response;
use livekit_protocol::{self as proto, ParticipantInfo, SignalTarget};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::checker::{Checked, Socket, config};
use super::io::{Config, Fault, Output};
use super::tests::{audio, description, gone, info, join, leave, published, requirement, update};
use super::{Publish, Signalling};

const NAMES: [&str; 3] = ["ann", "bob", "cy"];

#[derive(Clone, Debug)]
enum Step {
    /// One message reaches the server, or one reaches us.
    Up,
    Down,
    /// The socket opens, or the WebRTC connections come up.
    Connect,
    Wait(u64),
    CutSocket,
    LosePath,
    ForgetSession,
    Invite(Action),
    Arrive(&'static str),
    Depart(&'static str),
    ChangeMetadata(&'static str),
    ToggleTrack(&'static str),
    SetMicrophone(Publish),
    ListenTo(Vec<&'static str>),
    SetMetadata(u8),
}

fn step() -> impl Strategy<Value = Step> {
    let name = || select(&NAMES[..]);
    let faults = [Step::CutSocket, Step::LosePath, Step::ForgetSession];
    let invitations = [Action::Resume, Action::Reconnect].map(Step::Invite);
    prop_oneof![
        40 => select(vec![Step::Up, Step::Down, Step::Connect]),
        5 => (0..1500u64).prop_map(Step::Wait),
        3 => select([&faults[..], &invitations].concat()),
        2 => name().prop_map(Step::Arrive),
        1 => name().prop_map(Step::Depart),
        1 => name().prop_map(Step::ChangeMetadata),
        3 => name().prop_map(Step::ToggleTrack),
        3 => select(vec![Publish::Nothing, Publish::Muted, Publish::Live]).prop_map(Step::SetMicrophone),
        3 => subsequence(&NAMES[..], 0..=3).prop_map(Step::ListenTo),
        1 => any::<u8>().prop_map(Step::SetMetadata),
    ]
}

/// What the server holds about us.
#[derive(Default)]
struct Session {
    sid: String,
    metadata: String,
    subscribed: BTreeSet<String>,
    /// Whether each track that we asked for is muted, and the one that our last offer sends.
    is_muted: BTreeMap<String, bool>,
    sending: String,
    sections: usize,
}

struct World {
    us: Checked,
    has_subscriber: bool,
    others: BTreeMap<&'static str, ParticipantInfo>,
    session: Option<Session>,
    up: VecDeque<Request>,
    down: VecDeque<Response>,
    is_resuming: bool,
    is_answered: bool,
    our_metadata: String,
    serial: u32,
}

impl World {
    fn new(has_subscriber: bool) -> Self {
        let mut world = Self {
            us: Checked::new(Config { single_connection: !has_subscriber, ..config() }),
            has_subscriber,
            others: BTreeMap::new(),
            session: None,
            up: VecDeque::new(),
            down: VecDeque::new(),
            is_resuming: false,
            is_answered: false,
            our_metadata: String::new(),
            serial: 0,
        };
        NAMES.into_iter().for_each(|name| world.run(Step::Arrive(name)));
        world.settle();
        world
    }

    fn settle(&mut self) {
        for _ in 0..20 {
            self.run(Step::Wait(500));
            self.run(Step::Connect);
            let mut turns = 0..1000;
            while !(self.up.is_empty() && self.down.is_empty()) {
                assert!(turns.next().is_some(), "the two never stop talking");
                [Step::Up, Step::Down, Step::Connect].into_iter().for_each(|step| self.run(step));
            }
        }
    }

    fn run(&mut self, step: Step) {
        self.serial += 1;
        let serial = self.serial;
        match step {
            Step::Up => self.up.pop_front().into_iter().for_each(|request| self.serve(request)),
            Step::Down => self.down.pop_front().into_iter().for_each(|said| self.us.hear(said)),
            Step::Connect if self.us.socket == Socket::Opening => self.admit(),
            Step::Connect if self.is_answered => self.us.act(Signalling::handle_peers_up),
            Step::Connect => {}
            Step::Wait(millis) => self.us.wait(Duration::from_millis(millis)),
            Step::CutSocket => self.us.lose_socket(None),
            Step::LosePath => self.us.act(|machine, now| {
                machine.handle_peer_fault(now, SignalTarget::Publisher, Fault::Interrupted);
            }),
            Step::ForgetSession => {
                self.session = None;
                self.us.lose_socket(None);
            }
            Step::Invite(action) => self.tell(leave(action, &[])),
            Step::Arrive(name) => {
                self.run(Step::Depart(name));
                let tracks = vec![audio(&format!("TR_{serial}"))];
                let arrival = info(name, &format!("PA_{serial}"), 0, "");
                self.others.insert(name, ParticipantInfo { tracks, ..arrival });
                self.change(name, |_| {});
            }
            Step::Depart(name) => {
                if let Some(other) = self.others.remove(name) {
                    self.tell(update(gone(name, &other.sid)));
                }
            }
            Step::ChangeMetadata(name) => self.change(name, |o| o.metadata = serial.to_string()),
            Step::ToggleTrack(name) => self.change(name, |other| {
                if other.tracks.pop().is_none() {
                    other.tracks.push(audio(&format!("TR_{serial}")));
                }
            }),
            Step::SetMicrophone(wanted) => self.us.set_microphone(wanted),
            Step::ListenTo(names) => self.us.listen_to(&names),
            Step::SetMetadata(number) => {
                self.our_metadata = number.to_string();
                self.us.act(|machine, _| machine.set_metadata(number.to_string()));
            }
        }
        for output in std::mem::take(&mut self.us.outputs) {
            match output {
                Output::Send(request) => self.up.push_back(*request),
                Output::Connect(dial) => self.is_resuming = dial.resume.is_some(),
                Output::Disconnect { .. } => (self.up, self.down) = Default::default(),
                Output::Answer(_) => self.is_answered = true,
                Output::DropPeers => self.is_answered = false,
                _ => {}
            }
        }
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut ParticipantInfo)) {
        if let Some(other) = self.others.get_mut(name) {
            change(other);
            other.version += 1;
            let news = update(other.clone());
            self.tell(news);
        }
    }

    fn tell(&mut self, message: Response) {
        if self.us.socket == Socket::Open {
            self.down.push_back(message);
        }
    }

    fn admit(&mut self) {
        self.us.open_socket();
        let participants: Vec<_> = self.others.values().cloned().collect();
        if !self.is_resuming {
            let sid = format!("PA_{}", self.serial);
            let subscriber_primary = self.has_subscriber;
            let join = proto::JoinResponse { subscriber_primary, ..join(&sid, &participants) };
            self.session = Some(Session { sid, ..Session::default() });
            self.tell(Response::Join(join));
        } else if let Some(session) = &self.session {
            let participants = [participants, vec![info("me", &session.sid, 0, "")]].concat();
            self.tell(Response::Reconnect(proto::ReconnectResponse::default()));
            self.tell(Response::Update(proto::ParticipantUpdate { participants }));
        } else {
            self.tell(leave(Action::Reconnect, &[]));
        }
    }

    fn serve(&mut self, request: Request) {
        let Some(session) = &mut self.session else { return };
        match request {
            Request::PingReq(_) => self.tell(Response::PongResp(proto::Pong::default())),
            Request::UpdateMetadata(update) => session.metadata = update.metadata,
            Request::AddTrack(track) => {
                session.is_muted.insert(track.cid.clone(), track.muted);
                self.tell(published(&track.cid));
            }
            Request::Mute(track) => _ = session.is_muted.insert(track.sid, track.muted),
            Request::SyncState(state) => {
                self.serve(Request::Subscription(state.subscription.unwrap_or_default()));
            }
            Request::Subscription(update) => {
                session.subscribed.retain(|sid| !update.track_sids.contains(sid));
                session
                    .subscribed
                    .extend(update.track_sids.into_iter().filter(|_| update.subscribe));
                let lacking = session.subscribed.len().saturating_sub(session.sections);
                let offer = Response::Offer(description(0, "a", &session.streams(usize::MAX)));
                self.tell(if self.has_subscriber { offer } else { requirement(lacking) });
            }
            Request::Offer(offer) => {
                let (sections, sending) = offer.sdp.split_once(' ').unwrap();
                (session.sections, session.sending) = (sections.parse().unwrap(), sending.into());
                let lacking = session.subscribed.len().saturating_sub(session.sections);
                let answer = description(offer.id, "a", &session.streams(session.sections));
                self.tell(Response::Answer(answer));
                if lacking > 0 && !self.has_subscriber {
                    self.tell(requirement(lacking));
                }
            }
            _ => {}
        }
    }
}

impl Session {
    fn streams(&self, sections: usize) -> Vec<(u32, &str)> {
        self.subscribed.iter().take(sections).map(|sid| (ssrc(sid), sid.as_str())).collect()
    }
}

fn ssrc(track: &str) -> u32 {
    track["TR_".len()..].parse().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn once_the_faults_stop_both_sides_agree(
        has_subscriber: bool,
        steps in prop::collection::vec(step(), 0..150),
    ) {
        let mut world = World::new(has_subscriber);
        steps.into_iter().for_each(|step| world.run(step));
        world.settle();
        world.settle();
        let World { mut us, others, session, our_metadata, .. } = world;
        prop_assume!(!format!("{:?}", us.end).contains("attempts to rejoin failed"));
        prop_assert!(us.machine.is_open(), "{:?}", us.end);

        let listed = others.values().map(|other| (other.identity.clone(), other.metadata.clone()));
        prop_assert_eq!(&us.members, &listed.collect());
        let session = session.unwrap();
        prop_assert_eq!(session.metadata, our_metadata);

        let track = match session.is_muted.get(&session.sending) {
            None => Publish::Nothing,
            Some(true) => Publish::Muted,
            Some(false) => Publish::Live,
        };
        prop_assert_eq!(track, us.microphone);
        prop_assert_eq!(us.machine.is_microphone_live(), track == Publish::Live);

        let wanted = others.values().filter(|other| us.subscriptions.contains(&other.identity));
        let tracks: BTreeMap<_, _> = wanted
            .filter_map(|other| Some((other.tracks.first()?.sid.clone(), other.identity.clone())))
            .collect();
        prop_assert_eq!(session.subscribed, tracks.keys().cloned().collect());
        let streams: Vec<_> = tracks.into_iter().map(|(sid, who)| (ssrc(&sid), who)).collect();
        prop_assert_eq!(&us.streams, &streams);
        us.fall_silent();
    }
}
