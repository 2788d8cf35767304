//! Whatever the application and the servers do, and in whatever order.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::identity::{AuthChain, SignError, SignRequest};
use pulse_core::rooms::io::{ConnectionId, LeaveReason, RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{
    CompressedLayout, Decoder, Message, Recipients, SceneMessage, SceneMessageKind,
};
use pulse_core::rooms::{Adapter, Channel, PacketFilter, Realm, RoomEvent, RoomKind, Rooms};
use pulse_core::{Address, Emote, ParcelGrid};
use pulse_proto::archipelago::server_packet::Message as Down;
use pulse_proto::rfc4::{MovementCompressed, packet::Message as Wire};
use pulse_proto::rfc5::ws_packet::Message as Ws;
use serde_json::json;

use crate::harness::*;
use crate::packets::packet;

const SCENE_ROOM: &str = "livekit:wss://scene.test?access_token=t";

/// A connection as its server sees it.
struct Connection {
    command: RoomCommand,
    /// How many steps of a proper opening it has been given.
    progress: u8,
}

struct World {
    client: Client,
    chain: AuthChain,
    open: BTreeMap<ConnectionId, Connection>,
    asked: Vec<SignRequest>,
    members: BTreeSet<(RoomKind, Address)>,
    ready: Option<String>,
    scene: Option<&'static str>,
}

fn one_of<T: Clone>(choices: &[T], dice: u8) -> T {
    choices[usize::from(dice) % choices.len()].clone()
}

impl World {
    fn step(&mut self, (kind, a, b): (u8, u8, u8)) {
        let connection = self.open.keys().nth(usize::from(a) % self.open.len().max(1)).copied();
        match (kind, connection) {
            (0..=3, _) => self.application(a, b),
            (4, _) => self.client.wait(one_of(&[0.1, 1.0, 6.0, 25.0], a)),
            (5, _) => self.feed(ConnectionId::new(u64::from(a % 32)), mischief(a / 32 + b / 8, b)),
            (6 | 7, Some(id)) => self.feed(id, mischief(b, a)),
            (8..=11, _) => {
                for request in self.asked.drain(..).rev() {
                    let chain =
                        if a < 16 { Err(SignError::new("no")) } else { Ok(self.chain.clone()) };
                    self.client
                        .act(|rooms, now| rooms.handle_signature(now, request.ticket(), chain));
                }
            }
            (_, Some(id)) => {
                let input = self.open.get_mut(&id).unwrap().next_proper_input(b);
                self.feed(id, input);
            }
            _ => {}
        }
        self.check();
    }

    fn application(&mut self, a: u8, b: u8) {
        let (kind, is_on) = (one_of(RoomKind::ALL, b), !b.is_multiple_of(4));
        if let 0..=2 = a % 16 {
            self.scene = one_of(&[Some("plaza"), Some("harbour"), None], b);
        }
        let scene =
            self.scene.map(|id| pulse_core::rooms::CurrentScene::new(id, Default::default()));
        let attached = self.client.act(|rooms, now| {
            rooms.set_scene(now, scene);
            match a % 16 {
                3 => rooms.set_realm(now, realm(b)),
                4 => rooms.set_identity(
                    now,
                    is_on.then(|| one_of(&[BOB, Address::from_bytes([9; 20])], b)),
                ),
                5 => rooms.set_livekit_enabled(now, is_on),
                6 if is_on => rooms.resume(now),
                6 => rooms.hold(now),
                7 => rooms.set_gatekeeper(now, "https://gate.test".parse().ok().filter(|_| is_on)),
                8 if b < 64 => return rooms.attach(now, kind).ok(),
                8 => rooms.detach(now, kind),
                9 => rooms.set_position(now, [b.into(); 3]),
                10 => drop(rooms.start_emote(
                    now,
                    Emote::new("e").with_duration(Duration::from_secs(b.into())),
                )),
                11 => drop(rooms.send_chat(now, "hi")),
                12 => rooms.set_archipelago_enabled(now, is_on),
                13 => rooms.set_private_chat(now, is_on),
                14 => drop(rooms.send_channel_chat(now, &Channel::Private(BOB), "hi")),
                15 => rooms
                    .set_packet_filter(now, one_of(&[PacketFilter::None, PacketFilter::All], b)),
                _ => {}
            }
            None
        });
        if let Some(id) = attached {
            let url = if kind == RoomKind::Scene { "wss://scene.test" } else { "wss://lk.test" };
            let command =
                RoomCommand::JoinRoom { url: url.into(), token: pulse_core::text::Secret::new("") };
            self.client.commands.insert(0, (id, command));
        }
    }

    fn feed(&mut self, id: ConnectionId, input: RoomInput) {
        if matches!(input, RoomInput::Response { .. } | RoomInput::Left(_) | RoomInput::Failed(_)) {
            self.open.remove(&id);
        }
        self.client.input(id, input);
    }

    fn check(&mut self) {
        for (id, command) in self.client.commands.drain(..) {
            if opens(&command) {
                assert!(self.open.insert(id, Connection { command, progress: 0 }).is_none());
            } else if command == RoomCommand::Close {
                assert!(self.open.remove(&id).is_some(), "closed twice");
            } else {
                assert!(self.open.contains_key(&id), "sent on a closed connection");
            }
        }
        let count =
            |is_kind: fn(&Connection) -> bool| self.open.values().filter(|it| is_kind(it)).count();
        let chat = count(|it| it.is_to("private-messages") || it.is_to("JoinTopicRoom"));
        let bans = count(|it| it.is_to("/bans"));
        assert!(count(Connection::is_for_scene) <= 1, "two scene rooms");
        assert!(chat <= 1 && bans <= 1 && self.open.len() - chat - bans <= 3);

        for event in self.client.events.drain(..) {
            match event {
                RoomEvent::SignatureNeeded(request) => self.asked.push(request),
                RoomEvent::PeerJoined { room, peer } => assert!(self.members.insert((room, peer))),
                RoomEvent::PeerLeft { room, peer } => assert!(self.members.remove(&(room, peer))),
                RoomEvent::Message { room, peer, .. } => {
                    assert!(self.members.contains(&(room, peer)))
                }
                RoomEvent::SceneMessage { message, .. } => {
                    assert_eq!(Some(&*message.scene_id), self.scene)
                }
                RoomEvent::SceneRoomReady { scene_id, ready: true } => {
                    assert_eq!(self.ready.replace(scene_id), None)
                }
                RoomEvent::SceneRoomReady { scene_id, .. } => {
                    assert_eq!(self.ready.take(), Some(scene_id))
                }
                _ => {}
            }
        }
        let message = SceneMessage::new(self.scene.unwrap_or_default(), SceneMessageKind::Text, "");
        let sent =
            self.client.rooms.send_scene_message(self.client.now, message, &Recipients::EVERYONE);
        assert_eq!(self.ready.as_deref(), self.scene.filter(|_| sent.is_ok()));
        while self.client.rooms.poll_command().is_some() {}
    }
}

impl Connection {
    fn is_to(&self, host: &str) -> bool {
        format!("{:?}", self.command).contains(host)
    }

    fn is_for_scene(&self) -> bool {
        let is_room =
            matches!(self.command, RoomCommand::JoinRoom { .. }) && self.is_to("scene.test");
        is_room || self.is_to("/get-scene-adapter") || self.is_to("/scenes/")
    }

    fn next_proper_input(&mut self, dice: u8) -> RoomInput {
        self.progress = self.progress.saturating_add(1);
        let is_room = self.is_to("rfc5");
        match (&self.command, self.progress) {
            (RoomCommand::Http { .. }, _) => {
                let adapter = if self.is_to("gate.test") || self.is_for_scene() {
                    SCENE_ROOM
                } else {
                    one_of(&[LIVEKIT, WS_ROOM, WORLD, ARCHIPELAGO], dice)
                };
                let comms = json!({ "adapter": adapter });
                response(
                    200,
                    json!({ "adapter": adapter, "comms": comms, "configurations": { "realmName": "r" } }),
                )
            }
            (_, 1) => RoomInput::Opened,
            (RoomCommand::JoinRoom { .. } | RoomCommand::JoinTopicRoom { .. }, _) => {
                mischief(dice % 4, dice / 4)
            }
            (_, 2) if is_room => ws_frame(ws_challenge("dcl-1")),
            (_, 3) if is_room => ws_frame(ws_welcome(&[(1, BOB), (2, CAROL)])),
            (_, _) if is_room => mischief(4 + dice % 3, dice / 4),
            (_, 2) => archipelago_frame(archipelago_challenge("dcl-1")),
            (_, 3) => archipelago_frame(Down::Welcome(Default::default())),
            _ => archipelago_frame(island(one_of(&["I1", "I2"], dice), "t")),
        }
    }
}

fn realm(dice: u8) -> Option<Realm> {
    match one_of(&[ARCHIPELAGO, WORLD, WS_ROOM, LIVEKIT, "offline:offline", "url", "none"], dice) {
        "url" => Realm::from_url("https://realm.test").ok(),
        adapter => Some(Realm::from_adapter("r", adapter.parse().ok()?)),
    }
}

/// Any input, whether or not it suits the connection.
fn mischief(kind: u8, dice: u8) -> RoomInput {
    use LeaveReason::{DuplicateIdentity, Removed, RoomClosed, Unauthorized};
    let (peer, alias) = (one_of(&[BOB, CAROL], dice), u32::from(dice % 3));
    let scene = Message::Scene(SceneMessage::new("plaza", SceneMessageKind::Binary, "x"));
    let request = Message::ProfileRequest { address: BOB, version: 1 };
    let bytes =
        one_of(&[scene, request, Message::ProfileVersion(dice.into())], dice).encode().unwrap();
    match kind % 16 {
        0 => RoomInput::Participant { identity: peer.to_string(), metadata: "{}".into() },
        1 => RoomInput::ParticipantLeft(peer.to_string()),
        2 | 3 => RoomInput::Data { sender: peer.to_string(), bytes },
        4 => ws_frame(ws_join(alias, peer)),
        5 => ws_frame(ws_leave(alias)),
        6 => ws_frame(ws_update(alias, bytes)),
        7 => RoomInput::Opened,
        8 => RoomInput::Reconnecting,
        9 => RoomInput::Left(one_of(&[DuplicateIdentity, Removed, RoomClosed, Unauthorized], dice)),
        10 => response(one_of(&[200, 403, 500], dice), json!({})),
        11 => RoomInput::RoomMetadata(json!({ "bannedAddresses": [peer] }).to_string()),
        12 => {
            one_of(&[ws_frame(Ws::PeerKicked(Default::default())), RoomInput::Frame(bytes)], dice)
        }
        13 => RoomInput::TopicData { sender: peer.to_string(), topic: BOB.to_string(), bytes },
        _ => RoomInput::Failed("reset".into()),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn connections_and_peers_are_always_accounted_for(
        first_realm in 0..4u8,
        steps in prop::collection::vec((0..24u8, any::<u8>(), any::<u8>()), 0..300),
    ) {
        let mut client = Client::in_realm("offline:offline");
        client.signs = false;
        client.act(|rooms, now| rooms.set_realm(now, realm(first_realm)));
        let chain = client.me.sign("any");
        let (open, members) = Default::default();
        let mut world = World { client, chain, open, asked: vec![], members, ready: None, scene: None };
        world.check();
        steps.into_iter().for_each(|step| world.step(step));

        world.client.act(|rooms, now| {
            rooms.set_realm(now, None);
            rooms.set_private_chat(now, false);
            Rooms::hold(rooms, now);
        });
        world.client.wait(300.0);
        world.check();
        prop_assert!(world.open.is_empty() && world.members.is_empty() && world.ready.is_none());
        prop_assert_eq!(world.client.rooms.poll_timeout(), None);
    }

    #[test]
    fn any_compressed_bits_give_an_error_or_a_movement_we_could_send(bits: (i32, i64, i32, i32)) {
        let (temporal_data, movement_data, head_sync_data, point_at_data) = bits;
        let bits = MovementCompressed { temporal_data, movement_data, head_sync_data, point_at_data };
        for layout in [CompressedLayout::JumpFlag, CompressedLayout::JumpCount] {
            let mut decoder = Decoder::new(layout, ParcelGrid::GENESIS_CITY);
            if let Ok(message) = decoder.decode(&packet(Wire::MovementCompressed(bits))) {
                prop_assert!(message.unwrap().encode().is_ok());
            }
        }
    }

    #[test]
    fn an_adapter_that_parses_prints_as_one_that_parses(
        text in "(livekit|ws-room|signed-login|archipelago):(wss://|http://)?[a-c:/?#.é\\[\\]]{0,8}(\\?access_token=t)?",
    ) {
        if let Ok(adapter) = text.parse::<Adapter>() {
            let printed = adapter.to_string();
            prop_assert_eq!(printed.parse::<Adapter>().map(|again| again.to_string()), Ok(printed));
        }
    }
}
