//! The relay, and beside it `/about` answers, a gatekeeper and LiveKit rooms that deliver once a frame.

use std::collections::BTreeMap;
use std::time::Duration;

use pulse_core::identity::Identity;
use pulse_core::profile::Profile;
use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{Decoder, Message};
use pulse_core::rooms::{Realm, RoomKind};
use pulse_core::roster::{Peer, PeerEvent};
use pulse_core::scene::components::Component;
use pulse_core::scene::crdt::{self, Entity};
use pulse_core::scene::{Presence, Scope};
use pulse_core::settings::Settings;
use pulse_core::{
    Address, AvatarState, Client, ClientBuilder, Destination, Event, Instant, Parcel,
};
use pulse_server::Config;
use pulse_server::memory::{ClientId, Network};
use serde_json::{Value, json};

use crate::lambdas::Lambdas;

pub(crate) const FRAME: Duration = Duration::from_millis(20);
pub(crate) const ISLAND: &str = "ws://island.test";
pub(crate) const SCENE_ROOM: &str = "ws://scene.test";
/// A player on another client, whose packets the test writes itself.
pub(crate) const STRANGER: Address = Address::from_bytes([0x5a; 20]);

type Member = (ClientId, ConnectionId);

pub(crate) struct Stage {
    pub(crate) network: Network,
    players: Vec<ClientId>,
    /// The URL of the room that each connection is in, and the wallet that it joined as.
    pub(crate) members: BTreeMap<Member, (String, Address)>,
    pub(crate) requested_urls: Vec<String>,
    /// The JSON that a URL answers with, and how long that takes.
    pub(crate) answers: BTreeMap<String, (Value, Duration)>,
    pub(crate) lambdas: Lambdas,
    slow_answers: Vec<(Instant, Member, RoomInput)>,
    /// Everything said in a room, with its sender.
    pub(crate) said: Vec<(Address, Message)>,
    /// Who walks east at 2 m/s.
    pub(crate) walker: Option<ClientId>,
    /// Whose game thread is stalled, and what waits in its sockets.
    stalled: Option<(ClientId, Vec<(ConnectionId, RoomInput)>)>,
    /// How many of the next emote starts are lost.
    pub(crate) emotes_to_lose: usize,
}

/// The realm `main`, whose one room is [`ISLAND`].
pub(crate) fn main_realm() -> Destination {
    let adapter = format!("livekit:{ISLAND}?access_token=s3cret").parse().expect("an adapter");
    Realm::from_adapter("main", adapter).into()
}

/// An `/about` that names a realm with one LiveKit room.
pub(crate) fn about(name: &str) -> Value {
    let adapter = format!("livekit:ws://{name}.test?access_token=s3cret");
    json!({ "configurations": { "realmName": name }, "comms": { "adapter": adapter } })
}

pub(crate) fn one_parcel(x: i32, z: i32) -> Scope {
    Scope::parcels(Parcel::new(x, z), [Parcel::new(x, z)])
}

impl Stage {
    pub(crate) fn new() -> Self {
        Self {
            network: Network::new(Config::new(), 1),
            players: Vec::new(),
            members: BTreeMap::new(),
            requested_urls: Vec::new(),
            answers: BTreeMap::new(),
            lambdas: Lambdas::default(),
            slow_answers: Vec::new(),
            said: Vec::new(),
            walker: None,
            stalled: None,
            emotes_to_lose: 0,
        }
    }

    /// Players who started with these queries and have met in the scene `plaza`.
    pub(crate) fn in_plaza<const N: usize>(queries: [&str; N]) -> (Self, [ClientId; N]) {
        let mut stage = Self::new();
        let players = queries.map(|query| stage.launch(query));
        stage.start_plaza();
        stage.run(Duration::from_secs(3));
        players.iter().for_each(|&id| drop(stage.events(id)));
        (stage, players)
    }

    pub(crate) fn identity(&self, number: u8) -> Identity {
        Identity::guest([number; 32], self.network.wall_clock().at(self.network.now()))
    }

    /// A player who started the application with this link's query, outside any scene.
    pub(crate) fn launch(&mut self, query: &str) -> ClientId {
        let link = format!("https://mobile.dclexplorer.com/?{query}").parse().expect("a link");
        let settings = Settings::default().with_launch_link(&link);
        self.add(Client::builder(settings).public_gatekeeper(), main_realm())
    }

