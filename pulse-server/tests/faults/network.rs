//! The test network's own promises.

use std::sync::{Arc, Mutex};

use pulse_core::connection::PulseState;
use pulse_core::link::Delivery;
use pulse_core::{AvatarState, Bytes, Emote};
use pulse_server::Config;
use pulse_server::memory::{Channel, ClientId, Direction, Network, Verdict};

use crate::{guest_at, millis, seconds, walk};

fn pair() -> (Network, ClientId, ClientId) {
    let mut network = Network::new(Config::new(), 1);
    let (observer, subject) = (guest_at(&mut network, 8.0, 8.0), guest_at(&mut network, 10.0, 8.0));
    network.run_for(seconds(1));
    (network, observer, subject)
}

fn dance(network: &mut Network, id: ClientId) {
    let now = network.now();
    network.client_mut(id).play_emote(now, Emote::new("dance")).expect("short");
}

fn sees_emote(network: &Network, observer: ClientId) -> bool {
    network.client(observer).peers().any(|peer| peer.emote().is_some())
}

#[test]
fn a_chosen_message_is_dropped_and_injected_later() {
    let (mut network, observer, subject) = pair();
    let taken = Arc::new(Mutex::new(Bytes::new()));
    let slot = taken.clone();
    network.set_filter(move |message| {
        if message.client != observer || !message.bytes.windows(5).any(|text| text == b"dance") {
            return Verdict::Pass;
        }
        *slot.lock().unwrap() = Bytes::copy_from_slice(message.bytes);
        Verdict::Drop
    });
    dance(&mut network, subject);
    network.run_for(millis(300));
    assert!(!sees_emote(&network, observer));

    let bytes = taken.lock().unwrap().clone();
    network.inject(observer, Direction::Down, Channel::Pulse(Delivery::Reliable), bytes);
    network.run_for(millis(1));
    assert!(sees_emote(&network, observer));
}

#[test]
fn a_chosen_message_is_delayed() {
    let (mut network, observer, subject) = pair();
    network.set_filter(|message| match (message.direction, message.channel) {
        (Direction::Up, Channel::Pulse(Delivery::Reliable)) => Verdict::Delay(seconds(2)),
        _ => Verdict::Pass,
    });
    dance(&mut network, subject);
    for (wait, is_seen) in [(1900, false), (300, true)] {
        network.run_for(millis(wait));
        assert_eq!(sees_emote(&network, observer), is_seen);
    }
}

#[test]
fn a_stalled_client_reads_what_waited_and_keeps_its_link() {
    let (mut network, observer, subject) = pair();
    network.set_stalled(observer, true);
    dance(&mut network, subject);
    network.run_for(seconds(20));
    assert!(!sees_emote(&network, observer));

    network.set_stalled(observer, false);
    network.run_for(millis(0));
    assert!(sees_emote(&network, observer));
    network.run_for(seconds(10));
    assert_eq!(network.relay().stats().connections, 2);
}

#[test]
fn a_held_uplink_is_reported_as_a_stall_and_released_at_once() {
    let (mut network, observer, subject) = pair();
    let is_carried = |network: &Network| network.client(subject).session().outbound().is_carried();
    let x = |network: &Network| {
        network.client(observer).peers().next().unwrap().state().unwrap().position[0]
    };
    network.set_uplink_held(subject, true);
    walk(&mut network, subject, [3.0, 0.0, 0.0], millis(700));
    assert!(!is_carried(&network) && x(&network) < 10.1);

    network.set_uplink_held(subject, false);
    network.run_for(millis(300));
    assert!(is_carried(&network) && x(&network) > 12.0);
    assert_eq!(network.client(subject).session().connection().state(), PulseState::Established);
}

