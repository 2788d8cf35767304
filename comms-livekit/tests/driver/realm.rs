//! Real clients, each a `Rooms` on a `RoomDriver`, in the local realm.

mod livekit;

use std::collections::BTreeSet;
use std::time::Duration;

use comms_livekit::RoomDriver;
use pulse_core::identity::Identity;
use pulse_core::rooms::rfc4::{
    Message, ProfileResponse, Recipients, SceneMessage, SceneMessageKind,
};
use pulse_core::rooms::{CurrentScene, Realm, RoomError, RoomEvent, RoomKind, Rooms};
use pulse_core::{Address, AvatarState, Parcel};
use pulse_enet::clock::{now, unix_time, wall_clock};
use pulse_server::realm::{LocalRealm, RealmBuilder};

fn start(builder: RealmBuilder) -> LocalRealm {
    builder.bind("127.0.0.1:0".parse().unwrap()).unwrap()
}

struct Player {
    me: Identity,
    rooms: Rooms,
    driver: RoomDriver,
    peers: BTreeSet<(RoomKind, Address)>,
    events: Vec<RoomEvent>,
}

impl Player {
    fn join(realm: &LocalRealm, number: u8, x: f32) -> Self {
        let me = Identity::guest([number; 32], unix_time());
        let mut rooms = Rooms::new(number.into(), wall_clock());
        rooms.set_identity(now(), Some(me.address()));
        rooms.set_realm(now(), Realm::from_url(&realm.url()).ok());
        rooms.set_position(now(), [x, 0.0, 0.0]);
        rooms.set_scene(now(), Some(CurrentScene::new("plaza", Parcel::default())));
        let profile = ProfileResponse::new(format!(r#"{{"version":1,"name":"P{number}"}}"#), "");
        rooms.set_profile(now(), 1, profile.ok()).unwrap();
        Self {
            me,
            rooms,
            driver: RoomDriver::new().unwrap(),
            peers: BTreeSet::new(),
            events: vec![],
        }
    }

    fn turn(&mut self) {
        while let Some((id, input)) = self.driver.poll_input() {
            self.rooms.handle_input(now(), id, input);
        }
        self.rooms.handle_timeout(now());
        while let Some(event) = self.rooms.poll_event() {
            match event {
                RoomEvent::SignatureNeeded(request) => {
                    let chain = self.me.sign(request.payload());
                    self.rooms.handle_signature(now(), request.ticket(), Ok(chain));
                }
                RoomEvent::PeerJoined { room, peer } => assert!(self.peers.insert((room, peer))),
                RoomEvent::PeerLeft { room, peer } => assert!(self.peers.remove(&(room, peer))),
                other => self.events.push(other),
            }
        }
        while let Some((id, command)) = self.rooms.poll_command() {
            self.driver.handle_command(id, command);
        }
    }

    /// How many others share our realm room and our scene room, once both are connected.
    fn company(&self) -> Option<[usize; 2]> {
        let count = |room| self.peers.iter().filter(|(kind, _)| *kind == room).count();
        let is_in = RoomKind::ALL.iter().all(|&room| self.rooms.is_connected(room));
        is_in.then(|| [count(RoomKind::Realm), count(RoomKind::Scene)])
    }

    fn heard(&self, wanted: impl Fn(&Message) -> bool) -> usize {
        let is_wanted =
            |event: &&_| matches!(event, RoomEvent::Message { message, .. } if wanted(message));
        self.events.iter().filter(is_wanted).count()
    }

    fn scene_payloads(&self) -> Vec<&[u8]> {
        let payloads = self.events.iter().filter_map(|event| match event {
            RoomEvent::SceneMessage { message, .. } => Some(&message.payload[..]),
            _ => None,
        });
        payloads.collect()
    }
}

#[track_caller]
fn run_until(players: &mut [Player], is_done: impl Fn(&[Player]) -> bool) {
    let deadline = now() + Duration::from_secs(90);
    while !is_done(players) {
        let statuses = || players.iter().map(|player| player.rooms.status()).collect::<Vec<_>>();
        assert!(now() < deadline, "gave up: {:#?}", statuses());
        players.iter_mut().for_each(Player::turn);
        players[0].driver.wait(Duration::from_millis(5));
    }
}

#[track_caller]
fn gather(players: &mut [Player], company: &[[usize; 2]]) {
    run_until(players, |all| all.iter().map(Player::company).eq(company.iter().copied().map(Some)));
}

fn three_players_talk(realm: &LocalRealm) {
    let mut players = [1, 2, 3].map(|number| Player::join(realm, number, number.into()));
    gather(&mut players, &[[2, 2]; 3]);
    let is_profile = |message: &Message| matches!(message, Message::ProfileResponse(_));
    run_until(&mut players, |all| all.iter().all(|player| player.heard(is_profile) == 2));

    let chunks: Vec<Vec<u8>> = (0..20).map(|number| vec![number; 13_000]).collect();
    let asker = Recipients::only([players[1].me.address()]);
    let (speaker, state) = (&mut players[0].rooms, AvatarState::at([1.0, 2.0, 3.0]));
    speaker.send_chat(now(), "hello").unwrap();
    speaker.send_movement(now(), RoomKind::ALL, &state, false).unwrap();
    let messages = chunks.iter().map(|chunk| (&chunk[..], &asker));
    for (payload, to) in messages.chain([(&b"end"[..], &Recipients::EVERYONE)]) {
        let message = SceneMessage::new("plaza", SceneMessageKind::Binary, payload.to_vec());
        speaker.send_scene_message(now(), message, to).unwrap();
    }
    let is_step =
        |message: &Message| matches!(message, Message::Movement(step) if step.state == state);
    run_until(&mut players, |all| {
        all[1..].iter().all(|p| p.heard(is_step) == 2 && p.scene_payloads().ends_with(&[b"end"]))
    });
    assert_eq!(players[1].scene_payloads()[..20], chunks);
    assert_eq!(players[2].scene_payloads(), [b"end"]);
    let is_chat =
        |message: &Message| matches!(message, Message::Chat(chat) if chat.text() == "hello");
    assert_eq!(players.each_ref().map(|player| player.heard(is_chat)), [0, 1, 1]);
}

#[test]
fn profiles_chat_movement_and_scene_state_cross_ws_rooms() {
    three_players_talk(&start(LocalRealm::builder()));
}

#[test]
fn islands_follow_distance_and_scene_rooms_follow_scenes() {
    let realm = start(LocalRealm::builder());
    let mut players = [Player::join(&realm, 1, 0.0), Player::join(&realm, 2, 500.0)];
    gather(&mut players, &[[0, 1]; 2]);
    players[1].rooms.set_position(now(), [10.0, 0.0, 0.0]);
    players[1].rooms.set_scene(now(), Some(CurrentScene::new("harbour", Parcel::new(1, 0))));
    gather(&mut players, &[[1, 0]; 2]);
    players[1].rooms.set_position(now(), [0.0, 0.0, -90.0]);
    gather(&mut players, &[[0, 0]; 2]);
}

#[test]
fn rooms_come_back_after_the_livekit_switch_and_after_a_restart_of_the_realm() {
    let realm = start(LocalRealm::builder());
    let mut players = [1, 2].map(|number| Player::join(&realm, number, 0.0));
    let all_alone = |all: &[Player]| all.iter().all(|player| player.peers.is_empty());
    gather(&mut players, &[[1, 1]; 2]);
    players[0].rooms.set_livekit_enabled(now(), false);
    run_until(&mut players, all_alone);
    players[0].rooms.set_livekit_enabled(now(), true);
    gather(&mut players, &[[1, 1]; 2]);

    let address = realm.local_addr();
    drop(realm);
    let _realm = LocalRealm::builder().bind(address).unwrap();
    run_until(&mut players, all_alone);
    gather(&mut players, &[[1, 1]; 2]);
}

#[test]
fn a_wallet_that_signs_in_twice_keeps_only_the_newer_session() {
    let realm = start(LocalRealm::builder());
    let mut players = vec![Player::join(&realm, 1, 0.0), Player::join(&realm, 2, 0.0)];
    gather(&mut players, &[[1, 1]; 2]);
    players.push(Player::join(&realm, 1, 0.0));
    let is_kick = |event: &RoomEvent| matches!(event, RoomEvent::Stopped(RoomError::Kicked(_)));
    run_until(&mut players, |all| all[0].events.iter().any(is_kick));
    gather(&mut players[1..], &[[1, 1]; 2]);
    assert!(players[0].peers.is_empty());
}
