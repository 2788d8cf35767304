//! The visibility rules, one test for each.

use pulse_core::Parcel;
use pulse_core::profile::Profile;
use pulse_core::scene::components::{AvatarEmoteCommand, Component, RealmInfo, Transform};
use pulse_core::scene::crdt::{Entity, State};
use pulse_core::scene::{Presence, SceneEvent, Scenes, Scope};

use crate::world::*;

const HOST_STATE: &str = "put 1.0 1089@1 1087@1 1091@1";

fn heard(scenes: &mut Scenes, id: &str) -> State {
    let mut state = State::default();
    state.apply(&batch(scenes, id)).expect("the batch is valid");
    state
}

fn room_flag(scenes: &mut Scenes, id: &str) -> Option<bool> {
    heard(scenes, id).component::<RealmInfo>(Entity::ROOT)?.is_connected_scene_room
}

#[track_caller]
fn assert_told(scenes: &mut Scenes, s: &str, t: &str) {
    assert_eq!([told(scenes, "s"), told(scenes, "t")], [s, t]);
}

#[test]
fn row_01_any_scene_starts_with_the_host() {
    let mut scenes = peopled_world();
    scenes.start("far", Scope::parcels(Parcel::new(9, 9), [Parcel::new(9, 9)]));
    assert_eq!(told(&mut scenes, "far"), HOST_STATE);
}

#[test]
fn row_02_a_change_of_the_hosts_profile_reaches_every_scene() {
    let mut scenes = world();
    scenes.handle_host(HOST, &Profile::new("Renamed"));
    assert_told(&mut scenes, "put 1.0 1087@2", "put 1.0 1087@2");
}

#[test]
fn row_03_the_hosts_entity_hears_nothing_of_entering_and_leaving() {
    let mut scenes = world();
    for position in [IN_T, NOWHERE, IN_S] {
        scenes.handle_host_move(position);
        assert_told(&mut scenes, "", "");
    }
}

#[test]
fn row_04_entering_a_scene_announces_everyone_in_it() {
    let mut scenes = world();
    scenes.handle_host_move(NOWHERE);
    appear(&mut scenes, 7, IN_T);
    appear(&mut scenes, 3, IN_T);
    scenes.handle_host_move(IN_T);
    assert_told(&mut scenes, "", &format!("{}; {}", enter("32.0", 1), enter("33.0", 1)));
    assert_eq!(scenes.presence("t", player(7)), Presence::Present(Entity::new(32, 0)));
}

#[test]
fn row_05_a_scene_that_reloads_under_the_host_gets_the_host_and_the_players() {
    let mut scenes = peopled_world();
    scenes.start("s", scope_of_s());
    assert_told(&mut scenes, &format!("{HOST_STATE}; {}", enter("32.0", 1)), "");
    assert!(matches!(events(&mut scenes)[..], [SceneEvent::Entered { .. }]));
}

#[test]
fn row_06_leaving_a_scene_removes_its_players() {
    let mut scenes = peopled_world();
    scenes.handle_host_move(NOWHERE);
    assert_told(&mut scenes, &leave("32.0", 2), "");
}

#[test]
fn row_07_stepping_across_a_border_empties_one_scene_and_fills_the_other() {
    let mut scenes = peopled_world();
    scenes.handle_host_move(IN_T);
    assert_told(&mut scenes, &leave("32.0", 2), &enter("32.0", 1));
    assert!(matches!(
        &events(&mut scenes)[..],
        [
            SceneEvent::Left { scene: left, .. },
            SceneEvent::CurrentChanged { scene: Some(current), .. },
            SceneEvent::Entered { address, .. },
        ] if left == "s" && current == "t" && *address == player(2)
    ));
    assert_eq!(
        scenes.current().map(|scene| (scene.id, scene.base)),
        Some(("t", Parcel::new(0, 1)))
    );
}

#[test]
fn row_08_a_player_who_walks_in_enters() {
    let mut scenes = peopled_world();
    scenes.handle_move(player(2), [-0.01, 0.0, 24.0], 0.0);
    assert_told(&mut scenes, &enter("33.0", 1), "");
}

