//! What every build can do, with or without the `rooms` feature.

use std::time::{Duration, Instant};

use pulse_client::{AvatarState, BackgroundClient, GameClient, Settings, clock, identity};
use pulse_server::{Config, Server};

fn guest(settings: Settings, realm: &str) -> GameClient {
    let mut client = GameClient::builder(settings).build().expect("a client");
    client.sign_in(clock::now(), identity::guest().expect("random numbers"));
    client.join(clock::now(), realm.parse().expect("a realm"));
    client.set_state(clock::now(), &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
    client
}

#[test]
fn a_server_and_a_bare_name_show_the_other_avatars() {
    let relay = Server::bind("127.0.0.1:0".parse().unwrap(), Config::new()).unwrap();
    let settings = Settings::default().with_pulse_server(relay.local_addr().into());
    let _other = guest(settings.clone(), "main").spawn().unwrap();
    let (mut client, deadline) =
        (guest(settings, "main"), Instant::now() + Duration::from_secs(30));
    while !client.peers().any(|peer| peer.pose(clock::now()).is_some()) {
        assert!(Instant::now() < deadline, "nobody was seen");
        client.wait(Duration::from_secs(1)).unwrap();
        client.poll();
    }
}

/// An engine keeps these in its resources, so this must compile.
const _: fn() = || {
    fn moves_between_threads<T: Send>() {}
    fn is_shared_between_threads<T: Send + Sync>() {}
    moves_between_threads::<GameClient>();
    is_shared_between_threads::<BackgroundClient>();
};

#[cfg(not(feature = "rooms"))]
#[test]
fn without_rooms_a_realms_url_fails_with_the_cause() {
    let mut client = guest(Settings::default(), "http://127.0.0.1:1");
    let now = client.poll();
    assert!(client.snapshot(now).rooms.last_room_error.contains("`rooms` feature"));
}
