//! Which Pulse server a client in a browser finds.

use pulse_core::identity::Identity;
use pulse_core::link::LinkCommand;
use pulse_core::rooms::io::RoomInput;
use pulse_core::settings::Settings;
use pulse_core::{AvatarState, Client, Discovery, Instant, UnixTime, WallClock};
use serde_json::{Value, json};

/// What is dialled in the realm at `url`, whose `/about` has these `comms`.
fn dialled(is_browser: bool, url: &str, comms: &Value) -> Option<String> {
    let (now, today) = (Instant::START, UnixTime::default());
    let builder = Client::builder(Settings::default()).discovery(Discovery::Public);
    let builder = if is_browser { builder.webtransport() } else { builder };
    let mut client = builder.build(now, WallClock::new(now, today), 1);
    client.sign_in(now, Identity::guest([1; 32], today));
    client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
    client.join(now, url.parse().expect("a URL"));
    let (request, _) = client.poll_driver_command().expect("a request for /about");
    let body =
        json!({ "configurations": { "realmName": "main" }, "comms": comms }).to_string().into();
    client.handle_room_input(
        now,
        request,
        RoomInput::Response { status: 200, retry_after: None, body },
    );
    client.handle_timeout(now);
    let LinkCommand::Connect { endpoint, .. } = client.poll_link_command(now)? else { return None };
    Some(endpoint.to_string())
}

#[test]
fn each_kind_of_client_dials_only_what_it_can_speak() {
    let (enet, url) = ("realm.test:9", "https://realm.test:8/");
    for (realm, comms, native, browser) in [
        (
            "http://realm.test",
            json!({ "pulse": enet, "pulseWebTransport": url }),
            Some(enet),
            Some(url),
        ),
        ("http://realm.test", json!({ "pulse": enet }), Some(enet), None),
        ("http://realm.test", json!({ "pulseWebTransport": url }), None, Some(url)),
        ("http://realm.test", json!({ "pulse": url, "pulseWebTransport": enet }), None, None),
        // Another host waits for approval.
        ("http://other.test", json!({ "pulseWebTransport": url }), None, None),
        (
            "https://realm.decentraland.zone",
            json!({ "adapter": "ws-room:wss://realm.decentraland.zone/room" }),
            Some("pulse-server.decentraland.zone:7777"),
            Some("https://pulse-server.decentraland.zone:7743/"),
        ),
    ] {
        assert_eq!(dialled(false, realm, &comms).as_deref(), native, "{comms}");
        assert_eq!(dialled(true, realm, &comms).as_deref(), browser, "{comms}");
    }
}
