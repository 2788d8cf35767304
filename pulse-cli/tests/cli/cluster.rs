//! `pulse serve --nats`. The ignored tests need `nats-server`: run `cargo xtask interop nats`.
#![cfg(unix)]

mod nats;
mod security;

use std::time::{Duration, Instant};

use pulse_core::identity::{Identity, SignedFetch};
use pulse_core::link::{Delivery, DisconnectCode, LinkCommand, LinkId, LinkInput};
use pulse_enet::{Transport, clock};
use pulse_proto::prost::Message;
use pulse_proto::pulse::{ClientMessage, HandshakeRequest, client_message};

use self::nats::Nats;
use crate::operating::{eventually, get, metric, signal};
use crate::support::{Running, Serving, finish};

fn relay(url: &str, flags: &[&str]) -> Serving {
    Serving::start(&[&["--nats", url, "--threads", "2"], flags].concat())
}

#[track_caller]
fn wait_until(relay: &Serving, name: &str, value: u32) {
    let name = format!("cluster_{name}");
    eventually(&format!("{name} is {value}"), || metric(&relay.url(), &name) == f64::from(value));
}

/// Two relays that have heard each other.
fn two_relays(url: &str, flags: &[&str]) -> [Serving; 2] {
    let relays = [(); 2].map(|()| relay(url, flags));
    relays.iter().for_each(|relay| wait_until(relay, "other_relays", 1));
    relays
}

/// A player on Pulse alone, so that it can see others by no other way.
fn join(relay: &Serving, flags: &[&str]) -> Running {
    let join = ["join", "--json", "--seconds", "90", "--pulse-server", &relay.udp];
    let mut player = Running::start(&[&join, flags].concat());
    player.wait_for("state", "established");
    player
}

#[track_caller]
fn next_to_join(observer: &mut Running) -> String {
    observer.wait_for("event", "joined")["address"].as_str().unwrap().to_owned()
}

