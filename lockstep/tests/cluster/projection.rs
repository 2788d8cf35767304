use std::array::from_fn;
use std::f32::consts::FRAC_1_SQRT_2;

use lockstep::bundle::Pose;
use lockstep::layout::Layout;
use lockstep::projection::{DepthRange, Wall};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Where a point lands, by way of the two matrices as an engine would use them.
fn land(wall: &Wall, eye: [f32; 3], point: [f32; 3], depth: DepthRange) -> [f32; 3] {
    let projection = wall.project(eye, 0.1, 50.0).unwrap();
    let apply =
        |m: [[f32; 4]; 4], v: [f32; 4]| from_fn(|row| (0..4).map(|i| m[i][row] * v[i]).sum());
    let seen = apply(projection.view(), [point[0], point[1], point[2], 1.0]);
    let clip: [f32; 4] = apply(projection.matrix(depth), seen);
    assert_close(&clip, &projection.to_clip(point, depth));
    from_fn(|i| clip[i] / clip[3])
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32]) {
    assert!(
        actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
        "{actual:?} != {expected:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_point_on_a_shared_edge_lands_on_that_edge_in_both_walls(
        eye in [-1.4..1.4f32, 0.2..2.4, -1.4..1.4], along in -1.0..1.0f32,
    ) {
        let layout: Layout = Layout::EXAMPLE.parse().unwrap();
        let (upright, level) = (1.25 + 1.25 * along, 1.5 * along);
        for (point, landings) in [
            ([-1.5, upright, -1.5], [("left", [1.0, along]), ("front", [-1.0, along])]),
            ([1.5, upright, -1.5], [("right", [-1.0, along]), ("front", [1.0, along])]),
            ([level, 0.0, -1.5], [("floor", [along, 1.0]), ("front", [along, -1.0])]),
            ([-1.5, 0.0, -level], [("floor", [-1.0, along]), ("left", [along, -1.0])]),
        ] {
            for (wall, expected) in landings {
                assert_close(&land(layout.wall(wall).unwrap(), eye, point, DepthRange::ZeroToOne), &expected);
            }
        }
    }
}

#[test]
fn extents_and_depths_are_as_stated_even_slightly_out_of_square() {
    let wall = Wall::new([-1.0, 0.0, -2.0], [3.0, 0.0, -2.0], [-0.98, 2.0, -2.0]).unwrap();
    let frustum = wall.project([0.0; 3], 0.1, 50.0).unwrap().frustum();
    assert_close(
        &[frustum.left, frustum.right, frustum.bottom, frustum.top],
        &[-0.05, 0.15, 0.0, 0.1],
    );
    assert_close(&land(&wall, [0.0; 3], [-0.98, 2.0, -2.0], DepthRange::ZeroToOne), &[-1.0, 1.0]);
    for (range, expected) in [
        (DepthRange::MinusOneToOne, [-1.0, 1.0]),
        (DepthRange::ZeroToOne, [0.0, 1.0]),
        (DepthRange::OneToZero, [1.0, 0.0]),
    ] {
        assert_close(
            &[-0.1, -50.0].map(|z| land(&wall, [0.0; 3], [0.0, 0.0, z], range)[2]),
            &expected,
        );
    }
    assert!(
        wall.project([0.0, 0.0, -2.0], 0.1, 1.0).is_err()
            && wall.project([0.0; 3], 1.0, 1.0).is_err()
    );
}

#[test]
fn the_eyes_turn_with_the_head() {
    let layout: Layout = Layout::EXAMPLE.parse().unwrap();
    let facing_left =
        Pose { rotation: [0.0, FRAC_1_SQRT_2, 0.0, FRAC_1_SQRT_2], ..Pose::default() };
    let left = layout.node("front-left").unwrap();
    assert_close(&left.eye_position(&Pose::default()), &[-0.032, 0.0, 0.0]);
    assert_close(&left.eye_position(&facing_left), &[0.0, 0.0, 0.032]);
}
