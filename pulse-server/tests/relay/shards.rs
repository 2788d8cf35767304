//! One relay in several shards. Consecutive clients are on different ones.

use pulse_server::{BanList, Config};

use crate::stage::*;

#[test]
fn players_on_different_shards_meet_move_and_part() {
    let mut stage = Stage::sharded(Config::new(), 2);
    let (observer, subject) = (stage.join(0.0, 0.0), stage.join(4.0, 0.0));
    stage.ticks(2);
    for message in [input(at(5.0, 0.0)), emote("wave", Some(200), at(5.0, 0.0))] {
        stage.send(subject, message);
        stage.ticks(6);
    }
    stage.shard_of(subject).handle_disconnect(connection(subject), None);
    stage.ticks(1);
    assert_eq!(
        stage.story(observer),
        "welcome, joined #1, delta 0-1, wave 2, Completed 3, left #1"
    );
    assert_eq!(stage.story(subject), "welcome, joined #0");
}

#[test]
fn duplicate_sessions_replays_and_bans_hold_across_shards() {
    let mut stage = Stage::sharded(Config::new(), 2);
    let (old, new) = (stage.sign_in(0, None), stage.connect());
    let request = handshake(stage.chain(0), None);
    stage.send(new, request.clone());
    let replayer = stage.connect();
    stage.send(replayer, request);
    stage.ticks(1);
    assert_eq!([old, new, replayer].map(|who| stage.closed(who)), [Some(4), None, Some(14)]);
    stage.relay.set_bans(BanList::from_iter([identity(0).address()]));
    stage.ticks(1);
    assert_eq!(stage.closed(new), Some(5));
}

#[test]
fn limits_count_all_shards_together() {
    for (config, code) in
        [(Config::new().max_clients(3), Some(6)), (Config::new().max_clients_per_ip(3), Some(17))]
    {
        let mut stage = Stage::sharded(config, 2);
        let clients = [(); 4].map(|()| stage.join(0.0, 0.0));
        assert_eq!(clients.map(|who| stage.closed(who)), [None, None, None, code]);
    }
    let mut stage = Stage::sharded(Config::new().max_pending(3), 2);
    let clients = [(); 4].map(|()| stage.connect());
    assert_eq!(clients.map(|who| stage.closed(who)), [None, None, None, Some(8)]);
}

#[test]
fn the_players_of_a_dropped_shard_leave() {
    let mut stage = Stage::sharded(Config::new(), 2);
    let (observer, subject) = (stage.join(0.0, 0.0), stage.join(4.0, 0.0));
    stage.ticks(2);
    *stage.shard_of(subject) = stage.relay.add_shard();
    stage.ticks(1);
    assert_eq!(stage.story(observer), "welcome, joined #1, left #1");
}

#[test]
fn a_relay_holds_more_connections_than_enet_has_peer_ids() {
    let config = Config::new().max_clients(20_000).max_pending(20_000).max_pending_per_ip(20_000);
    let mut stage = Stage::sharded(config, 2);
    (2..20_000).for_each(|_| _ = stage.connect());
    let [observer, _] = [0, 1].map(|wallet| stage.sign_in(wallet, Some(placed("a", at(0.0, 0.0)))));
    stage.ticks(2);
    assert_eq!(stage.story(observer), "welcome, joined #19999");
    assert_eq!(stage.shards().map(|shard| shard.stats().clients).sum::<usize>(), 20_000);
}
