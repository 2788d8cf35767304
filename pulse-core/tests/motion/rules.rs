//! One rule at a time, on samples written out.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::AvatarState;
use pulse_core::motion::{Locomotion, Pose, Sample, ServerClock, Stamp, Track};

use crate::at;

/// One avatar on the x axis, whose samples arrive the moment they are made.
#[derive(Default)]
struct Observer {
    clock: ServerClock,
    track: Track,
}

fn moving(x: f32, speed: f32) -> AvatarState {
    let mut state = AvatarState::at([x, 0.0, 0.0]);
    state.velocity[0] = speed;
    state.movement_blend = speed.min(1.0);
    state
}

impl Observer {
    /// Has seen a second of motion that ends at x = `speed`.
    fn after_a_second_at(speed: f32) -> Self {
        let mut observer = Self::default();
        for tick in (0..=1000).step_by(100) {
            observer.delta(tick, moving(speed * tick as f32 / 1000.0, speed), |_| ());
        }
        observer
    }

    fn delta(&mut self, tick: u32, state: AvatarState, mark: fn(&mut Sample)) {
        let mut sample = Sample::new(state, self.clock.stamp_delta(at(tick), tick));
        mark(&mut sample);
        self.track.push(at(tick), &sample);
    }

    fn full_state(&mut self, now: u32, tick: u32, state: AvatarState) {
        self.track.push(at(now), &Sample::new(state, self.clock.stamp_state(at(now), tick)));
    }

    fn pose(&self, now: u32) -> Pose {
        self.track.pose(at(now)).expect("a sample was pushed")
    }

    fn x(&self, now: u32) -> f32 {
        self.pose(now).state.position[0]
    }
}

#[track_caller]
fn assert_near(value: f32, expected: f32) {
    assert!((value - expected).abs() < 0.02, "{value} is not {expected}");
}

#[test]
fn a_peer_without_a_position_has_no_pose() {
    let mut observer = Observer::default();
    observer.delta(0, moving(f32::NAN, 0.0), |_| ());
    assert_eq!((observer.track.pose(at(0)), observer.track.delay()), (None, None));
}

#[test]
fn a_join_with_an_old_tick_stands_where_it_is_and_leaves_the_clock_alone() {
    let mut observer = Observer::default();
    observer.clock.stamp_delta(at(600_000), 600_000);
    observer.full_state(600_000, 5, moving(40.0, 8.0));
    for now in (600_000..601_000).step_by(10) {
        assert_eq!((observer.x(now), observer.pose(now).locomotion), (40.0, Locomotion::Idle));
    }
    observer.delta(601_000, moving(40.8, 8.0), |_| ());
    assert_near(observer.x(601_150), 40.8);
}

#[test]
fn no_drawn_position_lies_between_the_ends_of_a_teleport() {
    let flagged: fn(&mut Sample) = |sample| sample.snap = true;
    for (target, mark) in [(4.0, flagged), (500.0, flagged), (30.0, |_| ())] {
        let mut observer = Observer::after_a_second_at(1.5);
        observer.delta(1100, moving(target, 0.0), mark);
        assert!((1100..2000).all(|now| observer.x(now) == target));
    }
}

#[test]
fn a_delta_that_overtakes_its_teleport_is_held() {
    let mut observer = Observer::after_a_second_at(0.0);
    observer.delta(1100, moving(5.0, 0.0), |sample| sample.inexact = true);
    assert!((1100..1400).all(|now| observer.x(now) == 0.0));
    observer.delta(1400, moving(5.0, 0.0), |sample| sample.snap = true);
    assert_eq!(observer.x(1400), 5.0);
}

#[test]
fn a_hold_that_nothing_repairs_ends_in_a_snap() {
    let mut observer = Observer::after_a_second_at(0.0);
    for tick in (1100..=2100).step_by(100) {
        assert_eq!(observer.x(tick), 0.0);
        observer.delta(tick, moving(16.0, 0.0), |sample| sample.inexact = true);
    }
    assert_eq!(observer.x(2100), 16.0);
}