#[test]
fn a_crashed_client_lingers_until_the_relay_gives_up() {
    let (mut network, observer, subject) = pair();
    network.crash(subject);
    let now = network.now();
    network.client_mut(subject).teleport(now, &AvatarState::at([900.0, 0.0, 0.0])).unwrap();
    for (wait, peers) in [(29, 1), (7, 0)] {
        network.run_for(seconds(wait));
        assert_eq!(network.client(observer).peers().len(), peers);
    }
}

#[cfg(feature = "realm")]
mod realms {
    use pulse_core::identity::Identity;
    use pulse_core::profile::Profile;
    use pulse_core::scene::Scope;
    use pulse_core::settings::Settings;
    use pulse_core::{Client, Parcel};
    use pulse_server::memory::Conditions;

    use super::*;

    /// A player without Pulse, in a running scene.
    fn player(network: &Network, number: u8, realm: &str) -> Client {
        let (now, clock) = (network.now(), network.wall_clock());
        let mut client = Client::builder(Settings::default()).build(now, clock, number.into());
        client.sign_in(now, Identity::guest([number; 32], clock.at(now)));
        client.set_profile(now, Profile::new(format!("Player{number}"))).expect("small");
        client.join(now, realm.parse().expect("a URL"));
        client.start_scene(now, "plaza", Scope::parcels(Parcel::new(0, 0), [Parcel::new(0, 0)]));
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
        client
    }

    fn meeting() -> (Network, String, [ClientId; 2]) {
        let mut network = Network::new(Config::new(), 1);
        let realm = network.add_realm("one");
        let ids = [1, 2].map(|number| network.add(player(&network, number, &realm)));
        network.run_for(seconds(3));
        (network, realm, ids)
    }

    fn names(network: &Network, id: ClientId) -> Vec<&str> {
        network.client(id).peers().filter_map(|peer| Some(peer.profile()?.name.as_str())).collect()
    }

    #[test]
    fn players_meet_in_the_rooms_of_their_own_realm_and_again_after_its_restart() {
        let (mut network, realm, [a, _]) = meeting();
        let other = network.add_realm("two");
        let stranger = network.add(player(&network, 3, &other));
        network.run_for(seconds(3));
        assert_eq!((names(&network, a), names(&network, stranger)), (vec!["Player2"], vec![]));
        assert_eq!(network.sockets(a).count(), 3, "Archipelago, the island and the scene");

        network.stop_realm(&realm);
        network.run_for(seconds(3));
        assert_eq!((network.sockets(a).count(), network.sockets(stranger).count()), (0, 3));
        network.restart_realm(&realm);
        network.run_for(seconds(60));
        assert_eq!(names(&network, a), ["Player2"]);
    }

    #[test]
    fn sockets_outlast_a_short_partition_and_a_stall_but_not_30_seconds_of_silence() {
        let (mut network, _, [a, b]) = meeting();
        network.set_conditions(a, Conditions::default().loss(1.0));
        network.set_stalled(b, true);
        for (wait, sockets) in [(25, 3), (10, 0)] {
            network.run_for(seconds(wait));
            assert_eq!([a, b].map(|id| network.sockets(id).count()), [sockets, 3]);
        }
    }

    #[test]
    fn a_replaced_client_leaves_its_rooms_at_once() {
        let (mut network, realm, [a, b]) = meeting();
        network.replace(b, player(&network, 3, &realm));
        network.run_for(seconds(3));
        assert_eq!(names(&network, a), ["Player3"]);
    }

    #[test]
    fn an_answer_can_be_canned_and_late() {
        let mut network = Network::new(Config::new(), 1);
        let about = r#"{"configurations":{"realmName":"canned"},"comms":{"adapter":"offline"}}"#;
        network.serve_http("http://canned.test/about", 200, about);
        network.delay_http("http://canned.test/about", seconds(5));
        let id = network.add(player(&network, 1, "http://canned.test"));
        for (wait, name) in [(4900, None), (200, Some("canned"))] {
            network.run_for(millis(wait));
            assert_eq!(network.client(id).rooms().realm().map(|realm| realm.name()), name);
        }
    }
}
