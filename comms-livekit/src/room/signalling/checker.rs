//! The machine in the hands of a driver that checks everything it is asked to do. The stories, the
//! properties and the fuzz target all go through it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use livekit_protocol::SignalResponse;
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::signal_response::Message as Response;
use prost::Message;
use pulse_core::rooms::io::RoomInput;
use pulse_core::text::Secret;

use crate::room::end::End;
use crate::room::signalling::io::{Audio, Config, Output};
use crate::room::signalling::{Publish, Signalling};

pub(in crate::room) const HOME: &str = "wss://home.test";
/// Longer than a ping timeout of the server's choosing and ten attempts that all time out.
const LONGEST_SILENCE: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::room) enum Socket {
    Closed,
    Opening,
    Open,
}

pub(in crate::room) struct Checked {
    pub(in crate::room) machine: Signalling,
    pub(in crate::room) now: Instant,
    /// Those that nobody has taken yet.
    pub(in crate::room) outputs: Vec<Output>,
    pub(in crate::room) socket: Socket,
    /// What the application has been told.
    pub(in crate::room) members: BTreeMap<String, String>,
    pub(in crate::room) streams: Vec<(u32, String)>,
    pub(in crate::room) end: Option<End>,
    /// What the application has asked for.
    pub(in crate::room) microphone: Publish,
    pub(in crate::room) subscriptions: BTreeSet<String>,
    /// `None` until the room has opened once.
    is_open: Option<bool>,
    /// While there are WebRTC connections: how many sections they have to receive on.
    sections: Option<usize>,
    awaits_answer: bool,
}

/// Everyone has a microphone, but for a `streamer`, who has any audio, and a `bot`, who has none.
pub(in crate::room) fn config() -> Config {
    Config {
        url: HOME.into(),
        token: Secret::new("first"),
        single_connection: true,
        timeout: Duration::from_secs(15),
        is_crowd: false,
        audio_of: |identity| match identity {
            "bot" => None,
            "streamer" => Some(Audio::AnySource),
            _ => Some(Audio::Microphone),
        },
        seed: 1,
    }
}

impl Checked {
    pub(in crate::room) fn new(config: Config) -> Self {
        let now = Instant::now();
        let mut checked = Self {
            machine: Signalling::new(now, config),
            now,
            outputs: Vec::new(),
            socket: Socket::Closed,
            members: BTreeMap::new(),
            streams: Vec::new(),
            end: None,
            microphone: Publish::Nothing,
            subscriptions: BTreeSet::new(),
            is_open: None,
            sections: None,
            awaits_answer: false,
        };
        checked.act(|_, _| {});
        checked
    }

    /// Calls the machine and carries out its outputs. Each offer of ours is the number of sections
    /// to receive on, a space, and the id of our track.
    pub(in crate::room) fn act(&mut self, call: impl FnOnce(&mut Signalling, Instant)) {
        call(&mut self.machine, self.now);
        while let Some(output) = self.machine.poll_output() {
            assert_eq!(self.end, None, "{output:?} came after the end");
            self.follow(&output);
            self.outputs.push(output);
        }
        assert_eq!(self.machine.poll_timeout().is_none(), self.end.is_some(), "it would hang");
        assert!(!self.machine.is_microphone_live() || self.microphone == Publish::Live);
        if self.machine.is_open() {
            assert_eq!((self.is_open, self.socket), (Some(true), Socket::Open));
            assert!(self.streams.iter().all(|(_, who)| self.subscriptions.contains(who)));
            assert!(self.streams.iter().all(|(_, who)| self.members.contains_key(who)));
        }
    }

    pub(in crate::room) fn hear(&mut self, message: Response) {
        let encoded = SignalResponse { message: Some(message) }.encode_to_vec();
        self.act(|machine, now| machine.handle_signal(now, &encoded));
    }

    pub(in crate::room) fn open_socket(&mut self) {
        if self.socket == Socket::Opening {
            self.socket = Socket::Open;
            self.act(|machine, _| machine.handle_socket_open());
        }
    }

    pub(in crate::room) fn lose_socket(&mut self, status: Option<u16>) {
        if std::mem::replace(&mut self.socket, Socket::Closed) != Socket::Closed {
            self.act(|machine, now| machine.handle_socket_lost(now, "cut".into(), status));
        }
    }

