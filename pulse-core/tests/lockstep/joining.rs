use pulse_core::Instant;
use pulse_core::lockstep::{
    Event, Follower, FollowerConfig, FrameError, Leader, LeaderConfig, Limits, StopReason,
};

use crate::rig::{Rig, SECOND};

#[test]
fn the_leader_waits_without_limit_and_says_for_whom() {
    let mut rig = Rig::new(LeaderConfig::named(["a", "b"]).with_join_data(*b"seeds"));
    rig.join(FollowerConfig::new("a"));
    rig.pass(5 * SECOND);
    assert_eq!(rig.log(), ["a joined", "waiting for b to join (5.0s so far)"]);
    rig.now += 1_000_000 * SECOND;
    rig.pass(SECOND);
    assert_eq!(rig.leader.begin_frame(rig.now, b""), Err(FrameError::NotBetweenFrames));
    assert_eq!(rig.join(FollowerConfig::new("b")).start().unwrap().join_data, b"seeds");
    rig.run_frame();
}

#[test]
fn a_join_deadline_names_the_missing_on_every_node() {
    let mut limits = Limits::default();
    limits.join = limits.join.give_up_after(3 * SECOND);
    let mut rig = Rig::new(LeaderConfig::named(["a", "b", "c"]).with_limits(limits));
    rig.join(FollowerConfig::new("b"));
    rig.pass(3 * SECOND);
    assert_eq!(rig.stop_of(0), "gave up waiting for a, c to join");
}

#[test]
fn a_follower_makes_bounded_attempts_until_its_limit() {
    let patient = FollowerConfig::new("a").with_connect_timeout(60 * SECOND);
    for (config, limit) in [(FollowerConfig::new("a"), 5 * SECOND), (patient, 60 * SECOND)] {
        let (mut now, mut attempts) = (Instant::START, 0);
        let mut follower = Follower::new(now, config, 0).unwrap();
        while let Some(wake) = follower.poll_timeout() {
            now = wake;
            follower.handle_timeout(now);
            if let Some(bound) = follower.poll_connect(now) {
                assert!(bound <= SECOND);
                attempts += 1;
                follower.handle_closed(now);
            }
        }
        assert!(attempts >= 10);
        assert_eq!(now.since_start(), limit);
        assert_eq!(follower.stop().unwrap().reason, StopReason::Unreachable(limit));
    }
}

#[test]
fn both_ends_say_why_a_caller_got_no_seat() {
    let config = LeaderConfig::named(["a", "b"]).with_build_id("v1").with_layout_hash(0xaa);
    let mut rig = Rig::new(config.with_secret("open sesame"));
    let good = |name| FollowerConfig::new(name).with_build_id("v1").with_secret("open sesame");
    rig.join(good("a"));
    rig.log();
    for (caller, why) in [
        (good("a"), "\"a\" has already joined"),
        (good("z"), "no seat for a node named \"z\""),
        (good("b").with_build_id("v2"), "build \"v1\" and the follower \"v2\""),
        (good("b").with_layout_hash(0xbb), "00aa and the follower 00000000000000bb"),
        (good("b").with_secret("guess"), "same cluster secret"),
        (FollowerConfig::new("b"), "same cluster secret"),
    ] {
        let follower = rig.join(caller);
        assert!(follower.is_closed(), "a refusal is final");
        let (theirs, ours) = (follower.stop().unwrap().to_string(), rig.log().concat());
        assert!(theirs.contains(why) && ours.contains(why), "{theirs} / {ours}");
        assert!(!rig.leader.is_between_frames());
    }
    rig.join(good("b").with_layout_hash(0xaa));
    rig.run_frame();
}

