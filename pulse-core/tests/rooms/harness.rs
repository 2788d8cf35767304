//! One client, with its commands and events kept for a test to look at.

use std::mem::take;
use std::time::Duration;

use prost::Message as _;
use pulse_core::identity::{Identity, PrivateKey};
use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{Decoder, Message};
use pulse_core::rooms::{CurrentScene, Realm, RoomError, RoomEvent, RoomKind, Rooms};
use pulse_core::{Address, Bytes, Instant, Parcel, UnixTime, WallClock};
use pulse_proto::archipelago::server_packet::Message as Down;
use pulse_proto::rfc5::ws_packet::Message as Ws;
use pulse_proto::{archipelago, rfc5};
use serde_json::Value;

pub(crate) const TODAY: UnixTime = UnixTime::from_millis(1_893_456_000_000);
pub(crate) const BOB: Address = Address::from_bytes([0xbb; 20]);
pub(crate) const CAROL: Address = Address::from_bytes([0xcc; 20]);
pub(crate) const LIVEKIT: &str = "livekit:wss://lk.test?access_token=first";
pub(crate) const ARCHIPELAGO: &str = "archipelago:archipelago:wss://islands.test/ws";
pub(crate) const WORLD: &str = "signed-login:https://worlds.test/worlds/a.eth/comms";
pub(crate) const WS_ROOM: &str = "ws-room:ws://preview.test/mini-comms/room-1";

pub(crate) struct Client {
    pub(crate) rooms: Rooms,
    pub(crate) now: Instant,
    pub(crate) me: Identity,
    pub(crate) signs: bool,
    pub(crate) commands: Vec<(ConnectionId, RoomCommand)>,
    pub(crate) events: Vec<RoomEvent>,
}

pub(crate) struct Request {
    pub(crate) id: ConnectionId,
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
}

impl Request {
    pub(crate) fn metadata(&self) -> Value {
        let header = self.headers.iter().find(|(name, _)| name == "x-identity-metadata");
        serde_json::from_str(&header.unwrap().1).unwrap()
    }
}

impl Client {
    pub(crate) fn new() -> Self {
        let key = |byte| PrivateKey::from_bytes(&[byte; 32]).unwrap();
        let me = Identity::delegate(&key(0x11), key(0x22), TODAY + Duration::from_secs(86_400));
        let now = Instant::START;
        let mut rooms = Rooms::new(1, WallClock::new(now, TODAY));
        rooms.set_identity(now, Some(me.address()));
        Self { rooms, now, me, signs: true, commands: vec![], events: vec![] }
    }

    /// In a realm named `main`, with a gatekeeper and no scene.
    pub(crate) fn in_realm(adapter: &str) -> Self {
        let mut client = Self::new();
        client.act(|rooms, now| {
            rooms.set_gatekeeper(now, Some("https://gate.test".parse().unwrap()));
            rooms.set_realm(now, Some(Realm::from_adapter("main", adapter.parse().unwrap())));
        });
        client
    }

    /// Connected to a main room and to the room of `plaza`, with nothing left to look at.
    pub(crate) fn in_both_rooms() -> (Self, ConnectionId, ConnectionId) {
        let mut client = Self::in_realm(LIVEKIT);
        let realm = client.accept_join();
        client.enter("plaza");
        let scene = client.admit();
        client.wait(1.0);
        client.forget();
        (client, realm, scene)
    }

    /// Does something to the rooms and collects what comes of it.
    pub(crate) fn act<T>(&mut self, action: impl FnOnce(&mut Rooms, Instant) -> T) -> T {
        let outcome = action(&mut self.rooms, self.now);
        while let Some(event) = self.rooms.poll_event() {
            match event {
                RoomEvent::SignatureNeeded(request) if self.signs => {
                    let chain = self.me.sign(request.payload());
                    self.rooms.handle_signature(self.now, request.ticket(), Ok(chain));
                }
                other => self.events.push(other),
            }
        }
        self.commands.extend(std::iter::from_fn(|| self.rooms.poll_command()));
        outcome
    }

    pub(crate) fn forget(&mut self) {
        self.commands.clear();
        self.events.clear();
    }

    /// Lets time pass, waking the rooms only when they ask for it.
    pub(crate) fn wait(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        while self.rooms.poll_timeout().is_some_and(|at| at <= end) {
            self.wake();
        }
        self.now = end;
    }

    fn wake(&mut self) {
        self.now = self.now.max(self.rooms.poll_timeout().expect("a deadline"));
        self.act(Rooms::handle_timeout);
        assert!(self.rooms.poll_timeout().is_none_or(|at| at > self.now), "a deadline stays due");
    }

