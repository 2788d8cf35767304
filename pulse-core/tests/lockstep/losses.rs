use pulse_core::lockstep::{FollowerConfig, LeaderConfig, Limits, LossPolicy};

use crate::rig::{Rig, SECOND, lines};

fn deadlines() -> Limits {
    let mut limits = Limits::default();
    limits.first_frame = limits.first_frame.give_up_after(30 * SECOND);
    limits.frame = limits.frame.give_up_after(2 * SECOND);
    limits
}

#[test]
fn a_death_stops_all_even_behind_a_slow_node() {
    let mut rig = Rig::started(|config| config);
    rig.open(None);
    rig.kill(2);
    let why = "lost c at frame 0: its connection closed without a goodbye";
    assert_eq!([rig.stop_of(0), rig.stop_of(1)], [why; 2]);
    assert_eq!(rig.leader.stop().unwrap().to_string(), why);
}

#[test]
fn a_parting_message_reaches_everyone_escaped_and_cut() {
    let mut rig = Rig::started(|config| config);
    rig.nodes[0].machine.quit(rig.now, &format!("GPU\nlost{}", "é".repeat(2000)));
    rig.settle();
    assert!(rig.stop_of(1).starts_with(r"lost a at frame 0: it quit (GPU\nlosté"));
    assert!(rig.stop_of(1).len() < 600);
}

#[test]
fn deadlines_notice_a_pulled_cable_at_both_ends() {
    let mut rig = Rig::new(LeaderConfig::any(1).with_limits(deadlines()));
    rig.join(FollowerConfig::new("a").with_limits(deadlines()));
    (0..2).for_each(|_| rig.run_frame());
    rig.nodes[0].plugged_in = false;
    rig.open(None);
    rig.pass(2 * SECOND);
    let why = rig.leader.stop().unwrap().to_string();
    assert_eq!(why, "lost a at frame 2: it did not receive within 2.0s");
    assert_eq!(rig.stop_of(0), "lost leader at frame 2: it did not open within 2.0s");
}

#[test]
fn first_and_announced_frames_may_be_long_but_not_the_next() {
    let mut rig = Rig::started(|config| config.with_limits(deadlines()));
    for announcer in [None, Some("a"), Some("leader"), None] {
        assert_eq!(rig.leader.stop(), None);
        match announcer {
            Some("a") => rig.nodes[0].machine.announce_long_frame(rig.now, 100 * SECOND),
            Some(_) => rig.leader.announce_long_frame(rig.now, 100 * SECOND),
            None => {}
        }
        rig.open(None);
        (1..3).for_each(|index| rig.report(index, 0));
        rig.pass(20 * SECOND);
        rig.report(0, 0);
    }
    assert_eq!(rig.stop_of(1), "lost a at frame 3: it did not draw within 2.0s");
}

#[test]
fn the_show_goes_on_without_all_but_essential_nodes() {
    let mut rig = Rig::started(|it| it.with_loss_policy(LossPolicy::Drop).with_essential("a"));
    rig.open(None);
    (0..2).for_each(|index| rig.report(index, 0));
    rig.kill(2);
    assert!(lines(|| rig.nodes[1].machine.poll_event())[1].starts_with("lost c at frame 0"));
    rig.run_frame();
    rig.join(FollowerConfig::new("c"));
    assert!(rig.stop_of(3).contains("does not let nodes rejoin"));
    rig.kill(0);
    assert!(rig.stop_of(1).starts_with("lost a at frame 2"));
}

#[test]
fn a_node_rejoins_at_a_frame_boundary_from_a_snapshot() {
    let mut rig = Rig::started(|it| it.with_loss_policy(LossPolicy::DropAndRejoin));
    rig.kill(2);
    rig.open(None);
    assert_eq!(rig.join(FollowerConfig::new("c")).start(), None);
    assert!(!rig.leader.needs_snapshot(), "not in the middle of a frame");
    (0..2).for_each(|index| rig.report(index, 0));
    rig.run_frame();

    assert!(rig.leader.needs_snapshot());
    rig.leader.supply_snapshot(rig.now, b"state").unwrap();
    rig.open(None);
    let start = rig.nodes[3].machine.start().unwrap();
    assert_eq!((start.frame, start.snapshot.as_deref()), (2, Some(&b"state"[..])));
    (0..2).for_each(|index| rig.report(index, 0));
    assert_eq!(rig.leader.waiting_for(rig.now)[0].node, "c");
    rig.report(3, 0);
    assert_eq!(rig.leader.report().frames, 3);
}
