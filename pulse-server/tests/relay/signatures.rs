//! Signature checks that the driver runs.

use pulse_server::Config;

use crate::stage::*;

fn deferring() -> Stage {
    Stage::with(Config::new().defer_signature_checks(true))
}

fn run_checks(stage: &mut Stage) {
    while let Some(check) = stage.relay.poll_signature_check() {
        stage.relay.handle_signature(stage.now, check.run());
    }
    stage.deliver();
}

#[test]
fn ticks_go_on_while_checks_wait_and_what_followed_a_handshake_is_kept() {
    let mut stage = deferring();
    let (observer, subject) = (stage.join(0.0, 0.0), stage.join(4.0, 0.0));
    run_checks(&mut stage);
    stage.ticks(1);
    stage.story(observer);

    let late = stage.sign_in(2, None);
    stage.send(late, teleport("main", at(1.0, 1.0)));
    stage.send(subject, input(at(5.0, 0.0)));
    stage.ticks(1);
    assert_eq!([stage.story(observer), stage.story(late)], ["delta 0-1", ""]);
    run_checks(&mut stage);
    stage.ticks(1);
    assert_eq!(stage.story(late), "welcome, joined #0, joined #1");
    assert_eq!(stage.seen(observer, late).state.position_x, at(1.0, 1.0).position_x);
}

#[test]
fn a_second_attempt_waits_for_the_first_to_fail() {
    let mut stage = deferring();
    let who = stage.connect();
    stage.send(who, handshake("[]".into(), None));
    stage.send(who, handshake(stage.chain(0), None));
    run_checks(&mut stage);
    let story = stage.story(who);
    assert!(story.starts_with("malformed auth chain") && story.ends_with(", welcome"), "{story}");
}

#[test]
fn a_result_signs_in_nobody_but_the_client_that_asked() {
    let mut stage = deferring();
    let who = stage.join(0.0, 0.0);
    let check = stage.relay.poll_signature_check().unwrap();
    // The same connection id and the same subject id come round to someone else.
    for attempt in 0.. {
        stage.relay.handle_connect(stage.now, connection(who), [127, 0, 0, 1].into());
        if stage.relay.clients().any(|client| client.subject_id() == 0) {
            break;
        }
        assert!(attempt < 10_000);
    }
    stage.send(who, handshake("[]".into(), None));
    stage.relay.handle_signature(stage.now, check.run());
    assert!(stage.relay.client(identity(0).address()).is_none());
}

#[test]
fn a_client_that_leaves_takes_its_check_along_and_a_flood_behind_one_is_bounded() {
    let mut stage = deferring();
    let who = stage.join(0.0, 0.0);
    (0..100).for_each(|_| stage.send(who, STOP));
    assert_eq!(stage.relay.stats().unauthenticated_messages, 100 - 64);
    stage.relay.handle_disconnect(connection(who), None);
    assert!(stage.relay.poll_signature_check().is_none());
}
