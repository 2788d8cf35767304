//! What a Pulse client sends, before and after signing in, while an honest player looks on.
#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;

use pulse_core::decoder::Decoder;
use pulse_core::identity::{AuthChain, Identity, PrivateKey, SignedFetch};
use pulse_core::{Bytes, Instant, Parcel, ParcelGrid, UnixTime};
use pulse_fuzz::{CLOCK, TODAY, script};
use pulse_proto::prost::Message as _;
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::*;
use pulse_server::{Config, ConnectionId, Relay, RelayCommand};

pulse_fuzz::target!(every_message, check);

const PLAYER: u8 = 0;
const STRANGER: u8 = 1;
const ONLOOKER: u8 = 2;
const CONGEST: u8 = 6;
const RECONNECT: u8 = 7;

static PROOFS: LazyLock<[Bytes; 3]> = LazyLock::new(|| [PLAYER, STRANGER, ONLOOKER].map(proof));

/// A wallet that signs for itself, since each signature checked slows every run.
fn proof(who: u8) -> Bytes {
    let key = || PrivateKey::from_bytes(&[who + 1; 32]).expect("a valid key");
    let request = SignedFetch::connect(TODAY);
    let chain = Identity::delegate(&key(), key(), UnixTime::default()).sign(request.payload());
    let mut links: Vec<serde_json::Value> = serde_json::from_str(&chain.to_json()).expect("links");
    links.remove(1);
    let chain = AuthChain::from_json(&serde_json::Value::from(links).to_string());
    request.headers_json(&chain.expect("a chain")).into()
}

fn origin() -> PlayerState {
    let parcel_index = ParcelGrid::GENESIS_CITY.index(Parcel::new(0, 0)).expect("in the grid");
    PlayerState { parcel_index, position_x: 9, head_yaw: Some(1), ..Default::default() }
}

fn encode(message: Message) -> Vec<u8> {
    ClientMessage { message: Some(message) }.encode_to_vec()
}

fn handshake(who: u8, emote_id: Option<String>) -> Message {
    let initial = PlayerInitialState {
        state: Some(origin()),
        realm: "main".into(),
        emote_duration_ms: emote_id.as_ref().map(|_| 900),
        emote_start_offset_ms: emote_id.as_ref().map(|_| 200),
        emote_id,
        emote_mask: None,
    };
    let auth_chain = PROOFS[usize::from(who)].clone();
    let initial_state = Some(initial);
    Message::Handshake(HandshakeRequest { auth_chain, profile_version: 1, initial_state })
}

fn every_message() -> impl Iterator<Item = Vec<u8>> {
    let (state, parcel_index) =
        (Some(PlayerState { rotation_y: 5, ..origin() }), origin().parcel_index);
    let teleport = |realm: &str| {
        let realm = realm.into();
        Message::Teleport(TeleportRequest { parcel_index, realm, ..Default::default() })
    };
    let parcel_rects = vec![ParcelRect { min_x: -1, min_z: -1, max_x: 1, max_z: 1 }];
    let aoi = vec![SceneListenerAoi { realm: "main".into(), parcel_rects }];
    let play = [
        Message::Input(PlayerStateInput { state }),
        Message::Resync(ResyncRequest { subject_id: 1, known_seq: 1 }),
        Message::ProfileAnnouncement(ProfileVersionAnnouncement { version: 2 }),
        Message::EmoteStart(EmoteStart {
            emote_id: "wave".into(),
            duration_ms: Some(300),
            player_state: state,
            mask: Some(1),
        }),
        Message::EmoteStop(EmoteStop {}),
        teleport("other"),
        teleport("main"),
        Message::SceneListenerUpdate(SceneListenerUpdate { aoi: aoi.clone() }),
    ]
    .map(encode);
    let auth_chain = PROOFS[usize::from(STRANGER)].clone();
    let listen = Message::SceneListenerHandshake(SceneListenerHandshakeRequest { auth_chain, aoi });
    let openings = [
        (PLAYER, Message::EmoteStop(EmoteStop {})),
        (STRANGER, handshake(STRANGER, Some("dance".into()))),
        (STRANGER, listen),
    ];
    openings.into_iter().map(move |(who, opening)| {
        script::write([encode(opening)].iter().chain(&play).map(|bytes| (who, bytes)))
    })
}

/// The relay, and what each open connection has made of its messages.
struct Stage {
    relay: Relay,
    now: Instant,
    views: [Option<Decoder>; 3],
}

impl Stage {
    fn connect(&mut self, who: u8) {
        self.relay.handle_connect(self.now, connection(who), [192, 0, 2, who].into());
        self.views[usize::from(who)] = Some(Decoder::new(ParcelGrid::GENESIS_CITY));
    }

    fn send(&mut self, who: u8, bytes: &[u8]) {
        self.relay.handle_message(self.now, connection(who), bytes);
        self.deliver();
    }

    fn tick(&mut self, pause: std::time::Duration) {
        self.now += pause;
        self.relay.handle_timeout(self.now);
        self.deliver();
        assert!(self.relay.poll_timeout().is_none_or(|at| at > self.now), "a tick stays due");
    }

    /// Nothing is lost here, so a message that does not follow on is the relay's fault.
    fn deliver(&mut self) {
        while let Some(command) = self.relay.poll_command() {
            match command {
                RelayCommand::Send { to, delivery, bytes, .. } => {
                    let view = self.views[to.get() as usize].as_mut().expect("it is open");
                    view.handle_message(self.now, delivery, bytes).expect("a client can read it");
                    let stats = view.stats();
                    assert_eq!((stats.gaps, stats.stale, stats.for_unknown_subjects), (0, 0, 0));
                }
                RelayCommand::Close { connection, code, .. } => {
                    assert_ne!(connection.get(), u64::from(ONLOOKER), "the onlooker got {code:?}");
                    self.views[connection.get() as usize].take().expect("it closes once");
                }
                other => panic!("unchecked command {other:?}"),
            }
        }
    }
}

fn connection(who: u8) -> ConnectionId {
    ConnectionId::new(who.into())
}

fn check(input: &[u8]) {
    let now = Instant::START;
    let config = Config::new().first_sequence(u32::MAX - 3).first_tick(u32::MAX - 200);
    let mut stage = Stage { relay: Relay::new(now, CLOCK, config), now, views: [None, None, None] };
    for who in [ONLOOKER, PLAYER] {
        stage.connect(who);
        stage.send(who, &encode(handshake(who, None)));
    }
    assert_eq!(stage.relay.clients().filter_map(|client| client.wallet()).count(), 2);
    stage.connect(STRANGER);

    for step in script::steps(input) {
        match step.action % 8 {
            CONGEST => stage.relay.handle_congestion(connection(ONLOOKER), step.action > 127),
            RECONNECT => stage.connect(STRANGER),
            action => stage.send(action % 2, step.bytes),
        }
        stage.tick(step.pause);
    }
    stage.relay.handle_congestion(connection(ONLOOKER), false);
    (0..4).for_each(|_| stage.tick(Relay::TICK));

    for client in stage.relay.clients() {
        assert!(client.state().is_none_or(|state| state.codes_in_range()));
        let view = stage.views[client.connection().get() as usize].as_ref().expect("it is open");
        assert_eq!(view.subjects().count(), client.sees().count());
    }
}
