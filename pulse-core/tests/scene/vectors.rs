//! Agreement with what the official SDK wrote and read, and the refusal of bad bytes.

use std::fmt::Debug;

use pulse_core::scene::components::{
    AvatarBase, AvatarEmoteCommand, AvatarEquippedData, Component, PlayerIdentityData, RealmInfo,
    Transform,
};
use pulse_core::scene::crdt::{CrdtError, Entity, Message, State, decode};
use serde_json::{Value, json};

fn cases(name: &str) -> Vec<Value> {
    let path = format!("{}/tests/vectors/crdt/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).expect("the file exists");
    let cases: Vec<_> = serde_json::from_str(&text).expect("it holds a list");
    assert!(!cases.is_empty());
    cases
}

fn bytes(case: &Value) -> Vec<u8> {
    case["hex"].as_str().and_then(|text| hex::decode(text).ok()).expect("the case has hex")
}

fn encoded<'a>(messages: impl IntoIterator<Item = Message<'a>>) -> Vec<u8> {
    let mut batch = Vec::new();
    messages.into_iter().for_each(|message| message.encode(&mut batch));
    batch
}

/// Without nulls and with every number a float, as JavaScript would have it.
fn plain(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(fields) => (fields.iter().filter(|(_, value)| !value.is_null()))
            .map(|(key, value)| (key.clone(), plain(value)))
            .collect(),
        other => other.clone(),
    }
}

fn named(names: &str, numbers: &[f32]) -> Value {
    names.chars().map(String::from).zip(numbers.iter().copied()).collect()
}

#[test]
fn entities() {
    for case in cases("entities") {
        let entity = Entity::from(case["entity"].as_u64().unwrap() as u32);
        let (number, version) = (entity.number(), entity.version());
        let id = u32::from(Entity::new(number, version));
        assert_eq!(json!({"number": number, "version": version, "entity": id}), case);
    }
}

#[test]
fn components() {
    fn check<C: Component + Debug>(case: &Value, describe: impl Fn(C) -> Value) {
        let component = C::decode(&bytes(case)).expect("the SDK wrote it");
        assert_eq!((component.encode(), json!(C::ID)), (bytes(case), case["component_id"].clone()));
        assert_eq!(plain(&describe(component)), plain(&case["value"]));
    }
    let color = |rgb: Option<[f32; 3]>| rgb.map(|rgb| named("rgb", &rgb));
    for case in &cases("components") {
        match case["component"].as_str().unwrap() {
            "PlayerIdentityData" => check(
                case,
                |c: PlayerIdentityData| json!({"address": c.address, "isGuest": c.is_guest}),
            ),
            "AvatarBase" => check(case, |c: AvatarBase| {
                json!({"skinColor": color(c.skin_color), "eyesColor": color(c.eyes_color),
                    "hairColor": color(c.hair_color), "bodyShapeUrn": c.body_shape_urn, "name": c.name})
            }),
            "AvatarEquippedData" => check(
                case,
                |c: AvatarEquippedData| json!({"wearableUrns": c.wearable_urns, "emoteUrns": c.emote_urns}),
            ),
            "AvatarEmoteCommand" => check(case, |c: AvatarEmoteCommand| {
                json!({"emoteUrn": c.emote_urn, "loop": c.looping, "timestamp": c.timestamp,
                    "mask": c.mask, "state": c.state})
            }),
            "Transform" => check(case, |c: Transform| {
                json!({"position": named("xyz", &c.position), "rotation": named("xyzw", &c.rotation),
                    "scale": named("xyz", &c.scale), "parent": u32::from(c.parent)})
            }),
            _ => check(case, |c: RealmInfo| {
                json!({"baseUrl": c.base_url, "realmName": c.realm_name, "networkId": c.network_id,
                    "commsAdapter": c.comms_adapter, "isPreview": c.is_preview, "room": c.room,
                    "isConnectedSceneRoom": c.is_connected_scene_room})
            }),
        }
    }
}

#[test]
fn messages() {
    for case in cases("messages") {
        let batch = bytes(&case);
        let messages: Vec<_> = decode(&batch).map(Result::unwrap).collect();
        let expected = case["messages"].as_array().unwrap();
        assert_eq!((messages.len(), &encoded(messages.clone())), (expected.len(), &batch));
        for (message, fields) in messages.into_iter().zip(expected) {
            let [entity, component, timestamp, network] =
                ["entity", "component_id", "timestamp", "network_id"]
                    .map(|key| fields[key].as_u64().unwrap_or(0) as u32);
            let (entity, data) = (entity.into(), fields["data"].as_str().unwrap_or(""));
            let data = &hex::decode(data).unwrap();
            let expected = match fields["type"].as_str().unwrap() {
                "PUT_COMPONENT" => Message::Put { entity, component, timestamp, data },
                "DELETE_COMPONENT" => Message::Delete { entity, component, timestamp },
                "DELETE_ENTITY" => Message::DeleteEntity { entity },
                "APPEND_VALUE" => Message::Append { entity, component, timestamp, data },
                "PUT_COMPONENT_NETWORK" => {
                    Message::NetworkPut { entity, component, timestamp, network, data }
                }
                "DELETE_COMPONENT_NETWORK" => {
                    Message::NetworkDelete { entity, component, timestamp, network }
                }
                _ => Message::NetworkDeleteEntity { entity, network },
            };
            assert_eq!(message, expected);
        }
    }
}

