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
fn a_version_in_quotes_and_an_address_with_spaces_are_understood() {
    let typed =
        json!({"name": "Ada", "version": "3", "ethAddress": format!(" {HOST} ")}).to_string();
    let (owner, profile) = Profile::list_from_json(&typed).unwrap().next().unwrap().unwrap();
    assert_eq!((owner, profile.version), (HOST, 3));
}

#[test]
fn what_is_not_a_profile_is_refused() {
    assert_eq!(Profile::from_json("[]"), Err(ProfileError::Shape));
    assert_eq!(Profile::from_json(&" ".repeat(70_000)), Err(ProfileError::TooLong(70_000)));
    assert!(matches!(Profile::from_json(&"[".repeat(60_000)), Err(ProfileError::Syntax(_))));
}

/// As a catalyst serves it, with keys that have no field and numbers that a float would round.
fn deployed() -> String {
    format!(
        r#"{{ "name": "Ada", "version": 7, "userId": "{HOST}", "ethAddress": "{HOST}",
        "description": "", "tutorialStep": 256, "hasClaimedName": true, "hasConnectedWeb3": true,
        "nameColor": {{"r": 1, "g": 0.5, "b": 0}}, "links": [{{"title": "site"}}], "big": 9007199254740993,
        "avatar": {{ "wearables": ["urn:hat"], "forceRender": ["hair"], "outfit": null,
        "skin": {{"color": {{"r": 0.8, "g": 0.607843137254902, "b": 0.4666, "a": 1}}}},
        "snapshots": {{"face256": "https://cdn.test/face.png", "body": "bafkrei"}} }} }}"#
    )
}

#[test]
fn what_came_in_goes_out_byte_for_byte() {
    let wrapped = format!(r#"{{"timestamp":1,"avatars":[{}]}}"#, deployed());
    for text in [deployed(), format!("[{wrapped}]"), wrapped] {
        let profile = Profile::from_json(&text).expect("a profile");
        assert_eq!((profile.raw_json(), profile.to_json(HOST)), (Some(&*deployed()), deployed()));
        assert!(profile.has_claimed_name && profile.force_render == ["hair"]);
        assert_eq!(profile.name_color, Some([1.0, 0.5, 0.0]));
        assert_eq!(
            (&*profile.face_snapshot, &*profile.body_snapshot),
            ("https://cdn.test/face.png", "bafkrei")
        );
    }
}

#[test]
fn an_edit_changes_its_own_key_and_no_other() {
    let mut profile = Profile::from_json(&deployed()).expect("a profile");
    (profile.version, profile.name_color) = (8, None);
    profile.wearables.push("urn:boots".into());
    let mut expected: Value = serde_json::from_str(&deployed()).expect("JSON");
    (expected["version"], expected["avatar"]["wearables"]) =
        (json!(8), json!(["urn:hat", "urn:boots"]));
    expected.as_object_mut().expect("an object").remove("nameColor");
    assert_eq!(serde_json::from_str::<Value>(&profile.to_json(HOST)).expect("JSON"), expected);
}

#[test]
fn a_list_gives_each_owner_and_says_which_entry_is_unusable() {
    let list = format!(r#"[{{"avatars":[{}]}}, {{"avatars":[]}}, {{"name":"Bo"}}]"#, deployed());
    let owners =
        Profile::list_from_json(&list).expect("a list").map(|it| it.map(|(owner, _)| owner));
    assert_eq!(
        Vec::from_iter(owners),
        [Ok(HOST), Err(ProfileError::Shape), Err(ProfileError::NoAddress)]
    );
}
