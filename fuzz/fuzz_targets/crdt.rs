//! A scene's CRDT batches, and the components inside them.
#![cfg_attr(fuzzing, no_main)]

use pulse_core::scene::components::*;
use pulse_core::scene::crdt::{self, Message, State};
use pulse_fuzz::{accepted, script, seeds};

pulse_fuzz::target!(vectors, check);

fn vectors() -> impl Iterator<Item = Vec<u8>> {
    let rows = |name| seeds::rows(&format!("pulse-core/tests/vectors/crdt/{name}.json"));
    let single = rows("messages").into_iter().chain(rows("components"));
    let single = single.map(|row| script::write([(0, seeds::hex_of(&row))]));
    let rivals = rows("lww").into_iter().map(|row| {
        script::write([(0, [seeds::hex_of(&row["first"]), seeds::hex_of(&row["second"])].concat())])
    });
    single.chain(rivals)
}

fn check(input: &[u8]) {
    let mut state = State::default();
    for script::Step { bytes: batch, .. } in script::steps(input) {
        check_components(batch);
        let before = state.clone();
        if accepted(state.apply(batch)).is_none() {
            assert_eq!(state, before, "a refused batch changed the state");
            continue;
        }
        let mut messages: Vec<_> =
            crdt::decode(batch).map(|m| m.expect("it was applied")).collect();
        assert_eq!(encode(&messages), batch);

        // Only values appended under one timestamp keep their order of arrival.
        if !messages.iter().any(|message| matches!(message, Message::Append { .. })) {
            let mut reversed = before;
            messages.reverse();
            reversed.apply(&encode(&messages)).expect("the same messages");
            assert_eq!(state, reversed, "the order within a batch mattered");
        }
    }
}

fn encode(messages: &[Message<'_>]) -> Vec<u8> {
    let mut batch = Vec::new();
    messages.iter().for_each(|message| message.encode(&mut batch));
    batch
}

fn check_components(data: &[u8]) {
    check_component::<Transform>(data);
    check_component::<PlayerIdentityData>(data);
    check_component::<AvatarBase>(data);
    check_component::<AvatarEquippedData>(data);
    check_component::<AvatarEmoteCommand>(data);
    check_component::<RealmInfo>(data);
}

/// Bytes are compared, since a component may hold NaN.
fn check_component<C: Component>(data: &[u8]) {
    if let Ok(component) = C::decode(data) {
        let written = component.encode();
        assert_eq!(C::decode(&written).expect("it reads back").encode(), written);
    }
}
