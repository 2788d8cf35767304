//! Processes and TCP connections on a virtual clock, stepped in a random order.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use pulse_core::lockstep::{Follower, Leader, Link, Stop};
use pulse_core::{Instant, Rng};

/// The first leader is process 0. A process listens on the port of its index.
pub(super) const FIRST_LEADER: usize = 0;

#[derive(Default)]
pub(super) struct Process {
    pub(super) name: String,
    pub(super) follower: Option<Follower>,
    pub(super) leader: Option<Leader>,
    /// The process that it calls, and its connection there.
    target: usize,
    connection: Option<usize>,
    /// Each frame that it ran.
    pub(super) ran: BTreeMap<u64, Vec<u8>>,
    /// Bytes pass only between processes on the same side.
    pub(super) side: u64,
    pub(super) is_frozen: bool,
    pub(super) is_dead: bool,
    /// As a standby that took over, the first frame that it made.
    pub(super) led_from: Option<u64>,
}

impl Process {
    pub(super) fn stop(&self) -> Option<&Stop> {
        match &self.leader {
            Some(leader) => leader.stop(),
            None => self.follower.as_ref()?.stop(),
        }
    }

    pub(super) fn is_running(&self) -> bool {
        !self.is_dead && self.stop().is_none()
    }
}

#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    is_closed: bool,
}

#[derive(Default)]
struct Connection {
    client: usize,
    server: usize,
    /// `None` until it is accepted.
    link: Option<Link>,
    up: Pipe,
    down: Pipe,
}

pub(super) struct Network {
    pub(super) now: Instant,
    pub(super) rng: Rng,
    pub(super) processes: Vec<Process>,
    connections: Vec<Connection>,
    /// A planted fault: the standby makes its own payload for a frame that it missed.
    pub(super) invents_missed_frame: bool,
    pub(super) frames_fetched: u64,
}

impl Network {
    pub(super) fn new(rng: Rng, leader: Leader) -> Self {
        let first = Process { name: "leader".into(), leader: Some(leader), ..Process::default() };
        Self {
            now: Instant::START,
            rng,
            processes: vec![first],
            connections: Vec::new(),
            invents_missed_frame: false,
            frames_fetched: 0,
        }
    }

    pub(super) fn below(&mut self, limit: usize) -> usize {
        (self.rng.next_u64() % limit as u64) as usize
    }

    pub(super) fn spawn(&mut self, name: String, follower: Follower, target: usize) {
        let side = self.processes[target].side;
        let follower = Some(follower);
        self.processes.push(Process { name, follower, target, side, ..Process::default() });
    }

    /// Ends a process. What it had written may be cut short anywhere.
    pub(super) fn kill(&mut self, index: usize) {
        self.processes[index].is_dead = true;
        self.reset(|client, server| client == index || server == index);
    }

    /// Resets the connections that `is_hit`, as a firewall or a dying process does.
    pub(super) fn reset(&mut self, is_hit: impl Fn(usize, usize) -> bool) {
        for connection in self.connections.iter_mut().filter(|it| is_hit(it.client, it.server)) {
            for pipe in [&mut connection.up, &mut connection.down] {
                pipe.bytes.truncate(self.rng.next_u64() as usize % (2 * pipe.bytes.len() + 1));
                pipe.is_closed = true;
            }
        }
    }

    /// Lets `span` pass, and gives most processes a turn.
    pub(super) fn step(&mut self, span: Duration) {
        self.now += span;
        for index in 0..self.processes.len() {
            let process = &self.processes[index];
            if process.is_dead || process.is_frozen || self.below(4) == 0 {
                continue;
            }
            if let Some(mut leader) = self.processes[index].leader.take() {
                self.lead(index, &mut leader);
                self.processes[index].leader = Some(leader);
            } else if let Some(mut follower) = self.processes[index].follower.take() {
                self.follow(index, &mut follower);
                self.processes[index].follower = Some(follower);
            }
        }
    }

    fn can_reach(&self, a: usize, b: usize) -> bool {
        self.processes[a].side == self.processes[b].side
    }

    /// Some of the bytes in a pipe, or `None` at its end.
    fn read(&mut self, id: usize, pipe: fn(&mut Connection) -> &mut Pipe) -> Option<Vec<u8>> {
        if !self.can_reach(self.connections[id].client, self.connections[id].server) {
            return Some(Vec::new());
        }
        let most = if self.below(4) == 0 { self.below(40) } else { usize::MAX };
        let Pipe { bytes, is_closed } = pipe(&mut self.connections[id]);
        (!*is_closed || !bytes.is_empty()).then(|| bytes.drain(..most.min(bytes.len())).collect())
    }