#[test]
fn a_change_of_source_snaps() {
    let mut observer = Observer::after_a_second_at(1.5);
    observer.track.push(at(1010), &Sample::new(moving(3.0, 0.0), Stamp::sender(Duration::ZERO)));
    assert_eq!(observer.x(1010), 3.0);
}

#[test]
fn silence_is_extrapolated_for_250_ms_and_then_undone() {
    let observer = Observer::after_a_second_at(8.0);
    assert_near((1000..3000).map(|now| observer.x(now)).fold(0.0, f32::max), 10.0);
    assert_eq!(observer.pose(1390).locomotion, Locomotion::Jog);
    assert_eq!(observer.pose(1410).locomotion, Locomotion::Idle);
    assert_eq!(observer.pose(1710).state, moving(8.0, 0.0));
}

#[test]
fn the_air_pose_outlasts_silence() {
    let mut observer = Observer::after_a_second_at(1.5);
    let mut state = moving(1.65, 1.5);
    (state.grounded, state.falling) = (false, true);
    observer.delta(1100, state, |_| ());
    let Pose { state, locomotion, .. } = observer.pose(9000);
    assert_eq!((state.grounded, state.falling, locomotion), (false, true, Locomotion::Idle));
}

#[test]
fn a_repair_with_the_newest_tick_corrects_without_a_jump() {
    for now in [1010, 1100, 1300, 2000] {
        let mut observer = Observer::after_a_second_at(1.5);
        let before = observer.x(now);
        observer.full_state(now, 1000, moving(1.0, 0.0));
        assert_near(observer.x(now), before);
        assert_eq!(observer.pose(now + 200).state, moving(1.0, 0.0));
    }
}

#[test]
fn an_overtaken_sample_is_ignored() {
    let mut observer = Observer::after_a_second_at(1.5);
    let expected = observer.pose(1100);
    let stamp = observer.clock.stamp_delta(at(1010), 950);
    observer.track.push(at(1010), &Sample::new(moving(0.0, 0.0), stamp));
    assert_eq!(observer.pose(1100), expected);
}

#[test]
fn the_first_step_after_a_pause_takes_one_interval() {
    let mut observer = Observer::after_a_second_at(0.0);
    observer.delta(60_000, moving(0.15, 1.5), |_| ());
    assert_eq!(observer.x(60_045), 0.0);
    assert_near(observer.pose(60_100).state.velocity[0], 1.5);
    assert_eq!(observer.pose(60_100).locomotion, Locomotion::Walk);
}

#[test]
fn angles_turn_by_the_shortest_arc() {
    let mut observer = Observer::default();
    for (tick, yaw, head) in [(0, 350.0, 170.0), (100, 30.0, -150.0)] {
        let mut state = moving(0.0, 0.0);
        (state.yaw, state.head_yaw) = (yaw, Some(head));
        observer.delta(tick, state, |_| ());
    }
    let halfway = observer.pose(200).state;
    assert_near(halfway.yaw, 10.0);
    assert_near(halfway.head_yaw.unwrap(), -170.0);
}

#[test]
fn a_speed_that_hovers_at_a_threshold_keeps_its_gait() {
    let mut observer = Observer::after_a_second_at(4.5);
    let mut x = 4.5;
    for step in 11..40 {
        let speed = if step / 3 % 2 == 0 { 3.7 } else { 4.2 };
        x += speed / 10.0;
        observer.delta(step * 100, moving(x, speed), |_| ());
        assert_eq!(observer.pose(step * 100).locomotion, Locomotion::Jog);
    }
}

#[test]
fn the_delay_follows_the_interval_within_its_bounds() {
    for (interval, delay) in [(20, 100), (100, 150), (200, 300), (400, 350)] {
        let mut observer = Observer::default();
        for tick in (0..20_000).step_by(interval) {
            observer.delta(tick, moving(tick as f32 / 1000.0, 1.0), |_| ());
        }
        assert_eq!(observer.track.delay(), Some(Duration::from_millis(delay)));
    }
}

