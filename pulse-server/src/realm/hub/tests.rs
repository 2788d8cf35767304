use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message as _;
use pulse_core::UnixTime;
use pulse_core::identity::Identity;
use pulse_proto::rfc5::ws_packet::Message as Ws;
use pulse_proto::{archipelago, rfc5};

use super::*;

const TODAY: UnixTime = UnixTime::from_millis(1_800_000_000_000);
const CLOCK: WallClock = WallClock::new(Instant::START, TODAY);
const CHALLENGE: &str = "dcl-00000000000000000000000000000007";

struct Bench {
    hub: Hub,
    now: Instant,
}

fn guest(number: u8) -> Identity {
    Identity::guest([number; 32], TODAY)
}

fn ws(message: Ws) -> Bytes {
    rfc5::WsPacket { message: Some(message) }.encode_to_vec().into()
}

fn claim(address: Address) -> Bytes {
    ws(Ws::PeerIdentification(rfc5::WsIdentification { address: address.to_string() }))
}

fn proof(signer: &Identity, text: &str) -> Bytes {
    let auth_chain_json = signer.sign(text).to_json();
    ws(Ws::SignedChallengeForServer(rfc5::WsSignedChallenge { auth_chain_json }))
}

fn update(body: impl Into<Bytes>, delivery: Delivery) -> Bytes {
    protocol::peer_update(77, body.into(), delivery)
}

impl Bench {
    fn new() -> Self {
        let directory = Directory::new("local");
        Self { hub: Hub::new(Arc::new(directory), IslandRules::default()), now: Instant::START }
    }

    fn open(&mut self, kind: SocketKind) -> SocketId {
        self.hub.handle_open(self.now, kind, "realm.test".into(), 7)
    }

    fn say(&mut self, id: SocketId, frame: Bytes) {
        self.hub.handle_frame(self.now, CLOCK, id, frame);
    }

    fn sign_in(&mut self, room: &str, who: &Identity) -> SocketId {
        let id = self.open(SocketKind::Room(room.into()));
        self.say(id, claim(who.address()));
        self.say(id, proof(who, CHALLENGE));
        id
    }

    /// Guests 1, 2 and 3 in one room, with nothing unread.
    fn with_three() -> (Self, [SocketId; 3]) {
        let mut bench = Self::new();
        let ids = [1, 2, 3].map(|number| bench.sign_in("a", &guest(number)));
        for id in ids {
            assert_eq!(bench.read(id).1, None);
        }
        (bench, ids)
    }

    fn wait(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while let Some(at) = self.hub.poll_timeout().filter(|at| *at <= end) {
            self.now = self.now.max(at);
            self.hub.handle_timeout(self.now, CLOCK);
        }
        self.now = end;
    }

    /// The waiting frames, and the reason for closing if there is one.
    fn read(&mut self, id: SocketId) -> (Vec<Bytes>, Option<&'static str>) {
        let mut frames = Vec::new();
        loop {
            match self.hub.poll_transmit(id) {
                Some(Transmit::Frame(frame)) => frames.push(frame),
                Some(Transmit::Close(reason)) => return (frames, Some(reason)),
                None => return (frames, None),
            }
        }
    }
}

#[test]
fn only_a_fresh_proof_of_the_claimed_wallet_gets_in() {
    let (mut bench, [member, ..]) = Bench::with_three();
    let (me, other) = (guest(1), guest(9));
    for (frames, reason) in [
        (vec![claim(me.address()), proof(&other, CHALLENGE)], "the auth chain is another wallet's"),
        (
            vec![claim(me.address()), proof(&me, "dcl-old")],
            "the auth chain does not prove the challenge",
        ),
        (vec![proof(&me, CHALLENGE)], "packet out of turn"),
        (vec![claim(me.address()), update("hi", Delivery::Reliable)], "packet out of turn"),
        (vec![ws(Ws::PeerIdentification(Default::default()))], "not a wallet address"),
        (vec![vec![0xff].into()], "unreadable frame"),
    ] {
        let id = bench.open(SocketKind::Room("a".into()));
        frames.into_iter().for_each(|frame| bench.say(id, frame));
        assert_eq!(bench.read(id).1, Some(reason));
        assert_eq!(bench.read(member), (vec![], None));
    }
}

