//! Full scenes, and what bounds time and memory.

use pulse_core::scene::crdt::{Entity, decode};
use pulse_core::scene::{Presence, SceneEvent, Scenes};

use crate::world::*;

#[test]
fn after_a_thousand_came_and_went_224_enter_and_the_225th_when_a_slot_frees() {
    let mut scenes = world();
    for number in 1000..2000 {
        appear(&mut scenes, number, IN_S);
        settle(&mut scenes);
        scenes.handle_gone(player(number));
    }
    settle(&mut scenes);
    (1..=227).for_each(|number| appear(&mut scenes, number, IN_S));
    assert!(scenes.players("s").map(|(_, entity)| entity.number()).eq(32..=255));
    assert_eq!(scenes.presence("s", player(1)), Presence::Present(Entity::new(32, 1000)));
    assert_eq!(decode(&batch(&mut scenes, "s")).count(), 224 * 4);
    assert!(matches!(
        events(&mut scenes)[224..],
        [SceneEvent::Overflow { address, .. }] if address == player(225)
    ));

    scenes.handle_move(player(225), [-9.0, 0.0, 24.0], 0.0);
    assert_eq!(scenes.presence("s", player(225)), Presence::Waiting);
    scenes.handle_gone(player(100));
    assert_eq!(told(&mut scenes, "s"), format!("{}; {}", leave("131.0", 2), enter("131.1", 3)));
    assert_eq!(scenes.presence("s", player(225)), Presence::Present(Entity::new(131, 1)));

    scenes.handle_move(player(226), NOWHERE, 0.0);
    scenes.handle_gone(player(2));
    assert_eq!(scenes.presence("s", player(227)), Presence::Present(Entity::new(33, 1)));
}

#[test]
fn the_version_of_an_entity_wraps() {
    let mut scenes = peopled_world();
    for turn in 0..=u32::from(u16::MAX) {
        scenes.handle_move(player(1 + turn % 2), IN_T, 0.0);
        scenes.handle_move(player(2 - turn % 2), IN_S, 0.0);
        batch(&mut scenes, "s");
    }
    assert_eq!(scenes.presence("s", player(1)), Presence::Present(Entity::new(32, 0)));
}

#[test]
fn a_scene_that_is_not_polled_gets_a_bounded_batch() {
    let mut scenes = peopled_world();
    for step in 0..10_000 {
        scenes.handle_move(player(1), [-8.0, step as f32, 24.0], 0.0);
        scenes.handle_emote(player(1), "wave", false);
        scenes.handle_move(player(2), IN_S, 0.0);
        scenes.handle_move(player(2), IN_T, 0.0);
    }
    assert_eq!(decode(&batch(&mut scenes, "s")).count(), 1 + 100);
    assert_eq!(events(&mut scenes).len(), Scenes::MAX_EVENTS);
    assert_eq!(scenes.dropped_events(), 20_000 - Scenes::MAX_EVENTS as u64);
}

#[test]
fn players_beyond_the_limit_are_counted_and_not_kept() {
    let mut scenes = world();
    let extra = Scenes::MAX_PLAYERS as u32;
    (0..=extra).for_each(|number| scenes.handle_move(player(number), IN_T, 0.0));
    assert_eq!(
        (scenes.refused_reports(), scenes.presence("t", player(extra))),
        (1, Presence::NoPosition)
    );
}

#[test]
fn steps_and_their_batches_allocate_nothing() {
    let (mut scenes, players) = (world(), (0..300).map(player).collect::<Vec<_>>());
    let home = |number: usize| if number < 250 { IN_S } else { IN_T };
    (0..300).for_each(|number| appear(&mut scenes, number, home(number as usize)));
    let mut batch = batch(&mut scenes, "s");
    let counted = allocation_counter::measure(|| {
        for (number, &address) in players.iter().enumerate() {
            scenes.handle_move(address, home(number), 45.0);
        }
        scenes.handle_host_move([-24.0, 0.0, 24.0]);
        batch.clear();
        scenes.poll_batch("s", &mut batch);
    });
    assert_eq!((counted.count_total, decode(&batch).count()), (0, 224));
}
