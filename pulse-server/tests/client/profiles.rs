//! A peer's profile reaches the peer table and the scenes, whichever source is first.

use pulse_core::profile::Profile;
use pulse_core::rooms::rfc4::Message;
use pulse_core::{Client, Event};

use crate::seconds;
use crate::stage::{ISLAND, STRANGER, Stage, main_realm};

#[test]
fn a_player_who_returns_on_pulse_first_has_a_name_and_enters_the_scene_again() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    stage.act(other, Client::leave);
    stage.run(seconds(15));
    assert_eq!(stage.label(me, other), "gone");

    stage.act(other, Client::hold);
    stage.act(other, |client, now| client.join(now, main_realm()));
    stage.edit(other, |_| ());
    stage.run(seconds(2));
    assert_eq!(
        (stage.label(me, other).as_str(), stage.name(me, other)),
        ("PULSE*", Some("Player1"))
    );
    assert!(stage.is_in_plaza(me, other));
}

#[test]
fn a_player_whose_rooms_stay_while_pulse_comes_and_goes_keeps_a_name() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    stage.follow(other, "pulse=false");
    stage.stall(other, seconds(20));
    stage.follow(other, "pulse=true");
    stage.run(seconds(3));
    assert_eq!(stage.name(me, other), Some("Player1"));
    assert!(stage.is_in_plaza(me, other));
}

#[test]
fn a_remembered_profile_gives_way_to_the_one_that_a_returning_player_has_now() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    stage.act(other, Client::hold);
    stage.run(seconds(1));
    // As after a restart, which counts versions from the beginning.
    stage.act(other, |client, now| client.set_profile(now, Profile::new("Renamed"))).unwrap();
    stage.act(other, Client::resume);
    stage.run(seconds(3));
    assert_eq!(stage.name(me, other), Some("Renamed"));
}

#[test]
fn a_profile_supplied_before_its_player_joins_is_used() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let wallet = stage.identity(1).address();
    stage.act(me, |client, now| client.set_peer_profile(now, wallet, Profile::new("Fetched")));
    let other = stage.launch("pulse=true&livekit=false");
    stage.run(seconds(1));
    assert_eq!(stage.name(me, other), Some("Fetched"));
    assert!(stage.is_in_plaza(me, other));
    assert!(!stage.events(me).iter().any(|event| matches!(event, Event::ProfileNeeded { .. })));
}

#[test]
fn a_guest_is_seen_as_a_guest() {
    let (stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    assert!(stage.peer(me, other).unwrap().profile().unwrap().is_guest);
}

#[test]
fn the_application_is_told_once_of_each_version_that_it_should_fetch() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let other = stage.launch("pulse=true&livekit=false");
    let needed = |stage: &mut Stage| -> Vec<_> {
        stage.run(seconds(20));
        let version = |event| match event {
            Event::ProfileNeeded { version, .. } => Some(version),
            _ => None,
        };
        stage.events(me).into_iter().filter_map(version).collect()
    };
    assert_eq!(needed(&mut stage), [1]);

    let mut profile = Profile::new("Newer");
    profile.version = 4;
    stage.act(other, |client, now| client.set_profile(now, profile)).unwrap();
    assert_eq!(needed(&mut stage), [4]);
}

#[test]
fn a_silent_member_is_asked_three_times_and_again_for_a_new_version() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let requests = [7, 7, 8].map(|version| {
        stage.said.clear();
        stage.stranger_says(me, ISLAND, &Message::ProfileVersion(version));
        stage.run(seconds(30));
        let request = Message::ProfileRequest { address: STRANGER, version };
        stage.said.iter().filter(|(_, message)| *message == request).count()
    });
    assert_eq!(requests, [3, 0, 3]);
}