#[test]
fn a_banned_wallet_is_removed_and_then_refused_until_the_ban_is_lifted() {
    let (mut bench, [banned, witness, _]) = Bench::with_three();
    let notice = SocketKind::Room("a".into()).ban();
    bench.hub.set_bans(BanList::from_iter([guest(1).address()]));
    assert_eq!(bench.read(banned), (vec![notice.clone()], Some("banned")));
    assert_eq!(bench.read(witness), (vec![protocol::peer_left(banned)], None));

    let again = bench.sign_in("a", &guest(1));
    let (frames, reason) = bench.read(again);
    assert_eq!((&frames[1..], reason), (&[notice][..], Some("banned")));
    assert_eq!(bench.read(witness), (vec![], None));

    bench.hub.set_bans(BanList::default());
    let lifted = bench.sign_in("a", &guest(1));
    assert_eq!(bench.read(lifted).1, None);
}

#[test]
fn an_update_is_stamped_and_reaches_only_its_recipients_in_its_room() {
    let (mut bench, ids) = Bench::with_three();
    let elsewhere = bench.sign_in("b", &guest(2));
    bench.read(elsewhere);
    let private = Recipients::only([guest(2).address()]).append_to(Bytes::new()).unwrap();
    for (body, readers) in
        [(Bytes::from("not rfc4"), [false, true, true]), (private, [false, true, false])]
    {
        bench.say(ids[0], update(body.clone(), Delivery::Reliable));
        let stamped = protocol::peer_update(ids[0], body, Delivery::Reliable);
        assert_eq!(ids.map(|id| bench.read(id).0 == [stamped.clone()]), readers);
    }
    assert_eq!(bench.read(elsewhere), (vec![], None));
}

#[test]
fn a_second_sign_in_to_a_room_replaces_the_first_with_one_leave() {
    let (mut bench, [old, other, _]) = Bench::with_three();
    let new = bench.sign_in("a", &guest(1));
    assert_eq!(
        bench.read(old),
        (vec![SocketKind::Room("a".into()).kick()], Some("signed in elsewhere"))
    );
    bench.say(old, update("ghost", Delivery::Reliable));
    bench.hub.handle_closed(old);
    let expected = vec![protocol::peer_left(old), protocol::peer_joined(new, guest(1).address())];
    assert_eq!(bench.read(other), (expected, None));
}

#[test]
fn a_late_proof_on_an_earlier_socket_does_not_replace_a_later_sign_in() {
    let (mut bench, [_, other, _]) = Bench::with_three();
    let room = SocketKind::Room("a".into());
    let early = bench.open(room.clone());
    bench.say(early, claim(guest(9).address()));
    bench.wait(1);
    let late = bench.sign_in("a", &guest(9));
    [early, late, other].into_iter().for_each(|id| drop(bench.read(id)));

    bench.say(early, proof(&guest(9), CHALLENGE));
    let welcome = room.welcome(guest(9).address(), early, &BTreeMap::new());
    assert_eq!(bench.read(early), (vec![welcome, room.kick()], Some("signed in elsewhere")));
    assert_eq!([late, other].map(|id| bench.read(id)), [(vec![], None), (vec![], None)]);
}

#[test]
fn a_slow_receiver_loses_unreliable_frames_first_and_then_its_place() {
    let (mut bench, [sender, keen, slow]) = Bench::with_three();
    let mut flood = |frames, delivery| {
        let read = (0..frames).flat_map(|_| {
            bench.say(sender, update(vec![0; 32_000], delivery));
            bench.read(keen).0
        });
        read.filter(|frame| frame.len() > 32_000).count()
    };
    assert_eq!(flood(200, Delivery::Unreliable), 200);
    assert_eq!(flood(100, Delivery::Reliable), 100);
    assert_eq!(bench.read(slow).0.len(), 8 + 100);

    for _ in 0..200 {
        bench.say(sender, update(vec![0; 32_000], Delivery::Reliable));
        assert_eq!(bench.read(keen).1, None);
    }
    assert_eq!(bench.read(slow), (vec![], Some("too far behind")));
    assert_eq!(bench.read(sender).0, [protocol::peer_left(slow)]);
}

