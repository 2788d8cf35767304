//! The rfc4 codec alone.

use std::time::Duration;

use prost::Message as _;
use pulse_core::rooms::rfc4::{
    Chat, CompressedLayout, Decoder, Message, Movement, PacketError, Position, Recipients,
    SceneMessage, SceneMessageKind,
};
use pulse_core::{AvatarState, Bytes, Emote, Glide, ParcelGrid, UnixTime};
use pulse_proto::rfc4::{self as wire, packet::Message as Wire};

use crate::harness::*;

pub(crate) fn packet(message: Wire) -> Bytes {
    wire::Packet { message: Some(message), protocol_version: 100 }.encode_to_vec().into()
}

pub(crate) fn compressed_at(seconds: i32) -> Bytes {
    let bits = wire::MovementCompressed { temporal_data: seconds * 50, ..Default::default() };
    packet(Wire::MovementCompressed(bits))
}

fn on_the_wire(message: &Message) -> Wire {
    let packet = wire::Packet::decode(message.encode().unwrap()).unwrap();
    assert_eq!(packet.protocol_version, 100);
    packet.message.unwrap()
}

fn movement(state: AvatarState) -> Message {
    Message::Movement(Movement::new(Duration::from_millis(1500), state))
}

#[track_caller]
fn assert_near<const N: usize>(got: [f32; N], expected: [f32; N]) {
    assert!(
        got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.01),
        "{got:?} is not {expected:?}"
    );
}

#[test]
fn each_part_of_a_movement_has_its_own_field() {
    let mut state = AvatarState::at([1.0, 2.0, 3.0]);
    (state.velocity, state.point_at) = ([4.0, 5.0, 6.0], Some([7.0, 8.0, 9.0]));
    (state.yaw, state.head_yaw, state.head_pitch) = (10.0, Some(11.0), None);
    (state.movement_blend, state.slide_blend) = (2.5, 0.5);
    (state.glide, state.jump_count, state.long_fall, state.stunned) =
        (Glide::Gliding, 2, true, true);
    let mut sent = Movement::new(Duration::from_millis(1500), state);
    sent.is_instant = true;
    let expected = wire::Movement {
        timestamp: 1.5,
        position_x: 1.0,
        position_y: 2.0,
        position_z: 3.0,
        velocity_x: 4.0,
        velocity_y: 5.0,
        velocity_z: 6.0,
        point_at_x: 7.0,
        point_at_y: 8.0,
        point_at_z: 9.0,
        is_pointing_at: true,
        rotation_y: 10.0,
        head_yaw: 11.0,
        head_ik_yaw_enabled: true,
        movement_blend_value: 2.5,
        slide_blend_value: 0.5,
        glide_state: 2,
        jump_count: 2,
        is_grounded: true,
        is_long_fall: true,
        is_stunned: true,
        is_instant: true,
        ..Default::default()
    };
    assert_eq!(on_the_wire(&Message::Movement(sent)), Wire::Movement(expected));
    assert_eq!(decode(&packet(Wire::Movement(expected))), Message::Movement(sent));
}

#[test]
fn fault_18_negative_angles_are_wrapped_not_clamped() {
    let mut state = AvatarState::default();
    (state.yaw, state.head_pitch) = (-90.0, Some(-10.0));
    let Wire::Movement(sent) = on_the_wire(&movement(state)) else { panic!("not movement") };
    assert_eq!((sent.rotation_y, sent.head_pitch), (270.0, 350.0));
    state.yaw = 270.0;
    assert_eq!(
        decode(&packet(Wire::Movement(wire::Movement { rotation_y: -90.0, ..sent }))),
        movement(state)
    );
}

