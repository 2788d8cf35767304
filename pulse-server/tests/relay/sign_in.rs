use std::time::Duration;

use pulse_proto::pulse::{HandshakeRequest, PlayerInitialState};
use pulse_server::{BanList, Config};

use crate::stage::*;

#[test]
fn a_bad_chain_is_explained_twice_and_then_disconnected() {
    let mut stage = Stage::new();
    let who = stage.connect();
    stage.send(who, handshake("[]".into(), None));
    assert!(stage.story(who).starts_with("malformed auth chain"));
    stage.send(who, handshake(chain(0, EPOCH + Duration::from_secs(61)), None));
    assert!(stage.story(who).contains("61 s off"));
    assert_eq!(stage.closed(who), None);
    stage.send(who, handshake(stage.chain(0), None));
    assert_eq!(stage.closed(who), Some(3));
}

#[test]
fn a_handshake_cannot_be_used_again_while_its_timestamp_would_pass() {
    let mut stage = Stage::new();
    let early = handshake(chain(0, EPOCH + Duration::from_secs(60)), None);
    let first = stage.connect();
    stage.send(first, early.clone());
    stage.ticks(120 * 20);
    let second = stage.connect();
    stage.send(second, early);
    assert_eq!((stage.closed(first), stage.closed(second)), (None, Some(14)));
}

#[test]
fn gameplay_before_signing_in_is_ignored_until_the_timeout() {
    let mut stage = Stage::new();
    let who = stage.connect();
    (0..40).for_each(|_| stage.send(who, teleport("", at(0.0, 0.0))));
    stage.ticks(599);
    assert_eq!(stage.closed(who), None);
    stage.ticks(1);
    assert_eq!((stage.closed(who), stage.relay.poll_timeout()), (Some(2), None));
}

#[test]
fn a_reconnecting_wallet_leaves_before_it_joins_in_place_and_still_emoting() {
    let (mut stage, observer, old) = Stage::pair(4.0);
    stage.ticks(20);
    let (emote_id, emote_start_offset_ms) = (Some("sit".into()), Some(300));
    let resumed =
        PlayerInitialState { emote_id, emote_start_offset_ms, ..placed("main", at(4.0, 0.0)) };
    let new = stage.sign_in(old, Some(resumed));
    stage.ticks(1);
    let Some(Down::EmoteStarted(started)) = stage.clients[observer].log.last() else { panic!() };
    assert_eq!(started.server_tick, 1050 - 300);
    assert_eq!(stage.story(observer), "left #1, joined #2, sit 0");
    assert_eq!(stage.story(new), "welcome, joined #0");
    assert_eq!((stage.closed(old), stage.seen(observer, new).state), (Some(4), at(4.0, 0.0)));

    // The old connection's end must not take the new one's place in the wallet table.
    stage.relay.handle_disconnect(connection(old), None);
    stage.sign_in(old, None);
    assert_eq!(stage.closed(new), Some(4));
}

#[test]
fn an_invalid_initial_state_evicts_nobody() {
    let (mut stage, _, subject) = Stage::pair(4.0);
    let ok = placed("main", at(0.0, 0.0));
    for bad in [
        PlayerInitialState { state: None, ..ok.clone() },
        PlayerInitialState { emote_id: Some("e".repeat(1025)), ..ok.clone() },
        PlayerInitialState { emote_duration_ms: Some(60_001), ..ok },
        placed("", at(0.0, 0.0)),
    ] {
        let who = stage.sign_in(subject, Some(bad));
        assert_eq!((stage.closed(who), stage.closed(subject)), (Some(15), None));
    }
}

#[test]
fn the_handshakes_profile_version_counts() {
    let mut stage = Stage::new();
    let (observer, subject) = (stage.join(0.0, 0.0), stage.connect());
    let (auth_chain, initial_state) = (stage.chain(1), Some(placed("main", at(1.0, 1.0))));
    stage.send(
        subject,
        Up::Handshake(HandshakeRequest { auth_chain, profile_version: 9, initial_state }),
    );
    stage.ticks(1);
    assert_eq!(stage.seen(observer, subject).profile_version, 9);
}

#[test]
fn bans_apply_at_the_door_and_to_those_inside() {
    let bans = |wallet| BanList::from_iter([identity(wallet).address()]);
    let mut stage = Stage::with(Config::new().bans(bans(0)));
    let (first, second) = (stage.join(0.0, 0.0), stage.join(0.0, 0.0));
    assert_eq!((stage.closed(first), stage.closed(second)), (Some(5), None));
    stage.relay.set_bans(bans(1));
    let forgiven = stage.sign_in(0, None);
    assert_eq!((stage.closed(second), stage.story(forgiven).as_str()), (Some(5), "welcome"));
}

#[test]
fn admission_is_limited_by_origin_by_pending_total_and_by_size() {
    let mut stage = Stage::with(Config::new().max_pending_per_ip(2).max_pending(4).max_clients(5));
    let mut knock = |ip: &str| {
        let who = stage.connect_from(ip.parse().unwrap());
        stage.closed(who)
    };
    let codes =
        ["10.0.0.1", "::ffff:10.0.0.1", "10.0.0.1", "fd00::1", "fd00::2", "fd00::3", "10.0.0.2"];
    assert_eq!(codes.map(&mut knock), [None, None, Some(7), None, None, Some(7), Some(8)]);
    stage.send(0, handshake(stage.chain(0), None));
    let [fifth, sixth] = [1, 9].map(|host| stage.connect_from([10, 0, 0, host].into()));
    assert_eq!((stage.closed(fifth), stage.closed(sixth)), (None, Some(6)));
    let kicks = stage.relay.stats().kicks().map(|(code, count)| (u32::from(code), count));
    assert_eq!(kicks.collect::<Vec<_>>(), [(6, 1), (7, 2), (8, 1)]);
}

#[test]
fn a_full_relay_lets_a_wallet_take_over_its_own_place_and_nobody_else_in() {
    let mut stage = Stage::with(Config::new().max_clients(2));
    let (observer, crashed) = (stage.join(0.0, 0.0), stage.join(4.0, 0.0));
    stage.ticks(1);
    stage.story(observer);
    let stranger = stage.join(0.0, 0.0);
    let restarted = stage.sign_in(crashed, Some(placed("main", at(4.0, 0.0))));
    stage.ticks(1);
    let codes = [stranger, crashed, restarted].map(|who| stage.closed(who));
    assert_eq!(codes, [Some(6), Some(4), None]);
    assert_eq!(stage.story(observer), "left #1, joined #3");
}

#[test]
fn signed_in_clients_are_limited_by_origin() {
    let mut stage = Stage::with(Config::new().max_clients_per_ip(2));
    let enter = |stage: &mut Stage, wallet, ip: &str| {
        let who = stage.connect_from(ip.parse().unwrap());
        stage.send(who, handshake(stage.chain(wallet), None));
        stage.closed(who)
    };
    for (wallet, ip, code) in [
        (0, "fd00::1", None),
        (1, "fd00::2", None),
        (2, "fd00::3", Some(17)),
        (2, "fd00:0:0:1::1", None),
        // A wallet may replace itself, but not move to an origin that is full.
        (1, "fd00::4", None),
        (2, "fd00::5", Some(17)),
    ] {
        assert_eq!(enter(&mut stage, wallet, ip), code, "wallet {wallet} from {ip}");
    }
    assert_eq!(stage.closed(3), None);
    stage.relay.handle_disconnect(connection(0), None);
    assert_eq!(enter(&mut stage, 3, "fd00::6"), None);
}
