//! The quantizers against the reference server's output, and their properties.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_quant::{Linear, Parcel, ParcelGrid, PowerLaw, signed_degrees, wrap_degrees};
use serde_json::Value;

const VELOCITY: PowerLaw = PowerLaw::new(50.0, 2.0, 8).expect("valid");
const GRID: ParcelGrid = ParcelGrid::GENESIS_CITY;

fn linear(name: &str) -> Linear {
    let (min, max, bits) = match name {
        "position_xz" => (0.0, 16.0, 8),
        "position_y" => (0.0, 200.0, 13),
        "angle" => (0.0, 360.0, 7),
        "movement_blend" => (0.0, 3.0, 5),
        "slide_blend" => (0.0, 1.0, 4),
        "point_at_xz" => (-3000.0, 3000.0, 17),
        "point_at_y" => (0.0, 200.0, 7),
        other => panic!("no grid named {other}"),
    };
    Linear::new(min, max, bits).expect("valid")
}

fn lines(text: &str, count: usize) -> Vec<Value> {
    let lines: Vec<Value> = text.lines().map(|line| line.parse().expect("JSON")).collect();
    assert_eq!(lines.len(), count);
    lines
}

fn float(hex: &Value) -> f32 {
    f32::from_bits(u32::from_str_radix(hex.as_str().expect("text"), 16).expect("hex"))
}

#[test]
fn encoding_matches_the_reference_server() {
    for line in lines(include_str!("vectors/quantize-encode.jsonl"), 3250) {
        let code = match line["grid"].as_str().unwrap() {
            "velocity" => VELOCITY.encode(float(&line["f32"])),
            name => linear(name).encode(float(&line["f32"])),
        };
        assert_eq!(line["code"], code, "{line}");
    }
}

#[test]
fn decoding_matches_the_reference_server_bit_for_bit() {
    for line in lines(include_str!("vectors/quantize-decode.jsonl"), 1616) {
        let code = line["code"].as_u64().unwrap() as u32;
        let value = match line["grid"].as_str().unwrap() {
            "velocity" => VELOCITY.decode(code),
            name => linear(name).decode(code),
        };
        assert_eq!(value.to_bits(), float(&line["f32"]).to_bits(), "{line}");
    }
}

#[test]
fn parcels_match_the_reference_server() {
    let (xz, height) = (linear("position_xz"), linear("position_y"));
    for line in lines(include_str!("vectors/parcels.jsonl"), 193) {
        let number = |key: &str| line[key].as_i64().unwrap() as i32;
        let index = number("index");
        if line["kind"] == "parcel" {
            let parcel = Parcel::new(number("x"), number("z"));
            assert_eq!(GRID.index(parcel), (line["in_grid"] == true).then_some(index), "{line}");
            assert_eq!(line["index_accepted"], GRID.parcel(index).is_some(), "{line}");
            continue;
        }
        let [x, y, z] = [0, 1, 2].map(|axis| float(&line["f32"][axis]));
        let (parcel, [local_x, local_z]) = Parcel::split(x, z).unwrap();
        let codes = [xz.encode(local_x), height.encode(y), xz.encode(local_z)];
        assert_eq!(GRID.index(parcel), Some(index), "{line}");
        assert_eq!(line["codes"], Value::from(codes.to_vec()), "{line}");

        let [west, south] = GRID.parcel(index).unwrap().origin();
        let back =
            [west + xz.decode(codes[0]), height.decode(codes[1]), south + xz.decode(codes[2])];
        let expected = [0, 1, 2].map(|axis| float(&line["decoded_f32"][axis]).to_bits());
        assert_eq!(back.map(f32::to_bits), expected, "{line}");
    }
}

#[test]
fn impossible_shapes_are_refused() {
    for (min, max, bits) in [(1.0, 1.0, 8), (0.0, f32::NAN, 8), (0.0, 1.0, 0), (0.0, 1.0, 25)] {
        assert_eq!(Linear::new(min, max, bits), None);
    }
    for (max, pow, bits) in [(0.0, 2.0, 8), (1.0, -1.0, 8), (f32::INFINITY, 2.0, 8), (1.0, 2.0, 1)]
    {
        assert_eq!(PowerLaw::new(max, pow, bits), None);
    }
    assert_eq!(ParcelGrid::new(Parcel::new(1, 0), Parcel::new(0, 0)), None);
    let everything = (Parcel::new(i32::MIN, i32::MIN), Parcel::new(i32::MAX, i32::MAX));
    assert_eq!(ParcelGrid::new(everything.0, everything.1), None);
    assert_eq!(Parcel::containing(f32::NAN, 0.0), None);
}