#[test]
fn row_09_a_player_who_walks_out_leaves() {
    let mut scenes = peopled_world();
    scenes.handle_move(player(1), [0.0, 0.0, 24.0], 0.0);
    assert_told(&mut scenes, &leave("32.0", 2), "");
    assert_eq!(scenes.presence("s", player(1)), Presence::Outside);
}

#[test]
fn row_10_nothing_is_heard_of_a_player_in_another_scene() {
    let mut scenes = peopled_world();
    scenes.handle_move(player(2), [9.0, 0.0, 25.0], 10.0);
    scenes.handle_emote(player(2), "wave", false);
    scenes.handle_profile(player(2), &Profile::new("Renamed"));
    assert_eq!(scenes.presence("t", player(2)), Presence::NotCurrent);
    scenes.handle_gone(player(2));
    assert_told(&mut scenes, "", "");
}

#[test]
fn row_11_a_player_who_is_gone_leaves() {
    let mut scenes = peopled_world();
    scenes.handle_gone(player(1));
    assert_told(&mut scenes, &leave("32.0", 2), "");
}

#[test]
fn row_12_another_source_that_reports_the_same_changes_nothing() {
    let mut scenes = peopled_world();
    appear(&mut scenes, 1, IN_S);
    assert_told(&mut scenes, "", "");
    assert_eq!(events(&mut scenes), []);
}

#[test]
fn row_13_a_move_puts_a_transform_relative_to_the_base() {
    let mut scenes = peopled_world();
    scenes.handle_move(player(1), [-3.0, 2.0, 17.0], 90.0);
    assert_told(&mut scenes.clone(), "put 32.0 1@2", "");
    let transform: Transform = heard(&mut scenes, "s").component(Entity::new(32, 0)).unwrap();
    assert_eq!((transform.position, transform.scale), ([29.0, 2.0, 1.0], [1.0; 3]));
    let half = 0.5f32.sqrt();
    assert!(
        transform.rotation.iter().zip([0.0, half, 0.0, half]).all(|(a, b)| (a - b).abs() < 1e-6)
    );
}

#[test]
fn row_14_a_profile_change_puts_only_what_changed() {
    let mut scenes = peopled_world();
    let mut profile = Profile::new("Player 1");
    profile.wearables.push("urn:hat".into());
    scenes.handle_profile(player(1), &profile);
    assert_told(&mut scenes, "put 32.0 1091@2", "");
}

#[test]
fn row_15_a_player_enters_once_profile_and_position_are_both_known() {
    let mut scenes = world();
    scenes.handle_move(player(1), IN_S, 0.0);
    scenes.handle_profile(player(2), &Profile::new("Two"));
    scenes.handle_move(player(2), [-8.0, f32::NAN, 24.0], 0.0);
    assert_told(&mut scenes, "", "");
    let reasons = [1, 2].map(|number| scenes.presence("s", player(number)));
    assert_eq!(reasons, [Presence::NoProfile, Presence::NoPosition]);
    scenes.handle_profile(player(1), &Profile::new("One"));
    scenes.handle_move(player(2), IN_S, 0.0);
    assert_told(&mut scenes, &format!("{}; {}", enter("32.0", 1), enter("33.0", 1)), "");
}

#[test]
fn row_16_emotes_are_appended_with_rising_timestamps_and_never_replayed() {
    let mut scenes = peopled_world();
    scenes.handle_emote(HOST, "clap", false);
    assert_told(&mut scenes, "append 1.0 1088@0", "append 1.0 1088@0");
    scenes.handle_emote(player(1), "wave", false);
    scenes.handle_emote(player(1), "dance", true);
    scenes.handle_host_move(NOWHERE);
    let state = heard(&mut scenes, "s");
    let emotes = state.values(Entity::new(32, 0), AvatarEmoteCommand::ID);
    let emotes = emotes.map(|data| AvatarEmoteCommand::decode(data).unwrap());
    let emotes: Vec<_> =
        emotes.map(|emote| (emote.emote_urn, emote.looping, emote.timestamp)).collect();
    assert_eq!(emotes, [("wave".into(), false, 1), ("dance".into(), true, 2)]);
    scenes.handle_host_move(IN_S);
    assert_told(&mut scenes, &enter("32.0", 3), "");
}

