//! A whole client, and what must hold for it whatever it is sent.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use pulse_core::identity::{AuthChain, Identity};
use pulse_core::link::{LinkCommand, LinkId};
use pulse_core::rooms::io::{ConnectionId, RoomCommand};
use pulse_core::roster::PeerEvent;
use pulse_core::scene::Scope;
use pulse_core::scene::components::{Component, Transform};
use pulse_core::scene::crdt::State;
use pulse_core::settings::{Flags, Settings};
use pulse_core::{Address, AvatarState, Client, Event, Instant, Parcel};

use crate::{CLOCK, TODAY, assert_finite, assert_plain};

/// The scene in which the client stands.
pub const SCENE: &str = "plaza";

/// No server checks it here, and a fresh signature would cost more than all else in a run.
static PROOF: LazyLock<AuthChain> = LazyLock::new(|| Identity::guest([1; 32], TODAY).sign("any"));

/// A signed-in client that runs one scene. It has no transport: commands are only noted.
#[derive(Debug)]
pub struct Watched {
    /// The client.
    pub client: Client,
    /// Its time.
    pub now: Instant,
    /// Its latest attempt at a Pulse link, until the target takes it.
    pub dialed: Option<LinkId>,
    /// The requests, sockets and rooms that it has opened and not closed, oldest first.
    pub connections: Vec<ConnectionId>,
    /// Whether any peer has had a pose. A seed that never gets so far tests little.
    pub has_drawn: bool,
    present: BTreeSet<Address>,
    scene: State,
}

impl Watched {
    /// A client on its way to `destination`, a realm's name or URL.
    pub fn joining(destination: &str) -> Self {
        let (now, mut flags) = (Instant::START, Flags::default());
        flags.pulse_server = "pulse.test".parse().ok();
        let mut client =
            Client::builder(Settings::default().with_flags(flags)).build(now, CLOCK, 1);
        let base = Parcel::new(0, 0);
        client.sign_in_external(now, Address::from_bytes([0xaa; 20]));
        client.start_scene(now, SCENE, Scope::parcels(base, [base]));
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
        client.join(now, destination.parse().expect("a destination"));
        let (dialed, connections, has_drawn, present, scene) = Default::default();
        let mut watched = Self { client, now, dialed, connections, has_drawn, present, scene };
        watched.wait(Duration::ZERO);
        watched
    }

    /// Lets time pass, takes all output and checks it.
    pub fn wait(&mut self, pause: Duration) {
        self.now += pause;
        self.drain();
        self.client.handle_timeout(self.now);
        self.drain();
        let deadline = self.client.poll_timeout();
        assert!(deadline.is_none_or(|at| at > self.now), "a deadline stays due");

        let peers = self.client.peers().map(|peer| peer.address());
        assert!(peers.eq(self.present.iter().copied()), "the events and the roster disagree");
        for pose in self.client.peers().filter_map(|peer| peer.pose(self.now)) {
            assert_finite(&pose.state);
            self.has_drawn = true;
        }
        self.check_scene();
    }

    /// Leaves the realm, after which nobody may remain.
    pub fn leave(mut self) {
        self.client.leave(self.now);
        self.wait(Duration::ZERO);
        self.wait(Duration::from_secs(600));
        assert!(self.present.is_empty(), "ghosts remain: {:?}", self.present);
    }

    fn drain(&mut self) {
        loop {
            if let Some(event) = self.client.poll_event() {
                self.check_event(event);
            } else if let Some(command) = self.client.poll_link_command(self.now) {
                if let LinkCommand::Connect { link, .. } = command {
                    self.dialed = Some(link);
                }
            } else if let Some((connection, command)) = self.client.poll_room_command() {
                match command {
                    RoomCommand::Http { url, .. }
                    | RoomCommand::PostJson { url, .. }
                    | RoomCommand::JoinTopicRoom { url, .. }
                    | RoomCommand::OpenSocket { url, .. }
                    | RoomCommand::JoinRoom { url, .. } => {
                        assert!(url.bytes().all(|byte| byte.is_ascii_graphic()), "{url:?}");
                        self.connections.push(connection);
                    }
                    RoomCommand::Close => self.connections.retain(|&open| open != connection),
                    _ => {}
                }
            } else {
                return;
            }
        }
    }

    fn check_event(&mut self, event: Event) {
        match event {
            Event::SignatureNeeded(request) => {
                self.client.handle_signature(self.now, request.ticket(), Ok(PROOF.clone()));
            }
            Event::Peer(PeerEvent::Joined(peer)) => assert!(self.present.insert(peer), "rejoined"),
            Event::Peer(PeerEvent::Left(peer)) => assert!(self.present.remove(&peer), "not here"),
            Event::Peer(
                PeerEvent::SourceChanged(peer, _)
                | PeerEvent::EmoteStarted(peer, _)
                | PeerEvent::EmoteStopped(peer)
                | PeerEvent::ProfileVersion(peer, _)
                | PeerEvent::ProfileChanged(peer),
            ) => assert!(self.present.contains(&peer), "news of an absent peer: {event:?}"),
            Event::Room(pulse_core::rooms::RoomEvent::Failed { error, .. }) => assert_plain(error),
            _ => {}
        }
    }

    fn check_scene(&mut self) {
        let mut batch = Vec::new();
        self.client.poll_scene_batch(SCENE, &mut batch);
        self.scene.apply(&batch).expect("a scene can read its batch");
        for entity in self.scene.holders(Transform::ID) {
            let place: Transform = self.scene.component(entity).expect("a whole transform");
            let mut numbers = place.position.into_iter().chain(place.rotation);
            assert!(numbers.all(f32::is_finite), "{place:?}");
        }
    }
}