    /// Checks that the next attempt comes after this pause, plus a tenth at most.
    #[track_caller]
    pub(crate) fn retries_after(&mut self, seconds: f64) {
        self.wait(seconds - 0.001);
        assert_eq!(self.attempts(), 0, "too early");
        let latest = self.now + Duration::from_secs_f64(seconds / 10.0 + 0.001);
        while self.attempts() == 0 && self.now <= latest {
            self.wake();
        }
        assert!(self.attempts() == 1 && self.now <= latest, "no attempt in time");
    }

    /// How many requests, sockets and joins no test step has looked at.
    pub(crate) fn attempts(&self) -> usize {
        self.commands.iter().filter(|(_, command)| opens(command)).count()
    }

    pub(crate) fn input(&mut self, id: ConnectionId, input: RoomInput) {
        self.act(|rooms, now| rooms.handle_input(now, id, input));
    }

    pub(crate) fn fail(&mut self, id: ConnectionId) {
        self.input(id, RoomInput::Failed("connection reset".into()));
    }

    pub(crate) fn enter(&mut self, scene: &str) {
        let scene = CurrentScene::new(scene, Parcel::new(-3, 12));
        self.act(|rooms, now| rooms.set_scene(now, Some(scene)));
    }

    #[track_caller]
    fn pick<T>(&mut self, mut read: impl FnMut(&RoomCommand) -> Option<T>) -> (ConnectionId, T) {
        let index = self.commands.iter().position(|(_, command)| read(command).is_some());
        let (id, command) = self.commands.remove(index.expect("no such command"));
        (id, read(&command).unwrap())
    }

    #[track_caller]
    pub(crate) fn request(&mut self) -> Request {
        let (id, (url, headers)) = self.pick(|command| match command {
            RoomCommand::Http { url, headers, .. } => Some((url.clone(), headers.clone())),
            _ => None,
        });
        let headers = headers.into_iter().map(|(name, value)| (name, value.expose().to_owned()));
        Request { id, url, headers: headers.collect() }
    }

    /// Answers the oldest unanswered request.
    #[track_caller]
    pub(crate) fn answer(&mut self, status: u16, body: Value) -> Request {
        let request = self.request();
        self.input(request.id, response(status, body));
        request
    }

    /// Lets a login succeed, and then the join that follows it.
    #[track_caller]
    pub(crate) fn admit(&mut self) -> ConnectionId {
        self.answer(200, serde_json::json!({ "adapter": LIVEKIT }));
        self.accept_join()
    }

    /// The oldest join not yet looked at, and its token.
    #[track_caller]
    pub(crate) fn join(&mut self) -> (ConnectionId, String) {
        self.pick(|command| match command {
            RoomCommand::JoinRoom { token, .. } => Some(token.expose().to_owned()),
            _ => None,
        })
    }

    #[track_caller]
    pub(crate) fn accept_join(&mut self) -> ConnectionId {
        let (id, _) = self.join();
        self.input(id, RoomInput::Opened);
        id
    }

    #[track_caller]
    pub(crate) fn accept_socket(&mut self) -> ConnectionId {
        let (id, ()) =
            self.pick(|command| matches!(command, RoomCommand::OpenSocket { .. }).then_some(()));
        self.input(id, RoomInput::Opened);
        id
    }

    pub(crate) fn is_closed(&self, id: ConnectionId) -> bool {
        self.commands.contains(&(id, RoomCommand::Close))
    }

    /// Takes the frames sent on a socket.
    pub(crate) fn frames<P: prost::Message + Default>(&mut self, id: ConnectionId) -> Vec<P> {
        let taken = self.commands.extract_if(.., |(on, command)| {
            *on == id && matches!(command, RoomCommand::SendFrame(_))
        });
        let frames = taken.filter_map(|(_, command)| match command {
            RoomCommand::SendFrame(frame) => P::decode(frame).ok(),
            _ => None,
        });
        frames.collect()
    }

    /// Takes the messages sent in a LiveKit room, each with its recipients.
    pub(crate) fn sent(&mut self, id: ConnectionId) -> Vec<(Message, Vec<String>)> {
        let taken = self.commands.extract_if(.., |(on, _)| *on == id);
        let messages = taken.filter_map(|(_, command)| match command {
            RoomCommand::SendData { recipients, bytes, .. } => Some((decode(&bytes), recipients)),
            _ => None,
        });
        messages.collect()
    }

    pub(crate) fn archipelago_says(&mut self, id: ConnectionId, message: Down) {
        self.input(id, archipelago_frame(message));
    }

    /// Accepts the next socket and plays Archipelago's half of the handshake.
    pub(crate) fn greet_archipelago(&mut self) -> ConnectionId {
        let id = self.accept_socket();
        self.archipelago_says(id, archipelago_challenge("dcl-1"));
        self.archipelago_says(id, Down::Welcome(Default::default()));
        id
    }

    pub(crate) fn ws_says(&mut self, id: ConnectionId, message: Ws) {
        self.input(id, ws_frame(message));
    }