    /// The next player, named `PlayerN`, on the way into a realm.
    pub(crate) fn add(&mut self, builder: ClientBuilder, realm: Destination) -> ClientId {
        let (now, number) = (self.network.now(), self.players.len() as u8);
        let mut client = builder.build(now, self.network.wall_clock(), 1);
        client.sign_in(now, self.identity(number));
        client.set_profile(now, Profile::new(format!("Player{number}"))).expect("small");
        client.join(now, realm);
        client.set_state(now, &AvatarState::at([2.0, 0.0, 8.0])).expect("finite");
        self.players.push(self.network.add(client));
        self.players[usize::from(number)]
    }

    pub(crate) fn start_plaza(&mut self) {
        for id in self.players.clone() {
            self.act(id, |client, now| client.start_scene(now, "plaza", one_parcel(0, 0)));
        }
    }

    pub(crate) fn act<T>(
        &mut self,
        id: ClientId,
        action: impl FnOnce(&mut Client, Instant) -> T,
    ) -> T {
        let now = self.network.now();
        action(self.network.client_mut(id), now)
    }

    pub(crate) fn follow(&mut self, id: ClientId, query: &str) {
        let link = format!("decentraland://open?{query}").parse().expect("a link");
        self.act(id, |client, now| client.apply_link(now, &link));
    }

    /// Changes a player's state.
    pub(crate) fn edit(&mut self, id: ClientId, change: impl FnOnce(&mut AvatarState)) {
        self.act(id, |client, now| {
            let mut state = *client.session().outbound().state().expect("placed");
            change(&mut state);
            client.set_state(now, &state).expect("finite");
        });
    }

    pub(crate) fn run(&mut self, span: Duration) {
        for _ in 0..span.div_duration_f32(FRAME).round() as u32 {
            if let Some(walker) = self.walker {
                self.edit(walker, |state| {
                    state.velocity[0] = 2.0;
                    state.position[0] += 2.0 * FRAME.as_secs_f32();
                });
            }
            self.network.run_for(FRAME);
            let now = self.network.now();
            let due: Vec<_> = self.slow_answers.extract_if(.., |(at, ..)| *at <= now).collect();
            due.into_iter().for_each(|(_, member, answer)| self.tell(member, answer));
            for id in self.players.clone() {
                while let Some((connection, command)) =
                    self.network.client_mut(id).poll_room_command()
                {
                    self.carry_out((id, connection), command);
                }
            }
        }
    }

    /// Stalls a player for `span`. It then runs its timers before it reads, which is the worse order.
    pub(crate) fn stall(&mut self, id: ClientId, span: Duration) {
        self.stalled = Some((id, Vec::new()));
        self.network.set_asleep(id, true);
        self.run(span);
        self.network.set_asleep(id, false);
        self.act(id, Client::handle_timeout);
        for (connection, input) in self.stalled.take().expect("stalled").1 {
            self.tell((id, connection), input);
        }
    }

    fn carry_out(&mut self, from: Member, command: RoomCommand) {
        if let RoomCommand::JoinRoom { url, .. } = &command {
            self.members.insert(from, (url.clone(), self.wallet(from.0)));
        }
        if let RoomCommand::PostJson { url, body } = command {
            let answer = self.lambdas.answer(self.network.now(), url, &body);
            return answer.into_iter().for_each(|answer| self.tell(from, answer));
        }
        if let RoomCommand::Http { url, .. } = command {
            let gatekeeper =
                json!({ "adapter": format!("livekit:{SCENE_ROOM}?access_token=s3cret") });
            let (json, delay) =
                self.answers.get(&url).cloned().unwrap_or((gatekeeper, Duration::ZERO));
            let answer = RoomInput::Response {
                status: 200,
                retry_after: None,
                body: json.to_string().into(),
            };
            self.requested_urls.push(url);
            return match delay {
                Duration::ZERO => self.tell(from, answer),
                _ => self.slow_answers.push((self.network.now() + delay, from, answer)),
            };
        }
        let Some((room, wallet)) = self.members.get(&from).cloned() else { return };
        let others = self.members.iter().filter(|(member, at)| **member != from && at.0 == room);
        let others: Vec<_> = others.map(|(member, at)| (*member, at.1)).collect();
        let present = |wallet: Address| RoomInput::Participant {
            identity: wallet.to_string(),
            metadata: String::new(),
        };
        match command {
            RoomCommand::JoinRoom { .. } => {
                self.tell(from, RoomInput::Opened);
                for (other, their_wallet) in others {
                    self.tell(from, present(their_wallet));
                    self.tell(other, present(wallet));
                }
            }
            RoomCommand::SendData { recipients, bytes, .. } => {
                let message = Decoder::default().decode(&bytes).expect("a packet").expect("known");
                if matches!(message, Message::EmoteStarted { .. }) && self.emotes_to_lose > 0 {
                    self.emotes_to_lose -= 1;
                    return;
                }
                self.said.push((wallet, message));
                for (other, their_wallet) in others {
                    if recipients.is_empty() || recipients.contains(&their_wallet.to_string()) {
                        let (sender, bytes) = (wallet.to_string(), bytes.clone());
                        self.tell(other, RoomInput::Data { sender, bytes });
                    }
                }
            }
            RoomCommand::Close => {
                for (other, _) in others {
                    self.tell(other, RoomInput::ParticipantLeft(wallet.to_string()));
                }
                self.members.remove(&from);
            }
            _ => {}
        }
    }

