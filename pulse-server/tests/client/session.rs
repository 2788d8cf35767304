//! One session across Pulse and the rooms.

use pulse_core::connection::PulseState;
use pulse_core::rooms::RoomKind;
use pulse_core::rooms::io::{LeaveReason, RoomInput};
use pulse_core::roster::Source;
use pulse_core::{Client, Event, SessionEnd};
use pulse_server::Config;
use pulse_server::memory::{ClientId, Conditions};

use crate::stage::{ISLAND, Stage};
use crate::{millis, seconds};

/// Whether Pulse, and whether any room, carries this player.
fn transports(stage: &Stage, id: ClientId) -> (bool, bool) {
    let client = stage.network.client(id);
    let in_a_room = RoomKind::ALL.iter().any(|&room| client.rooms().is_connected(room));
    (client.session().connection().state() == PulseState::Established, in_a_room)
}

fn endings(stage: &mut Stage, id: ClientId) -> Vec<SessionEnd> {
    let ending = |event| if let Event::SessionEnded(end) = event { Some(end) } else { None };
    stage.events(id).into_iter().filter_map(ending).collect()
}

/// The first player's wallet signs in on a device that has only Pulse.
fn second_device(stage: &mut Stage) -> ClientId {
    let (device, identity) = (stage.launch("pulse=true&livekit=false"), stage.identity(0));
    stage.act(device, |client, now| client.sign_in(now, identity));
    stage.run(seconds(1));
    device
}

fn room_evicts(stage: &mut Stage, id: ClientId) {
    stage.room_says(id, ISLAND, RoomInput::Left(LeaveReason::DuplicateIdentity));
    stage.members.retain(|member, at| member.0 != id || at.0 != ISLAND);
    stage.run(seconds(1));
}

#[test]
fn a_sign_in_elsewhere_stops_both_transports_with_one_event_whichever_says_so() {
    for pulse_says_so in [true, false] {
        let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
        if pulse_says_so {
            second_device(&mut stage);
        } else {
            room_evicts(&mut stage, me);
        }
        stage.follow(me, "pulse=true");
        stage.run(seconds(30));
        assert_eq!(transports(&stage, me), (false, false));
        assert_eq!(endings(&mut stage, me), [SessionEnd::SignedInElsewhere]);
        let panel = stage.panel(me);
        assert!(panel.contains("DISCONNECTED: this wallet signed in elsewhere"), "{panel}");
        assert!(!panel.contains("ON HOLD") && panel.contains("Pulse: dead"), "{panel}");
    }
}

#[test]
fn the_other_device_keeps_the_session_until_the_user_takes_it_back() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let device = second_device(&mut stage);
    stage.act(me, Client::resume);
    stage.run(seconds(40));
    assert_eq!((transports(&stage, me), transports(&stage, device).0), ((false, false), true));

    stage.act(me, Client::reclaim_session);
    stage.run(seconds(1));
    assert_eq!((transports(&stage, me), transports(&stage, device).0), ((true, true), false));
    assert_eq!(stage.network.client(me).session_end(), None);
}

#[test]
fn just_after_the_foreground_one_duplicate_is_our_own_stale_connection() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    stage.act(me, Client::handle_foreground);
    room_evicts(&mut stage, me);
    assert_eq!((transports(&stage, me), endings(&mut stage, me)), ((true, true), vec![]));

    stage.act(me, Client::handle_foreground);
    room_evicts(&mut stage, me);
    assert_eq!(endings(&mut stage, me), [SessionEnd::SignedInElsewhere]);
}

#[test]
fn a_ban_on_pulse_stops_the_rooms_and_is_told_from_a_second_sign_in() {
    let mut stage = Stage::new();
    let bans = stage.identity(0).address().to_string().parse().unwrap();
    stage.network.start_relay(Config::new().bans(bans));
    let me = stage.launch("pulse=true");
    stage.run(seconds(3));
    assert_eq!(transports(&stage, me), (false, false));
    assert_eq!(endings(&mut stage, me), [SessionEnd::Banned]);

    stage.network.start_relay(Config::new());
    stage.act(me, Client::retry);
    stage.run(seconds(1));
    assert_eq!(transports(&stage, me), (true, true));
}

#[test]
fn ending_a_hold_and_retrying_are_apart_and_resume_does_both() {
    type Call = fn(&mut Client, pulse_core::Instant);
    let calls: [(Call, _); 4] = [
        (Client::release_hold, (false, true)),
        (Client::retry, (true, false)),
        (Client::handle_foreground, (false, false)),
        (Client::resume, (true, true)),
    ];
    for (call, expected) in calls {
        let mut stage = Stage::new();
        stage.network.kill_relay();
        let me = stage.launch("pulse=true");
        stage.act(me, Client::hold);
        stage.run(seconds(60));
        stage.network.start_relay(Config::new());
        stage.act(me, call);
        stage.run(seconds(1));
        assert_eq!(transports(&stage, me), expected);
    }
}

#[test]
fn a_player_whom_pulse_has_lost_is_drawn_from_the_room_within_two_seconds() {
    for query in ["pulse=true", "pulse=true&dual-channel=false"] {
        let mut stage = Stage::new();
        let [me, other] = ["pulse=true", query].map(|query| stage.launch(query));
        stage.walker = Some(other);
        stage.run(seconds(3));
        stage.network.set_conditions(other, Conditions::default().loss(1.0));
        // With dual channel off, the player must first notice that its link is down.
        stage.run(if query == "pulse=true" { seconds(2) } else { seconds(7) });
        let truth = stage.network.client(other).session().outbound().state().unwrap().position;
        assert!(truth[0] - stage.drawn(me, other).unwrap()[0] < 0.6);
        assert_eq!(stage.label(me, other), "PULSE + ARCHIPELAGO");

        stage.network.set_conditions(other, Conditions::default());
        stage.run(seconds(15));
        assert_eq!(stage.peer(me, other).unwrap().source(), Source::Pulse);
        assert!(stage.sees_moving(me, other));
    }
}

#[test]
fn a_player_who_walks_and_rests_stays_on_pulse() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    stage.network.set_conditions(me, Conditions::default().round_trip(millis(300)).loss(0.05));
    for _ in 0..10 {
        stage.walker = Some(other);
        stage.run(millis(500));
        stage.walker = None;
        stage.edit(other, |state| state.velocity = [0.0; 3]);
        stage.run(seconds(5));
    }
    assert_eq!(stage.peer_events(me), []);
}
