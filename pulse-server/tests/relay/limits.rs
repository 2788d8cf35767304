use std::time::Duration;

use pulse_proto::pulse::{PlayerState, PlayerStateInput};

use crate::stage::*;

fn code_for(messages: impl IntoIterator<Item = Up>) -> Option<u32> {
    let mut stage = Stage::new();
    let who = stage.join(0.0, 0.0);
    messages.into_iter().for_each(|message| stage.send(who, message));
    stage.closed(who)
}

#[test]
fn sixteen_at_once_pass_and_seventeen_do_not() {
    let here = at(0.0, 0.0);
    let events = || [emote("a", None, here), STOP, teleport("main", here)].into_iter().cycle();
    assert_eq!(code_for(vec![input(here); 16].into_iter().chain(events().take(16))), None);
    assert_eq!(code_for(vec![input(here); 17]), Some(9));
    assert_eq!(code_for(events().take(17)), Some(10));
}

#[test]
fn twenty_a_second_pass_for_ever() {
    let (mut stage, _, who) = Stage::pair(4.0);
    (0..15).for_each(|_| stage.send(who, input(at(0.0, 0.0))));
    for _ in 0..500 {
        stage.send(who, input(at(0.0, 0.0)));
        stage.ticks(1);
    }
    assert_eq!(stage.closed(who), None);
}

#[test]
fn inputs_that_piled_up_while_the_relay_stalled_are_not_the_clients_fault() {
    let (mut stage, honest, flooder) = Stage::pair(4.0);
    stage.now += Duration::from_secs(5);
    (0..100).for_each(|_| stage.send(honest, input(at(0.0, 0.0))));
    (0..120).for_each(|_| stage.send(flooder, input(at(0.0, 0.0))));
    assert_eq!((stage.closed(honest), stage.closed(flooder)), (None, Some(9)));
    stage.ticks(100);
    (0..17).for_each(|_| stage.send(honest, input(at(0.0, 0.0))));
    assert_eq!(stage.closed(honest), Some(9));
}

/// Sends `count` inputs, this many ticks apart.
fn stream(stage: &mut Stage, who: Who, count: u32, ticks: u32) {
    for _ in 0..count {
        stage.ticks(ticks);
        stage.send(who, input(at(0.0, 0.0)));
    }
}

#[test]
fn what_a_held_uplink_releases_passes_and_more_than_the_hold_explains_does_not() {
    for hold_ticks in [17, 34, 200, 600] {
        let (mut stage, _, who) = Stage::pair(4.0);
        stream(&mut stage, who, 3, 2);
        for _ in 0..2 {
            stage.ticks(hold_ticks);
            stream(&mut stage, who, hold_ticks, 0);
            (0..hold_ticks).for_each(|_| stage.send(who, STOP));
            stream(&mut stage, who, 2, 1);
        }
        assert_eq!(stage.closed(who), None, "after holds of {hold_ticks} ticks");
        stage.ticks(hold_ticks);
        stream(&mut stage, who, hold_ticks + 17, 0);
        assert_eq!(stage.closed(who), Some(9), "after holds of {hold_ticks} ticks");
    }
}

#[test]
fn a_release_may_come_in_parts() {
    let (mut stage, _, who) = Stage::pair(4.0);
    stream(&mut stage, who, 3, 2);
    stage.ticks(200);
    for _ in 0..4 {
        stream(&mut stage, who, 50, 0);
        stage.ticks(12);
    }
    assert_eq!(stage.closed(who), None);
}

#[test]
fn no_hold_excuses_a_flood() {
    // A silence counts up to the client timeout, and not at all once its release is over.
    for (silent_ticks, calm_inputs, burst) in [(0, 100, 18), (1200, 0, 617), (40, 30, 18)] {
        let (mut stage, _, who) = Stage::pair(4.0);
        stream(&mut stage, who, 3, 2);
        stage.ticks(silent_ticks);
        stream(&mut stage, who, calm_inputs, 2);
        stream(&mut stage, who, burst, 0);
        assert_eq!(stage.closed(who), Some(9), "after {silent_ticks} silent ticks");
    }
    // Thirty a second, in bursts that each look like a release.
    let (mut stage, _, who) = Stage::pair(4.0);
    stream(&mut stage, who, 3, 2);
    for _ in 0..2 {
        stage.ticks(20);
        stream(&mut stage, who, 30, 0);
    }
    assert_eq!(stage.closed(who), Some(9));
}

#[test]
fn a_client_that_only_ever_sent_bursts_was_not_held() {
    let (mut stage, fresh, bursty) = Stage::pair(4.0);
    stream(&mut stage, bursty, 16, 0);
    stage.ticks(60);
    stream(&mut stage, fresh, 17, 0);
    stream(&mut stage, bursty, 17, 0);
    assert_eq!((stage.closed(fresh), stage.closed(bursty)), (Some(9), Some(9)));
}

#[test]
fn values_pass_up_to_their_limits_and_no_further() {
    let ok = at(0.0, 0.0);
    let euros = |count| "€".repeat(count);
    for (message, code) in [
        (input(PlayerState { parcel_index: 99_533, position_y: 8191, jump_count: -1, ..ok }), None),
        (input(PlayerState { parcel_index: 99_534, ..ok }), Some(11)),
        (input(PlayerState { parcel_index: -1, ..ok }), Some(11)),
        (input(PlayerState { point_at_x: Some(1 << 17), ..ok }), Some(11)),
        (Up::Input(PlayerStateInput { state: None }), Some(11)),
        (emote(&"e".repeat(1024), Some(60_000), ok), None),
        (emote(&"e".repeat(1025), None, ok), Some(12)),
        (emote("e", Some(60_001), ok), Some(12)),
        (teleport(&euros(255), ok), None),
        (teleport(&euros(256), ok), Some(13)),
        (teleport(&"😀".repeat(128), ok), Some(13)),
        (teleport("main", PlayerState { position_x: 256, ..ok }), Some(13)),
    ] {
        assert_eq!(code_for([message.clone()]), code, "{message:?}");
    }
}

#[test]
fn five_corrupt_messages_are_skipped_and_unknown_ones_are_free() {
    let (mut stage, patient, hasty) = Stage::pair(4.0);
    for bytes in [&[][..], &[0x7a, 0], &[0xff], &[0xff], &[0x12, 9], &[0], &[0; 4097]] {
        stage.send_bytes(patient, bytes);
    }
    stage.ticks(12 * 20);
    stage.send_bytes(patient, &[0xff]);
    assert_eq!((stage.closed(patient), stage.relay.stats().corrupt_messages), (None, 6));
    stage.send_bytes(patient, &[0xff]);
    stage.send_bytes(hasty, &[0; 8193]);
    assert_eq!((stage.closed(patient), stage.closed(hasty)), (Some(16), Some(16)));
}
