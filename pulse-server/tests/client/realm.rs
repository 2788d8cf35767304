//! Pulse, the rooms and the scenes always agree on which realm we are in.

use std::time::Duration;

use pulse_core::connection::PulseState;
use pulse_core::rooms::Realm;
use pulse_core::scene::components::RealmInfo;
use pulse_core::settings::{Settings, Switch};
use pulse_core::text::Secret;
use pulse_core::{Client, Discovery, Event};
use pulse_server::memory::ClientId;
use serde_json::{Value, json};

use crate::stage::{Stage, about, one_parcel};
use crate::{millis, seconds};

fn serve(stage: &mut Stage, url: &str, about: Value) {
    stage.answers.insert(format!("{url}/about"), (about, Duration::ZERO));
}

fn join(stage: &mut Stage, id: ClientId, realm: &str) {
    stage.act(id, |client, now| client.join(now, realm.parse().expect("a realm")));
}

fn pulse_realm(stage: &Stage, id: ClientId) -> String {
    stage.network.client(id).snapshot(stage.network.now()).pulse_realm
}

#[test]
fn a_slow_about_does_not_keep_us_in_the_old_realm() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    stage.answers.insert("http://far.test/about".into(), (about("far"), seconds(5)));
    join(&mut stage, me, "http://far.test");
    assert!(!stage.is_in_plaza(me, other));
    assert_eq!(stage.network.client(me).peers().len(), 0);
    stage.run(millis(500));
    assert_eq!((stage.label(other, me), pulse_realm(&stage, me)), ("gone".into(), "".into()));

    stage.run(seconds(6));
    assert_eq!(pulse_realm(&stage, me), "far");
    assert_eq!(stage.network.client(me).scenes().current().unwrap().id, "plaza");
}

#[test]
fn joining_the_realm_that_we_are_in_changes_nothing() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    stage.act(me, |client, now| client.join(now, crate::stage::main_realm()));
    stage.run(seconds(1));
    assert_eq!((stage.events(me), stage.events(other)), (vec![], vec![]));
}

#[test]
fn an_override_names_the_realm_on_pulse_until_we_leave() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse-realm=private"; 2]);
    join(&mut stage, me, "elsewhere");
    stage.run(seconds(1));
    assert_eq!(stage.label(me, other), "PULSE*");
    assert!(stage.is_in_plaza(me, other), "a player who stays in view stays in the scene");

    stage.act(me, Client::leave);
    stage.run(seconds(1));
    assert_eq!((stage.label(other, me), stage.label(me, other)), ("gone".into(), "gone".into()));
}

#[test]
fn nobody_sees_us_in_an_offline_realm() {
    let offline = json!({ "fixedAdapter": "offline:offline" });
    let by_login = json!({ "adapter": "signed-login:http://quiet.test/login" });
    for comms in [offline.clone(), json!({}), by_login] {
        let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
        stage.answers.insert("http://quiet.test/login".into(), (offline.clone(), Duration::ZERO));
        let about = json!({ "configurations": { "realmName": "main" }, "comms": comms });
        serve(&mut stage, "http://quiet.test", about);
        join(&mut stage, me, "http://quiet.test");
        stage.run(seconds(3));
        assert_eq!(
            (stage.label(other, me), stage.label(me, other)),
            ("gone".into(), "gone".into())
        );
    }
}

#[test]
fn a_realm_whose_rooms_we_cannot_use_still_has_pulse() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    let comms = json!({ "adapter": "carrier-pigeon:loft" });
    serve(
        &mut stage,
        "http://odd.test",
        json!({ "configurations": { "realmName": "main" }, "comms": comms }),
    );
    join(&mut stage, me, "http://odd.test");
    stage.run(seconds(3));
    assert_eq!(stage.label(other, me), "PULSE*");
}

#[test]
fn previews_meet_on_pulse_only_if_they_are_of_the_same_scene() {
    let mut stage = Stage::new();
    let authors = ["b64-ada", "b64-ada", "b64-bo"].map(|scene| {
        let id = stage.launch("pulse=true&livekit=false");
        serve(&mut stage, "http://localhost:8000", about("LocalPreview"));
        join(&mut stage, id, "http://localhost:8000");
        stage.run(seconds(1));
        assert_eq!(pulse_realm(&stage, id), "");
        stage.act(id, |client, now| client.start_scene(now, scene, one_parcel(0, 0)));
        id
    });
    stage.run(seconds(1));
    assert_eq!(pulse_realm(&stage, authors[0]), "lsd:b64-ada");
    assert_eq!([1, 2].map(|other| stage.label(authors[0], authors[other])), ["PULSE*", "gone"]);
}

