//! What an observer sees of quantized samples that cross a network.

use pulse_core::AvatarState;
use pulse_core::motion::{Locomotion, Pose};

use crate::distance;
use crate::relay::{FRAME, Relay, quantized};

const GAITS: [(f32, Locomotion); 3] =
    [(1.5, Locomotion::Walk), (8.0, Locomotion::Jog), (10.5, Locomotion::Run)];

/// Goes north-east at `speed` from the first second until `stop`.
fn line(speed: f32, stop: f32) -> impl Fn(f32) -> AvatarState {
    move |time| {
        let way = speed * (time.clamp(1.0, stop) - 1.0);
        let mut state = AvatarState::at([-5.0 + 0.8 * way, 1.0, 3.0 + 0.6 * way]);
        if (1.0..stop).contains(&time) {
            state.velocity = [0.8 * speed, 0.0, 0.6 * speed];
        }
        state
    }
}

fn from(poses: &[Pose], millis: u32) -> &[Pose] {
    &poses[(millis / FRAME) as usize..]
}

/// By what share the frame-to-frame speed misses `speed`: the root mean square, and the worst.
fn speed_error(poses: &[Pose], speed: f32) -> (f32, f32) {
    let step = speed * FRAME as f32 / 1000.0;
    let error =
        |pair: &[Pose]| distance(pair[0].state.position, pair[1].state.position) / step - 1.0;
    let errors = poses.windows(2).map(error);
    let mean_square = errors.clone().map(|error| error * error).sum::<f32>() / poses.len() as f32;
    (mean_square.sqrt(), errors.map(f32::abs).fold(0.0, f32::max))
}

/// Watches 30 s of steady motion under five seeds and returns the worst of each error.
fn steady(relay: Relay, speed: f32, gait: Option<Locomotion>) -> (f32, f32) {
    let (mut rms, mut worst) = (0f32, 0f32);
    for seed in 0..5 {
        let poses = Relay { seed, ..relay }.watch(34_000, line(speed, 99.0));
        let poses = from(&poses, 4000);
        let errors = speed_error(poses, speed);
        (rms, worst) = (rms.max(errors.0), worst.max(errors.1));
        let odd = poses.iter().filter(|pose| gait.is_some_and(|gait| pose.locomotion != gait));
        assert_eq!(odd.count(), 0, "frames of another gait at {speed} m/s, {relay:?}");
    }
    let Relay { tier, jitter, loss, .. } = relay;
    println!("tier {tier} jitter {jitter} loss {loss} {speed} m/s: rms {rms:.3} worst {worst:.3}");
    (rms, worst)
}

#[test]
fn speed_and_gait_stay_even_at_every_tier_despite_jitter() {
    for tier in 0..3 {
        for (speed, gait) in GAITS {
            let (rms, worst) =
                steady(Relay { tier, jitter: 20, ..Relay::default() }, speed, Some(gait));
            assert!(rms < 0.04 && worst < 0.2);
        }
    }
}

#[test]
fn lost_deltas_hardly_show() {
    for tier in 0..3 {
        for (speed, _) in GAITS {
            let relay = Relay { tier, jitter: 20, loss: 0.05, ..Relay::default() };
            assert!(steady(relay, speed, None).0 < if tier == 2 { 0.1 } else { 0.05 });
        }
    }
}

#[test]
fn a_slow_walk_does_not_stutter_between_grid_points() {
    for tier in 0..3 {
        for speed in [0.25, 0.4, 0.7] {
            let relay = Relay { tier, jitter: 20, ..Relay::default() };
            let (rms, worst) = steady(relay, speed, Some(Locomotion::Walk));
            // With no velocity and a sample every 400 ms, the buffer is at times too short.
            let is_starved = tier == 2 && speed < 0.3;
            assert!(if is_starved { rms < 0.25 } else { rms < 0.06 && worst < 0.35 });
        }
    }
}

#[test]
fn a_circle_is_drawn_round() {
    let (radius, speed) = (4.0, 8.0);
    let circle = |time: f32| {
        let (sin, cos) = (time * speed / radius).sin_cos();
        let mut state = AvatarState::at([radius * cos, 0.0, radius * sin]);
        state.velocity = [-speed * sin, 0.0, speed * cos];
        state
    };
    for tier in 0..3 {
        let poses = Relay { tier, jitter: 20, ..Relay::default() }.watch(20_000, circle);
        let poses = from(&poses, 3000);
        let off = |pose: &Pose| (distance(pose.state.position, [0.0; 3]) - radius).abs();
        let (off, (rms, _)) =
            (poses.iter().map(off).fold(0.0, f32::max), speed_error(poses, speed));
        println!("circle at tier {tier}: {off:.3} m off, rms {rms:.3}");
        assert!(off < if tier == 2 { 0.2 } else { 0.05 } && rms < 0.06);
    }
}

fn assert_settles(relay: Relay, speed: f32, within: u32) {
    let truth = line(speed, 5.0);
    let place = quantized(truth(9.0)).position;
    for seed in 0..10 {
        let poses = Relay { seed, ..relay }.watch(8000, &truth);
        assert_ne!(from(&poses, 4900)[0].locomotion, Locomotion::Idle);
        for Pose { state, locomotion, .. } in from(&poses, 5000 + within) {
            let seen = (state.position, state.velocity, *locomotion);
            assert_eq!(seen, (place, [0.0; 3], Locomotion::Idle), "{speed} m/s, {relay:?}");
        }
    }
}

#[test]
fn a_stop_settles_exactly_on_the_last_sample_and_idles() {
    for (tier, within) in [(0, 500), (1, 550), (2, 1200)] {
        for (speed, _) in GAITS {
            assert_settles(Relay { tier, jitter: 20, ..Relay::default() }, speed, within);
        }
    }
}

#[test]
fn a_nearby_stop_whose_last_delta_is_lost_is_right_within_a_second() {
    for (speed, _) in GAITS {
        assert_settles(Relay { jitter: 20, loses_stop: true, ..Relay::default() }, speed, 1000);
    }
}

#[test]
fn a_reported_stop_is_not_overshot() {
    let truth = line(8.0, 5.0);
    let end = quantized(truth(9.0)).position[0];
    for seed in 0..10 {
        let poses = Relay { jitter: 20, seed, ..Relay::default() }.watch(7000, &truth);
        assert!(poses.iter().all(|pose| pose.state.position[0] <= end + 0.04));
    }
}

#[test]
fn the_wrap_of_the_server_tick_changes_nothing() {
    let relay = Relay { jitter: 20, loss: 0.05, ..Relay::default() };
    let wrapping = Relay { first_tick: u32::MAX - 3000, ..relay };
    assert_eq!(relay.watch(6000, line(8.0, 5.0)), wrapping.watch(6000, line(8.0, 5.0)));
}
