//! Relays with scripted clients, and the bus between them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pulse_core::{Bytes, Instant, WallClock};
use pulse_proto::pulse::PlayerInitialState;
use pulse_server::Config;
use pulse_server::cluster::{BusCommand, ClusterStats, Member};

use crate::stage::{EPOCH, Seen, Stage, Up, Who, at, chain, handshake, identity, placed};

const STEP: Duration = Duration::from_millis(5);

/// A relay's index, and a client of that relay.
pub(crate) type Player = (usize, Who);

pub(crate) struct Node {
    pub(crate) stage: Stage,
    pub(crate) member: Member,
    pub(crate) subjects: BTreeSet<String>,
    is_connected: bool,
    pub(crate) is_dead: bool,
}

/// Gives a message's delay in milliseconds from its subject, or `None` to lose it.
pub(crate) type Weather = Box<dyn FnMut(&str) -> Option<u64>>;

pub(crate) struct Cluster {
    pub(crate) now: Instant,
    pub(crate) nodes: Vec<Node>,
    pub(crate) weather: Weather,
    /// Every payload that was published, with its sender.
    pub(crate) published: Vec<(usize, Vec<u8>)>,
    /// By time of arrival: the payload's index and the receiver, and then the subject.
    in_flight: BTreeMap<(Instant, usize, usize), String>,
    /// For each sender, receiver and subject, the latest arrival, which later messages must follow.
    lanes: BTreeMap<(usize, usize, String), Instant>,
    handshakes: u64,
}

impl Cluster {
    pub(crate) fn new(relays: usize) -> Self {
        let mut cluster = Self {
            now: Instant::START,
            nodes: Vec::new(),
            weather: Box::new(|_| Some(0)),
            published: Vec::new(),
            in_flight: BTreeMap::new(),
            lanes: BTreeMap::new(),
            handshakes: 0,
        };
        (0..relays).for_each(|_| _ = cluster.add(Config::new()));
        cluster.run(10);
        cluster
    }

    /// No two relays count ticks alike, and the first one's wrap after two seconds.
    pub(crate) fn first_tick(relay: usize) -> u32 {
        (relay as u32).wrapping_mul(1_500_000_000).wrapping_sub(2000)
    }

    pub(crate) fn add(&mut self, config: Config) -> usize {
        let index = self.nodes.len();
        let mut stage = Stage::with(config.first_tick(Self::first_tick(index)));
        stage.now = self.now;
        let clock = WallClock::new(Instant::START, EPOCH);
        let member = Member::new(self.now, clock, index as u64 + 1, &stage.relay);
        let subjects = BTreeSet::new();
        self.nodes.push(Node { stage, member, subjects, is_connected: false, is_dead: false });
        self.connect(index, true);
        index
    }

    pub(crate) fn connect(&mut self, relay: usize, is_up: bool) {
        self.nodes[relay].is_connected = is_up;
        self.nodes[relay].member.handle_connection(self.now, is_up);
    }

    pub(crate) fn run(&mut self, millis: u64) {
        let end = self.now + Duration::from_millis(millis);
        while self.now < end {
            self.now += STEP;
            for index in 0..self.nodes.len() {
                let Node { stage, member, is_dead: false, .. } = &mut self.nodes[index] else {
                    continue;
                };
                stage.now = self.now;
                stage.relay.handle_timeout(self.now);
                stage.deliver();
                member.handle_timeout(self.now);
                assert!(member.poll_timeout() > self.now);
                self.carry_out(index);
            }
            while let Some(next) = self.in_flight.first_entry().filter(|m| m.key().0 <= self.now) {
                let ((_, payload, to), subject) = next.remove_entry();
                let node = &mut self.nodes[to];
                if node.is_connected && !node.is_dead && node.subjects.contains(&subject) {
                    node.member.handle_message(self.now, &self.published[payload].1);
                    self.carry_out(to);
                }
            }
        }
    }

    fn carry_out(&mut self, from: usize) {
        while let Some(command) = self.nodes[from].member.poll_command() {
            let subjects = &mut self.nodes[from].subjects;
            match command {
                BusCommand::Subscribe(subject) => assert!(subjects.insert(subject)),
                BusCommand::Unsubscribe(subject) => assert!(subjects.remove(&subject)),
                BusCommand::Publish { subject, payload, .. } => {
                    self.publish(from, subject, payload)
                }
                other => panic!("{other:?}"),
            }
        }
    }

    fn publish(&mut self, from: usize, subject: String, payload: Vec<u8>) {
        assert!(payload.len() <= 64 << 10);
        for (to, node) in self.nodes.iter().enumerate() {
            if node.subjects.contains(&subject)
                && let Some(delay) = (self.weather)(&subject)
            {
                let arrival = self.lanes.entry((from, to, subject.clone())).or_default();
                *arrival = (self.now + Duration::from_millis(delay)).max(*arrival);
                self.in_flight.insert((*arrival, self.published.len(), to), subject.clone());
            }
        }
        self.published.push((from, payload));
    }

    /// A handshake that has not been used.
    pub(crate) fn chain(&mut self, wallet: usize) -> Bytes {
        self.handshakes += 1;
        chain(wallet, EPOCH + self.now.since_start() + Duration::from_millis(self.handshakes))
    }

    pub(crate) fn dial(&mut self, relay: usize, message: Up) -> Player {
        let player = (relay, self.nodes[relay].stage.connect());
        self.send(player, message);
        player
    }

    pub(crate) fn sign_in(
        &mut self,
        relay: usize,
        wallet: usize,
        initial: Option<PlayerInitialState>,
    ) -> Player {
        let chain = self.chain(wallet);
        self.dial(relay, handshake(chain, initial))
    }

    pub(crate) fn join(&mut self, relay: usize, wallet: usize, x: f32, z: f32) -> Player {
        self.sign_in(relay, wallet, Some(placed("main", at(x, z))))
    }

    pub(crate) fn send(&mut self, (relay, who): Player, message: Up) {
        self.nodes[relay].stage.send(who, message);
    }

    pub(crate) fn quit(&mut self, (relay, who): Player) {
        self.nodes[relay].stage.relay.handle_disconnect(crate::stage::connection(who), None);
    }

    pub(crate) fn story(&mut self, (relay, who): Player) -> String {
        self.nodes[relay].stage.story(who)
    }

    pub(crate) fn closed(&self, (relay, who): Player) -> Option<u32> {
        self.nodes[relay].stage.closed(who)
    }

    pub(crate) fn view(&self, (relay, who): Player) -> impl Iterator<Item = &Seen> {
        self.nodes[relay].stage.clients[who].view.values()
    }

    pub(crate) fn seen(&self, observer: Player, wallet: usize) -> Option<&Seen> {
        let wallet = identity(wallet).address().to_string();
        self.view(observer).find(|seen| seen.wallet == wallet)
    }

    pub(crate) fn stats(&self, relay: usize) -> ClusterStats {
        self.nodes[relay].member.stats(self.now)
    }
}
