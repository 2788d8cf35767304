//! A relay with scripted clients, each of which applies what it is sent as a strict client would.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::OnceLock;

use prost::Message;
use pulse_core::identity::{Identity, SignedFetch};
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_core::{Bytes, Instant, Parcel, ParcelGrid, UnixTime, WallClock};
pub(crate) use pulse_proto::pulse::client_message::Message as Up;
pub(crate) use pulse_proto::pulse::server_message::Message as Down;
use pulse_proto::pulse::*;
use pulse_server::{Config, ConnectionId, Relay, RelayCommand};

pub(crate) const EPOCH: UnixTime = UnixTime::from_millis(1_800_000_000_000);
pub(crate) const STOP: Up = Up::EmoteStop(EmoteStop {});

pub(crate) fn identity(number: usize) -> &'static Identity {
    static MADE: [OnceLock<Identity>; 256] = [const { OnceLock::new() }; 256];
    MADE[number].get_or_init(|| Identity::guest([number as u8; 32], EPOCH))
}

pub(crate) fn chain(wallet: usize, at: UnixTime) -> Bytes {
    let request = SignedFetch::connect(at);
    request.headers_json(&identity(wallet).sign(request.payload())).into()
}

pub(crate) fn at(x: f32, z: f32) -> PlayerState {
    let (parcel, [x, z]) = Parcel::split(x, z).unwrap();
    PlayerState {
        parcel_index: ParcelGrid::GENESIS_CITY.index(parcel).unwrap(),
        position_x: PlayerState::position_x_quantized(x),
        position_z: PlayerState::position_z_quantized(z),
        ..PlayerState::default()
    }
}

pub(crate) fn placed(realm: &str, state: PlayerState) -> PlayerInitialState {
    PlayerInitialState { state: Some(state), realm: realm.into(), ..Default::default() }
}

pub(crate) fn handshake(auth_chain: Bytes, initial_state: Option<PlayerInitialState>) -> Up {
    Up::Handshake(HandshakeRequest { auth_chain, initial_state, profile_version: 0 })
}

pub(crate) fn input(state: PlayerState) -> Up {
    Up::Input(PlayerStateInput { state: Some(state) })
}

pub(crate) fn emote(id: &str, duration_ms: Option<u32>, state: PlayerState) -> Up {
    let emote_id = id.into();
    Up::EmoteStart(EmoteStart { emote_id, duration_ms, player_state: Some(state), mask: None })
}

pub(crate) fn teleport(realm: &str, to: PlayerState) -> Up {
    let PlayerState { parcel_index, position_x, position_y, position_z, .. } = to;
    let realm = realm.into();
    Up::Teleport(TeleportRequest { parcel_index, position_x, position_y, position_z, realm })
}

pub(crate) fn encode(message: Up) -> Vec<u8> {
    ClientMessage { message: Some(message) }.encode_to_vec()
}

#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub(crate) wallet: String,
    pub(crate) sequence: u32,
    pub(crate) state: PlayerState,
    pub(crate) emote: Option<String>,
    pub(crate) profile_version: i32,
    pub(crate) deltas: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Client {
    pub(crate) log: Vec<Down>,
    pub(crate) view: BTreeMap<u32, Seen>,
    pub(crate) closed: Option<DisconnectCode>,
}

impl Client {
    fn snap(&mut self, subject: u32, sequence: u32, state: Option<PlayerState>) -> &mut Seen {
        let seen = self.view.get_mut(&subject).unwrap();
        assert!(sequence.wrapping_sub(seen.sequence) < 1 << 31, "a message went back in time");
        (seen.sequence, seen.state) = (sequence, state.unwrap());
        seen
    }