    /// Accepts the next socket and plays a ws-room's half of the handshake.
    pub(crate) fn greet_ws_room(&mut self, others: &[(u32, Address)]) -> ConnectionId {
        let id = self.accept_socket();
        self.ws_says(id, ws_challenge("dcl-1"));
        self.ws_says(id, ws_welcome(others));
        id
    }

    pub(crate) fn meet(&mut self, room: ConnectionId, identity: impl ToString) {
        let identity = identity.to_string();
        self.input(room, RoomInput::Participant { identity, metadata: String::new() });
    }

    pub(crate) fn hear(&mut self, room: ConnectionId, sender: impl ToString, message: &Message) {
        self.hear_bytes(room, sender, message.encode().unwrap());
    }

    pub(crate) fn hear_bytes(&mut self, room: ConnectionId, sender: impl ToString, bytes: Bytes) {
        self.input(room, RoomInput::Data { sender: sender.to_string(), bytes });
    }

    /// Takes all events and keeps what `read` makes of them.
    pub(crate) fn take<T>(&mut self, read: impl FnMut(RoomEvent) -> Option<T>) -> Vec<T> {
        take(&mut self.events).into_iter().filter_map(read).collect()
    }

    pub(crate) fn heard(&mut self) -> Vec<(Address, Message)> {
        self.take(|event| match event {
            RoomEvent::Message { peer, message, .. } => Some((peer, message)),
            _ => None,
        })
    }

    /// Joins as `true` and leaves as `false`.
    pub(crate) fn comings(&mut self) -> Vec<(RoomKind, Address, bool)> {
        self.take(|event| match event {
            RoomEvent::PeerJoined { room, peer } => Some((room, peer, true)),
            RoomEvent::PeerLeft { room, peer } => Some((room, peer, false)),
            _ => None,
        })
    }

    pub(crate) fn readiness(&mut self) -> Vec<(String, bool)> {
        self.take(|event| match event {
            RoomEvent::SceneRoomReady { scene_id, ready } => Some((scene_id, ready)),
            _ => None,
        })
    }

    pub(crate) fn errors(&mut self) -> Vec<RoomError> {
        self.take(|event| match event {
            RoomEvent::Failed { error, .. } | RoomEvent::Stopped(error) => Some(error),
            _ => None,
        })
    }
}

pub(crate) fn opens(command: &RoomCommand) -> bool {
    use RoomCommand::{Http, JoinRoom, JoinTopicRoom, OpenSocket, PostJson};
    matches!(
        command,
        Http { .. } | PostJson { .. } | OpenSocket { .. } | JoinRoom { .. } | JoinTopicRoom { .. }
    )
}

pub(crate) fn decode(packet: &[u8]) -> Message {
    Decoder::default().decode(packet).unwrap().unwrap()
}

pub(crate) fn response(status: u16, body: Value) -> RoomInput {
    RoomInput::Response { status, retry_after: None, body: body.to_string().into() }
}

pub(crate) fn archipelago_frame(message: Down) -> RoomInput {
    RoomInput::Frame(archipelago::ServerPacket { message: Some(message) }.encode_to_vec().into())
}

pub(crate) fn archipelago_challenge(text: &str) -> Down {
    let challenge_to_sign = text.into();
    Down::ChallengeResponse(archipelago::ChallengeResponseMessage {
        challenge_to_sign,
        ..Default::default()
    })
}

pub(crate) fn island(id: &str, token: &str) -> Down {
    Down::IslandChanged(archipelago::IslandChangedMessage {
        island_id: id.into(),
        conn_str: format!("livekit:wss://lk.test?access_token={token}"),
        ..Default::default()
    })
}

pub(crate) fn ws_frame(message: Ws) -> RoomInput {
    RoomInput::Frame(rfc5::WsPacket { message: Some(message) }.encode_to_vec().into())
}

pub(crate) fn ws_challenge(text: &str) -> Ws {
    Ws::ChallengeMessage(rfc5::WsChallengeRequired {
        challenge_to_sign: text.into(),
        ..Default::default()
    })
}

pub(crate) fn ws_welcome(others: &[(u32, Address)]) -> Ws {
    let others = others.iter().map(|(alias, address)| (*alias, address.to_string()));
    Ws::WelcomeMessage(rfc5::WsWelcome { alias: 99, peer_identities: others.collect() })
}

pub(crate) fn ws_join(alias: u32, address: Address) -> Ws {
    Ws::PeerJoinMessage(rfc5::WsPeerJoin { alias, address: address.to_string() })
}

pub(crate) fn ws_leave(alias: u32) -> Ws {
    Ws::PeerLeaveMessage(rfc5::WsPeerLeave { alias })
}

pub(crate) fn ws_update(from_alias: u32, body: Bytes) -> Ws {
    Ws::PeerUpdateMessage(rfc5::WsPeerUpdate { from_alias, body, unreliable: false })
}