    fn tell(&mut self, (id, connection): Member, input: RoomInput) {
        match &mut self.stalled {
            Some((stalled, waiting)) if *stalled == id => waiting.push((connection, input)),
            _ => self.act(id, |client, now| client.handle_room_input(now, connection, input)),
        }
    }

    /// Hands a player an input from the room at `url`.
    pub(crate) fn room_says(&mut self, id: ClientId, url: &str, input: RoomInput) {
        let member = self.members.iter().find(|(member, at)| member.0 == id && at.0 == url);
        self.tell(*member.expect("in that room").0, input);
    }

    /// Hands a player a packet from [`STRANGER`], who is listed in that room from now on.
    pub(crate) fn stranger_says(&mut self, id: ClientId, url: &str, message: &Message) {
        let (identity, bytes) = (STRANGER.to_string(), message.encode().expect("a packet"));
        let room = if url == ISLAND { RoomKind::Realm } else { RoomKind::Scene };
        if !self.network.client(id).peer(STRANGER).is_some_and(|peer| peer.rooms().contains(room)) {
            let (identity, metadata) = (identity.clone(), String::new());
            self.room_says(id, url, RoomInput::Participant { identity, metadata });
        }
        self.room_says(id, url, RoomInput::Data { sender: identity, bytes });
    }

    pub(crate) fn wallet(&self, id: ClientId) -> Address {
        self.network.client(id).address().expect("signed in")
    }

    pub(crate) fn panel(&self, id: ClientId) -> String {
        let lines = self.network.client(id).snapshot(self.network.now()).panel();
        lines.iter().map(|line| format!("{line}\n")).collect()
    }

    pub(crate) fn peer(&self, observer: ClientId, subject: ClientId) -> Option<&Peer> {
        self.network.client(observer).peer(self.wallet(subject))
    }

    pub(crate) fn label(&self, observer: ClientId, subject: ClientId) -> String {
        self.peer(observer, subject).map_or("gone".into(), |peer| peer.rooms().to_string())
    }

    pub(crate) fn name(&self, observer: ClientId, subject: ClientId) -> Option<&str> {
        Some(&self.peer(observer, subject)?.profile()?.name)
    }

    /// Where the observer draws the subject now.
    pub(crate) fn drawn(&self, observer: ClientId, subject: ClientId) -> Option<[f32; 3]> {
        Some(self.peer(observer, subject)?.pose(self.network.now())?.state.position)
    }

    pub(crate) fn is_in_plaza(&self, observer: ClientId, subject: ClientId) -> bool {
        let presence =
            self.network.client(observer).scenes().presence("plaza", self.wallet(subject));
        matches!(presence, Presence::Present(_))
    }

    /// Whether the observer draws the subject at least a metre on after another second.
    pub(crate) fn sees_moving(&mut self, observer: ClientId, subject: ClientId) -> bool {
        let before = self.drawn(observer, subject);
        self.run(Duration::from_secs(1));
        let after = self.drawn(observer, subject);
        before.zip(after).is_some_and(|(before, after)| after[0] - before[0] > 1.0)
    }

    /// Polls a scene, and returns the values of one component that its batch holds.
    pub(crate) fn scene_hears<C: Component>(
        &mut self,
        id: ClientId,
        scene: &str,
    ) -> Vec<(Entity, C)> {
        let mut batch = Vec::new();
        while self.network.client_mut(id).poll_scene_batch(scene, &mut batch) {}
        let values = crdt::decode(&batch).filter_map(|message| match message.expect("a message") {
            crdt::Message::Put { entity, component, data, .. }
            | crdt::Message::Append { entity, component, data, .. }
                if component == C::ID =>
            {
                Some((entity, C::decode(data).expect("a component")))
            }
            _ => None,
        });
        values.collect()
    }

    pub(crate) fn events(&mut self, id: ClientId) -> Vec<Event> {
        std::iter::from_fn(|| self.network.client_mut(id).poll_event()).collect()
    }

    pub(crate) fn peer_events(&mut self, id: ClientId) -> Vec<PeerEvent> {
        let peer_event = |event| if let Event::Peer(event) = event { Some(event) } else { None };
        self.events(id).into_iter().filter_map(peer_event).collect()
    }
}
