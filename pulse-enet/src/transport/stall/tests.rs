//! The detector between the core's real `Outbound` and a modelled network, on a virtual clock.

use std::ops::Range;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use pulse_core::outbound::Outbound;
use pulse_core::{AvatarState, ParcelGrid};

use super::*;

/// Times are in milliseconds.
#[derive(Clone, Debug)]
struct Scenario {
    length: u64,
    frame: u64,
    round_trip: u64,
    loss_percent: u32,
    /// The uplink holds datagrams during these, and releases them at their ends.
    holds: Vec<Range<u64>>,
    /// The avatar jumps and teleports on every frame of this span, and else walks.
    frenzy: Range<u64>,
}

const WALK: Scenario = Scenario {
    length: 0,
    frame: 16,
    round_trip: 0,
    loss_percent: 0,
    holds: Vec::new(),
    frenzy: 0..0,
};

#[derive(Debug, Default)]
struct Outcome {
    changes: Vec<(u64, bool)>,
    /// The most tokens that were ever missing from a bucket of a server, which holds 16.
    deepest_burst: u64,
    pings: u64,
}

fn at(ms: u64) -> Instant {
    Instant::from_start(Duration::from_millis(ms))
}

fn run(scenario: &Scenario) -> Outcome {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut survives = || rng.next_u32() % 100 >= scenario.loss_percent;
    let mut outbound = Outbound::new(ParcelGrid::GENESIS_CITY);
    outbound.set_realm(Some("main".parse().unwrap()));
    outbound.handle_established();
    let (mut detector, mut outcome) = (StallDetector::default(), Outcome::default());
    let (mut acknowledgements, mut full_at) = (VecDeque::new(), [0; 2]);
    for (frame, ms) in (0..scenario.length).step_by(scenario.frame as usize).enumerate() {
        let now = at(ms);
        while let Some(&(_, sent)) = acknowledgements.front().filter(|&&(due, _)| due <= ms) {
            detector.handle_confirmation(at(sent + 1));
            acknowledgements.pop_front();
        }
        if let Some(is_stalled) =
            detector.poll_change(now, Duration::from_millis(scenario.round_trip))
        {
            outbound.handle_stall(is_stalled);
            outcome.changes.push((ms, is_stalled));
        }
        let mut pings = u64::from(detector.poll_ping(now));

        let mut state = AvatarState::at([(frame % 100) as f32, 0.0, 0.0]);
        if scenario.frenzy.contains(&ms) {
            state.jump_count = frame as i32;
            outbound.teleport(now, &state).unwrap();
        }
        outbound.set_state(now, &state).unwrap();
        let hold = scenario.holds.iter().find(|hold| hold.contains(&ms));
        let (arrival, mut has_reliable) = (hold.map_or(ms, |hold| hold.end), false);
        while let Some((delivery, _)) = outbound.poll_transmit(now) {
            pings += u64::from(detector.handle_send(now, delivery));
            has_reliable |= delivery == Delivery::Reliable;
            let full_at = &mut full_at[usize::from(delivery == Delivery::Reliable)];
            *full_at = arrival.max(*full_at) + 50;
            outcome.deepest_burst = outcome.deepest_burst.max((*full_at - arrival).div_ceil(50));
        }
        outcome.pings += pings;
        if (pings > 0 || has_reliable) && survives() && survives() {
            acknowledgements.push_back((arrival + scenario.round_trip, ms));
        }
    }
    outcome
}

#[test]
fn no_hold_releases_more_than_a_server_takes() {
    for length in [500, 700, 800, 1000, 1300, 1700, 9000] {
        for (frame, round_trip) in [(7, 0), (16, 100), (16, 400), (50, 900), (200, 50)] {
            // The frenzy is absent, or starts before, with or within the first hold.
            for frenzy_start in [u64::MAX, 0, 3000, 3500] {
                for pause in [20, 300, 2000] {
                    let second = 3000 + length + pause;
                    let holds = vec![3000..3000 + length, second..second + length];
                    let (frenzy, length) =
                        (frenzy_start..second + length + 1000, second + length + 5000);
                    let scenario = Scenario { length, frame, round_trip, holds, frenzy, ..WALK };
                    let outcome = run(&scenario);
                    assert!(outcome.deepest_burst <= 16, "{scenario:?} {outcome:?}");
                    assert!(outcome.changes.len().is_multiple_of(2), "{scenario:?} {outcome:?}");
                }
            }
        }
    }
}

#[test]
fn a_stall_is_reported_within_0_7_s_of_the_first_held_message_and_ends_with_the_hold() {
    for start in (3000..3400).step_by(100) {
        let holds = Vec::from_iter(Some(start..5000));
        let changes = run(&Scenario { length: 6000, frame: 10, holds, ..WALK }).changes;
        assert!(
            matches!(changes[..], [(ms, true), (5000, false)] if ms <= start + 700),
            "{changes:?}"
        );
    }
}

#[test]
fn an_hour_of_loss_and_delay_is_no_stall() {
    for round_trip in [100, 250, 400] {
        let scenario = Scenario { length: 3_600_000, round_trip, loss_percent: 5, ..WALK };
        assert_eq!(run(&scenario).changes, [], "at a round trip of {round_trip} ms");
    }
}

#[test]
fn the_callers_long_frames_are_no_stall() {
    for frame in [300, 700, 2000, 60_000] {
        let scenario = Scenario { length: 600_000, frame, round_trip: 100, ..WALK };
        assert_eq!(run(&scenario).changes, [], "at frames of {frame} ms");
    }
}

#[test]
fn a_good_link_costs_one_ping_in_three_messages() {
    let pings = run(&Scenario { length: 30_000, round_trip: 40, ..WALK }).pings;
    assert!((90..=100).contains(&pings), "{pings}");
}
