//! Seeded shows in which leaders die or freeze, followers die and restart, and the network is cut.

use std::time::Duration;

use pulse_core::lockstep::{
    Follower, FollowerConfig, Leader, LeaderConfig, Limit, Limits, LossPolicy, StopReason,
};
use pulse_core::{Instant, Rng};

use super::network::{FIRST_LEADER, Network, Process};

const STEP: Duration = Duration::from_millis(2);
const LONG_STEP: Duration = Duration::from_millis(20);
const DEADLINE: Duration = Duration::from_millis(500);

fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.frame = Limit::warn_after(DEADLINE / 2).give_up_after(DEADLINE);
    limits.first_frame = limits.frame;
    limits
}

struct Show {
    network: Network,
    followers: usize,
    policy: LossPolicy,
}

impl Show {
    /// A show in which every node has started. The standby is `f0`.
    fn start(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let mut pick = |count: u64| (rng.next_u64() % count) as usize;
        let followers = 1 + pick(6);
        let policy = [LossPolicy::StopAll, LossPolicy::Drop, LossPolicy::DropAndRejoin][pick(3)];
        let mut config = LeaderConfig::any(followers)
            .with_standby("f0")
            .with_takeover_timeout(DEADLINE)
            .with_limits(limits())
            .with_loss_policy(policy)
            .with_secret("secret")
            .with_swap_barrier(pick(2) == 0);
        if pick(4) == 0 {
            config = config.with_essential(format!("f{}", pick(followers as u64)));
        }
        let network = Network::new(rng, Leader::new(Instant::START, config, seed).unwrap());
        let mut show = Self { network, followers, policy };
        (0..followers).for_each(|seat| show.spawn(seat, FIRST_LEADER));
        let has_started = |it: &Process| it.follower.as_ref().is_none_or(|it| it.start().is_some());
        while !show.network.processes.iter().all(has_started) {
            show.network.step(STEP);
        }
        show
    }

    fn spawn(&mut self, seat: usize, leader: usize) {
        let (name, port) = (format!("f{seat}"), self.network.processes.len() as u16);
        let config = FollowerConfig::new(&name)
            .with_limits(limits())
            .with_secret("secret")
            .with_connect_timeout(DEADLINE)
            .with_standby_address(([0, 0, 0, 0], port).into());
        let follower = Follower::new(self.network.now, config, self.network.rng.next_u64());
        self.network.spawn(name, follower.unwrap(), leader);
    }

    fn run(&mut self, steps: usize, span: Duration) {
        (0..steps).for_each(|_| self.network.step(span));
    }

    fn strike(&mut self) {
        let network = &mut self.network;
        let (anyone, bits) = (network.below(network.processes.len()), network.rng.next_u64());
        let side_of = |index: usize| bits >> (index % 64) & 1;
        match network.below(9) {
            0 => network.kill(FIRST_LEADER),
            1 => network.kill(anyone),
            2 | 3 => (network.processes.iter_mut().enumerate())
                .for_each(|(index, process)| process.side = side_of(index)),
            4 => network.reset(|client, server| side_of(client) != side_of(server)),
            5 => network.processes[[FIRST_LEADER, anyone][bits as usize % 2]].is_frozen = true,
            6 => network.processes.iter_mut().for_each(|process| process.side = 0),
            // The earlier processes of these names may still be running.
            _ => {
                let leader = if network.processes[FIRST_LEADER].is_running() { 0 } else { 1 };
                let seats = (0..self.followers).filter(|&seat| side_of(seat) == 1);
                seats.for_each(|seat| self.spawn(seat, leader));
            }
        }
    }

    /// Counts a standby that is still gathering, too.
    fn leaders(&self) -> usize {
        self.network.processes.iter().filter(|it| it.leader.is_some() && it.is_running()).count()
    }

