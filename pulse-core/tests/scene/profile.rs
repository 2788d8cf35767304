//! Profiles as other clients write and read them.

use pulse_core::profile::{Profile, ProfileError};
use serde_json::{Value, json};

use crate::world::HOST;

fn read(json: &Value) -> Profile {
    Profile::from_json(&json.to_string()).expect("it is a profile")
}

#[test]
fn a_full_profile_survives_being_written_back() {
    let json = json!({
        "userId": HOST, "name": "Zoë", "version": 12, "hasConnectedWeb3": true, "blocked": null,
        "avatar": {
            "bodyShape": "urn:body", "wearables": ["urn:hat"], "forceRender": [],
            "skin": {"color": {"r": 0.75, "g": 0.5, "b": 0, "a": 1}},
            "emotes": [{"slot": 2, "urn": "clap"}, {"slot": 0, "urn": "wave"}],
        },
    });
    let mut expected = Profile::new("Zoë");
    (expected.version, expected.skin_color) = (12, Some([0.75, 0.5, 0.0]));
    (expected.body_shape, expected.wearables) = ("urn:body".into(), vec!["urn:hat".into()]);
    expected.emotes = ["wave", "", "clap"].map(String::from).into();
    assert_eq!(read(&json), expected);
    assert_eq!(read(&json!({"avatars": [json]})), expected);

    let written = expected.to_json(HOST);
    assert_eq!(Profile::from_json(&written), Ok(expected));
    assert!(!written.contains("null"));
    // Some releases of the Godot and Bevy explorers refuse a profile that lacks one of these.
    for key in ["name", "description", "version", "ethAddress", "tutorialStep", "wearables"] {
        assert!(written.contains(&format!("\"{key}\":")), "{key}");
    }
}

#[test]
fn odd_fields_take_their_defaults_and_long_ones_are_bounded() {
    let profile = read(&json!({
        "name": "é".repeat(500), "version": -3,
        "avatar": {
            "bodyShape": 7, "eyes": null, "hair": {"color": {"r": 1e300, "g": -1, "b": 0.5}},
            "wearables": ([vec![json!(null), json!("u".repeat(257))], vec![json!("urn"); 99]].concat()),
            "emotes": ["wave", {"slot": 4_000_000_000u32, "urn": "far"}],
        },
    }));
    let mut expected = Profile::new("é".repeat(64));
    (expected.version, expected.is_guest, expected.hair_color) = (0, true, Some([1.0, 0.0, 0.5]));
    expected.wearables = vec!["urn".into(); 64];
    assert_eq!(profile, expected);
}

#[test]
fn what_is_not_a_profile_is_refused() {
    assert_eq!(Profile::from_json("[]"), Err(ProfileError::Shape));
    assert_eq!(Profile::from_json(&" ".repeat(70_000)), Err(ProfileError::TooLong(70_000)));
    assert!(matches!(Profile::from_json(&"[".repeat(60_000)), Err(ProfileError::Syntax(_))));
}