#[test]
fn last_writer_wins_in_either_order() {
    let entity = Entity::new(32, 0);
    for case in cases("lww") {
        for order in [["first", "second"], ["second", "first"]] {
            let mut state = State::default();
            order.iter().for_each(|write| state.apply(&bytes(&case[write])).unwrap());
            let (timestamp, data) = (state.timestamp(entity, 1089), state.get(entity, 1089));
            assert_eq!(
                json!({"timestamp": timestamp, "data": data.map(hex::encode)}),
                case["state"]
            );
        }
    }
}

fn emotes(state: &State, entity: Entity) -> impl Iterator<Item = AvatarEmoteCommand> {
    state.values(entity, AvatarEmoteCommand::ID).flat_map(AvatarEmoteCommand::decode)
}

#[test]
fn grow_only() {
    for case in cases("grow-only") {
        let mut state = State::default();
        state.apply(&bytes(&case)).unwrap();
        let values = emotes(&state, Entity::new(32, 0)).map(|e| json!([e.emote_urn, e.timestamp]));
        assert_eq!(values.collect::<Value>(), case["values"]);
    }
}

#[test]
fn presence_even_under_a_faulty_client() {
    for case in cases("presence") {
        let mut state = State::default();
        for tick in case["ticks"].as_array().unwrap() {
            state.apply(&bytes(tick)).unwrap();
            let players = state.holders(PlayerIdentityData::ID).filter_map(|entity| {
                let identity: PlayerIdentityData = state.component(entity)?;
                Some(json!({
                    "address": identity.address, "isGuest": identity.is_guest,
                    "entity": u32::from(entity), "number": entity.number(), "version": entity.version(),
                    "name": state.component::<AvatarBase>(entity)?.name,
                    "wearables": state.component(entity).map(|c: AvatarEquippedData| c.wearable_urns),
                    "position": state.component(entity).map(|c: Transform| named("xyz", &c.position)),
                    "emotes": emotes(&state, entity).map(|emote| emote.emote_urn).collect::<Value>(),
                }))
            });
            assert_eq!(plain(&players.collect()), plain(&tick["players"]), "{}", case["name"]);
        }
    }
}

#[test]
fn state_sync_payloads_decode_and_encode_back() {
    let mut count = 0;
    for case in cases("state-sync").iter().filter(|case| case["direction"] == "scene_to_client") {
        let payload = bytes(case);
        let batch = match &payload[..] {
            [3, address_length, rest @ ..] => &rest[usize::from(*address_length)..],
            other => &other[1..],
        };
        assert_eq!(encoded(decode(batch).map(Result::unwrap).inspect(|_| count += 1)), batch);
    }
    assert!(count > 300);
}

#[test]
fn a_bad_message_gets_a_typed_error_and_its_whole_batch_changes_nothing() {
    let good =
        encoded([Message::Put { entity: Entity::HOST, component: 9, timestamp: 1, data: b"x" }]);
    let refusal = |bad: &[u8]| {
        let mut state = State::default();
        let error = state.apply(&[&good, bad].concat()).unwrap_err();
        assert_eq!(state, State::default());
        error
    };
    let words =
        |words: &[u32]| refusal(&words.iter().flat_map(|w| w.to_le_bytes()).collect::<Vec<_>>());
    for cut in 1..good.len() {
        assert!(matches!(refusal(&good[..cut]), CrdtError::CutOff { at: 25, .. }));
    }
    assert!(matches!(words(&[0, 99]), CrdtError::BadLength { length: 0, .. }));
    assert!(matches!(words(&[12, 7, 600, 1]), CrdtError::BadLength { length: 12, .. }));
    assert!(matches!(words(&[16, 3, 600, 0]), CrdtError::BadLength { .. }));
    assert!(matches!(words(&[24, 1, 1, 1, 1, u32::MAX]), CrdtError::BadLength { .. }));
    assert!(matches!(words(&[u32::MAX, 1]), CrdtError::Oversize { .. }));
    assert!(matches!(words(&[8, 8]), CrdtError::UnknownType { kind: 8, .. }));
    assert!(matches!(words(&[28, 4, 1, 1088, 0, 4, u32::MAX]), CrdtError::BadComponent { .. }));
}

#[test]
fn a_deleted_entity_of_the_scene_is_barred_but_its_next_version_is_not() {
    let [old, deleted, next] = [0, 1, 2].map(|version| Entity::new(512, version));
    let put = |entity| Message::Put { entity, component: 9, timestamp: 1, data: b"x" };
    let mut state = State::default();
    state.apply(&encoded([Message::DeleteEntity { entity: deleted }, put(deleted)])).unwrap();
    state.apply(&encoded([old, deleted, next].map(put))).unwrap();
    assert!(state.holders(9).eq([next]));
}

#[test]
fn a_state_stops_growing_at_its_limit() {
    let (mut state, data) = (State::default(), &vec![0; Message::MAX_BYTES - 24]);
    let outcomes = (0..70).map(|component| {
        state.apply(&encoded([Message::Put {
            entity: Entity::ROOT,
            component,
            timestamp: 1,
            data,
        }]))
    });
    assert_eq!(outcomes.filter(|outcome| *outcome == Err(CrdtError::StateFull)).count(), 7);
}
