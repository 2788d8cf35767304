//! Lockstep's layouts, bundles and recordings.
#![cfg_attr(fuzzing, no_main)]

use lockstep::StateHasher;
use lockstep::bundle::Bundle;
use lockstep::layout::Layout;
use lockstep::projection::DepthRange;
use lockstep::recording::Replay;
use pulse_fuzz::{accepted, assert_plain, seeds};

pulse_fuzz::target!(samples, check);

const RECORDING_HEADER_BYTES: usize = 16;

fn samples() -> [Vec<u8>; 4] {
    ["layout-v1.toml", "layout-v2.toml", "bundle-v1.bin", "recording-v1.rec"]
        .map(|name| seeds::file(&format!("lockstep/tests/samples/{name}")))
}

fn check(input: &[u8]) {
    check_bundle(input);
    check_recording(input);
    check_recording(&with_checksums(input));
    match str::from_utf8(input).map(str::parse) {
        Ok(Ok(layout)) => check_layout(&layout),
        Ok(Err(error)) => assert_plain(error),
        Err(_) => {}
    }
}

fn check_layout(layout: &Layout) {
    let again: Layout = layout.to_string().parse().expect("it reads back");
    assert_eq!(again.hash(), layout.hash());
    let now = pulse_core::Instant::START;
    pulse_core::lockstep::Leader::new(now, layout.leader_config(), 1).expect("a leader takes it");
    for node in layout.nodes() {
        assert_eq!(layout.wall(node.wall_name()), Some(node.wall()));
        if let Ok(projection) = node.wall().project(layout.head(), 0.1, 100.0) {
            let matrices = [projection.view(), projection.matrix(DepthRange::ZeroToOne)];
            assert!(matrices.as_flattened().as_flattened().iter().all(|n| n.is_finite()));
        }
    }
}

/// Bytes are compared, since a bundle may hold NaN.
fn check_bundle(payload: &[u8]) {
    let rewritten = |payload: &[u8]| {
        let (mut bundle, mut out) = (Bundle::default(), Vec::new());
        accepted(bundle.decode(payload))?;
        bundle.encode(&mut out);
        Some(out)
    };
    if let Some(written) = rewritten(payload) {
        assert_eq!(rewritten(&written), Some(written));
    }
}

/// A mutation never keeps a record's checksum right, and so would never reach its fields.
fn with_checksums(input: &[u8]) -> Vec<u8> {
    let mut file = input.to_vec();
    let mut rest = file.get_mut(RECORDING_HEADER_BYTES..).unwrap_or_default();
    while let Some((length, after)) = rest.split_first_chunk_mut()
        && let Some((body, after)) =
            after.split_at_mut_checked(u32::from_le_bytes(*length) as usize)
        && let Some((checksum, after)) = after.split_first_chunk_mut()
    {
        *checksum = StateHasher::new().bytes(body).finish().to_le_bytes();
        rest = after;
    }
    file
}

/// Frames count up, and a file that is cut off plays the first of the same frames.
fn check_recording(file: &[u8]) {
    assert!(frames(file).starts_with(&frames(&file[..file.len() * 3 / 4])));
}

fn frames(file: &[u8]) -> Vec<Vec<u8>> {
    let Some(mut replay) = accepted(Replay::new(file)) else { return Vec::new() };
    let (first, mut payloads) = (replay.start().frame, Vec::new());
    while let Some(frame) = accepted(replay.next_frame()).flatten() {
        assert_eq!(frame.number, first.wrapping_add(payloads.len() as u64));
        payloads.push(frame.payload.to_vec());
    }
    payloads
}