fn linear_and_two_values() -> impl Strategy<Value = (Linear, f32, f32)> {
    (-3000f32..3000.0, 1f32..6000.0, 1u32..=17, 0f32..=1.0, 0f32..=1.0).prop_map(
        |(min, span, bits, a, b)| {
            let quantizer = Linear::new(min, min + span, bits).expect("valid");
            (quantizer, min + span * a.min(b), min + span * a.max(b))
        },
    )
}

fn power_law() -> impl Strategy<Value = PowerLaw> {
    (prop_oneof![Just(2f32), 0.5f32..4.0], 2u32..=12)
        .prop_map(|(pow, bits)| PowerLaw::new(50.0, pow, bits).expect("valid"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn linear_is_monotonic_and_within_half_a_step((quantizer, low, high) in linear_and_two_values()) {
        prop_assert!(quantizer.encode(low) <= quantizer.encode(high));
        // The slack is a few f32 roundings at the largest magnitude, 9000.
        let error = (quantizer.decode(quantizer.encode(low)) - low).abs();
        prop_assert!(error <= quantizer.step() / 2.0 + 0.003, "{error}");
    }

    #[test]
    fn power_law_is_monotonic_and_keeps_sign_and_zero(
        quantizer in power_law(), a in -50f32..=50.0, b in -50f32..=50.0,
    ) {
        let through = |value| quantizer.decode(quantizer.encode(value));
        prop_assert!(through(a.min(b)) <= through(a.max(b)));
        prop_assert!(through(a) * a >= 0.0);
        prop_assert_eq!(through(-a), -through(a));
        prop_assert!((through(a) - a).abs() <= quantizer.step());
        prop_assert_eq!((quantizer.encode(0.0), quantizer.encode(-0.0)), (0, 0));
        prop_assert_eq!(quantizer.decode(0).to_bits(), 0);
    }

    #[test]
    fn velocity_is_within_half_the_widest_step(speed in -50f32..=50.0) {
        let error = (VELOCITY.decode(VELOCITY.encode(speed)) - speed).abs();
        prop_assert!(error <= VELOCITY.step() / 2.0 + 0.001, "{error}");
    }

    #[test]
    fn any_float_gives_a_valid_code_and_any_code_a_value_in_range(bits: u32) {
        let (height, value) = (linear("position_y"), f32::from_bits(bits));
        prop_assert!(height.encode(value) <= height.max_code());
        prop_assert!(VELOCITY.encode(value) <= VELOCITY.max_code());
        prop_assert!((0.0..=200.0).contains(&height.decode(bits)));
        prop_assert!(VELOCITY.decode(bits).abs() <= 50.0);
        prop_assert!((0.0..360.0).contains(&wrap_degrees(value)));
    }

    #[test]
    fn wrapping_keeps_the_heading(eighths in 0u16..2880, turns in -50i16..50) {
        let heading = f32::from(eighths) / 8.0;
        let wound = heading + f32::from(turns) * 360.0;
        prop_assert_eq!(wrap_degrees(wound), heading);
        prop_assert_eq!(signed_degrees(wound), if heading > 180.0 { heading - 360.0 } else { heading });
    }

    #[test]
    fn the_largest_grids_divide_exactly(bits in 0..31u32, width in 1..=i32::MAX, back in 1..=i32::MAX) {
        let width = i32::max(width >> bits, 1);
        let height = i32::MAX / width;
        let grid = ParcelGrid::new(Parcel::new(0, 0), Parcel::new(width - 1, height - 1)).unwrap();
        for index in [width * height - 1, width * (height - 1), back % (width * height)] {
            prop_assert_eq!(grid.parcel(index), Some(Parcel::new(index % width, index / width)));
        }
    }

    #[test]
    fn any_grid_numbers_exactly_its_own_parcels(
        corner in (-200..200, -200..200), size in (0..40, 0..40), offset in (-5..45, -5..45),
    ) {
        let at = |(x, z): (i32, i32)| Parcel::new(corner.0 + x, corner.1 + z);
        let grid = ParcelGrid::new(at((0, 0)), at(size)).unwrap();
        let inside = (0..=size.0).contains(&offset.0) && (0..=size.1).contains(&offset.1);
        let back = grid.index(at(offset)).map(|index| grid.parcel(index));
        prop_assert_eq!(back, inside.then_some(Some(at(offset))));
    }
}