#[test]
fn motion_resumes_after_ten_minutes_asleep_on_either_clock() {
    for (local_jump, server_jump) in [(600_000, 600_000), (0, 600_000), (600_000, 0)] {
        let mut observer = Observer::after_a_second_at(1.5);
        for step in 0..=10 {
            let (now, tick) = (at(1100 + local_jump + step * 100), 1100 + server_jump + step * 100);
            let stamp = observer.clock.stamp_delta(now, tick);
            observer.track.push(now, &Sample::new(moving(90.0 + 0.15 * step as f32, 1.5), stamp));
            assert!(observer.track.pose(now).unwrap().state.position[0] >= 90.0);
        }
        assert_near(observer.x(2250 + local_jump), 91.5);
    }
}

#[test]
fn a_backlog_after_a_stall_adds_no_lasting_delay() {
    let mut observer = Observer::after_a_second_at(1.5);
    for tick in (1100..=4000).step_by(100) {
        let now = at(tick.max(3000));
        let stamp = observer.clock.stamp_delta(now, tick);
        observer.track.push(now, &Sample::new(moving(1.5 * tick as f32 / 1000.0, 1.5), stamp));
    }
    assert!((1.5 * 3.65..1.5 * 3.9).contains(&observer.x(4000)), "{}", observer.x(4000));
}

#[test]
fn room_samples_are_smooth_with_or_without_time_and_velocity() {
    for is_legacy in [false, true] {
        let mut track = Track::default();
        for step in 0..60u32 {
            let now = step * 100 + step * 7 % 20;
            let sample = if is_legacy {
                Sample::new(moving(0.15 * step as f32, 0.0), Stamp::UNTIMED)
            } else {
                let reading = Duration::from_millis(77_000 + u64::from(step) * 100);
                Sample::new(moving(0.15 * step as f32, 1.5), Stamp::sender(reading))
            };
            track.push(at(now), &sample);
            for frame in (now..now + 80).filter(|_| step > 10) {
                let pose = track.pose(at(frame)).unwrap();
                assert!((pose.state.velocity[0] - 1.5).abs() < 0.25, "{pose:?}");
                assert_eq!(pose.locomotion, Locomotion::Walk);
            }
        }
    }
}

#[test]
fn pushing_and_sampling_allocate_nothing() {
    let counted = allocation_counter::measure(|| {
        std::hint::black_box(Observer::after_a_second_at(8.0).pose(1050));
    });
    assert_eq!(counted.count_total, 0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_samples_give_finite_poses_that_come_to_rest(
        timeline in 0..3,
        steps in prop::collection::vec(
            (
                prop_oneof![Just(0u32), 0..300u32],
                prop_oneof![9 => -50..400i32, 1 => any::<i32>()],
                prop::array::uniform4(prop_oneof![6 => -2.0..2.0f32, 1 => prop::num::f32::ANY]),
                0..16u8,
            ),
            1..60,
        ),
    ) {
        let (mut observer, mut now, mut tick) = (Observer::default(), 0, 0u32);
        observer.delta(0, moving(0.0, 0.0), |_| ());
        for (wait, gap, [x, speed, yaw, precision], marks) in steps {
            (now, tick) = (now + wait, tick.wrapping_add_signed(gap));
            let stamp = match timeline {
                0 if marks < 4 => observer.clock.stamp_state(at(now), tick),
                0 => observer.clock.stamp_delta(at(now), tick),
                1 => Stamp::sender(Duration::from_millis(tick.into())),
                _ => Stamp::UNTIMED,
            };
            let mut sample = Sample::new(moving(x, speed), stamp);
            (sample.state.yaw, sample.precision) = (yaw, [precision; 3]);
            (sample.snap, sample.inexact) = (marks == 15, marks % 4 == 1);
            observer.track.push(at(now), &sample);
            for later in [0, 30, 200, 500] {
                let state = observer.pose(now + later).state;
                prop_assert!(state.position.iter().chain(&state.velocity).all(|n| n.is_finite()));
                prop_assert!((0.0..360.0).contains(&state.yaw));
            }
            let rest = observer.pose(now + 2000);
            prop_assert_eq!((rest.state.velocity, rest.locomotion), ([0.0; 3], Locomotion::Idle));
        }
    }
}