#[test]
fn bad_cluster_settings_are_named_and_no_secret_is_repeated() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "sesame").unwrap();
    let (path, url) = (file.path().to_str().unwrap(), "nats://127.0.0.1:0");
    for (flags, expected) in [
        (&["http://ann:sesame@127.0.0.1:0"][..], "the NATS URL must be like"),
        (&[""], "the NATS URL is empty"),
        (&[url, "--nats-prefix", "a.>"], "a subject prefix is"),
        (&[url, "--nats-creds", path], &format!("{path}: the NATS credentials are neither")),
        (&[url, "--nats-ca", path], &format!("{path}: it holds no certificate")),
        (&[url, "--nats-cert", path, "--nats-key", path], "no unencrypted private key"),
    ] {
        let (status, stdout, message) =
            finish(&[&["serve", "--bind", "0", "--nats"], flags].concat());
        assert_eq!((status, stdout.as_str()), (Some(2), ""), "{message}");
        assert!(message.contains(expected) && !message.contains("sesame"), "{message}");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn players_on_two_relays_meet_and_part() {
    let nats = Nats::start("");
    let [first, second] = two_relays(&nats.url, &[]);
    let apart = relay(&nats.url, &["--nats-prefix", "staging"]);
    let _unseen = join(&apart, &[]);
    let (mut ann, mut bob) = (join(&first, &[]), join(&second, &["--emote", "dance"]));
    let [bobs, anns] = [&mut ann, &mut bob].map(next_to_join);
    assert_eq!(ann.wait_for("emote", "dance")["address"], bobs);

    let summary = bob.stop();
    assert_eq!(summary["address"], bobs);
    assert_eq!(summary["peers"].as_array().unwrap().len(), 1);
    assert_eq!(summary["peers"][0]["address"], anns);
    assert_eq!(ann.wait_for("event", "left")["address"], bobs);

    let swarm = ["swarm", "--pulse-server", &second.udp, "--bots", "20", "--seconds", "60"];
    let _swarm = Running::start(&swarm);
    wait_until(&first, "remote_avatars", 20);
    let deltas = r#"outgoing_messages_total{type="player_state_delta"}"#;
    eventually("they are seen to walk", || metric(&first.url(), deltas) > 400.0);
    assert_eq!(metric(&first.url(), "cluster_malformed_total"), 0.0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_relay_subscribes_only_to_the_cells_that_its_players_see() {
    let nats = Nats::start("");
    let [first, second] = two_relays(&nats.url, &[]);
    let _near = join(&first, &["--position", "15,15"]);
    let far = join(&second, &["--position", "95,15"]);
    let cells = || {
        let of_relay = |subjects: Vec<String>| {
            let cells = subjects.iter().filter_map(|it| it.strip_prefix("pulse.v1.cell."));
            let mut cells: Vec<_> = cells.map(|it| it.split_once('.').unwrap().1).collect();
            assert!(subjects.len() <= cells.len() + 1, "{subjects:?}");
            cells.sort_unstable();
            cells.join(" ")
        };
        let mut relays: Vec<_> = nats.subscriptions().into_iter().map(of_relay).collect();
        relays.sort();
        relays
    };
    eventually("each has four cells", || cells() == ["0.0 0.1 1.0 1.1", "5.0 5.1 6.0 6.1"]);
    assert_eq!(metric(&first.url(), "cluster_remote_avatars"), 0.0);
    far.stop();
    eventually("an empty relay has none", || cells() == ["", "0.0 0.1 1.0 1.1"]);
}

#[test]
#[ignore = "needs nats-server"]
fn signing_in_on_one_relay_ends_the_wallets_session_on_another() {
    let (nats, folder) = (Nats::start(""), tempfile::tempdir().unwrap());
    let [first, second] = two_relays(&nats.url, &[]);
    let identity = folder.path().join("identity.json");
    let identity = identity.to_str().unwrap();
    let mut earlier = join(&first, &["--identity", identity]);
    let later = join(&second, &["--identity", identity, "--position", "100,100"]);
    assert_eq!(earlier.wait_for("event", "session_ended")["kind"], "signed_in_elsewhere");
    assert_eq!(later.stop()["pulse_state"], "established");
}

/// Sends this handshake. An error is the code with which the relay hung up instead of answering.
fn shake_hands(relay: &Serving, request: &HandshakeRequest) -> Result<Transport, DisconnectCode> {
    let (mut transport, mut outcome) = (Transport::new(), None);
    let endpoint = relay.udp.parse().unwrap();
    transport.handle_command(LinkCommand::Connect { link: LinkId::new(1), endpoint });
    eventually("the relay answers", || {
        let mut has_opened = false;
        transport.poll(|_, input| match input {
            LinkInput::Connected => has_opened = true,
            LinkInput::Message { .. } => outcome = Some(Ok(())),
            LinkInput::Closed(code) => outcome = Some(Err(code)),
            _ => {}
        });
        if has_opened {
            let message = Some(client_message::Message::Handshake(request.clone()));
            let bytes = ClientMessage { message }.encode_to_vec().into();
            transport.handle_command(LinkCommand::Send { delivery: Delivery::Reliable, bytes });
            transport.flush();
        }
        outcome.is_some()
    });
    outcome.unwrap().map(|()| transport)
}

#[test]
#[ignore = "needs nats-server"]
fn a_handshake_that_one_relay_took_is_refused_by_another() {
    let nats = Nats::start("");
    let first = relay(&nats.url, &[]);
    let fetch = SignedFetch::connect(clock::unix_time());
    let chain = Identity::guest([1; 32], clock::unix_time()).sign(fetch.payload());
    let auth_chain = fetch.headers_json(&chain).into();
    let request = HandshakeRequest { auth_chain, ..HandshakeRequest::default() };
    let _original = shake_hands(&first, &request).unwrap();

    // This relay starts later, so it has to ask for what it missed.
    let second = relay(&nats.url, &[]);
    eventually("it has caught up", || {
        metric(&second.url(), "cluster_messages_received_total") >= 5.0
    });
    assert_eq!(shake_hands(&second, &request).err(), Some(DisconnectCode::HandshakeReplay));
    assert_eq!(metric(&first.url(), r#"active_peers{transport="enet"}"#), 1.0);
}

#[test]
#[ignore = "needs nats-server"]
fn one_relays_ban_file_holds_on_another_relay_and_in_its_realm() {
    let (nats, bans) = (Nats::start(""), tempfile::NamedTempFile::new().unwrap());
    let first = relay(&nats.url, &["--ban-file", bans.path().to_str().unwrap()]);
    let second = relay(&nats.url, &[]);
    let (mut observer, on_pulse) = (join(&first, &[]), join(&second, &[]));
    let rooms = ["join", "--json", "--seconds", "90", "--no-pulse", &second.url()];
    let [in_rooms, mut neighbour] = [(); 2].map(|()| Running::start(&rooms));
    std::fs::write(&bans, [&mut observer, &mut neighbour].map(next_to_join).join("\n")).unwrap();
    for mut player in [on_pulse, in_rooms] {
        assert_eq!(player.wait_for("event", "session_ended")["kind"], "banned");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn the_avatars_of_a_relay_that_stops_or_dies_leave_the_others() {
    let nats = Nats::start("");
    let first = relay(&nats.url, &[]);
    let mut observer = join(&first, &[]);
    // A stopped relay says goodbye, which is well ahead of the lease.
    for (how, limit) in [("TERM", 2400), ("KILL", 5000)] {
        let second = relay(&nats.url, &[]);
        let _player = join(&second, &[]);
        let address = next_to_join(&mut observer);
        signal(&second.child, how);
        let began = Instant::now();
        assert_eq!(observer.wait_for("event", "left")["address"], address);
        assert!(began.elapsed() < Duration::from_millis(limit), "{how}: {:?}", began.elapsed());
    }
}

#[test]
#[ignore = "needs nats-server"]
fn without_nats_each_relay_serves_its_own_players_and_the_cluster_heals() {
    let mut nats = Nats::start("");
    // Frozen, it keeps its port but answers nobody.
    signal(&nats.process, "STOP");
    let [first, second] = [(); 2].map(|()| relay(&nats.url, &[]));
    let (mut observer, _remote) = (join(&first, &[]), join(&second, &[]));
    signal(&nats.process, "CONT");
    let address = next_to_join(&mut observer);

    for how in ["KILL", "STOP"] {
        signal(&nats.process, how);
        assert_eq!(observer.wait_for("event", "left")["address"], address);
        wait_until(&first, "connected", 0);
        assert_eq!(get(&first.url(), "/health", "").0, 200);
        let neighbour = join(&first, &[]);
        assert_eq!(next_to_join(&mut observer), neighbour.stop()["address"]);

        nats.restart();
        assert_eq!(next_to_join(&mut observer), address);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn relays_meet_through_a_nats_cluster_and_outlive_one_of_its_servers() {
    let listen = "cluster { name: test, listen: '127.0.0.1:-1'";
    let kept = Nats::start(&format!("{listen} }}"));
    let lost = Nats::start(&format!("{listen}, routes: ['{}'] }}", kept.route()));
    let first = relay(&kept.url, &[]);
    eventually("the servers have met", || lost.page("/routez")["num_routes"] != 0);
    // It is given one server, and learns of the other from it.
    let second = relay(&lost.url, &[]);
    let (mut observer, _remote) = (join(&first, &[]), join(&second, &[]));
    next_to_join(&mut observer);
    signal(&lost.process, "KILL");
    let newcomer = join(&second, &[]);
    assert_eq!(next_to_join(&mut observer), newcomer.stop()["address"]);
}
