//! Duplicate sessions, replays and bans hold across relays.

use std::time::Duration;

use pulse_core::{Address, Instant, UnixTime, WallClock};
use pulse_server::{BanList, Config};

use crate::bus::Cluster;
use crate::stage::{EPOCH, at, handshake, identity, placed};

const DUPLICATE: Option<u32> = Some(4);
const BANNED: Option<u32> = Some(5);
const REPLAY: Option<u32> = Some(14);

fn banning(wallets: &[usize]) -> BanList {
    wallets.iter().map(|&wallet| identity(wallet).address()).collect()
}

#[test]
fn the_later_session_wins_even_on_a_relay_whose_clock_is_behind() {
    let mut cluster = Cluster::new(3);
    let behind = UnixTime::from_millis(EPOCH.as_millis() - 30_000);
    cluster.nodes[1].member.handle_wall_clock(WallClock::new(Instant::START, behind));
    let (observer, first) = (cluster.join(2, 0, 0.0, 0.0), cluster.join(0, 1, 1.0, 0.0));
    cluster.run(100);
    let second = cluster.join(1, 1, 2.0, 0.0);
    cluster.run(100);
    assert_eq!([first, second].map(|player| cluster.closed(player)), [DUPLICATE, None]);
    assert_eq!(cluster.story(observer), "welcome, joined #1, left #1, joined #2");

    // A session that is nowhere yet counts as well.
    let third = cluster.sign_in(0, 1, None);
    cluster.run(100);
    assert_eq!([second, third].map(|player| cluster.closed(player)), [DUPLICATE, None]);
}

#[test]
fn of_sessions_that_begin_at_once_or_during_an_outage_one_stays() {
    let mut cluster = Cluster::new(3);
    let racing = [0, 1, 2].map(|relay| cluster.sign_in(relay, 0, None));
    cluster.run(100);
    assert_eq!(racing.map(|player| cluster.closed(player)), [DUPLICATE, DUPLICATE, None]);

    cluster.connect(0, false);
    let later = cluster.sign_in(0, 0, None);
    cluster.run(200_000);
    assert_eq!([racing[2], later].map(|player| cluster.closed(player)), [None, None]);
    cluster.connect(0, true);
    cluster.run(200);
    assert_eq!([racing[2], later].map(|player| cluster.closed(player)), [DUPLICATE, None]);
}

#[test]
fn a_used_handshake_is_refused_everywhere_even_by_a_relay_that_starts_later() {
    let mut cluster = Cluster::new(2);
    let message = handshake(cluster.chain(0), None);
    let first = cluster.dial(0, message.clone());
    cluster.run(20);
    let replay = cluster.dial(1, message.clone());
    assert_eq!((cluster.closed(replay), cluster.story(replay)), (REPLAY, String::new()));
    cluster.run(100);
    assert_eq!(cluster.closed(first), None);

    cluster.quit(first);
    cluster.run(20_300);
    let newcomer = cluster.add(Config::new());
    cluster.run(50);
    let replay = cluster.dial(newcomer, message);
    assert_eq!(cluster.closed(replay), REPLAY);
}

#[test]
fn a_replay_that_outruns_the_bus_is_ended_and_the_original_stays() {
    let mut cluster = Cluster::new(3);
    cluster.weather = Box::new(|_| Some(200));
    let observer = cluster.join(2, 1, 0.0, 0.0);
    cluster.run(10);
    let chain = cluster.chain(0);
    let first = cluster.dial(1, handshake(chain.clone(), Some(placed("main", at(1.0, 0.0)))));
    cluster.run(20);
    let replay = cluster.dial(0, handshake(chain, Some(placed("main", at(9.0, 0.0)))));
    cluster.run(1000);
    assert_eq!([first, replay].map(|player| cluster.closed(player)), [None, REPLAY]);
    assert_eq!(cluster.seen(observer, 0).unwrap().state, at(1.0, 0.0));
    assert_eq!(cluster.story(observer), "welcome, joined #1");
}

#[test]
fn a_replay_during_an_outage_does_not_end_the_wallets_next_session() {
    let mut cluster = Cluster::new(2);
    cluster.connect(1, false);
    let message = handshake(cluster.chain(0), None);
    cluster.dial(0, message.clone());
    let next = cluster.sign_in(0, 0, None);
    cluster.run(1000);
    let replay = cluster.dial(1, message);
    cluster.run(1000);
    cluster.connect(1, true);
    cluster.run(1200);
    assert_eq!([next, replay].map(|player| cluster.closed(player)), [None, REPLAY]);
}

#[test]
fn a_ban_on_one_relay_holds_on_all_until_that_relay_lifts_it() {
    let mut cluster = Cluster::new(2);
    let player = cluster.join(1, 0, 0.0, 0.0);
    cluster.nodes[0].stage.relay.set_bans(banning(&[0]));
    cluster.nodes[1].stage.relay.set_bans(banning(&[1]));
    cluster.run(100);
    let refused = cluster.sign_in(0, 1, None);
    assert_eq!([player, refused].map(|player| cluster.closed(player)), [BANNED; 2]);
    assert!(cluster.nodes.iter().all(|node| node.member.bans() == banning(&[0, 1])));

    cluster.nodes[0].stage.relay.set_bans(BanList::default());
    cluster.run(100);
    let players = [0, 1].map(|wallet| cluster.sign_in(1, wallet, None));
    assert_eq!(players.map(|player| cluster.closed(player)), [None, BANNED]);
}

#[test]
fn bans_outlast_an_outage_and_a_restart_but_not_their_relay() {
    let mut cluster = Cluster::new(1);
    let owner = cluster.add(Config::new().bans(banning(&[0])));
    cluster.run(100);
    cluster.nodes[owner].is_dead = true;
    cluster.connect(0, false);
    cluster.run(100_000);
    cluster.connect(0, true);
    for (wait, verdict) in [(50_000, BANNED), (11_000, None)] {
        cluster.run(wait);
        let player = cluster.sign_in(0, 0, None);
        assert_eq!(cluster.closed(player), verdict);
    }
}

#[test]
fn a_long_list_arrives_over_a_lossy_bus_and_is_not_sent_to_those_who_have_it() {
    let wallet = |n: u32| Address::from_bytes(std::array::from_fn(|i| n.to_le_bytes()[i % 4]));
    let list: BanList = (0..20_000).map(wallet).collect();
    let mut cluster = Cluster::new(0);
    (0..2).for_each(|_| _ = cluster.add(Config::new().bans(list.clone())));
    cluster.run(3000);
    assert!(cluster.stats(0).bytes_sent < 1000);

    let mut count = 0;
    cluster.weather = Box::new(move |_| {
        count += 1;
        (count % 7 != 0).then_some(1)
    });
    let (newcomer, deadline) = (cluster.add(Config::new()), cluster.now + Duration::from_secs(30));
    while cluster.nodes[newcomer].member.bans().is_empty() && cluster.now < deadline {
        cluster.run(100);
    }
    assert!(cluster.nodes[newcomer].member.bans() == list);
}