#[test]
fn non_finite_numbers_are_refused_both_ways() {
    let mut state = AvatarState::default();
    state.velocity[1] = f32::INFINITY;
    assert_eq!(movement(state).encode(), Err(PacketError::BadNumber("velocity")));
    let fine = wire::Movement::default();
    for (bad, what) in [
        (wire::Movement { timestamp: f32::NAN, ..fine }, "timestamp"),
        (wire::Movement { position_z: f32::NEG_INFINITY, ..fine }, "position"),
        (wire::Movement { rotation_y: f32::NAN, ..fine }, "yaw"),
        (wire::Movement { slide_blend_value: f32::NAN, ..fine }, "animation blend"),
        (wire::Movement { head_yaw: f32::NAN, head_ik_yaw_enabled: true, ..fine }, "head angle"),
        (wire::Movement { point_at_y: f32::NAN, is_pointing_at: true, ..fine }, "point-at target"),
    ] {
        let outcome = Decoder::default().decode(&packet(Wire::Movement(bad)));
        assert_eq!(outcome, Err(PacketError::BadNumber(what)));
    }
}

fn expand(
    layout: CompressedLayout,
    [temporal, place, head, point]: [u64; 4],
) -> Result<Movement, PacketError> {
    let bits = wire::MovementCompressed {
        temporal_data: temporal as i32,
        movement_data: place as i64,
        head_sync_data: head as i32,
        point_at_data: point as i32,
    };
    let mut decoder = Decoder::new(layout, ParcelGrid::GENESIS_CITY);
    match decoder.decode(&packet(Wire::MovementCompressed(bits)))? {
        Some(Message::Movement(movement)) => Ok(movement),
        other => panic!("{other:?}"),
    }
}

/// Parcel 10,20, whose corner is at 160, 320.
const PARCEL: u64 = 54_858;

#[test]
fn fault_24_each_velocity_tier_has_its_own_layout() {
    let fine = PARCEL | 1023 << 17 | 341 << 27 | 8191 << 37 | 0b1111 << 50 | 0b1110 << 58;
    let coarse = PARCEL | 255 << 17 | 85 << 25 | 8191 << 33 | 0b111111 << 46 | 0b111110 << 58;
    for (tier, place, speed) in
        [(0, fine, 4.0), (1, fine, 4.0), (2, coarse, 12.0), (3, coarse, 50.0)]
    {
        let temporal = 32_767 | 2 << 15 | 1 << 19 | 1 << 20 | 1 << 22 | 21 << 24 | tier << 30;
        let Movement { timestamp, state, .. } =
            expand(CompressedLayout::JumpFlag, [temporal, place, 0, 0]).unwrap();
        assert_eq!(timestamp, Duration::from_millis(655_360));
        assert_near(state.position, [176.0, 200.0, 325.333]);
        assert_near(state.velocity, [-speed, 0.0, speed]);
        assert_near([state.yaw, state.movement_blend, state.slide_blend], [120.0, 2.0, 0.0]);
        let flags =
            [state.stunned, state.grounded, state.long_jump, state.falling, state.long_fall];
        assert_eq!((flags, state.jump_count), ([false, true, false, true, false], 1));
    }
}

#[test]
fn the_later_layout_counts_jumps_and_adds_head_and_pointing() {
    let temporal = 100 | 1 << 17 | 2 << 20 | 1 << 24 | 42 << 25 | 1 << 31;
    let place = PARCEL | 0b111110 << 46;
    let head = 7 | 42 << 6 | 1 << 12 | 1 << 13;
    let point = (511 << 1 | 1) | (51 << 1) << 20 | 1 << 30;
    let Movement { timestamp, state, .. } =
        expand(CompressedLayout::JumpCount, [temporal, place, head, point]).unwrap();
    assert_eq!((timestamp, state.jump_count, state.long_fall), (Duration::from_secs(2), 2, true));
    assert_near([state.yaw, state.slide_blend, state.velocity[0]], [240.0, 1.0, 50.0]);
    assert_near([state.head_pitch.unwrap(), state.head_yaw.unwrap()], [40.0, -120.0]);
    assert_near(state.point_at.unwrap(), [-840.0, 0.0, 329.96]);
}

