//! How far a client on a lossy link falls behind one that loses nothing.
//! `PULSE_SECONDS=1800` runs longer, and `--nocapture` shows the figures.

use pulse_core::{Address, AvatarState, Instant, Rng};
use pulse_server::Config;
use pulse_server::memory::{ClientId, Conditions, Network};

use crate::{guest_at, millis};

const WALKERS: usize = 8;
const OBSERVERS: usize = 8;
const STEP_MILLIS: u64 = 10;

struct Walker {
    id: ClientId,
    wallet: Address,
    state: AvatarState,
    changes_at: Instant,
    was_seen_moving: bool,
    /// 0.9 s after the lossless observer saw it stop.
    check_at: Option<Instant>,
    /// When each observer that was wrong then was found so. The walker stands until all are right.
    wrong_since: [Option<Instant>; OBSERVERS],
    behind_since: [Option<Instant>; OBSERVERS],
}

impl Walker {
    /// Alternates between walking and standing, one to three seconds each, near the origin.
    fn advance(&mut self, network: &mut Network, rng: &mut Rng) {
        let now = network.now();
        if self.changes_at <= now && self.wrong_since == [None; OBSERVERS] {
            self.changes_at = now + millis(1200) + rng.up_to(millis(2000));
            let towards_home =
                (-self.state.position[0]).atan2(-self.state.position[2]) + rng.unit() - 0.5;
            let speed = if self.state.velocity == [0.0; 3] { 1.5 + rng.unit() * 2.5 } else { 0.0 };
            self.state.velocity = [towards_home.sin() * speed, 0.0, towards_home.cos() * speed];
        }
        for axis in [0, 2] {
            self.state.position[axis] += self.state.velocity[axis] * STEP_MILLIS as f32 / 1000.0;
        }
        network.client_mut(self.id).set_state(now, &self.state).expect("finite");
    }
}

struct Figures {
    /// Each time that an observer fell behind, in milliseconds and sorted.
    stalls: Vec<u128>,
    stops: u32,
    wrong_stops: u32,
}

/// Panics if a stop that is wrong after 0.9 s is not right within 5 s more.
fn measure(loss: f32, span: u64) -> Figures {
    let (mut network, mut rng) = (Network::new(Config::new(), 5), Rng::new(5));
    let slow = Conditions::default().round_trip(millis(100));
    let mut observer = |link| {
        let id = guest_at(&mut network, 0.0, 0.0);
        network.set_conditions(id, link);
        id
    };
    let (lossless, lossy) = (observer(slow), [slow.loss(loss); OBSERVERS].map(observer));
    let mut walkers = [(); WALKERS].map(|()| {
        let id = guest_at(&mut network, 1.0, 1.0);
        Walker {
            id,
            wallet: network.client(id).address().expect("signed in"),
            state: AvatarState::at([1.0, 0.0, 1.0]),
            changes_at: Instant::START,
            was_seen_moving: false,
            check_at: None,
            wrong_since: [None; OBSERVERS],
            behind_since: [None; OBSERVERS],
        }
    });
    network.run_for(millis(5000));

    let (mut stalls, mut stops, mut wrong_stops) = (Vec::new(), 0, 0);
    for _ in 0..span * 1000 / STEP_MILLIS {
        walkers.iter_mut().for_each(|walker| walker.advance(&mut network, &mut rng));
        network.run_for(millis(STEP_MILLIS));
        let now = network.now();
        for walker in &mut walkers {
            let view = |id| {
                network.client(id).session().decoder().subject(walker.wallet).expect("in view")
            };
            let (truth, is_stop_due) =
                (view(lossless), walker.check_at.take_if(|at| *at <= now).is_some());
            let is_moving =
                truth.codes().dequantize(&Default::default()).expect("on the grid").velocity
                    != [0.0; 3];
            if std::mem::replace(&mut walker.was_seen_moving, is_moving) && !is_moving {
                walker.check_at = Some(now + millis(900));
            }
            let observers = lossy.iter().zip(&mut walker.behind_since).zip(&mut walker.wrong_since);
            for ((&id, since), wrong_since) in observers {
                let held = view(id);
                if held.sequence() < truth.sequence() {
                    since.get_or_insert(now);
                } else {
                    stalls.extend(since.take().map(|since| (now - since).as_millis()));
                }
                stops += u32::from(is_stop_due);
                let is_wrong = held.codes() != truth.codes();
                wrong_stops += u32::from(is_stop_due && is_wrong);
                *wrong_since = wrong_since.or(is_stop_due.then_some(now)).filter(|_| is_wrong);
                assert!(
                    wrong_since.is_none_or(|since| now - since <= millis(5000)),
                    "a stop stays wrong"
                );
            }
        }
    }

    stalls.sort_unstable();
    let [p50, p99] = [50, 99].map(|share| stalls[stalls.len() * share / 100]);
    let resyncs: u64 =
        lossy.iter().map(|&id| network.client(id).session().decoder().stats().resyncs).sum();
    println!(
        "{} stalls: p50 {p50} ms, p99 {p99} ms; {wrong_stops} of {stops} stops wrong after 0.9 s; {resyncs} resyncs",
        stalls.len()
    );
    assert!(stalls.len() as u64 > span * 10 && u64::from(stops) > span * 10);
    Figures { stalls, stops, wrong_stops }
}

#[test]
fn at_5_percent_loss_stalls_are_short_and_stops_come_right() {
    let span = std::env::var("PULSE_SECONDS").map_or(90, |text| text.parse().expect("seconds"));
    let Figures { stalls, stops, wrong_stops } = measure(0.05, span);
    let p99 = stalls[stalls.len() * 99 / 100];
    assert!(p99 <= 300, "p99 stall {p99} ms");
    // A repair that is itself lost three times comes later. The default run has too few stops for one.
    assert!(wrong_stops <= stops / 2000, "{wrong_stops} of {stops} stops");
}

#[test]
fn at_15_percent_loss_some_stops_are_late_and_every_one_comes_right() {
    assert!(measure(0.15, 40).wrong_stops > 0, "no stop had to heal");
}