    fn run_frame(&mut self, index: usize, number: u64, payload: &[u8]) {
        let ran = &mut self.processes[index].ran;
        assert!(ran.last_key_value().is_none_or(|(last, _)| last + 1 == number), "out of order");
        ran.insert(number, payload.to_vec());
    }

    /// No two are alike, and some are longer than any other message from a follower.
    fn new_payload(&mut self) -> Vec<u8> {
        let repeats = if self.below(8) == 0 { 300 } else { 1 + self.below(4) };
        self.rng.next_u64().to_le_bytes().repeat(repeats)
    }

    fn lead(&mut self, index: usize, leader: &mut Leader) {
        let now = self.now;
        let own: Vec<_> = (0..self.connections.len())
            .filter(|&id| self.connections[id].server == index)
            .collect();
        for &id in &own {
            let link = *(self.connections[id].link)
                .get_or_insert_with(|| leader.handle_connected(now, ([192, 0, 2, 1], 9).into()));
            match self.read(id, |it| &mut it.up) {
                Some(bytes) => leader.handle_bytes(now, link, &bytes),
                None => leader.handle_closed(now, link),
            }
        }
        leader.handle_timeout(now);
        assert!(leader.poll_timeout().is_none_or(|at| at > now), "it would spin");

        if let Some((number, mut payload)) = leader.poll_missed_frame() {
            if self.invents_missed_frame {
                payload = self.new_payload();
            }
            self.frames_fetched += 1;
            self.run_frame(index, number, &payload);
        }
        if leader.needs_snapshot() {
            leader.supply_snapshot(now, b"state").unwrap();
        }
        if leader.is_between_frames() && self.below(2) == 0 {
            let payload = self.new_payload();
            let number = leader.begin_frame(now, &payload).unwrap();
            self.run_frame(index, number, &payload);
            if index != FIRST_LEADER {
                self.processes[index].led_from.get_or_insert(number);
            }
        } else {
            leader.reach_barrier(now);
            if leader.may_present() {
                leader.end_frame(now, None);
            }
        }

        let closed: Vec<_> = std::iter::from_fn(|| leader.poll_close()).collect();
        for id in own {
            let Connection { link: Some(link), down, .. } = &mut self.connections[id] else {
                continue;
            };
            while let Some(bytes) = leader.poll_transmit(*link).filter(|_| !down.is_closed) {
                down.bytes.extend(bytes);
                leader.handle_sent(*link, bytes.len());
            }
            down.is_closed |= closed.contains(link);
        }
    }

    fn follow(&mut self, index: usize, follower: &mut Follower) {
        let now = self.now;
        if let Some(id) = self.processes[index].connection {
            match self.read(id, |it| &mut it.down) {
                Some(bytes) => follower.handle_bytes(now, &bytes),
                None => {
                    self.hang_up(index);
                    follower.handle_closed(now);
                }
            }
        } else if follower.poll_connect(now).is_some() {
            let server = self.processes[index].target;
            if self.can_reach(index, server) && !self.processes[server].is_dead {
                self.processes[index].connection = Some(self.connections.len());
                self.connections.push(Connection { client: index, server, ..Default::default() });
                follower.handle_connected(now);
            } else {
                follower.handle_closed(now);
            }
        }
        follower.handle_timeout(now);

        if let Some(frame) = follower.frame() {
            if !self.processes[index].ran.contains_key(&frame.number) {
                self.run_frame(index, frame.number, frame.payload);
            }
            assert_eq!(self.processes[index].ran[&frame.number], frame.payload, "it changed");
            if self.below(3) != 0 {
                follower.reach_barrier(now);
                if follower.may_present() {
                    follower.end_frame(now, None);
                }
            }
        }

        if let (Some(id), Some(bytes)) =
            (self.processes[index].connection, follower.poll_transmit())
        {
            let up = &mut self.connections[id].up;
            up.bytes.extend(bytes.iter().filter(|_| !up.is_closed));
            follower.handle_sent(bytes.len());
        }
        if let Some(address) = follower.poll_redirect() {
            self.hang_up(index);
            self.processes[index].target = address.port().into();
        }
        if follower.is_closed() {
            self.hang_up(index);
        }
        self.processes[index].leader = follower.poll_takeover(now);
    }

    fn hang_up(&mut self, index: usize) {
        if let Some(id) = self.processes[index].connection.take() {
            self.connections[id].up.is_closed = true;
        }
    }
}