#[test]
fn silence_ends_a_sign_in_after_20_seconds_and_a_stay_after_90() {
    let (mut bench, [talker, quiet, _]) = Bench::with_three();
    let dawdler = bench.open(SocketKind::Archipelago);
    for (seconds, expected) in
        [(19, [false, false, false]), (2, [true, false, false]), (70, [true, true, false])]
    {
        bench.say(talker, update("hi", Delivery::Unreliable));
        bench.wait(seconds);
        assert_eq!([dawdler, quiet, talker].map(|id| bench.read(id).1.is_some()), expected);
    }
}

/// What guest 1 could say to Archipelago: a claim, a proof, a position and a bad position.
fn archipelago_frames() -> [Bytes; 4] {
    use archipelago::client_packet::Message as Up;
    let beat = |x| {
        let position = Some(pulse_proto::common::Position { x, y: 0.0, z: 0.0 });
        Up::Heartbeat(archipelago::Heartbeat { position, desired_room: None })
    };
    let (address, auth_chain_json) =
        (guest(1).address().to_string(), guest(1).sign(CHALLENGE).to_json());
    [
        Up::ChallengeRequest(archipelago::ChallengeRequestMessage { address }),
        Up::SignedChallenge(archipelago::SignedChallengeMessage { auth_chain_json }),
        beat(1.0),
        beat(f32::NAN),
    ]
    .map(|message| archipelago::ClientPacket { message: Some(message) }.encode_to_vec().into())
}

#[test]
fn an_island_comes_once_after_the_first_finite_position() {
    let mut bench = Bench::new();
    let id = bench.open(SocketKind::Archipelago);
    let [claim, proof, position, nowhere] = archipelago_frames();
    [claim, proof, nowhere].into_iter().for_each(|frame| bench.say(id, frame));
    bench.wait(4);
    assert_eq!(bench.read(id).0.len(), 2);
    let adapter = "ws-room:ws://realm.test/rooms/island-1".into();
    for expected in [vec![protocol::island_changed("island-1".into(), None, adapter)], vec![]] {
        bench.say(id, position.clone());
        bench.wait(1);
        assert_eq!(bench.read(id), (expected, None));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 48, ..Default::default()
    })]

    #[test]
    fn nothing_is_left_once_every_socket_has_gone(steps in prop::collection::vec((0..8u8, any::<u8>()), 0..80)) {
        let in_room = [claim(guest(1).address()), proof(&guest(1), CHALLENGE), update("a", Delivery::Reliable)];
        let scripts = [&archipelago_frames()[..], &in_room[..]].map(<[Bytes]>::to_vec);
        let mut bench = Bench::new();
        let mut sockets = Vec::new();
        for (action, dice) in steps {
            let (dice, count) = (usize::from(dice), sockets.len().max(1));
            match (action, sockets.get_mut(dice % count)) {
                (0, _) | (_, None) => {
                    let kind = [SocketKind::Archipelago, SocketKind::Room("a".into())][dice % 2].clone();
                    sockets.push((bench.open(kind), scripts[dice % 2].iter()));
                }
                (1, _) => bench.wait(dice as u64 / 16),
                (2, Some(_)) => bench.hub.handle_closed(sockets.remove(dice % count).0),
                (_, Some((id, script))) => {
                    bench.say(*id, script.next().cloned().unwrap_or(vec![dice as u8, 0].into()));
                }
            }
        }
        sockets.into_iter().for_each(|(id, _)| bench.hub.handle_closed(id));
        prop_assert!(bench.hub.members.is_empty() && bench.hub.poll_timeout().is_none());
        prop_assert_eq!(bench.hub.islands.regroup(), []);
    }
}
