use pulse_proto::pulse::{PlayerState, PlayerStateDeltaTier0, ResyncRequest};
use pulse_server::Config;

use crate::stage::*;

fn lively(x: f32, step: u32) -> PlayerState {
    let code = step % 15 + 1;
    PlayerState { rotation_y: code, velocity_x: code, head_yaw: Some(code), ..at(x, 0.0) }
}

#[test]
fn distance_sets_the_rate_and_the_fields() {
    for (x, deltas, velocity, head) in [
        (29.9, 40, true, true),
        (30.1, 20, true, false),
        (60.1, 10, false, false),
        (199.9, 10, false, false),
    ] {
        let (mut stage, observer, subject) = Stage::pair(x);
        for step in 0..40 {
            stage.send(subject, input(lively(x, step)));
            stage.ticks(1);
        }
        let Seen { deltas: count, state, .. } = stage.seen(observer, subject);
        assert_eq!(
            (*count, state.velocity_x != 0, state.head_yaw.is_some()),
            (deltas, velocity, head)
        );
    }
    let (stage, observer, _) = Stage::pair(200.1);
    assert!(stage.clients[observer].view.is_empty());
}

#[test]
fn a_delta_holds_only_what_changed_and_a_repeat_is_silent() {
    let (mut stage, observer, subject) = Stage::pair(4.0);
    for state in [at(4.0, 0.0), PlayerState { rotation_y: 9, ..at(4.0, 0.0) }] {
        stage.send(subject, input(state));
        stage.send(subject, input(state));
        stage.ticks(2);
    }
    let (subject_id, new_seq, server_tick, rotation_y) = (1, 1, 150, Some(9));
    let delta = PlayerStateDeltaTier0 {
        subject_id,
        new_seq,
        server_tick,
        rotation_y,
        ..Default::default()
    };
    assert_eq!(stage.clients[observer].log, [Down::PlayerStateDelta(delta)]);
}

#[test]
fn fields_withheld_from_afar_catch_up_whoever_approaches() {
    for (subject_comes, story) in [(true, "delta 0-1, delta 1-2"), (false, "delta 0-1, full 1")] {
        let (mut stage, observer, subject) = Stage::pair(100.0);
        stage.send(subject, input(lively(100.0, 3)));
        stage.ticks(4);
        let (mover, to) = if subject_comes { (subject, 5.0) } else { (observer, 100.0) };
        stage.send(mover, input(lively(to, 3)));
        stage.ticks(8);
        assert_eq!(stage.story(observer), story);
        assert_eq!(stage.seen(observer, subject).state, lively(to, 3));
    }
}

#[test]
fn a_disconnect_is_told_within_a_tick_even_from_afar() {
    let (mut stage, observer, subject) = Stage::pair(150.0);
    stage.relay.handle_disconnect(connection(subject), None);
    stage.ticks(1);
    assert_eq!(stage.story(observer), "left #1");
}

#[test]
fn pacing_at_the_edge_of_sight_is_not_leaving_but_staying_beyond_it_is() {
    let (mut stage, observer, subject) = Stage::pair(199.0);
    for x in [203.0, 199.0, 203.0] {
        stage.send(subject, input(at(x, 0.0)));
        stage.ticks(80);
    }
    assert_eq!(stage.story(observer), "delta 0-1, delta 1-2, delta 2-3");
    stage.ticks(21);
    assert_eq!(stage.story(observer), "left #1");
}

#[test]
fn realms_are_apart_and_a_change_of_realm_introduces_everyone_again() {
    let (mut stage, observer, subject) = Stage::pair(4.0);
    stage.send(subject, teleport("Main", at(4.0, 0.0)));
    stage.ticks(1);
    assert_eq!([stage.story(observer), stage.story(subject)], ["left #1", "left #0"]);
    stage.send(observer, teleport("Main", at(0.0, 0.0)));
    stage.ticks(1);
    assert_eq!(stage.story(observer), "joined #1");
    [observer, subject].into_iter().for_each(|who| stage.send(who, teleport("b", at(0.0, 0.0))));
    stage.ticks(1);
    assert_eq!(stage.story(observer), "left #1, joined #1");
}

#[test]
fn a_player_without_a_realm_neither_sees_nor_is_seen() {
    let mut stage = Stage::new();
    let (observer, subject) = (stage.join(0.0, 0.0), stage.sign_in(1, None));
    stage.send(subject, input(at(1.0, 1.0)));
    stage.ticks(4);
    assert_eq!([stage.story(observer), stage.story(subject)], ["welcome", "welcome"]);
    stage.send(subject, teleport("main", at(1.0, 1.0)));
    stage.ticks(1);
    assert_eq!([stage.story(observer), stage.story(subject)], ["joined #1", "joined #0"]);
}

#[test]
fn a_resync_is_answered_once_and_only_for_what_is_in_sight() {
    let (mut stage, observer, _) = Stage::pair(150.0);
    stage.join(900.0, 0.0);
    for subject_id in [1, 1, 2, 0, 65_537, u32::MAX] {
        stage.send(observer, Up::Resync(ResyncRequest { subject_id, known_seq: 0 }));
    }
    stage.ticks(5);
    assert_eq!(stage.story(observer), "full 0");
}

#[test]
fn an_id_that_changes_hands_within_a_tick_leaves_and_joins() {
    let (mut stage, observer, subject) = Stage::pair(4.0);
    for _ in 2..Config::MAX_CLIENTS {
        let passer_by = stage.connect();
        stage.relay.handle_disconnect(connection(passer_by), None);
    }
    stage.relay.handle_disconnect(connection(subject), None);
    while stage.relay.client(identity(7).address()).is_none_or(|client| client.subject_id() != 1) {
        let who = stage.connect();
        let id = stage.relay.clients().last().unwrap().subject_id();
        match id {
            1 => stage.send(who, handshake(stage.chain(7), Some(placed("main", at(2.0, 2.0))))),
            _ => stage.relay.handle_disconnect(connection(who), None),
        }
    }
    stage.ticks(1);
    assert_eq!(stage.story(observer), "left #1, joined #1");
}

#[test]
fn sequences_and_ticks_wrap() {
    let mut stage = Stage::with(Config::new().first_sequence(u32::MAX).first_tick(u32::MAX - 9));
    let (observer, subject) = (stage.join(0.0, 0.0), stage.join(4.0, 0.0));
    stage.ticks(1);
    stage.send(subject, input(at(5.0, 0.0)));
    stage.ticks(1);
    let Some(Down::PlayerStateDelta(delta)) = stage.clients[observer].log.last() else { panic!() };
    assert_eq!((delta.baseline_seq, delta.new_seq, delta.server_tick), (u32::MAX, 0, 40));
}
