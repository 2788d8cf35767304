//! One sender's room packets, in both compressed layouts, and the profiles inside them.
#![cfg_attr(fuzzing, no_main)]

use std::mem::discriminant;

use pulse_core::profile::Profile;
use pulse_core::rooms::rfc4::*;
use pulse_core::{Bytes, ParcelGrid};
use pulse_fuzz::packets::{self, SENDER};
use pulse_fuzz::{accepted, assert_finite, script};

pulse_fuzz::target!(every_packet, check);

fn every_packet() -> impl Iterator<Item = Vec<u8>> {
    let addressed = Recipients::only([SENDER]).append_to(Bytes::new()).expect("one recipient");
    let others = [addressed.to_vec(), packets::profile().into_bytes()];
    packets::all().into_iter().chain(others).map(|packet| script::write([(0, packet)]))
}

fn check(input: &[u8]) {
    let mut decoders = [CompressedLayout::JumpFlag, CompressedLayout::JumpCount]
        .map(|layout| Decoder::new(layout, ParcelGrid::GENESIS_CITY));
    for script::Step { bytes, .. } in script::steps(input) {
        for decoder in &mut decoders {
            if let Some(message) = accepted(decoder.decode(bytes)).flatten() {
                check_message(&message);
            }
        }
        if let Some(recipients) = accepted(Recipients::of_packet(bytes))
            && let Ok(packet) = recipients.append_to(Bytes::new())
        {
            assert_eq!(Recipients::of_packet(&packet), Ok(recipients));
        }
        if let Ok(text) = str::from_utf8(bytes) {
            check_profile(text);
        }
    }
}

/// Whatever is read can be written, and reads back.
fn check_message(message: &Message) {
    let packet = message.encode().expect("what was read can be written");
    let again = Decoder::default().decode(&packet).expect("it reads back").expect("it counts");
    match message {
        Message::Movement(Movement { state, .. }) | Message::Position(Position { state, .. }) => {
            // Angles and clocks pass through floats, so these come back only nearly the same.
            assert_eq!(discriminant(&again), discriminant(message));
            assert_finite(state);
        }
        _ => assert_eq!(&again, message),
    }
}

fn check_profile(text: &str) {
    accepted(Profile::list_from_json(text)).into_iter().flatten().for_each(|it| _ = accepted(it));
    if let Some(response) = accepted(ProfileResponse::new(text, "")) {
        check_message(&Message::ProfileResponse(response));
    }
    if let Some(profile) = accepted(Profile::from_json(text)) {
        assert_eq!(Profile::from_json(&profile.to_json(SENDER)), Ok(profile));
    }
}
