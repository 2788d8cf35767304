//! Profiles from a lambdas service that works, lags, fails or talks nonsense.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::profile::Profile;
use pulse_core::rooms::io::RoomInput;
use pulse_core::rooms::rfc4::{Message, ProfileResponse};
use pulse_core::scene::components::AvatarEquippedData;
use pulse_core::settings::Settings;
use pulse_core::{Address, Client, Event, ProfileSource};
use pulse_server::memory::ClientId;
use serde_json::json;

use crate::lambdas::Fault;
use crate::stage::{ISLAND, STRANGER, Stage};
use crate::{millis, seconds};

const LAMBDAS: &str = "https://catalyst.test/lambdas/profiles";

/// One player in the plaza of a realm whose `/about` names a lambdas service.
fn in_catalyst() -> (Stage, ClientId) {
    let mut stage = Stage::new();
    let about = json!({
        "configurations": { "realmName": "main" },
        "comms": { "adapter": format!("livekit:{ISLAND}?access_token=s3cret") },
        "lambdas": { "publicUrl": "https://catalyst.test/lambdas/" },
        "content": { "publicUrl": "https://catalyst.test/content/" },
    });
    stage.answers.insert("https://catalyst.test/about".into(), (about, millis(0)));
    let settings = Settings::default().with_pulse_server("relay.test:7777".parse().unwrap());
    let me = stage.add(Client::builder(settings), "https://catalyst.test".parse().unwrap());
    stage.start_plaza();
    stage.run(seconds(2));
    stage.events(me);
    (stage, me)
}

/// A player on Pulse alone, whose profile the service has at version 1.
fn launch_deployed(stage: &mut Stage) -> ClientId {
    let other = stage.launch("pulse=true&livekit=false");
    stage.lambdas.deploy(stage.wallet(other), "Deployed", 1);
    other
}

fn announce(stage: &mut Stage, player: ClientId, version: u32) {
    let mut profile = Profile::new("Unseen");
    profile.version = version;
    stage.act(player, |client, now| client.set_profile(now, profile)).unwrap();
}

fn room_requests(stage: &Stage, me: ClientId) -> usize {
    let is_request = |message: &Message| matches!(message, Message::ProfileRequest { .. });
    stage
        .said
        .iter()
        .filter(|(from, message)| *from == stage.wallet(me) && is_request(message))
        .count()
}

fn needed(stage: &mut Stage, me: ClientId) -> usize {
    stage.events(me).iter().filter(|event| matches!(event, Event::ProfileNeeded { .. })).count()
}

