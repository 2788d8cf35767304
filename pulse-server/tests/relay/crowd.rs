//! More avatars in view than a player's allowance covers.

use pulse_proto::pulse::PlayerState;
use pulse_server::{Config, Relay};

use crate::stage::*;

const OBSERVER: Who = 0;

/// Ever farther from the observer, and all within 25 m.
fn place(who: Who, step: u32) -> PlayerState {
    PlayerState { rotation_y: step % 128, ..at(who as f32 * 0.1, 0.0) }
}

/// Only the observer is served, which keeps the tests quick.
fn crowd(size: usize, allowance: u32) -> Stage {
    let mut stage = Stage::with(Config::new().max_deltas_per_second(allowance));
    for who in 0..size {
        stage.sign_in(who, Some(placed("main", place(who, 0))));
        stage.relay.handle_congestion(connection(who), who != OBSERVER);
    }
    stage.ticks(4);
    assert_eq!(stage.clients[OBSERVER].view.len(), size - 1);
    stage
}

/// Everyone turns on every tick. Gives the deltas that the observer got of each, nearest first.
fn turn(stage: &mut Stage, ticks: u32) -> Vec<usize> {
    stage.clients[OBSERVER].view.values_mut().for_each(|seen| seen.deltas = 0);
    for _ in 0..ticks {
        let step = stage.relay.stats().ticks as u32;
        (1..stage.clients.len()).for_each(|who| stage.send(who, input(place(who, step))));
        stage.ticks(1);
    }
    stage.clients[OBSERVER].view.values().map(|seen| seen.deltas).collect()
}

#[test]
fn a_larger_crowd_never_means_fewer_deltas_and_the_nearest_lose_none() {
    for size in [40, 100, 250] {
        let mut stage = crowd(size, 640);
        turn(&mut stage, 4);
        let counts = turn(&mut stage, 100);
        // What one tick leaves of the allowance may be spent in the next.
        assert!((3200..=3232).contains(&counts.iter().sum::<usize>()), "{counts:?}");
        assert_eq!(counts[..10], [100; 10], "{counts:?}");
        assert!(counts.iter().all(|&count| count >= 3), "someone starves: {counts:?}");
        assert!(counts[12] > counts[size - 2], "{counts:?}");
    }
}

#[test]
fn the_allowance_holds_when_ticks_come_at_half_their_rate() {
    let mut stage = crowd(100, 640);
    let mut late_tick = || {
        stage.now += Relay::TICK;
        turn(&mut stage, 1).iter().sum::<usize>()
    };
    let counts = [(); 30].map(|()| late_tick());
    assert_eq!(counts[20..], [64; 10]);
}

#[test]
fn a_crowd_that_stops_is_seen_as_it_stands() {
    let mut stage = crowd(250, 200);
    turn(&mut stage, 10);
    stage.ticks(60);
    for subject in stage.relay.clients().skip(1) {
        let seen = stage.seen(OBSERVER, subject.subject_id() as usize);
        assert_eq!(Some(seen.state), subject.state());
    }
}

#[test]
fn in_a_crowd_events_and_disconnects_still_take_one_tick() {
    let mut stage = crowd(250, 200);
    for (who, leaver) in (200..210).zip(220..) {
        turn(&mut stage, 1);
        stage.send(who, emote("wave", None, place(who, 0)));
        stage.relay.handle_disconnect(connection(leaver), None);
        stage.ticks(1);
        assert!(stage.seen(OBSERVER, who).emote.is_some());
        assert!(!stage.clients[OBSERVER].view.contains_key(&(leaver as u32)));
    }
}

#[test]
fn someone_who_walks_into_range_joins_within_a_survey() {
    let mut stage = crowd(100, 2400);
    let walker = stage.join(0.0, 205.0);
    stage.relay.handle_congestion(connection(walker), true);
    stage.ticks(20);
    assert_eq!(stage.clients[OBSERVER].view.len(), 99);
    stage.send(walker, input(at(0.0, 199.0)));
    stage.ticks(8);
    assert_eq!(stage.seen(OBSERVER, walker).state, at(0.0, 199.0));
}

#[test]
fn a_busy_relay_paces_the_joins_of_a_crowd_nearest_first_and_finishes_them() {
    let mut stage = Stage::new();
    (0..40).for_each(|_| stage.relay.handle_load(1.0));
    (0..150).for_each(|who| _ = stage.sign_in(who, Some(placed("main", place(who, 0)))));
    let pairs = |stage: &Stage| stage.clients.iter().map(|client| client.view.len()).sum::<usize>();
    stage.ticks(1);
    assert!(stage.clients.iter().all(|client| client.view.len() >= 64));
    assert!(stage.clients[149].view.keys().copied().eq(85..149));
    for _ in 0..12 {
        let before = pairs(&stage);
        stage.ticks(1);
        assert!(pairs(&stage) - before <= 2048);
    }
    assert_eq!(pairs(&stage), 150 * 149);
}
