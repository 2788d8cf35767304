//! The generated accessors, and the fast path against prost.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use prost::encoding::encode_varint;
use pulse_proto::pulse::{
    FlatDelta, PlayerState, PlayerStateDeltaTier0, ServerMessage, StateField, server_message,
};

fn by_prost(bytes: &[u8]) -> Option<FlatDelta> {
    match ServerMessage::decode(bytes).ok()?.message? {
        server_message::Message::PlayerStateDelta(delta) => Some(FlatDelta::from(&delta)),
        _ => None,
    }
}

/// A field with a varint value, where `padding` extra bytes make the varint overlong.
fn put_field(body: &mut Vec<u8>, key: u64, value: u64, padding: usize) {
    encode_varint(key, body);
    encode_varint(value, body);
    for _ in 0..padding {
        *body.last_mut().expect("just written") |= 0x80;
        body.push(0);
    }
}

fn enveloped(body: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0x1a];
    encode_varint(body.len() as u64, &mut bytes);
    [&bytes, body].concat()
}

/// Deltas with fields in any order, repeated, unknown, of the wrong wire type or overlong.
fn odd_delta() -> impl Strategy<Value = Vec<u8>> {
    let wire_type = prop_oneof![20 => Just(0u64), 1 => 0u64..8];
    let value = prop_oneof![6 => 0u64..300, 2 => 0u64..1 << 35, 1 => any::<u64>()];
    let padding = prop_oneof![8 => Just(0usize), 1 => 1usize..10];
    let fields = prop::collection::vec((0u64..34, wire_type, value, padding), 0..7);
    (fields, prop::bool::weighted(0.7)).prop_map(|(mut fields, sorted)| {
        if sorted {
            fields.sort();
        }
        let mut body = Vec::new();
        for (number, wire_type, value, padding) in fields {
            put_field(&mut body, number << 3 | wire_type, value, padding);
        }
        enveloped(&body)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10_000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_fast_path_never_disagrees_with_prost(
        mut bytes in odd_delta(), damage in prop::option::weighted(0.3, any::<(usize, u8)>()),
    ) {
        if let Some((at, byte)) = damage {
            let at = at % bytes.len();
            bytes[at] = byte;
        }
        if let Some(fast) = FlatDelta::parse(&bytes) {
            prop_assert_eq!(Some(fast), by_prost(&bytes));
        }
    }

    #[test]
    fn what_encoders_write_takes_the_fast_path(
        header: [u32; 4], codes in prop::array::uniform18(prop::option::of(0u64..1 << 17)),
    ) {
        let mut body = Vec::new();
        let values = header.map(|value| Some(u64::from(value))).into_iter().chain(codes);
        for (number, value) in (1..).zip(values) {
            value.into_iter().for_each(|value| put_field(&mut body, number << 3, value, 0));
        }
        let bytes = ServerMessage::decode(enveloped(&body).as_slice()).unwrap().encode_to_vec();
        let fast = FlatDelta::parse(&bytes).expect("a canonical delta");
        prop_assert_eq!(Some(fast), by_prost(&bytes));
        prop_assert_eq!(fast.new_seq(), header[2]);
        prop_assert_eq!(fast.codes(), codes.map(|code| code.unwrap_or(0) as u32));
    }

    /// Both messages number the fields in one order, the state from 1 and the delta from 5.
    #[test]
    fn arrays_of_codes_convert_to_what_prost_reads(codes: [Option<u32>; 18]) {
        let body = |first: u64| {
            let mut body = Vec::new();
            for (number, code) in (first..).zip(codes) {
                code.into_iter().for_each(|code| put_field(&mut body, number << 3, code.into(), 0));
            }
            body
        };
        let state = PlayerState::decode(body(1).as_slice()).unwrap();
        let delta = PlayerStateDeltaTier0::decode(body(5).as_slice()).unwrap();
        prop_assert_eq!(PlayerState::from_codes(|index| codes[index]), state);
        prop_assert_eq!(PlayerState::from_codes(|index| state.to_codes()[index]), state);
        prop_assert_eq!(PlayerStateDeltaTier0::from_codes(|index| codes[index]), delta);
    }
}

#[test]
fn accessors_carry_each_fields_own_options() {
    assert_eq!(PlayerState::position_x_quantized(16.0), 255);
    assert_eq!(PlayerState::position_y_quantized(200.0), 8191);
    assert_eq!(PlayerState::point_at_z_quantized(-3000.0), 0);
    assert_eq!(PlayerState::velocity_x_quantized(-50.0), 255);
    assert_eq!(PlayerState::rotation_y_step(), 360.0 / 127.0);

    let delta = PlayerStateDeltaTier0 { velocity_y: Some(254), ..Default::default() };
    assert_eq!(delta.velocity_y_dequantized(), Some(50.0));
    assert_eq!(delta.velocity_x_dequantized(), None);
}

#[test]
fn range_checks_cover_plain_and_optional_fields() {
    let top = PlayerState { slide_blend: 15, head_yaw: Some(127), ..Default::default() };
    assert!(top.codes_in_range());
    assert!(!PlayerState { slide_blend: 16, ..top }.codes_in_range());
    assert!(!PlayerState { head_yaw: Some(128), ..top }.codes_in_range());
}

#[test]
fn the_fields_have_the_widths_of_the_protocol() {
    let widths = [32, 8, 13, 8, 8, 8, 8, 7, 5, 4, 7, 7, 32, 32, 32, 17, 7, 17];
    assert_eq!(StateField::ALL.map(|field| field.bits), widths);
    let signed = StateField::ALL.iter().filter(|field| field.is_signed).map(|field| field.name);
    assert_eq!(signed.collect::<Vec<_>>(), ["parcel_index", "glide_state", "jump_count"]);
}