#[test]
fn a_compressed_parcel_outside_the_grid_is_refused() {
    let outcome = expand(CompressedLayout::JumpFlag, [0, 0x1ffff, 0, 0]);
    assert_eq!(outcome, Err(PacketError::BadNumber("parcel index")));
}

#[test]
fn a_positions_quaternion_becomes_a_yaw() {
    let east = wire::Position { index: 7, rotation_y: 2.0, rotation_w: 2.0, ..Default::default() };
    let west = Message::Position(Position::new(7, [0.0; 3], -90.0));
    for (bytes, yaw) in [(packet(Wire::Position(east)), 90.0), (west.encode().unwrap(), 270.0)] {
        let Message::Position(position) = decode(&bytes) else { panic!("not a position") };
        assert_near([position.state.yaw, position.index as f32], [yaw, 7.0]);
    }
}

#[test]
fn a_stop_needs_no_urn_and_a_start_does() {
    let timestamp = Duration::ZERO;
    let start = Message::EmoteStarted { id: 4, timestamp, emote: Emote::new("wave").with_mask(1) };
    assert_eq!(decode(&start.encode().unwrap()), start);
    let stop = wire::PlayerEmote { is_stopping: Some(true), ..Default::default() };
    assert_eq!(
        decode(&packet(Wire::PlayerEmote(stop))),
        Message::EmoteStopped { id: 0, timestamp }
    );
    let nameless = Decoder::default().decode(&packet(Wire::PlayerEmote(Default::default())));
    assert_eq!(nameless, Err(PacketError::BadField("emote id")));
}

#[test]
fn chat_is_stamped_in_days_and_godots_emote_lines_are_not_chat() {
    let noon = Chat::new("hi", UnixTime::from_millis(43_200_000));
    let Wire::Chat(mut line) = on_the_wire(&Message::Chat(noon)) else { panic!("not chat") };
    assert_eq!(line.timestamp, 25_569.5);
    assert_eq!(
        Chat::new("", TODAY + Duration::from_millis(1)).sent().as_millis(),
        TODAY.as_millis() + 1
    );
    line.message = "\u{2410}wave 1".into();
    assert_eq!(Decoder::default().decode(&packet(Wire::Chat(line))), Ok(None));
}

#[test]
fn scene_data_starts_with_its_kind() {
    use SceneMessageKind::{Binary, Text, Topic, Unknown};
    for (kind, byte) in [(Text, 1), (Binary, 2), (Topic, 3), (Unknown(9), 9)] {
        let message = Message::Scene(SceneMessage::new("s", kind, "!"));
        let scene =
            Wire::Scene(wire::Scene { scene_id: "s".into(), data: vec![byte, b'!'].into() });
        assert_eq!((on_the_wire(&message), decode(&packet(scene.clone()))), (scene, message));
    }
    let empty = Decoder::default().decode(&packet(Wire::Scene(Default::default())));
    assert_eq!(empty, Err(PacketError::BadField("scene data")));
}

#[test]
fn a_recipient_list_is_invisible_to_a_client_that_does_not_know_it() {
    let plain = Message::ProfileVersion(1).encode().unwrap();
    let addressed = Recipients::only([BOB]).append_to(plain.clone()).unwrap();
    assert_eq!(addressed, [&plain[..], b"\xfa\x7f\x2a", BOB.to_string().as_bytes()].concat());
    assert_eq!(wire::Packet::decode(addressed.clone()), wire::Packet::decode(plain.clone()));
    assert_eq!(Recipients::of_packet(&addressed), Ok(Recipients::only([BOB])));
    assert_eq!(Recipients::of_packet(&plain), Ok(Recipients::EVERYONE));
    assert_eq!(Recipients::parse(["bob"]), Err(PacketError::BadField("recipient")));
}
