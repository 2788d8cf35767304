//! Silence is not absence: a room says who is in it, and our own stall is nobody else's fault.

use pulse_core::Event;
use pulse_core::roster::PeerEvent;

use crate::seconds;
use crate::stage::Stage;

#[test]
fn our_own_stall_costs_no_peer_and_no_place_in_a_scene() {
    for length in [seconds(6), seconds(60)] {
        let (mut stage, [me, other]) = Stage::in_plaza(["pulse=false"; 2]);
        stage.stall(me, length);
        stage.run(seconds(2));
        let events = stage.events(me);
        let is_churn = |event: &&Event| matches!(event, Event::Peer(_) | Event::Scene(_));
        assert_eq!(events.iter().find(is_churn), None);
        assert!(stage.is_in_plaza(me, other));
    }
}

#[test]
fn a_member_who_sends_no_movement_is_listed_steadily_without_a_position() {
    let mut stage = Stage::new();
    let [me, other] = ["pulse=false", "pulse=true"].map(|query| stage.launch(query));
    stage.run(seconds(3));
    assert!(stage.drawn(me, other).is_some());
    stage.events(me);

    stage.follow(other, "dual-channel=false");
    stage.run(seconds(60));
    assert_eq!(stage.peer_events(me), [PeerEvent::PositionLost(stage.wallet(other))]);
    assert_eq!((stage.label(me, other).as_str(), stage.drawn(me, other)), ("ARCHIPELAGO", None));

    stage.follow(other, "dual-channel=true");
    stage.run(seconds(1));
    assert!(stage.drawn(me, other).is_some());
}

#[test]
fn a_player_whose_client_hangs_leaves_the_scene_and_enters_it_again() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=false"; 2]);
    stage.stall(other, seconds(6));
    assert!(!stage.is_in_plaza(me, other));
    stage.run(seconds(1));
    assert!(stage.is_in_plaza(me, other));
}