#[test]
fn a_peer_known_only_through_pulse_gets_a_name_and_wearables_and_enters_the_scene() {
    let (mut stage, me) = in_catalyst();
    let other = launch_deployed(&mut stage);
    stage.run(seconds(1));
    assert_eq!(
        (stage.label(me, other).as_str(), stage.name(me, other)),
        ("PULSE*", Some("Deployed"))
    );
    assert!(stage.is_in_plaza(me, other));
    let profile = stage.peer(me, other).unwrap().profile().unwrap();
    assert!(profile.has_claimed_name && !profile.is_guest);
    assert_eq!(profile.base_url, "https://catalyst.test/content/contents/");
    assert!(profile.raw_json().unwrap().contains(r#""hobbies":"chess""#));
    let (_, worn) = stage.scene_hears::<AvatarEquippedData>(me, "plaza").pop().unwrap();
    assert_eq!(
        (&worn.wearable_urns[..], &worn.force_render[..]),
        (&["urn:hat".into(), "urn:boots".into()][..], &["hair".into()][..])
    );

    stage.run(seconds(200));
    assert!(matches!(&stage.lambdas.requests[..], [(_, url, _)] if url == LAMBDAS));
    assert_eq!(needed(&mut stage, me), 0);
}

#[test]
fn five_hundred_arrivals_cost_a_handful_of_requests_and_no_room_traffic() {
    let wallet = |number: u16| {
        Address::from_bytes(std::array::from_fn(|at| (number + 1).to_le_bytes()[at % 2]))
    };
    for per_frame in [500, 10] {
        let (mut stage, me) = in_catalyst();
        for number in 0..500 {
            stage.lambdas.deploy(wallet(number), &format!("Fan{number}"), 1);
            let identity = wallet(number).to_string();
            stage.room_says(
                me,
                ISLAND,
                RoomInput::Participant { identity, metadata: String::new() },
            );
            if (number + 1) % per_frame == 0 {
                stage.run(millis(20));
            }
        }
        stage.run(seconds(1));
        let client = stage.network.client(me);
        assert!((0..500).all(|it| client.peer(wallet(it)).unwrap().name() == format!("Fan{it}")));
        stage.run(seconds(10));
        assert!((5..=6).contains(&stage.lambdas.requests.len()), "{:?}", stage.lambdas.pauses());
        assert_eq!(room_requests(&stage, me), 0);
    }
}

#[test]
fn a_service_that_lags_is_asked_again_until_it_has_the_announced_version() {
    let (mut stage, me) = in_catalyst();
    let other = launch_deployed(&mut stage);
    stage.run(seconds(2));
    stage.lambdas.requests.clear();
    announce(&mut stage, other, 2);
    stage.run(seconds(10));
    assert_eq!(stage.name(me, other), Some("Deployed"));
    stage.lambdas.deploy(stage.wallet(other), "Redressed", 2);
    stage.run(seconds(200));
    assert_eq!((stage.name(me, other), stage.lambdas.pauses()), (Some("Redressed"), vec![2, 4, 8]));
}

#[test]
fn a_wallet_that_the_service_never_has_is_given_up_until_it_announces_again() {
    let (mut stage, me) = in_catalyst();
    let other = stage.launch("pulse=true&livekit=false");
    stage.run(seconds(300));
    assert_eq!(stage.lambdas.pauses(), [2, 4, 8, 16, 32, 60]);
    assert_eq!((needed(&mut stage, me), stage.name(me, other)), (1, None));

    stage.lambdas.deploy(stage.wallet(other), "Late", 2);
    announce(&mut stage, other, 2);
    stage.run(seconds(1));
    assert_eq!(stage.name(me, other), Some("Late"));
}

#[test]
fn a_guest_is_asked_through_a_room_once_the_service_has_missed() {
    let (mut stage, me) = in_catalyst();
    let guest = stage.launch("pulse=true");
    stage.run(millis(800));
    assert_eq!(stage.name(me, guest), Some("Player1"));
    stage.run(seconds(200));
    assert_eq!((stage.lambdas.requests.len(), room_requests(&stage, me)), (1, 1));
}

#[test]
fn a_peers_own_word_does_not_replace_the_services_copy_of_the_same_version() {
    let says = |stage: &mut Stage, me, name: &str, version| {
        let mut profile = Profile::new(name);
        profile.version = version;
        let response = ProfileResponse::new(profile.to_json(STRANGER), "").unwrap();
        stage.stranger_says(me, ISLAND, &Message::ProfileResponse(response));
        stage.run(seconds(2));
        stage.network.client(me).peer(STRANGER).unwrap().name().to_owned()
    };
    let (mut stage, me) = in_catalyst();
    stage.lambdas.deploy(STRANGER, "Checked", 3);
    assert_eq!(says(&mut stage, me, "Before", 3), "Checked");
    assert_eq!(says(&mut stage, me, "After", 3), "Checked");
    assert_eq!(says(&mut stage, me, "Newer", 4), "Newer");
}

#[test]
fn a_returning_player_costs_no_request() {
    let (mut stage, me) = in_catalyst();
    let other = launch_deployed(&mut stage);
    stage.run(seconds(2));
    stage.follow(other, "pulse=false");
    stage.run(seconds(15));
    assert_eq!(stage.label(me, other), "gone");
    stage.follow(other, "pulse=true");
    stage.run(seconds(5));
    assert_eq!((stage.name(me, other), stage.lambdas.requests.len()), (Some("Deployed"), 1));
}

#[test]
fn a_failing_service_backs_off_shows_in_the_panel_and_holds_up_no_guest() {
    for (fault, says, least_pauses) in [
        (Fault::Answer(503, r#"{"error":"busy"}"#), "answered 503: busy", [2, 4, 8]),
        (Fault::Answer(200, "<html>\u{1b}[2J"), "not a list of profiles", [2, 4, 8]),
        (Fault::Answer(200, ""), "not a list of profiles", [2, 4, 8]),
        (Fault::RateLimit(20), "answered 429", [20, 20, 20]),
        (Fault::Silence, "no answer in time", [22, 24, 28]),
    ] {
        let (mut stage, me) = in_catalyst();
        stage.lambdas.fault = Some(fault);
        let (deployed, guest) = (launch_deployed(&mut stage), stage.launch("pulse=true"));
        stage.run(millis(1500));
        assert_eq!(stage.name(me, guest), Some("Player2"), "{fault:?}");
        assert!(stage.drawn(me, deployed).is_some());

        stage.run(seconds(90));
        let pauses = stage.lambdas.pauses();
        let is_paced = |at: usize| (0..=3).contains(&pauses[at].wrapping_sub(least_pauses[at]));
        assert!((0..3).all(is_paced), "{fault:?}: {pauses:?}");
        let panel = stage.panel(me);
        assert!(
            panel.lines().any(|it| it.contains("profiles error") && it.contains(says)),
            "{panel}"
        );

        stage.lambdas.fault = None;
        stage.run(seconds(90));
        assert_eq!(stage.name(me, deployed), Some("Deployed"), "{fault:?}");
        assert!(!stage.panel(me).contains("profiles error"));
    }
}

#[test]
fn an_empty_list_which_is_also_the_services_own_error_is_asked_about_again() {
    let (mut stage, me) = in_catalyst();
    stage.lambdas.fault = Some(Fault::Answer(200, "[]"));
    let other = launch_deployed(&mut stage);
    stage.run(seconds(1));
    stage.lambdas.fault = None;
    stage.run(seconds(2));
    assert_eq!(stage.name(me, other), Some("Deployed"));
}

#[test]
fn one_bad_entry_costs_only_itself_and_one_that_was_not_asked_for_is_ignored() {
    let (mut stage, me) = in_catalyst();
    let [good, bad, forged] = [(); 3].map(|()| launch_deployed(&mut stage));
    stage.lambdas.profiles.insert(stage.wallet(bad), json!({ "avatars": [7] }));
    let unasked = json!({ "avatars": [{ "name": "Unasked", "ethAddress": STRANGER }] });
    stage.lambdas.profiles.insert(stage.wallet(forged), unasked);
    stage.run(seconds(1));
    assert_eq!([good, bad, forged].map(|it| stage.name(me, it)), [Some("Deployed"), None, None]);
    stage.stranger_says(me, ISLAND, &Message::ProfileVersion(0));
    assert_eq!(stage.network.client(me).peer(STRANGER).unwrap().profile(), None);
}

#[test]
fn an_application_can_name_another_service_or_be_the_source_itself() {
    let (mut stage, me) = in_catalyst();
    stage.act(me, |client, now| client.set_profile_source(now, ProfileSource::Application));
    let other = launch_deployed(&mut stage);
    stage.run(seconds(5));
    assert_eq!((stage.lambdas.requests.len(), needed(&mut stage, me)), (0, 1));

    let registry = ProfileSource::Service("https://registry.test".parse().unwrap());
    stage.act(me, |client, now| client.set_profile_source(now, registry));
    stage.run(seconds(1));
    assert_eq!(stage.name(me, other), Some("Deployed"));
    assert_eq!(stage.lambdas.requests[0].1, "https://registry.test/profiles");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn once_the_service_works_every_peer_has_its_latest_profile_and_requests_stop(
        steps in prop::collection::vec((0..8u8, 1..4u8, 0..4usize), 0..60),
    ) {
        let (mut stage, me) = in_catalyst();
        let mut versions = BTreeMap::<Address, u32>::new();
        for (kind, number, choice) in steps {
            let wallet = Address::from_bytes([number; 20]);
            match kind {
                0..=2 => {
                    let version = versions.entry(wallet).or_insert(1);
                    *version += u32::from(kind == 0);
                    stage.lambdas.deploy(wallet, &format!("v{version}"), *version);
                    let bytes = Message::ProfileVersion(*version).encode().unwrap();
                    stage.room_says(me, ISLAND, RoomInput::Data { sender: wallet.to_string(), bytes });
                }
                3 => stage.room_says(me, ISLAND, RoomInput::ParticipantLeft(wallet.to_string())),
                4 => {
                    let faults = [Fault::Silence, Fault::RateLimit(5), Fault::Answer(500, "")];
                    stage.lambdas.fault = faults.get(choice).copied();
                }
                5 => {
                    let source = if choice == 0 { ProfileSource::Application } else { ProfileSource::Realm };
                    stage.act(me, |client, now| client.set_profile_source(now, source));
                }
                _ => stage.run(millis([20, 100, 600, 5000][choice])),
            }
        }
        stage.lambdas.fault = None;
        stage.act(me, |client, now| client.set_profile_source(now, ProfileSource::Realm));
        stage.run(seconds(90));
        for peer in stage.network.client(me).peers() {
            prop_assert_eq!(peer.name(), format!("v{}", versions[&peer.address()]));
        }
        let is_distinct = |ids: &Vec<Address>| BTreeSet::from_iter(ids).len() == ids.len();
        prop_assert!(stage.lambdas.requests.iter().all(|(_, _, ids)| is_distinct(ids)));
        stage.lambdas.requests.clear();
        stage.run(seconds(70));
        prop_assert!(stage.lambdas.requests.is_empty());
    }
}