    pub(in crate::room) fn set_microphone(&mut self, wanted: Publish) {
        self.microphone = wanted;
        self.act(|machine, now| machine.set_microphone(now, wanted));
    }

    pub(in crate::room) fn listen_to(&mut self, identities: &[&str]) {
        let wanted: BTreeSet<String> = identities.iter().map(|&who| who.into()).collect();
        self.subscriptions.clone_from(&wanted);
        self.act(|machine, now| machine.set_subscriptions(now, wanted));
    }

    /// Lets time pass, and runs each timer when it is due.
    pub(in crate::room) fn wait(&mut self, time: Duration) {
        let until = self.now + time;
        let mut at_one_instant = 0;
        while let Some(due) = self.machine.poll_timeout().filter(|&due| due <= until) {
            at_one_instant = if due > self.now { 1 } else { at_one_instant + 1 };
            assert!(at_one_instant <= 2, "a deadline stays due");
            self.now = self.now.max(due);
            self.act(Signalling::handle_timeout);
        }
        self.now = until;
    }

    /// Whatever came before, a server that says no more ends the stay.
    pub(in crate::room) fn fall_silent(&mut self) {
        self.wait(LONGEST_SILENCE);
        assert!(self.end.is_some() && self.socket == Socket::Closed && self.sections.is_none());
        assert_eq!(self.streams, []);
    }

    fn follow(&mut self, output: &Output) {
        match output {
            Output::Report(input) => self.follow_report(input),
            Output::Data(data) => {
                assert!(self.is_open.is_some());
                self.members.entry(data.sender.clone()).or_default();
            }
            Output::Connect(dial) => {
                assert_eq!(std::mem::replace(&mut self.socket, Socket::Opening), Socket::Closed);
                let url = dial.url.to_ascii_lowercase();
                assert!(url.starts_with("wss://") || url.starts_with("https://"), "{url}");
                assert!(dial.resource("/", None).bytes().all(|byte| byte.is_ascii_graphic()));
                assert_eq!(dial.resume.is_some(), self.sections.is_some());
            }
            Output::Send(request) => self.follow_request(request),
            Output::Disconnect { .. } => self.socket = Socket::Closed,
            Output::CreatePeers { .. } => assert_eq!(self.sections.replace(0), None),
            Output::DropPeers => {
                assert!(self.sections.take().is_some());
                self.awaits_answer = false;
            }
            Output::CreateOffer(changes) => {
                assert!(!std::mem::replace(&mut self.awaits_answer, true), "two offers at once");
                let sections = self.sections.as_mut().expect("there is a connection");
                *sections += changes.receive_sections;
                assert!(*sections <= 256);
                let sdp = format!("{sections} {}", changes.microphone.as_deref().unwrap_or(""));
                self.machine.handle_local_offer(self.now, sdp);
            }
            Output::Answer(_) => assert!(std::mem::take(&mut self.awaits_answer)),
            Output::Offer(_) => self.machine.handle_local_answer("answer".into()),
            Output::IceServers { .. } | Output::Candidate(..) | Output::Resend { .. } => {
                assert!(self.sections.is_some());
            }
            Output::Publishers(all) => assert!(all.iter().all(|who| who != "bot")),
            Output::Streams(streams) => self.streams.clone_from(streams),
            Output::End(end) => self.end = Some(end.clone()),
        }
    }

    fn follow_report(&mut self, input: &RoomInput) {
        match input {
            RoomInput::Opened => assert_ne!(self.is_open.replace(true), Some(true)),
            RoomInput::Reconnecting => assert_eq!(self.is_open.replace(false), Some(true)),
            RoomInput::Participant { identity, metadata } => {
                self.members.insert(identity.clone(), metadata.clone());
            }
            RoomInput::ParticipantLeft(who) => assert!(self.members.remove(who).is_some()),
            _ => {}
        }
        assert!(self.is_open.is_some(), "{input:?} came before the room opened");
    }

    fn follow_request(&self, request: &Request) {
        let is_heard = match request {
            // A goodbye is tried on a socket that may be gone.
            Request::Leave(_) => return,
            Request::AddTrack(track) => !track.muted,
            Request::Mute(track) => !track.muted,
            _ => false,
        };
        assert_eq!(self.socket, Socket::Open, "{request:?}");
        assert!(!is_heard || self.microphone == Publish::Live, "the user is muted");
    }
}
