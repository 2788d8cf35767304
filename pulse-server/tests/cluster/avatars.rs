//! Players on different relays see each other as on one.

use pulse_core::{Parcel, ParcelGrid};
use pulse_proto::pulse::*;
use pulse_server::Config;

use crate::bus::{Cluster, Player};
use crate::stage::{Down, STOP, Up, at, emote, input, placed, teleport};

/// Wallet 0 watches on relay 0. Wallet 1 stands beside it, on `relay`.
fn pair(relay: usize, x: f32) -> (Cluster, Player, Player) {
    let mut cluster = Cluster::new(2);
    let (observer, subject) =
        (cluster.join(0, 0, x, 100.0), cluster.join(relay, 1, x + 2.0, 100.0));
    cluster.run(100);
    assert_eq!(cluster.story(observer), "welcome, joined #1");
    (cluster, observer, subject)
}

#[test]
fn an_observer_is_told_the_same_of_a_remote_avatar_as_of_a_local_one() {
    let [local, remote] = [0, 1].map(|relay| {
        let (mut cluster, observer, subject) = pair(relay, 0.0);
        for message in [
            input(at(3.0, 100.0)),
            emote("wave", Some(150), at(3.0, 100.0)),
            Up::ProfileAnnouncement(ProfileVersionAnnouncement { version: 7 }),
            emote("dance", None, at(4.0, 100.0)),
            STOP,
            teleport("main", at(-9.0, 90.0)),
            teleport("elsewhere", at(-9.0, 90.0)),
            teleport("main", at(5.0, 100.0)),
        ] {
            cluster.send(subject, message);
            cluster.run(1300);
        }
        let grounded = PlayerState { state_flags: 1, ..at(5.0, 100.0) };
        assert_eq!(cluster.seen(observer, 1).unwrap().state, grounded);
        cluster.quit(subject);
        cluster.run(60);
        cluster.story(observer)
    });
    assert_eq!(local.replace(char::is_numeric, ""), remote.replace(char::is_numeric, ""));
    let before_leaving = "delta 0-1, wave 2, Completed 3, profile 7, dance 4, Cancelled 5, \
                          teleported 6, left #1, joined #";
    assert!(local.starts_with(before_leaving), "{local}");
    assert!(remote.starts_with(before_leaving), "{remote}");
}

#[test]
fn a_teleport_keeps_the_same_fields_of_a_remote_avatar_as_of_a_local_one() {
    let [local, remote] = [0, 1].map(|relay| {
        let (mut cluster, observer, subject) = pair(relay, 0.0);
        let mut state = at(2.0, 100.0);
        (state.state_flags, state.head_yaw) = (PlayerAnimationFlags::PointingAt as u32, Some(9));
        [state.point_at_x, state.point_at_y, state.point_at_z] = [Some(5); 3];
        cluster.send(subject, input(state));
        cluster.send(subject, teleport("main", at(9.0, 90.0)));
        cluster.run(100);
        cluster.seen(observer, 1).unwrap().state
    });
    assert_eq!((remote, remote.point_at_x), (local, Some(5)));
}

#[test]
fn sequence_numbers_count_the_inputs_that_were_merged_or_lost_on_the_way() {
    let (mut cluster, observer, subject) = pair(1, 0.0);
    cluster.weather = Box::new(|_| None);
    cluster.send(subject, input(at(3.0, 103.0)));
    cluster.run(100);
    cluster.weather = Box::new(|_| Some(0));
    [4.0, 5.0].into_iter().for_each(|x| cluster.send(subject, input(at(x, 103.0))));
    cluster.run(100);
    assert_eq!(cluster.story(observer), "delta 0-3");
    assert_eq!(cluster.seen(observer, 1).unwrap().state, at(5.0, 103.0));
}

#[test]
fn times_are_on_the_observers_relays_clock_however_late_a_message_is() {
    let (mut cluster, observer, subject) = pair(1, 0.0);
    cluster.weather = Box::new(|_| Some(300));
    let sent = cluster.now.since_start().as_millis() as u32;
    cluster.send(subject, emote("dance", None, at(2.0, 100.0)));
    cluster.run(500);
    let [Down::EmoteStarted(started)] = &cluster.nodes[0].stage.clients[observer.1].log[..] else {
        panic!("{}", cluster.story(observer))
    };
    assert_eq!(started.server_tick, Cluster::first_tick(0).wrapping_add(sent));
}

#[test]
fn pacing_over_a_cells_edge_never_flickers_even_if_one_cell_is_slower() {
    for slow_cell in [".0.0", ".1.0"] {
        let (mut cluster, observer, subject) = pair(1, 252.0);
        cluster.weather = Box::new(move |subject| Some(250 * subject.ends_with(slow_cell) as u64));
        for x in [257.0, 258.0, 255.0, 257.0, 254.0, 253.0] {
            cluster.send(subject, input(at(x, 100.0)));
            cluster.run(100);
        }
        cluster.run(300);
        assert_eq!(cluster.seen(observer, 1).unwrap().state, at(253.0, 100.0));
        let story = cluster.story(observer);
        assert!(story.split(", ").all(|line| line.starts_with("delta")), "{story}");
    }
}

