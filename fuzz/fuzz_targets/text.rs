//! What people paste and load: links, endpoints, adapters, URLs, ban lists, scene scripts and traces.
#![cfg_attr(fuzzing, no_main)]

/// The script's reader is private to the program, so its source is compiled here.
#[path = "../../pulse-cli/src/commands/scene/script.rs"]
#[allow(dead_code)]
mod scene_script;

use std::fmt::{Debug, Display};
use std::str::FromStr;

use pulse_core::decoder::TraceReader;
use pulse_core::link::Endpoint;
use pulse_core::rooms::{Adapter, Gatekeeper, Realm};
use pulse_core::settings::{DclEnv, Deeplink, Settings};
use pulse_core::{Address, Destination};
use pulse_fuzz::{accepted, assert_plain, seeds};
use pulse_server::BanList;

pulse_fuzz::target!(samples, check);

fn samples() -> impl Iterator<Item = Vec<u8>> {
    let texts = [
        "decentraland://open?pulse=true&pulse-server=relay.test:7777&pulse-realm=a&position=-9,12",
        "<https://decentraland.zone/jump?realm=a.eth&amp;dual-channel=no&livekit=0#top>",
        "decentraland%3A%2F%2F%3Fdclenv%3Dcomms%3A%3Azone%2Corg%26multiplayer_debug%3D1",
        "auth::today,comms::zone,org",
        "[::1]:7777",
        "fixed-adapter:signed-login:https://realm.test:8443/comms?a=b",
        "archipelago:archipelago:wss://[::1]/ws",
        "livekit:wss://livekit.test?access_token=token&b=c",
        "ws-room:realm.test/room",
        "offline:offline",
        "https://realm.test/about",
        "0x19E7E376E7C213B7E7e7e46cc70A5dD086DAff2A",
        "0x19e7e376e7c213b7e7e7e46cc70a5dd086daff2a # a comment\r\n",
        r#"{"ms":1.5,"channel":2,"hex":"","link_ended":true}"#,
        r#"{"start":"a","base":[0,0],"parcels":["0,0",[1,0]],"hold":true}
        {"player":"0x19e7e376e7c213b7e7e7e46cc70a5dd086daff2a","at":[1,2,3],"emote":"wave"}
        {"room":"a","connected":true}"#,
    ];
    let traces = seeds::traces().map(|path| seeds::file(&path)[..400].to_vec());
    texts.map(Vec::from).into_iter().chain(traces)
}

fn check(input: &[u8]) {
    check_trace(input);
    accepted(scene_script::read_from(input));
    let Ok(text) = str::from_utf8(input) else { return };
    check_round_trip::<Endpoint>(text);
    check_round_trip::<DclEnv>(text);
    check_round_trip::<Address>(text);
    accepted(text.parse::<Destination>());
    accepted(text.parse::<BanList>());
    // Both are an HTTP URL, so they agree on what one is.
    let gatekeeper = accepted(text.parse::<Gatekeeper>());
    assert_eq!(gatekeeper.is_some(), accepted(Realm::from_url(text)).is_some());
    if let Some(adapter) = accepted(text.parse::<Adapter>()) {
        let shown = adapter.to_string();
        assert_plain(&shown);
        assert!(shown.split_once('?').is_none_or(|(_, query)| query == "access_token=<hidden>"));
        assert_eq!(shown.parse::<Adapter>().expect("it reads back").to_string(), shown);
    }
    if let Some(link) = accepted(text.parse::<Deeplink>()) {
        check_link(&link);
    }
}

fn check_round_trip<T: FromStr<Err: Display> + Display + Debug + PartialEq>(text: &str) {
    if let Some(value) = accepted(text.parse::<T>()) {
        assert_plain(&value);
        assert_eq!(value.to_string().parse().ok(), Some(value));
    }
}

fn check_link(link: &Deeplink) {
    let mut applied = Settings::default();
    applied.apply_link(link);
    for settings in [applied, Settings::default().with_launch_link(link)] {
        settings.warnings().for_each(assert_plain);
        let usual = settings.dclenv().pulse_endpoint();
        assert_eq!(settings.pulse_endpoint(), usual, "a link chose the server without approval");
    }
}

fn check_trace(input: &[u8]) {
    let mut reader = TraceReader::new(input);
    while let Some(entry) = reader.next() {
        let Some(entry) = accepted(entry) else {
            return assert!(reader.next().is_none(), "it went on after an error");
        };
        let line = entry.to_string();
        let again = TraceReader::new(line.as_bytes()).next().and_then(Result::ok);
        let again = again.expect("it reads back");
        assert_eq!((again.delivery, again.message), (entry.delivery, entry.message));
    }
}