    /// Nothing is lost here, so anything that does not follow on is the relay's fault.
    fn apply(&mut self, message: &Down) {
        match message {
            Down::Handshake(_) => {}
            Down::PlayerJoined(joined) => {
                let (wallet, full) = (joined.user_id.clone(), joined.state.unwrap());
                assert!(self.view.values().all(|seen| seen.wallet != wallet), "joined twice");
                let (sequence, state) = (full.sequence, full.state.unwrap());
                let profile_version = joined.profile_version;
                let seen = Seen { wallet, sequence, state, profile_version, ..Seen::default() };
                assert!(self.view.insert(full.subject_id, seen).is_none(), "an id was in use");
            }
            Down::PlayerLeft(left) => drop(self.view.remove(&left.subject_id).unwrap()),
            Down::PlayerStateFull(m) => _ = self.snap(m.subject_id, m.sequence, m.state),
            Down::Teleported(m) => _ = self.snap(m.subject_id, m.sequence, m.state),
            Down::EmoteStarted(m) => {
                self.snap(m.subject_id, m.sequence, m.player_state).emote =
                    Some(m.emote_id.clone());
            }
            Down::EmoteStopped(m) => {
                self.snap(m.subject_id, m.sequence, m.player_state).emote.take().unwrap();
            }
            Down::PlayerProfileVersionAnnounced(m) => {
                self.view.get_mut(&m.subject_id).unwrap().profile_version = m.version;
            }
            Down::PlayerStateDelta(delta) => {
                let seen = self.view.get_mut(&delta.subject_id).unwrap();
                assert_eq!(seen.sequence, delta.baseline_seq, "a gap");
                (seen.sequence, seen.deltas) = (delta.new_seq, seen.deltas + 1);
                macro_rules! merge {
                    ($($field:ident)*) => {
                        $(if let Some(code) = delta.$field { seen.state.$field = code.into() })*
                    };
                }
                merge!(parcel_index position_x position_y position_z velocity_x velocity_y
                    velocity_z rotation_y movement_blend slide_blend head_yaw head_pitch
                    state_flags glide_state jump_count point_at_x point_at_y point_at_z);
            }
        }
    }
}

/// An index into [`Stage::clients`].
pub(crate) type Who = usize;

pub(crate) fn connection(who: Who) -> ConnectionId {
    ConnectionId::new(who as u64)
}

pub(crate) struct Stage {
    pub(crate) relay: Relay,
    /// The relay's other shards. Clients go to each in turn.
    shards: Vec<Relay>,
    pub(crate) now: Instant,
    pub(crate) clients: Vec<Client>,
}

impl Stage {
    pub(crate) fn new() -> Self {
        Self::with(Config::new())
    }

    pub(crate) fn with(config: Config) -> Self {
        Self::sharded(config, 1)
    }

    pub(crate) fn sharded(config: Config, count: usize) -> Self {
        let relay = Relay::new(Instant::START, WallClock::new(Instant::START, EPOCH), config);
        let shards = (1..count).map(|_| relay.add_shard()).collect();
        Self { relay, shards, now: Instant::START, clients: Vec::new() }
    }

    pub(crate) fn shards(&self) -> impl Iterator<Item = &Relay> {
        std::iter::once(&self.relay).chain(&self.shards)
    }

    pub(crate) fn shard_of(&mut self, who: Who) -> &mut Relay {
        match who % (self.shards.len() + 1) {
            0 => &mut self.relay,
            index => &mut self.shards[index - 1],
        }
    }

    /// An observer and a subject, `apart` metres from each other, with empty logs.
    pub(crate) fn pair(apart: f32) -> (Self, Who, Who) {
        let mut stage = Self::new();
        let (observer, subject) = (stage.join(0.0, 0.0), stage.join(apart, 0.0));
        stage.ticks(1);
        stage.story(observer);
        stage.story(subject);
        (stage, observer, subject)
    }

    pub(crate) fn connect_from(&mut self, ip: IpAddr) -> Who {
        let who = self.clients.len();
        self.clients.push(Client::default());
        let now = self.now;
        self.shard_of(who).handle_connect(now, connection(who), ip);
        self.deliver();
        who
    }

