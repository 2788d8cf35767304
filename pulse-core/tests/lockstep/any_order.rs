use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::Rng;
use pulse_core::lockstep::{Follower, FollowerConfig, LeaderConfig};

use crate::rig::Rig;

const FRAMES: u64 = 4;

/// Each node's progress as its application sees it. The leader comes last.
struct Progress {
    drawn: Vec<u64>,
    finished: Vec<u64>,
}

fn payload(frame: u64, size: usize) -> Vec<u8> {
    (0..size * frame as usize / 2).map(|at| (at as u64 * 31 + frame) as u8).collect()
}

/// Lets one node take its next step, if the machine allows, and checks what it was allowed.
fn step(rig: &mut Rig, progress: &mut Progress, node: usize, size: usize, barrier: bool) {
    let (now, frame) = (rig.now, progress.finished[node]);
    let mut follower = rig.nodes.get_mut(node).map(|node| &mut node.machine);
    if progress.drawn[node] == frame {
        match follower {
            Some(follower) => {
                let Some(open) = follower.frame() else { return };
                assert_eq!((open.number, open.payload), (frame, &payload(frame, size)[..]));
                follower.reach_barrier(now);
            }
            None if frame < FRAMES
                && rig.leader.begin_frame(now, &payload(frame, size)).is_ok() =>
            {
                rig.leader.reach_barrier(now);
            }
            None => return,
        }
        assert!(progress.finished.iter().all(|&other| other >= frame), "{node} began too early");
        progress.drawn[node] += 1;
    } else if follower.as_ref().map_or(rig.leader.may_present(), |it| it.may_present()) {
        assert!(
            !barrier || progress.drawn.iter().all(|&other| other > frame),
            "{node} swapped early"
        );
        match &mut follower {
            Some(follower) => follower.end_frame(now, Some(frame)),
            None => rig.leader.end_frame(now, Some(frame)),
        }
        progress.finished[node] += 1;
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_node_begins_a_frame_before_all_have_finished_the_last(
        followers in 1..5usize, size in 0..4000usize, barrier: bool, schedule: u64,
    ) {
        let mut rig = Rig::new(LeaderConfig::any(followers).with_swap_barrier(barrier));
        (0..followers).for_each(|index| rig.call(FollowerConfig::new(index.to_string())));
        let none = vec![0; followers + 1];
        let (mut progress, mut rng) = (Progress { drawn: none.clone(), finished: none }, Rng::new(schedule));
        for _ in 0..100_000 {
            let mut below = |bound: usize| rng.next_u64() as usize % bound;
            let most = [1, 1 + below(8), 1 + below(3000)][below(3)];
            match below(4) {
                0 => drop(rig.carry_down(below(followers), most)),
                1 => drop(rig.carry_up(below(followers), most)),
                2 => step(&mut rig, &mut progress, below(followers + 1), size, barrier),
                // Delays, once the limits on joining no longer apply.
                _ if progress.drawn[followers] > 0 => {
                    rig.now += Duration::from_millis(below(2000) as u64);
                    rig.leader.handle_timeout(rig.now);
                }
                _ => {}
            }
            if progress.finished.iter().all(|&frames| frames == FRAMES) {
                break;
            }
        }
        rig.settle();
        prop_assert_eq!(rig.leader.report().frames, FRAMES);
        prop_assert_eq!(rig.leader.report().desyncs, []);
    }

    #[test]
    fn garbage_from_a_seated_follower_never_passes_for_a_report(body in vec(any::<u8>(), 0..40)) {
        let mut rig = Rig::started(|config| config);
        rig.open(None);
        (1..3).for_each(|index| rig.report(index, 0));
        let message = [&(body.len() as u32).to_le_bytes(), &body[..]].concat();
        rig.leader.handle_bytes(rig.now, rig.nodes[0].link, &message);
        prop_assert_eq!(rig.leader.report().frames, 0);
    }
}

#[test]
fn a_stream_that_ends_at_any_offset_shows_no_part_of_a_frame() {
    let mut rig = Rig::started(|config| config);
    let seated = rig.nodes[0].heard.len();
    rig.open(None);
    let stream = &rig.nodes[0].heard;
    for end in 0..=stream.len() {
        let mut follower = Follower::new(rig.now, FollowerConfig::new("a"), 0).unwrap();
        follower.handle_connected(rig.now);
        follower.handle_bytes(rig.now, &stream[..end]);
        assert_eq!(follower.frame().is_some(), end == stream.len());
        follower.handle_closed(rig.now);
        assert!(follower.is_closed() || (end < seated && follower.poll_timeout().is_some()));
    }
}