    fn check_safety(&self) -> Result<(), String> {
        let processes = &self.network.processes;
        let conflicts = |a: &Process, b: &Process| {
            let differs = |(number, payload): &(&u64, &Vec<u8>)| {
                b.ran.get(number).is_some_and(|other| other != *payload)
            };
            a.ran.iter().filter(differs).map(|(number, _)| *number).collect::<Vec<_>>()
        };
        let successors: Vec<_> = processes.iter().filter(|it| it.led_from.is_some()).collect();
        if self.leaders() > 1 || successors.len() > 1 {
            return Err("two leaders".into());
        }
        for (index, a) in processes.iter().enumerate() {
            for b in &processes[index + 1..] {
                let all_are_needed = self.policy == LossPolicy::StopAll && index != FIRST_LEADER;
                if (all_are_needed || a.is_running() && b.is_running())
                    && let [frame, ..] = conflicts(a, b)[..]
                {
                    return Err(format!("{} and {} differ at frame {frame}", a.name, b.name));
                }
            }
        }
        let [successor] = successors[..] else { return Ok(()) };
        let first_leader = processes[FIRST_LEADER].leader.as_ref().unwrap();
        if Some(first_leader.report().frames) > successor.led_from {
            return Err("both leaders finished one frame".into());
        }
        // A node that was left behind ran at most the old leader's last frame, and says so.
        for process in processes {
            let failed = process.stop().is_some_and(|stop| stop.reason != StopReason::Finished);
            match conflicts(process, successor)[..] {
                [] => {}
                [frame] if Some(frame) == successor.led_from && (failed || process.is_dead) => {}
                _ => return Err(format!("{} went on apart from the standby", process.name)),
            }
        }
        Ok(())
    }
}

/// How often the runs reached the cases that matter.
#[derive(Debug, Default)]
struct Coverage {
    takeovers: u64,
    takeovers_from_a_live_leader: u64,
    frames_fetched: u64,
    leaders_without_quorum: u64,
    standbys_without_quorum: u64,
}

fn simulate(seed: u64, invents_missed_frame: bool, seen: &mut Coverage) -> Result<(), String> {
    let mut show = Show::start(seed);
    show.network.invents_missed_frame = invents_missed_frame;
    let steps = show.network.below(40);
    show.run(steps, STEP);
    // The worst moment is when a frame is on its way.
    let frames = |show: &Show| show.network.processes[FIRST_LEADER].ran.len();
    let before = frames(&show);
    while !seed.is_multiple_of(3) && frames(&show) == before {
        show.run(1, STEP);
    }

    if seed.is_multiple_of(4) {
        show.network.kill(FIRST_LEADER);
        show.run(120, STEP);
        let led_from = show.network.processes[1].led_from;
        let goes_on = |it: &Process| it.is_running() && it.ran.keys().last().copied() >= led_from;
        if led_from.is_none() || !show.network.processes[1..].iter().all(goes_on) {
            return Err("the show did not resume within 250 ms".into());
        }
    } else {
        for _ in 0..=show.network.below(5) {
            show.strike();
            let (steps, span) = (show.network.below(40), show.network.below(3));
            show.run(steps, [STEP, STEP, LONG_STEP][span]);
        }
        // Long enough for every deadline, one after another, with any cut still in place.
        show.network.processes.iter_mut().for_each(|process| process.is_frozen = false);
        show.run(150, LONG_STEP);
        // A leader can be slow by chance at the very end, and its standby needs time to give up.
        if show.leaders() > 1 {
            show.run(150, LONG_STEP);
        }
    }

    let processes = &show.network.processes;
    let took_over = processes.iter().any(|process| process.led_from.is_some());
    let stopped = |is_so: fn(&StopReason) -> bool| {
        u64::from(processes.iter().filter_map(Process::stop).any(|stop| is_so(&stop.reason)))
    };
    seen.takeovers += u64::from(took_over);
    seen.takeovers_from_a_live_leader += u64::from(took_over && !processes[FIRST_LEADER].is_dead);
    seen.frames_fetched += show.network.frames_fetched;
    seen.leaders_without_quorum += stopped(|reason| matches!(reason, StopReason::NoQuorum(_)));
    seen.standbys_without_quorum += stopped(|reason| matches!(reason, StopReason::Missing(_)));
    show.check_safety()
}

/// `LOCKSTEP_RUNS` sets the number of seeds.
#[test]
#[expect(clippy::disallowed_methods, reason = "the test is the application here")]
fn survivors_agree_and_one_leader_is_left() {
    let runs = std::env::var("LOCKSTEP_RUNS").map_or(1000, |runs| runs.parse().unwrap());
    let mut seen = Coverage::default();
    for seed in 0..runs {
        simulate(seed, false, &mut seen).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
    }
    println!("{runs} runs: {seen:?}");
    let rare_cases = [
        seen.takeovers_from_a_live_leader,
        seen.frames_fetched,
        seen.leaders_without_quorum,
        seen.standbys_without_quorum,
    ];
    assert!(rare_cases.iter().all(|&count| count > runs / 100), "{seen:?}");
}

#[test]
fn the_checks_catch_a_standby_that_makes_a_missed_frame_anew() {
    let fault = (0..1000).find_map(|seed| simulate(seed, true, &mut Coverage::default()).err());
    assert!(fault.as_ref().is_some_and(|fault| fault.contains("differ at frame")), "{fault:?}");
}