    pub(crate) fn connect(&mut self) -> Who {
        self.connect_from([127, 0, 0, 1].into())
    }

    /// A chain that no other client of this stage sends.
    pub(crate) fn chain(&self, wallet: usize) -> Bytes {
        let unique = std::time::Duration::from_millis(self.clients.len() as u64);
        chain(wallet, EPOCH + self.now.since_start() + unique)
    }

    pub(crate) fn sign_in(&mut self, wallet: usize, initial: Option<PlayerInitialState>) -> Who {
        let who = self.connect();
        self.send(who, handshake(self.chain(wallet), initial));
        who
    }

    /// A new wallet, whose number is the client's, in the realm "main".
    pub(crate) fn join(&mut self, x: f32, z: f32) -> Who {
        self.sign_in(self.clients.len(), Some(placed("main", at(x, z))))
    }

    pub(crate) fn send(&mut self, who: Who, message: Up) {
        self.send_bytes(who, &encode(message));
    }

    pub(crate) fn send_bytes(&mut self, who: Who, bytes: &[u8]) {
        let now = self.now;
        self.shard_of(who).handle_message(now, connection(who), bytes);
        self.deliver();
    }

    pub(crate) fn ticks(&mut self, count: u32) {
        for _ in 0..count {
            self.now += Relay::TICK;
            self.relay.handle_timeout(self.now);
            self.shards.iter_mut().for_each(|shard| shard.handle_timeout(self.now));
            self.deliver();
        }
    }

    pub(crate) fn deliver(&mut self) {
        for shard in std::iter::once(&mut self.relay).chain(&mut self.shards) {
            Self::deliver_from(shard, &mut self.clients);
        }
    }

    fn deliver_from(shard: &mut Relay, clients: &mut [Client]) {
        while let Some(command) = shard.poll_command() {
            match command {
                RelayCommand::Send { to, delivery, bytes, .. } => {
                    let message = ServerMessage::decode(bytes).unwrap().message.unwrap();
                    let is_delta = matches!(message, Down::PlayerStateDelta(_));
                    assert_eq!(delivery == Delivery::Unreliable, is_delta);
                    let client = &mut clients[to.get() as usize];
                    assert_eq!(client.closed, None, "sent to a closed connection");
                    client.apply(&message);
                    client.log.push(message);
                }
                RelayCommand::Close { connection, code, .. } => {
                    clients[connection.get() as usize].closed = Some(code);
                }
                other => panic!("{other:?}"),
            }
        }
    }

    /// What a client has been sent since the last call, in short.
    pub(crate) fn story(&mut self, who: Who) -> String {
        let lines = self.clients[who].log.drain(..).map(|message| match message {
            Down::Handshake(m) => m.error.unwrap_or_else(|| "welcome".into()),
            Down::PlayerJoined(m) => format!("joined #{}", m.state.unwrap().subject_id),
            Down::PlayerLeft(m) => format!("left #{}", m.subject_id),
            Down::PlayerStateFull(m) => format!("full {}", m.sequence),
            Down::PlayerStateDelta(m) => format!("delta {}-{}", m.baseline_seq, m.new_seq),
            Down::PlayerProfileVersionAnnounced(m) => format!("profile {}", m.version),
            Down::EmoteStarted(m) => format!("{} {}", m.emote_id, m.sequence),
            Down::EmoteStopped(m) => format!("{:?} {}", m.reason(), m.sequence),
            Down::Teleported(m) => format!("teleported {}", m.sequence),
        });
        lines.collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn closed(&self, who: Who) -> Option<u32> {
        self.clients[who].closed.map(u32::from)
    }

    /// What `observer` makes of the client that got the `subject`th id.
    pub(crate) fn seen(&self, observer: Who, subject: Who) -> &Seen {
        &self.clients[observer].view[&(subject as u32)]
    }
}
