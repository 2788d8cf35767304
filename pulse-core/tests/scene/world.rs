//! Two neighbouring scenes, and a way to read what they are told.

use pulse_core::profile::Profile;
use pulse_core::scene::crdt::{Message, decode};
use pulse_core::scene::{SceneEvent, Scenes, Scope};
use pulse_core::{Address, Parcel};

pub(crate) const HOST: Address = Address::from_bytes([0xaa; 20]);
pub(crate) const IN_S: [f32; 3] = [-8.0, 0.0, 24.0];
pub(crate) const IN_T: [f32; 3] = [8.0, 0.0, 24.0];
pub(crate) const NOWHERE: [f32; 3] = [100.0, 0.0, 100.0];

pub(crate) fn player(number: u32) -> Address {
    format!("0xb{number:039x}").parse().expect("it has 40 digits")
}

pub(crate) fn scope_of_s() -> Scope {
    Scope::parcels(Parcel::new(-2, 1), [Parcel::new(-2, 1), Parcel::new(-1, 1)])
}

/// The host stands in `s`, beside `t`; both have had their initial state.
pub(crate) fn world() -> Scenes {
    let mut scenes = Scenes::default();
    scenes.handle_host(HOST, &Profile::new("Host"));
    scenes.handle_host_move(IN_S);
    scenes.start("s", scope_of_s());
    scenes.start("t", Scope::parcels(Parcel::new(0, 1), [Parcel::new(0, 1)]));
    settle(&mut scenes);
    scenes
}

/// The same, with player 1 in `s` and player 2 in `t`.
pub(crate) fn peopled_world() -> Scenes {
    let mut scenes = world();
    appear(&mut scenes, 1, IN_S);
    appear(&mut scenes, 2, IN_T);
    settle(&mut scenes);
    scenes
}

pub(crate) fn settle(scenes: &mut Scenes) {
    batch(scenes, "s");
    batch(scenes, "t");
    events(scenes);
}

pub(crate) fn appear(scenes: &mut Scenes, number: u32, position: [f32; 3]) {
    scenes.handle_profile(player(number), &Profile::new(format!("Player {number}")));
    scenes.handle_move(player(number), position, 0.0);
}

pub(crate) fn batch(scenes: &mut Scenes, id: &str) -> Vec<u8> {
    let mut batch = Vec::new();
    assert_eq!(scenes.poll_batch(id, &mut batch), !batch.is_empty());
    batch
}

pub(crate) fn events(scenes: &mut Scenes) -> Vec<SceneEvent> {
    std::iter::from_fn(|| scenes.poll_event()).collect()
}

/// A scene's next batch in short, such as `put 32.0 1089@1`: entity, version, component, timestamp.
pub(crate) fn told(scenes: &mut Scenes, id: &str) -> String {
    let (mut text, mut last) = (String::new(), None);
    for message in decode(&batch(scenes, id)) {
        let (verb, entity, component, timestamp) = match message {
            Ok(Message::Put { entity, component, timestamp, .. }) => {
                ("put", entity, component, timestamp)
            }
            Ok(Message::Delete { entity, component, timestamp }) => {
                ("delete", entity, component, timestamp)
            }
            Ok(Message::Append { entity, component, timestamp, .. }) => {
                ("append", entity, component, timestamp)
            }
            other => panic!("a client never sends {other:?}"),
        };
        if last.replace((verb, entity)) != Some((verb, entity)) {
            text += &format!("; {verb} {}.{}", entity.number(), entity.version());
        }
        text += &format!(" {component}@{timestamp}");
    }
    text.trim_start_matches("; ").to_owned()
}

pub(crate) fn enter(entity: &str, timestamp: u32) -> String {
    format!("put {entity} 1089@{timestamp} 1087@{timestamp} 1091@{timestamp} 1@{timestamp}")
}

pub(crate) fn leave(entity: &str, timestamp: u32) -> String {
    enter(entity, timestamp).replace("put", "delete")
}
