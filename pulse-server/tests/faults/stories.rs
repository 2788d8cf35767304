//! Whole clients through outages, reconnections and realm changes.

use pulse_core::connection::PulseState;
use pulse_core::decoder::Decoder;
use pulse_core::motion::Locomotion;
use pulse_core::roster::PeerEvent;
use pulse_core::{AvatarState, Emote, Event};
use pulse_server::Config;
use pulse_server::memory::{ClientId, Conditions, Network};

use crate::{events, guest_at, millis, seconds, walk};

/// An observer and a subject that see each other, with no events waiting.
fn pair() -> (Network, ClientId, ClientId) {
    let mut network = Network::new(Config::new(), 1);
    let (observer, subject) = (guest_at(&mut network, 8.0, 8.0), guest_at(&mut network, 10.0, 8.0));
    network.run_for(seconds(1));
    assert_eq!(network.client(observer).peers().len(), 1);
    events(&mut network, observer);
    (network, observer, subject)
}

fn position(network: &Network, observer: ClientId) -> [f32; 3] {
    network
        .client(observer)
        .peers()
        .next()
        .expect("a peer")
        .pose(network.now())
        .expect("a pose")
        .state
        .position
}

fn assert_near(position: [f32; 3], x: f32, z: f32) {
    assert!((position[0] - x).abs() < 0.04 && (position[2] - z).abs() < 0.04, "{position:?}");
}

#[test]
fn fault_17_after_a_relay_restart_the_avatar_is_back_in_place_and_still_emoting() {
    for stop in [Network::stop_relay, Network::kill_relay] {
        let (mut network, observer, subject) = pair();
        let now = network.now();
        network.client_mut(subject).play_emote(now, Emote::new("dance").with_mask(1)).unwrap();
        network.run_for(seconds(1));

        stop(&mut network);
        network.run_for(seconds(90));
        assert_eq!(network.client(observer).peers().len(), 0);
        network.start_relay(Config::new());
        network.run_for(seconds(10));

        assert_near(position(&network, observer), 10.0, 8.0);
        let peer = network.client(observer).peers().next().unwrap();
        assert_eq!(peer.emote(), Some(&Emote::new("dance").with_mask(1)));
    }
}

#[test]
fn a_phone_that_sleeps_for_ten_minutes_comes_back_by_itself() {
    let (mut network, observer, subject) = pair();
    network.set_asleep(subject, true);
    network.run_for(seconds(600));
    assert_eq!(network.client(observer).peers().len(), 0);

    network.set_asleep(subject, false);
    network.run_for(seconds(4));
    assert_eq!(network.client(subject).session().connection().state(), PulseState::Established);
    assert_near(position(&network, observer), 10.0, 8.0);
}

#[test]
fn a_stop_whose_last_delta_is_lost_is_idle_and_in_place_within_a_second() {
    let (mut network, observer, subject) = pair();
    let slow = Conditions::default().round_trip(millis(100));
    network.set_conditions(observer, slow);
    walk(&mut network, subject, [3.0, 0.0, 0.0], seconds(2));
    network.set_conditions(observer, slow.loss(1.0));
    network.run_for(millis(160));
    network.set_conditions(observer, slow);
    let decoder: &Decoder = network.client(observer).session().decoder();
    assert_eq!(decoder.stats().resyncs, 0);
    assert_ne!(
        network.client(observer).peers().next().unwrap().state().unwrap().velocity,
        [0.0; 3]
    );

    network.run_for(millis(840));
    assert_near(position(&network, observer), 16.0, 8.0);
    let pose = network.client(observer).peers().next().unwrap().pose(network.now()).unwrap();
    assert_eq!(pose.locomotion, Locomotion::Idle);
}

#[test]
fn no_drawn_position_lies_between_the_ends_of_a_teleport() {
    let (mut network, observer, subject) = pair();
    network.set_conditions(observer, Conditions::default().round_trip(millis(100)));
    let now = network.now();
    network.client_mut(subject).teleport(now, &AvatarState::at([14.0, 0.0, 8.0])).unwrap();
    for _ in 0..200 {
        network.run_for(millis(5));
        let x = position(&network, observer)[0];
        assert!((x - 10.0).abs() < 0.04 || (x - 14.0).abs() < 0.04, "drawn at {x}");
    }
    assert_near(position(&network, observer), 14.0, 8.0);
}

#[test]
fn a_realm_change_keeps_the_link_and_a_quick_return_shows_everyone_again() {
    let (mut network, observer, _) = pair();
    for (realm, peers) in [("elsewhere", 0), ("main", 1)] {
        let now = network.now();
        network.client_mut(observer).join(now, realm.parse().unwrap());
        network.run_for(millis(500));
        assert_eq!(network.client(observer).peers().len(), peers);
    }
    assert_eq!(network.relay().stats().connections, 2);
}

#[test]
fn fault_13_off_the_grid_the_link_closes_without_a_strike_and_returns_with_the_avatar() {
    let (mut network, observer, subject) = pair();
    for (x, peers) in [(2700.0, 0), (12.0, 1)] {
        let now = network.now();
        network.client_mut(subject).teleport(now, &AvatarState::at([x, 0.0, 8.0])).unwrap();
        network.run_for(millis(2200));
        assert_eq!(network.client(observer).peers().len(), peers);
        assert_eq!(network.client(subject).session().connection().failures(), 0);
    }
    assert_near(position(&network, observer), 12.0, 8.0);
}

#[test]
fn a_one_shot_emote_is_seen_to_start_and_end_once() {
    for length in [seconds(2), seconds(70)] {
        let (mut network, observer, subject) = pair();
        let (now, wallet) = (network.now(), network.client(subject).address().unwrap());
        network
            .client_mut(subject)
            .play_emote(now, Emote::new("wave").with_duration(length))
            .unwrap();
        network.run_for(length - millis(100));
        assert_eq!(
            events(&mut network, observer),
            [Event::Peer(PeerEvent::EmoteStarted(wallet, Emote::new("wave")))]
        );
        network.run_for(millis(300));
        assert_eq!(events(&mut network, observer), [Event::Peer(PeerEvent::EmoteStopped(wallet))]);
    }
}