#[test]
fn another_protocol_version_is_refused_in_bytes_that_never_change() {
    let mut rig = Rig::new(LeaderConfig::any(1));
    let link = rig.connect();
    assert!(rig.leader.poll_transmit(link).unwrap().starts_with(b"\x11\0\0\0\x01LOCKSTEP"));
    rig.leader.handle_sent(link, 21);
    rig.leader.handle_bytes(rig.now, link, b"\x0e\0\0\0\x01LOCKSTEP\x09\0new");
    let refusal = rig.leader.poll_transmit(link).unwrap().to_vec();
    assert_eq!(refusal, b"\x06\0\0\0\x02\x01\x01\0\x09\0");

    let mut follower = Follower::new(rig.now, FollowerConfig::new("a"), 0).unwrap();
    follower.handle_connected(rig.now);
    follower.handle_bytes(rig.now, &refusal);
    let why = "protocol version 1 and the follower 9";
    assert!(follower.stop().unwrap().to_string().contains(why) && rig.log()[0].contains(why));
}

#[test]
fn the_secret_is_never_sent_and_a_recorded_hello_is_useless() {
    let mut rig = Rig::new(LeaderConfig::any(2).with_secret("open sesame"));
    rig.join(FollowerConfig::new("a").with_secret("open sesame"));
    let hello = rig.nodes[0].said.clone();
    let everything = [&hello, &rig.nodes[0].heard].map(|it| String::from_utf8_lossy(it)).concat();
    assert!(!everything.contains("sesame") && !format!("{:?}", rig.leader).contains("sesame"));

    // A fresh follower does not fall for the leader's recorded half either.
    let config = FollowerConfig::new("a").with_secret("open sesame");
    let mut follower = Follower::new(rig.now, config, 99).unwrap();
    follower.handle_connected(rig.now);
    follower.handle_bytes(rig.now, &rig.nodes[0].heard);
    assert!(follower.stop().unwrap().to_string().contains("secret"));

    rig.kill(0);
    let link = rig.connect();
    rig.leader.handle_bytes(rig.now, link, &hello);
    assert!(rig.log().last().unwrap().contains("secret"));
}

#[test]
fn strangers_take_no_seat_delay_nobody_and_are_bounded() {
    let mut rig = Rig::new(LeaderConfig::any(1));
    for _ in 0..500 {
        rig.connect();
    }
    let link = rig.connect();
    rig.leader.handle_bytes(rig.now, link, b"GET / HTTP/1.1\r\n\r\n");
    assert!(rig.log()[0].contains("does not speak the lockstep protocol"));
    assert_eq!(std::iter::from_fn(|| rig.leader.poll_close()).count(), 501 - 65);

    rig.join(FollowerConfig::new("a"));
    rig.run_frame();
    rig.pass(3 * SECOND);
    assert_eq!(rig.log().iter().filter(|line| line.contains("did not say hello")).count(), 63);
    assert_eq!(rig.leader.poll_timeout(), None);
}

#[test]
fn unread_events_are_bounded_and_counted() {
    let mut rig = Rig::new(LeaderConfig::any(1));
    for _ in 0..1030 {
        let link = rig.connect();
        rig.leader.handle_bytes(rig.now, link, &[0xff; 4]);
    }
    assert_eq!(rig.leader.poll_event(), Some(Event::Overflowed(6)));
    assert_eq!(rig.log().len(), 1024);
}

#[test]
fn a_seat_left_before_the_start_is_free_again() {
    let mut rig = Rig::new(LeaderConfig::any(2));
    rig.join(FollowerConfig::new("early"));
    rig.kill(0);
    rig.join(FollowerConfig::new("a"));
    rig.join(FollowerConfig::new("b"));
    rig.run_frame();
}

#[test]
fn settings_that_cannot_work_are_errors() {
    for config in [
        LeaderConfig::named(["a", "a"]),
        LeaderConfig::named(["leader"]),
        LeaderConfig::named(["a\x1b[2J"]),
        LeaderConfig::named(["a"]).with_essential("b"),
        LeaderConfig::any(257),
        LeaderConfig::any(1).with_build_id("x".repeat(129)),
    ] {
        assert!(Leader::new(Instant::START, config, 0).is_err());
    }
}
