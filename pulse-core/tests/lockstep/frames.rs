use pulse_core::lockstep::{FrameError, MAX_PAYLOAD_BYTES, StopReason};

use crate::rig::{Rig, SECOND, lines};

#[test]
fn a_stall_names_node_frame_and_phase() {
    let mut rig = Rig::started(|config| config.with_swap_barrier(true));
    rig.run_frame();
    rig.nodes[2].plugged_in = false;
    rig.open(None);
    rig.nodes[0].machine.reach_barrier(rig.now);
    rig.pass(SECOND);
    let stalls =
        ["b to draw", "c to receive"].map(|it| format!("waiting for {it} frame 1 (1.0s so far)"));
    assert_eq!(rig.log(), stalls);
    rig.pass(5 * SECOND);
    assert_eq!(
        lines(|| rig.nodes[0].machine.poll_event()),
        ["a joined"],
        "the leader is not to blame"
    );

    rig.nodes[2].plugged_in = true;
    rig.settle();
    (1..3).for_each(|index| rig.report(index, 0));
    rig.log();
    rig.pass(SECOND);
    assert_eq!(rig.log(), ["waiting for a to present frame 1 (1.0s so far)"]);
}

#[test]
fn a_desync_names_the_first_frame_and_the_nodes_once() {
    // Without a hash of the leader's, the majority decides.
    for leader_hash in [Some(7), None] {
        let mut rig = Rig::started(|config| config);
        rig.run_frame();
        for _ in 0..3 {
            rig.open(leader_hash);
            [8, 7, 7].into_iter().enumerate().for_each(|(index, hash)| rig.report(index, hash));
        }
        let line = "desync at frame 1: expected state 0000000000000007, a has 0000000000000008";
        assert_eq!(rig.log(), [line]);
        assert_eq!(rig.leader.report().desyncs.len(), 1);
    }
}

#[test]
fn timing_tells_the_slow_node_from_those_that_wait() {
    let mut rig = Rig::started(|config| config);
    for _ in 0..4 {
        rig.open(None);
        [0, 2].into_iter().for_each(|index| rig.report(index, 0));
        rig.pass(SECOND / 2);
        rig.report(1, 0);
    }
    let nodes = rig.leader.report().nodes;
    let seen: Vec<_> = (nodes.iter())
        .map(|it| {
            (it.came_last, [it.wait, it.work, it.round_trip].map(|span| span.p50.as_millis()))
        })
        .collect();
    let waiting = (0, [500, 0, 0]);
    assert_eq!(seen, [(0, [500, 0, 500]), waiting, (4, [0, 500, 500]), waiting]);
}

#[test]
fn the_end_of_the_show_carries_its_last_frame() {
    let mut rig = Rig::started(|config| config);
    (0..3).for_each(|_| rig.run_frame());
    rig.leader.finish(rig.now);
    rig.settle();
    let stop = rig.nodes[1].machine.stop().unwrap();
    assert_eq!((&stop.reason, stop.last_frame), (&StopReason::Finished, Some(2)));
    assert!(!rig.leader.is_closed(), "followers hang up first");
    rig.pass(SECOND / 2);
    assert!(rig.leader.is_closed());
}

#[test]
fn a_frame_written_in_part_is_completed_and_outlasts_later_messages() {
    for taken in 0..=22 {
        let mut rig = Rig::started(|config| config);
        let write = |link, parts: [&[u8]; 2]| {
            let node = rig.nodes.iter_mut().find(|node| node.link == link).unwrap();
            node.machine.handle_bytes(rig.now, &parts.concat()[..taken]);
            taken
        };
        rig.leader.begin_frame_with(rig.now, b"input", write).unwrap();
        assert_eq!(rig.leader.is_sending(), taken < 22);
        (0..5).for_each(|_| rig.leader.announce_long_frame(rig.now, SECOND));
        rig.settle();
        assert!(rig.nodes.iter().all(|node| node.machine.frame().unwrap().payload == b"input"));
    }
}

#[test]
fn lengths_are_capped_before_anything_is_allocated() {
    let mut rig = Rig::started(|config| config);
    let too_large = vec![0; MAX_PAYLOAD_BYTES + 1];
    assert_eq!(
        rig.leader.begin_frame(rig.now, &too_large),
        Err(FrameError::TooLarge(too_large.len()))
    );
    rig.run_frame();

    let allocated = allocation_counter::measure(|| {
        rig.nodes[0].machine.handle_bytes(rig.now, &(MAX_PAYLOAD_BYTES as u32).to_le_bytes());
        rig.nodes[1].machine.handle_bytes(rig.now, &u32::MAX.to_le_bytes());
        rig.leader.handle_bytes(rig.now, rig.nodes[2].link, &1025u32.to_le_bytes());
    });
    assert!(allocated.bytes_total < 4096);
    assert_eq!(rig.stop_of(0), "");
    assert!(rig.stop_of(1).contains("protocol does not allow"));
    assert!(rig.leader.stop().unwrap().to_string().starts_with("lost c at frame 1: it sent"));
}
