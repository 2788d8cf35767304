//! What other relays send over the bus, while an honest player looks on.
#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;
use std::time::Duration;

use pulse_core::decoder::Decoder;
use pulse_core::identity::{Identity, SignedFetch};
use pulse_core::link::DisconnectCode;
use pulse_core::{Bytes, Instant, Parcel, ParcelGrid};
use pulse_fuzz::{CLOCK, TODAY, script};
use pulse_proto::prost::Message as _;
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::*;
use pulse_server::cluster::{BusCommand, Member};
use pulse_server::{BanList, Config, ConnectionId, Relay, RelayCommand};

pulse_fuzz::target!(another_relays_story, check);

const PLAYER: ConnectionId = ConnectionId::new(1);
const TOGGLE_BUS: u8 = 255;

static PROOFS: LazyLock<[Bytes; 2]> = LazyLock::new(|| {
    let request = SignedFetch::connect(TODAY);
    let chain = |seed| Identity::guest([seed; 32], TODAY).sign(request.payload());
    [1, 2].map(|seed| request.headers_json(&chain(seed)).into())
});

fn standing_on(x: i32) -> PlayerState {
    let parcel_index = ParcelGrid::GENESIS_CITY.index(Parcel::new(x, 0)).expect("in the grid");
    PlayerState { parcel_index, position_x: 9, head_yaw: Some(1), ..Default::default() }
}

/// A relay with one player, and its part in the cluster.
struct Node {
    relay: Relay,
    member: Member,
    now: Instant,
    view: Decoder,
    published: Vec<Vec<u8>>,
}

impl Node {
    fn new(index: usize) -> Self {
        let now = Instant::START;
        let relay = Relay::new(now, CLOCK, Config::new().first_tick(u32::MAX - 200));
        let member = Member::new(now, CLOCK, index as u64 + 1, &relay);
        let view = Decoder::new(ParcelGrid::GENESIS_CITY);
        let mut node = Self { relay, member, now, view, published: Vec::new() };
        node.member.handle_connection(now, true);
        node.relay.handle_connect(now, PLAYER, [192, 0, 2, 1].into());
        let (state, realm) = (Some(standing_on(0)), "main".into());
        let initial_state = Some(PlayerInitialState { state, realm, ..Default::default() });
        let auth_chain = PROOFS[index].clone();
        node.send(Message::Handshake(HandshakeRequest {
            auth_chain,
            initial_state,
            profile_version: 1,
        }));
        assert_eq!(node.relay.clients().filter_map(|client| client.wallet()).count(), 1);
        node
    }

    fn send(&mut self, message: Message) {
        let bytes = ClientMessage { message: Some(message) }.encode_to_vec();
        self.relay.handle_message(self.now, PLAYER, &bytes);
        self.wait(Relay::TICK);
    }

    fn wait(&mut self, pause: Duration) {
        self.now += pause;
        self.relay.handle_timeout(self.now);
        self.member.handle_timeout(self.now);
        assert!(self.member.poll_timeout() > self.now, "a deadline stays due");
        while let Some(command) = self.member.poll_command() {
            if let BusCommand::Publish { payload, .. } = command {
                assert!(payload.len() <= 64 << 10);
                self.published.push(payload);
            }
        }
        while let Some(command) = self.relay.poll_command() {
            match command {
                RelayCommand::Send { delivery, bytes, .. } => {
                    self.view.handle_message(self.now, delivery, bytes).expect("it can be read");
                    let stats = self.view.stats();
                    assert_eq!((stats.gaps, stats.stale, stats.for_unknown_subjects), (0, 0, 0));
                }
                RelayCommand::Close { code, .. } => {
                    use DisconnectCode::{Banned, DuplicateSession, HandshakeReplay};
                    assert!(
                        matches!(code, Banned | DuplicateSession | HandshakeReplay),
                        "{code:?}"
                    );
                }
                other => panic!("unchecked command {other:?}"),
            }
        }
    }
}

/// Every kind of message, as a second relay sends it to one that has missed its first.
fn another_relays_story() -> impl Iterator<Item = Vec<u8>> {
    let (mut ours, mut other) = (Node::new(0), Node::new(1));
    let PlayerState { parcel_index, .. } = standing_on(-1);
    for node in [&mut ours, &mut other] {
        let wallet = pulse_core::Address::from_bytes([node.published[0][1]; 20]);
        node.relay.set_bans(BanList::from_iter([wallet]));
    }
    for message in [
        Message::Input(PlayerStateInput { state: Some(standing_on(1)) }),
        Message::EmoteStart(EmoteStart {
            emote_id: "wave".into(),
            duration_ms: Some(100),
            player_state: Some(standing_on(1)),
            mask: Some(1),
        }),
        Message::Teleport(TeleportRequest {
            parcel_index,
            realm: "main".into(),
            ..Default::default()
        }),
        Message::ProfileAnnouncement(ProfileVersionAnnouncement { version: 2 }),
    ] {
        other.send(message);
        other.published.last().inspect(|last| ours.member.handle_message(ours.now, last));
        ours.wait(Relay::TICK);
        ours.published.drain(..).skip(1).for_each(|it| other.member.handle_message(other.now, &it));
    }
    other.relay.handle_disconnect(PLAYER, None);
    other.wait(Relay::TICK);
    std::iter::once(script::write(other.published.into_iter().map(|payload| (0, payload))))
}

fn check(input: &[u8]) {
    let (mut node, mut is_up) = (Node::new(0), true);
    for step in script::steps(input) {
        if step.action == TOGGLE_BUS {
            is_up = !is_up;
            node.member.handle_connection(node.now, is_up);
        }
        node.member.handle_message(node.now, step.bytes);
        node.wait(step.pause);
    }
    node.member.handle_connection(node.now, true);
    [4, 1, 60].into_iter().for_each(|seconds| node.wait(Duration::from_secs(seconds)));
    let stats = node.member.stats(node.now);
    assert_eq!((stats.remote_avatars, stats.other_relays), (0, 0));
    assert!(node.member.bans().is_empty());
    assert!(node.relay.clients().next().is_none() || node.view.subjects().count() == 0);
}
