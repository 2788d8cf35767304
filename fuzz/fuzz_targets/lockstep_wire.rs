//! Bytes slipped into the streams between a real leader and two real followers.
#![cfg_attr(fuzzing, no_main)]

use std::time::Duration;

use pulse_core::Instant;
use pulse_core::lockstep::{Follower, FollowerConfig, Leader, LeaderConfig, Link, LossPolicy};
use pulse_fuzz::assert_plain;
use pulse_fuzz::script::{self, Step};

pulse_fuzz::target!(overheard, check);

const TO_LEADER: u8 = 0;
const TO_FOLLOWER: u8 = 1;
const PLAY: u8 = 2;
const KILL_LEADER: u8 = 3;

/// Only the first is interfered with.
const NAMES: [&str; 2] = ["front", "floor"];

struct Cluster {
    now: Instant,
    leader: Leader,
    followers: [(Link, Follower); 2],
    /// What has passed between the leader and the first follower, and which way.
    log: Vec<(u8, Vec<u8>)>,
}

impl Cluster {
    fn new(options: u8) -> Self {
        let now = Instant::START;
        let mut config = LeaderConfig::named(NAMES).with_swap_barrier(options & 1 == 1);
        if options & 2 == 2 {
            config = config.with_loss_policy(LossPolicy::Drop);
        }
        if options & 4 == 4 {
            config = config.with_standby("floor");
        }
        let mut leader =
            Leader::new(now, config.with_join_data("join"), 1).expect("a valid config");
        let followers = NAMES.map(|name| {
            let config = FollowerConfig::new(name).with_standby_address(([0; 4], 1).into());
            let mut follower = Follower::new(now, config, 2).expect("a name");
            follower.handle_connected(now);
            (leader.handle_connected(now, ([192, 0, 2, 1], 1).into()), follower)
        });
        Self { now, leader, followers, log: Vec::new() }
    }

    /// Every node does its next piece of work, and the bytes travel once each way.
    fn play(&mut self) {
        let (now, leader) = (self.now, &mut self.leader);
        if leader.needs_snapshot() {
            leader.supply_snapshot(now, b"snapshot").expect("it is small");
        }
        if leader.is_between_frames() {
            leader.begin_frame(now, b"payload").expect("it is small");
        }
        leader.reach_barrier(now);
        if leader.may_present() {
            leader.end_frame(now, Some(7));
        }
        for (index, (link, follower)) in self.followers.iter_mut().enumerate() {
            let mut log = |way, bytes| self.log.extend((index == 0).then_some((way, bytes)));
            follower.reach_barrier(now);
            if follower.may_present() {
                follower.end_frame(now, Some(7));
            }
            while let Some(bytes) = follower.poll_transmit().map(Vec::from) {
                follower.handle_sent(bytes.len());
                leader.handle_bytes(now, *link, &bytes);
                log(TO_LEADER, bytes);
            }
            while let Some(bytes) = leader.poll_transmit(*link).map(Vec::from) {
                leader.handle_sent(*link, bytes.len());
                follower.handle_bytes(now, &bytes);
                log(TO_FOLLOWER, bytes);
            }
        }
        let honest = self.followers[1].1.frame();
        assert!(honest.is_none_or(|frame| frame.payload == b"payload"), "{honest:?}");
    }

    /// The standby takes over, one frame behind the other follower if the leader can open one.
    fn kill_leader(&mut self) {
        let (now, [(link, first), (_, standby)]) = (self.now, &mut self.followers);
        if self.leader.standby().is_none() {
            return;
        }
        if self.leader.begin_frame(now, b"payload").is_ok() {
            first.handle_bytes(now, self.leader.poll_transmit(*link).unwrap_or_default());
        }
        for follower in [&mut *first, &mut *standby] {
            follower.handle_closed(now);
            follower.end_frame(now, None);
        }
        if let Some(leader) = standby.poll_takeover(now) {
            self.leader = leader;
            *link = self.leader.handle_connected(now, ([192, 0, 2, 1], 1).into());
            first.handle_connected(now);
        }
    }

    fn wait(&mut self, pause: Duration) {
        self.now += pause;
        let (now, leader) = (self.now, &mut self.leader);
        leader.handle_timeout(now);
        assert!(leader.poll_timeout().is_none_or(|at| at > now), "the leader stays due");
        std::iter::from_fn(|| leader.poll_event()).for_each(assert_plain);
        leader.stop().into_iter().for_each(assert_plain);
        for (_, follower) in &mut self.followers {
            follower.handle_timeout(now);
            follower.poll_connect(now);
            assert!(follower.poll_timeout().is_none_or(|at| at > now), "a follower stays due");
            std::iter::from_fn(|| follower.poll_event()).for_each(assert_plain);
            follower.stop().into_iter().for_each(assert_plain);
        }
    }
}

/// Each message of an honest show, slipped in just before its turn.
fn overheard() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for options in 0..8 {
        let (mut cluster, mut before) = (Cluster::new(options), Vec::new());
        for round in 0..14 {
            match round {
                7 => {
                    cluster.kill_leader();
                    before.push((KILL_LEADER, Vec::new()));
                }
                5 => {
                    cluster.followers[0].1.announce_long_frame(cluster.now, Duration::from_secs(9))
                }
                6 => cluster.leader.announce_long_frame(cluster.now, Duration::from_secs(9)),
                13 => cluster.followers[0].1.quit(cluster.now, "bye"),
                _ => {}
            }
            cluster.play();
            for message in cluster.log.drain(..) {
                let steps = [before.clone(), vec![message], vec![(PLAY, Vec::new()); 3]].concat();
                seeds.push([vec![options], script::write(steps)].concat());
            }
            before.push((PLAY, Vec::new()));
        }
        assert!(cluster.leader.report().frames > 0, "the honest show never began");
    }
    seeds
}

fn check(input: &[u8]) {
    let Some((&options, input)) = input.split_first() else { return };
    let mut cluster = Cluster::new(options);
    for Step { action, pause, bytes } in script::steps(input) {
        let (link, follower) = &mut cluster.followers[0];
        match action % 4 {
            TO_LEADER => cluster.leader.handle_bytes(cluster.now, *link, bytes),
            TO_FOLLOWER => follower.handle_bytes(cluster.now, bytes),
            PLAY => cluster.play(),
            _ => cluster.kill_leader(),
        }
        cluster.wait(pause);
    }
    cluster.leader.finish(cluster.now);
    cluster.play();
    cluster.wait(Duration::from_secs(60));
    assert!(cluster.leader.is_closed(), "the leader cannot close");
}