#[test]
fn a_scene_reads_the_realms_url_network_and_room_and_never_the_password() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let (url, mut world) = ("https://worlds.test/world/vault", about("vault"));
    world["configurations"]["networkId"] = 11_155_111.into();
    serve(&mut stage, url, world);
    let realm = Realm::from_url(url).unwrap().with_password(Secret::new("hunter2"));
    stage.act(me, |client, now| client.join(now, realm.into()));
    stage.run(seconds(1));
    let (_, info) = stage.scene_hears::<RealmInfo>(me, "plaza").pop().unwrap();
    assert_eq!((info.base_url.as_str(), info.network_id), (url, 11_155_111));
    assert_eq!(info.room.as_deref(), Some("vault"));
    assert!(!format!("{info:?}").contains("hunter2"));

    stage.act(me, Client::leave);
    let (_, info) = stage.scene_hears::<RealmInfo>(me, "plaza").pop().unwrap();
    assert_eq!((info.base_url.as_str(), info.realm_name.as_str(), info.room), ("", "", None));
}

/// A player in a realm at `url` whose `/about` names `pulse`, a second later.
fn discover(
    settings: Settings,
    discovery: Discovery,
    url: &str,
    pulse: Value,
) -> (Stage, ClientId) {
    let (mut stage, mut realm) = (Stage::new(), about("main"));
    realm["comms"]["pulse"] = pulse;
    serve(&mut stage, url, realm);
    let me = stage.add(Client::builder(settings).discovery(discovery), url.parse().expect("a URL"));
    stage.start_plaza();
    stage.run(seconds(1));
    (stage, me)
}

fn server(stage: &Stage, id: ClientId) -> Option<String> {
    let snapshot = stage.network.client(id).snapshot(stage.network.now());
    (snapshot.pulse_state == PulseState::Established).then_some(snapshot.pulse_endpoint)
}

#[test]
fn the_pulse_server_that_a_realm_names_is_used_unless_the_settings_say_otherwise() {
    let switched = |switch| {
        let mut settings = Settings::default();
        settings.switch(switch);
        settings
    };
    for (settings, discovery, expected) in [
        (Settings::default(), Discovery::Realm, Some("realm.test:9000")),
        (switched(Switch::Pulse(true)), Discovery::Realm, Some("realm.test:9000")),
        (switched(Switch::Pulse(false)), Discovery::Realm, None),
        (
            switched(Switch::PulseServer("own.test".parse().unwrap())),
            Discovery::Realm,
            Some("own.test:7777"),
        ),
        (Settings::default(), Discovery::Off, None),
    ] {
        let (stage, me) =
            discover(settings, discovery, "http://realm.test", "realm.test:9000".into());
        assert_eq!(server(&stage, me).as_deref(), expected);
        assert_eq!(stage.network.relay().stats().connections, u64::from(expected.is_some()));
    }
}

#[test]
fn a_pulse_server_on_another_host_than_its_realm_needs_approval() {
    let (mut stage, me) =
        discover(Settings::default(), Discovery::Realm, "http://realm.test", "other.test".into());
    let endpoint = "other.test".parse().unwrap();
    assert_eq!(stage.network.relay().stats().connections, 0);
    assert!(stage.events(me).contains(&Event::ApprovalNeeded("other.test".parse().unwrap())));

    stage.act(me, |client, now| client.approve_endpoint(now, &endpoint));
    stage.run(seconds(1));
    assert_eq!(server(&stage, me).as_deref(), Some("other.test:7777"));
}

#[test]
fn only_decentralands_own_realms_bring_its_pulse_server_and_gatekeeper() {
    for (host, domain) in [
        ("realm-provider.decentraland.org", Some("org")),
        ("peer.decentraland.zone", Some("zone")),
        ("notdecentraland.org", None),
    ] {
        let url = format!("https://{host}/main");
        let (stage, me) = discover(Settings::default(), Discovery::Public, &url, Value::Null);
        let expected = domain.map(|domain| format!("pulse-server.decentraland.{domain}:7777"));
        assert_eq!(server(&stage, me), expected);
        let gatekeeper = domain.map(|domain| {
            format!("https://comms-gatekeeper.decentraland.{domain}/get-scene-adapter")
        });
        assert_eq!(stage.requested_urls.get(1), gatekeeper.as_ref());
    }
}