#[test]
fn a_late_message_does_not_bring_back_an_avatar_that_has_left() {
    let (mut cluster, observer, subject) = pair(1, 252.0);
    cluster.weather = Box::new(|subject| Some(500 * subject.ends_with(".0.0") as u64));
    cluster.send(subject, input(at(257.0, 100.0)));
    cluster.run(100);
    cluster.quit(subject);
    cluster.run(5000);
    assert_eq!(cluster.story(observer), "delta 0-1, left #1");
}

#[test]
fn a_relay_receives_only_the_cells_that_its_players_see() {
    let mut cluster = Cluster::new(2);
    let observer = cluster.join(0, 0, 128.0, 128.0);
    let far = cluster.join(1, 1, 1000.0, 128.0);
    cluster.sign_in(1, 2, Some(placed("elsewhere", at(128.0, 128.0))));
    cluster.run(100);
    let before = cluster.stats(0);
    for step in 0..8 {
        cluster.send(far, input(at(1000.0, step as f32)));
        cluster.run(100);
    }
    assert_eq!((before.cells, before.remote_avatars), (9, 0));
    assert_eq!(cluster.stats(0).messages_received, before.messages_received);

    // Long before the next repeat, the newcomer sees who stands there.
    cluster.run(400);
    cluster.send(observer, teleport("main", at(1000.0, 0.0)));
    cluster.run(100);
    assert!(cluster.seen(observer, 1).is_some());
    cluster.quit(observer);
    cluster.run(5500);
    assert_eq!(Vec::from_iter(&cluster.nodes[0].subjects), ["v1.relays"]);
    assert_eq!(cluster.stats(0).remote_avatars, 0);
}

#[test]
fn a_scene_listener_sees_the_players_of_other_relays() {
    let mut cluster = Cluster::new(2);
    cluster.join(1, 1, 808.0, 8.0);
    cluster.join(1, 2, 8.0, 8.0);
    let parcel_rects = vec![ParcelRect { min_x: 50, max_x: 50, min_z: 0, max_z: 0 }];
    let aoi = vec![SceneListenerAoi { realm: "main".into(), parcel_rects }];
    let request = SceneListenerHandshakeRequest { auth_chain: cluster.chain(0), aoi };
    let listener = cluster.dial(0, Up::SceneListenerHandshake(request));
    cluster.run(200);
    assert!(cluster.seen(listener, 1).is_some());
    assert_eq!((cluster.stats(0).cells, cluster.stats(0).remote_avatars), (1, 1));
}

#[test]
fn a_dead_relays_avatars_leave_within_four_seconds() {
    let (mut cluster, observer, subject) = pair(1, 0.0);
    cluster.run(10_000);
    cluster.send(subject, input(at(3.0, 100.0)));
    cluster.run(5);
    cluster.nodes[1].is_dead = true;
    cluster.run(4000);
    assert_eq!(cluster.story(observer), "delta 0-1, left #1");
    assert_eq!(cluster.stats(0).other_relays, 0);
}

#[test]
fn a_short_outage_goes_unnoticed_and_a_long_one_heals() {
    let (mut cluster, observer, subject) = pair(1, 0.0);
    let neighbour = cluster.join(0, 2, 1.0, 100.0);
    for (outage, x, is_seen) in [(1500, 3.0, true), (90_000, 4.0, false)] {
        (0..2).for_each(|relay| cluster.connect(relay, false));
        cluster.send(subject, input(at(x, 100.0)));
        cluster.send(neighbour, input(at(x, 101.0)));
        cluster.run(outage);
        assert_eq!(cluster.seen(observer, 1).is_some(), is_seen);
        assert_eq!(cluster.seen(observer, 2).unwrap().state, at(x, 101.0));
        (0..2).for_each(|relay| cluster.connect(relay, true));
        cluster.run(1100);
        assert_eq!(cluster.seen(observer, 1).unwrap().state, at(x, 100.0));
        assert_eq!(cluster.story(observer).contains("left"), !is_seen);
    }
}

#[test]
fn a_crowd_with_the_longest_names_is_split_over_messages() {
    let (mut cluster, realm) = (Cluster::new(2), "界.* >".repeat(51));
    for wallet in 1..=60 {
        let player = cluster.sign_in(1, wallet, Some(placed(&realm, at(1.0, 1.0))));
        cluster.send(player, emote(&"e".repeat(1024), None, at(1.0, 1.0)));
    }
    cluster.run(200);
    let observer = cluster.sign_in(0, 0, Some(placed(&realm, at(0.0, 0.0))));
    cluster.run(500);
    assert_eq!(cluster.view(observer).filter(|seen| seen.emote.is_some()).count(), 60);
}

#[test]
fn relays_on_different_grids_show_each_other_nobody() {
    let mut cluster = Cluster::new(1);
    let grid = ParcelGrid::new(Parcel::new(-151, -152), Parcel::new(166, 160)).unwrap();
    let other = cluster.add(Config::new().grid(grid));
    let players = [cluster.join(0, 0, 0.0, 0.0), cluster.join(other, 1, 0.0, 0.0)];
    cluster.run(1500);
    assert_eq!(players.map(|player| cluster.story(player)), ["welcome"; 2]);
}
