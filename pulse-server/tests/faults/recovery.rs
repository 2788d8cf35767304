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
    behind_since: [Option<Instant>; OBSERVERS],
}

impl Walker {
    /// Alternates between walking and standing, one to three seconds each, near the origin.
    fn advance(&mut self, network: &mut Network, rng: &mut Rng) {
        let now = network.now();
        if self.changes_at <= now {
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

#[test]
fn at_5_percent_loss_stalls_are_short_and_stops_come_right() {
    let span: u64 =
        std::env::var("PULSE_SECONDS").map_or(90, |text| text.parse().expect("seconds"));
    let (mut network, mut rng) = (Network::new(Config::new(), 5), Rng::new(5));
    let slow = Conditions::default().round_trip(millis(100));
    let mut observer = |link| {
        let id = guest_at(&mut network, 0.0, 0.0);
        network.set_conditions(id, link);
        id
    };
    let (lossless, lossy) = (observer(slow), [slow.loss(0.05); OBSERVERS].map(observer));
    let mut walkers = [(); WALKERS].map(|()| {
        let id = guest_at(&mut network, 1.0, 1.0);
        Walker {
            id,
            wallet: network.client(id).address().unwrap(),
            state: AvatarState::at([1.0, 0.0, 1.0]),
            changes_at: Instant::START,
            was_seen_moving: false,
            check_at: None,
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
            let view = |id| network.client(id).session().decoder().subject(walker.wallet).unwrap();
            let (truth, is_stop_due) =
                (view(lossless), walker.check_at.take_if(|at| *at <= now).is_some());
            let is_moving =
                truth.codes().dequantize(&Default::default()).unwrap().velocity != [0.0; 3];
            if std::mem::replace(&mut walker.was_seen_moving, is_moving) && !is_moving {
                walker.check_at = Some(now + millis(900));
            }
            for (&id, since) in lossy.iter().zip(&mut walker.behind_since) {
                let held = view(id);
                if held.sequence() < truth.sequence() {
                    since.get_or_insert(now);
                } else {
                    stalls.extend(since.take().map(|since| (now - since).as_millis()));
                }
                stops += u32::from(is_stop_due);
                wrong_stops += u32::from(is_stop_due && held.codes() != truth.codes());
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
    assert!(p99 <= 300, "p99 stall {p99} ms");
    // A repair that is itself lost three times comes later. The default run has too few stops for one.
    assert!(wrong_stops <= stops / 2000, "{wrong_stops} of {stops} stops");
}
