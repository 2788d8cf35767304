mod network;
mod simulation;

use pulse_core::Instant;
use pulse_core::lockstep::{FollowerConfig, Leader, LeaderConfig, LossPolicy};

use crate::rig::{Rig, SECOND, lines};

/// Followers a, b and c after one frame, with a as the standby.
fn started(policy: LossPolicy) -> Rig {
    let config = LeaderConfig::named(["a", "b", "c"]).with_standby("a").with_loss_policy(policy);
    let mut rig = Rig::new(config);
    rig.join(FollowerConfig::new("a").with_standby_address(([0, 0, 0, 0], 7401).into()));
    rig.join(FollowerConfig::new("b"));
    rig.join(FollowerConfig::new("c"));
    rig.run_frame();
    rig
}

/// Kills the leader, and lets these followers call the standby, which becomes the rig's leader.
fn take_over(rig: &mut Rig, callers: &[usize]) {
    for node in &mut rig.nodes {
        node.machine.handle_closed(rig.now);
        node.machine.end_frame(rig.now, None);
        node.plugged_in = false;
    }
    rig.leader = rig.nodes[0].machine.poll_takeover(rig.now).unwrap();
    for &index in callers {
        let link = rig.connect();
        let node = &mut rig.nodes[index];
        assert_eq!(node.machine.poll_redirect(), Some(([192, 0, 2, 1], 7401).into()));
        node.machine.handle_connected(rig.now);
        (node.link, node.plugged_in) = (link, true);
    }
    rig.settle();
}

#[test]
fn a_frame_that_reached_one_follower_reaches_all() {
    let mut rig = started(LossPolicy::StopAll);
    rig.leader.begin_frame(rig.now, b"last words").unwrap();
    rig.carry_down(1, usize::MAX);
    rig.carry_down(2, 9);
    take_over(&mut rig, &[1, 2]);

    assert_eq!(rig.leader.poll_missed_frame(), Some((1, b"last words".to_vec())));
    assert_eq!(rig.nodes[1].machine.frame(), None);
    assert_eq!(rig.nodes[2].machine.frame().unwrap().payload, b"last words");
    rig.report(2, 7);
    assert_eq!(rig.leader.begin_frame(rig.now, b"new"), Ok(2));
    let log = lines(|| rig.nodes[2].machine.poll_event());
    assert!(log[1].ends_with("without a goodbye; turning to the standby a"), "{log:?}");
    assert_eq!(log.last().unwrap(), "a leads from frame 2");
}

#[test]
fn the_standby_needs_a_majority_and_all_that_the_policy_needs() {
    for (policy, callers, outcome) in [
        (LossPolicy::StopAll, &[1][..], Some("gave up waiting for c to join")),
        (LossPolicy::Drop, &[], Some("gave up waiting for b, c to join")),
        (LossPolicy::Drop, &[1], None),
    ] {
        let mut rig = started(policy);
        take_over(&mut rig, callers);
        assert!(rig.leader.is_taking_over());
        rig.pass(7 * SECOND);
        assert_eq!(rig.leader.stop().map(ToString::to_string).as_deref(), outcome);
        assert_eq!(rig.leader.is_between_frames(), outcome.is_none());
        assert!(rig.stop_of(2).starts_with("lost leader at frame 1"));
    }
}

#[test]
fn a_leader_without_its_standby_needs_half_until_all_have_heard() {
    let mut rig = started(LossPolicy::Drop);
    rig.kill(0);
    rig.kill(1);
    assert!(rig.stop_of(2).ends_with("rule out that the standby leads the others"));

    let mut rig = started(LossPolicy::Drop);
    rig.kill(0);
    rig.run_frame();
    rig.kill(1);
    rig.run_frame();
    rig.nodes[2].machine.handle_closed(rig.now);
    assert!(rig.stop_of(2).starts_with("lost leader at frame 3"));
}

/// Otherwise a restarted `b` would count for the leader while the old `b` counts for the standby.
#[test]
fn a_follower_that_rejoined_counts_only_once_the_standby_knows_it() {
    for standby_knows in [false, true] {
        let mut rig = started(LossPolicy::DropAndRejoin);
        rig.kill(1);
        rig.join(FollowerConfig::new("b"));
        rig.leader.supply_snapshot(rig.now, b"state").unwrap();
        if standby_knows {
            rig.run_frame();
        }
        rig.kill(0);
        assert_eq!(rig.leader.stop().is_none(), standby_knows);
    }
}

#[test]
fn the_standby_refuses_an_earlier_process_of_a_node() {
    let mut rig = started(LossPolicy::DropAndRejoin);
    rig.kill(1);
    rig.join(FollowerConfig::new("b"));
    rig.leader.supply_snapshot(rig.now, b"state").unwrap();
    rig.settle();
    take_over(&mut rig, &[1]);
    assert!(rig.stop_of(1).starts_with("no seat: the cluster has started"));
}

#[test]
fn a_planned_end_is_no_reason_to_take_over() {
    let mut rig = started(LossPolicy::StopAll);
    rig.leader.quit(rig.now, "bye");
    rig.settle();
    rig.nodes[0].machine.handle_closed(rig.now);
    assert!(rig.nodes[0].machine.poll_takeover(rig.now).is_none());
}

#[test]
fn the_standby_must_be_a_follower_that_listens() {
    let config = LeaderConfig::named(["a"]);
    let error = Leader::new(Instant::START, config.clone().with_standby("b"), 1).unwrap_err();
    assert!(error.to_string().contains("not one of the followers"));
    let mut rig = Rig::new(config.with_standby("a"));
    rig.join(FollowerConfig::new("a"));
    assert!(rig.stop_of(0).ends_with("give it a standby address"));
}