#[test]
fn row_17_on_an_empty_parcel_no_scene_sees_anyone() {
    let mut scenes = world();
    scenes.handle_host_move(NOWHERE);
    for (number, position) in [(1, IN_S), (2, IN_T), (3, NOWHERE)] {
        appear(&mut scenes, number, position);
    }
    assert_eq!(scenes.current(), None);
    assert_told(&mut scenes, "", "");
}

#[test]
fn row_18_a_realm_change_removes_the_players_for_good() {
    let mut scenes = peopled_world();
    scenes.handle_realm_left();
    assert_eq!(scenes.current(), None);
    scenes.handle_host_move(IN_S);
    assert_told(&mut scenes, &leave("32.0", 2), "");
}

#[test]
fn row_19_realm_info_follows_the_room_of_the_current_scene() {
    let mut scenes = peopled_world();
    scenes.handle_scene_room("s", true);
    scenes.handle_scene_room("t", true);
    assert_told(&mut scenes.clone(), "put 0.0 1106@1", "");
    assert_eq!(room_flag(&mut scenes, "s"), Some(true));
    scenes.start("s", scope_of_s());
    assert_eq!(room_flag(&mut scenes, "s"), Some(true), "the room outlives a reload");
    scenes.handle_host_move(IN_T);
    assert_eq!(room_flag(&mut scenes, "s"), Some(false));
}

#[test]
fn row_20_a_stopped_scene_hears_nothing_and_starts_afresh() {
    let mut scenes = peopled_world();
    scenes.handle_move(player(1), [-9.0, 0.0, 24.0], 0.0);
    assert!(scenes.stop("s") && !scenes.stop("s"));
    assert_told(&mut scenes, "", "");
    assert!(matches!(events(&mut scenes)[..], [SceneEvent::CurrentChanged { scene: None, .. }]));
    scenes.start("s", scope_of_s());
    assert_told(&mut scenes, &format!("{HOST_STATE}; {}", enter("32.0", 1)), "");
}

#[test]
fn a_room_that_drops_and_returns_within_a_tick_is_still_seen_to_drop() {
    let mut scenes = world();
    let mut realm = RealmInfo::default();
    realm.realm_name = "main".into();
    scenes.handle_realm(realm);
    assert_eq!(room_flag(&mut scenes, "t"), Some(false));
    scenes.handle_scene_room("s", true);
    settle(&mut scenes);
    scenes.handle_scene_room("s", false);
    scenes.handle_scene_room("s", true);
    assert_eq!([(); 3].map(|()| room_flag(&mut scenes, "s")), [Some(false), Some(true), None]);
}

#[test]
fn an_entity_that_changes_hands_is_deleted_first_and_gets_a_new_version() {
    let mut scenes = peopled_world();
    scenes.handle_gone(player(1));
    appear(&mut scenes, 3, IN_S);
    assert_told(&mut scenes, &format!("{}; {}", leave("32.0", 2), enter("32.1", 3)), "");
}

#[test]
fn a_global_scene_sees_everyone_wherever_the_host_is() {
    let mut scenes = peopled_world();
    scenes.handle_host_move(NOWHERE);
    scenes.start("g", Scope::global());
    let transform: Transform = heard(&mut scenes, "g").component(Entity::new(33, 0)).unwrap();
    assert_eq!(
        (transform.position, scenes.players("g").count(), scenes.current()),
        (IN_T, 2, None)
    );
}

#[test]
fn of_two_overlapping_scenes_the_newer_is_current() {
    let mut scenes = peopled_world();
    scenes.start("redeployed", scope_of_s());
    assert_told(&mut scenes, &leave("32.0", 2), "");
    scenes.stop("redeployed");
    assert_told(&mut scenes, &enter("32.0", 3), "");
}

#[test]
fn the_host_is_never_also_a_remote_player() {
    let mut scenes = peopled_world();
    scenes.handle_host(player(1), &Profile::new("Signed in anew"));
    appear(&mut scenes, 1, IN_S);
    let swap = "delete 1.0 1089@2 1087@2 1091@2; put 1.0 1089@3 1087@3 1091@3";
    assert_told(&mut scenes, &format!("{swap}; {}", leave("32.0", 2)), swap);
}
