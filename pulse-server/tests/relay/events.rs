use pulse_proto::pulse::{PlayerInitialState, PlayerState, ProfileVersionAnnouncement};

use crate::stage::*;

fn told(messages: impl IntoIterator<Item = Up>, stage: &mut Stage) -> String {
    messages.into_iter().for_each(|message| stage.send(1, message));
    stage.ticks(2);
    stage.story(0)
}

#[test]
fn events_of_one_tick_arrive_in_the_order_they_happened() {
    let (mut stage, ..) = Stage::pair(4.0);
    let here = at(4.0, 0.0);
    let profile = Up::ProfileAnnouncement(ProfileVersionAnnouncement { version: 3 });
    let burst = [emote("wave", None, here), teleport("main", here), input(here), profile];
    assert_eq!(told(burst, &mut stage), "profile 3, wave 1, teleported 2, delta 2-3");
    assert_eq!(told([STOP, input(at(5.0, 0.0))], &mut stage), "Cancelled 4, delta 4-5");
    assert_eq!(told([STOP, emote("a", None, here), STOP], &mut stage), "delta 5-7");
    assert_eq!(told([emote("a", None, here), emote("b", None, here)], &mut stage), "b 9");
}

#[test]
fn a_one_shot_ends_by_itself_and_a_newcomer_sees_it_under_way() {
    let (mut stage, observer, subject) = Stage::pair(4.0);
    assert_eq!(told([emote("wave", Some(1000), at(4.0, 0.0))], &mut stage), "wave 1");
    stage.send(subject, input(at(5.0, 0.0)));
    let newcomer = stage.join(-199.0, 0.0);
    stage.send(newcomer, input(at(-190.0, 0.0)));
    stage.ticks(17);
    assert_eq!(stage.story(newcomer), "welcome, joined #0, joined #1, wave 2");
    stage.story(observer);
    stage.ticks(1);
    assert_eq!([stage.story(observer), stage.story(newcomer)], ["Completed 3", "Completed 3"]);
}

#[test]
fn a_resumed_emote_plays_only_what_is_left_and_never_starts_before_tick_zero() {
    let mut stage = Stage::new();
    let observer = stage.join(0.0, 0.0);
    let resumed = PlayerInitialState {
        emote_id: Some("wave".into()),
        emote_duration_ms: Some(1000),
        emote_start_offset_ms: Some(900),
        ..placed("main", at(1.0, 0.0))
    };
    stage.sign_in(1, Some(resumed));
    stage.ticks(2);
    assert!(matches!(&stage.clients[observer].log[2], Down::EmoteStarted(m) if m.server_tick == 0));
    assert_eq!(stage.story(observer), "welcome, joined #1, wave 0, Completed 1");
}

#[test]
fn a_teleport_stops_the_avatar_but_keeps_its_facing() {
    let (mut stage, observer, subject) = Stage::pair(4.0);
    let facing = PlayerState { rotation_y: 9, head_pitch: Some(3), ..at(9.0, 9.0) };
    let running = PlayerState { velocity_x: 80, jump_count: 2, state_flags: 64 | 8, ..facing };
    assert_eq!(told([input(running), teleport("main", facing)], &mut stage), "teleported 2");
    let landed = PlayerState { state_flags: 1, ..facing };
    assert_eq!(stage.seen(observer, subject).state, landed);
    assert_eq!(told([input(landed), input(landed)], &mut stage), "delta 2-3");
}

#[test]
fn a_point_at_target_counts_only_whole_and_with_its_flag() {
    let (mut stage, observer, subject) = Stage::pair(4.0);
    let (point_at_x, point_at_y, point_at_z) = (Some(1), Some(2), Some(3));
    let whole =
        PlayerState { state_flags: 128, point_at_x, point_at_y, point_at_z, ..at(4.0, 0.0) };
    let unflagged = PlayerState { state_flags: 0, ..whole };
    for (state, x) in
        [(unflagged, None), (PlayerState { point_at_y: None, ..whole }, None), (whole, Some(1))]
    {
        told([input(state)], &mut stage);
        assert_eq!(stage.seen(observer, subject).state.point_at_x, x);
    }
}
