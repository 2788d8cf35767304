use std::time::Duration;

use pulse_core::Instant;
use pulse_core::lockstep::{Event, Follower, FollowerConfig, Leader, LeaderConfig, Link};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct Node {
    pub(crate) machine: Follower,
    pub(crate) link: Link,
    /// Without it no byte passes and nobody is told.
    pub(crate) plugged_in: bool,
    pub(crate) heard: Vec<u8>,
    pub(crate) said: Vec<u8>,
}

pub(crate) struct Rig {
    pub(crate) now: Instant,
    pub(crate) leader: Leader,
    pub(crate) nodes: Vec<Node>,
}

impl Rig {
    pub(crate) fn new(config: LeaderConfig) -> Self {
        let now = Instant::START;
        Self { now, leader: Leader::new(now, config, 1).unwrap(), nodes: Vec::new() }
    }

    /// Followers a, b and c, all joined.
    pub(crate) fn started(configure: impl FnOnce(LeaderConfig) -> LeaderConfig) -> Self {
        let mut rig = Self::new(configure(LeaderConfig::named(["a", "b", "c"])));
        for name in ["a", "b", "c"] {
            rig.join(FollowerConfig::new(name));
        }
        rig.log();
        rig
    }

    pub(crate) fn connect(&mut self) -> Link {
        self.leader.handle_connected(self.now, ([192, 0, 2, 1], 9).into())
    }

    pub(crate) fn call(&mut self, config: FollowerConfig) {
        let mut machine = Follower::new(self.now, config, self.nodes.len() as u64).unwrap();
        machine.handle_connected(self.now);
        let link = self.connect();
        self.nodes.push(Node { machine, link, plugged_in: true, heard: vec![], said: vec![] });
    }

    pub(crate) fn join(&mut self, config: FollowerConfig) -> &mut Follower {
        self.call(config);
        self.settle();
        &mut self.nodes.last_mut().unwrap().machine
    }

    /// Carries at most `most` bytes to a follower, and says whether any went.
    pub(crate) fn carry_down(&mut self, index: usize, most: usize) -> bool {
        let node = &mut self.nodes[index];
        let Some(bytes) = self.leader.poll_transmit(node.link) else { return false };
        let count = bytes.len().min(most);
        node.heard.extend(&bytes[..count]);
        node.machine.handle_bytes(self.now, &bytes[..count]);
        self.leader.handle_sent(node.link, count);
        true
    }

    pub(crate) fn carry_up(&mut self, index: usize, most: usize) -> bool {
        let node = &mut self.nodes[index];
        let Some(bytes) = node.machine.poll_transmit() else { return false };
        let count = bytes.len().min(most);
        node.said.extend(&bytes[..count]);
        self.leader.handle_bytes(self.now, node.link, &bytes[..count]);
        node.machine.handle_sent(count);
        true
    }

    pub(crate) fn settle(&mut self) {
        while (0..self.nodes.len()).any(|index| {
            self.nodes[index].plugged_in
                && (self.carry_down(index, usize::MAX) || self.carry_up(index, usize::MAX))
        }) {}
    }

    pub(crate) fn pass(&mut self, span: Duration) {
        let until = self.now + span;
        while self.now < until {
            self.now += Duration::from_millis(50);
            self.leader.handle_timeout(self.now);
            assert!(self.leader.poll_timeout().is_none_or(|at| at > self.now), "it would spin");
            self.settle();
            self.nodes.iter_mut().for_each(|node| node.machine.handle_timeout(self.now));
        }
    }

    /// Opens a frame, in which the leader has nothing to draw.
    pub(crate) fn open(&mut self, hash: Option<u64>) {
        self.leader.begin_frame(self.now, b"input").unwrap();
        self.leader.end_frame(self.now, hash);
        self.settle();
    }

    pub(crate) fn report(&mut self, index: usize, hash: u64) {
        self.nodes[index].machine.end_frame(self.now, Some(hash));
        self.settle();
    }

    pub(crate) fn run_frame(&mut self) {
        self.open(Some(7));
        (0..self.nodes.len()).for_each(|index| self.report(index, 7));
        assert!(self.leader.is_between_frames());
    }

    pub(crate) fn kill(&mut self, index: usize) {
        self.nodes[index].plugged_in = false;
        self.leader.handle_closed(self.now, self.nodes[index].link);
        self.settle();
    }

    pub(crate) fn log(&mut self) -> Vec<String> {
        lines(|| self.leader.poll_event())
    }

    pub(crate) fn stop_of(&self, index: usize) -> String {
        self.nodes[index].machine.stop().map(ToString::to_string).unwrap_or_default()
    }
}

pub(crate) fn lines(poll: impl FnMut() -> Option<Event>) -> Vec<String> {
    std::iter::from_fn(poll).map(|event| event.to_string()).collect()
}
