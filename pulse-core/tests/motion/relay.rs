//! A model of the way from a sender, through a Pulse server, to an observer's screen.

use pulse_core::motion::{Pose, Sample, ServerClock, Track};
use pulse_core::{AvatarState, Parcel, Rng};
use pulse_quant::{Linear, PowerLaw};

use crate::at;

const GROUND: Linear = Linear::new(0.0, 16.0, 8).unwrap();
const HEIGHT: Linear = Linear::new(0.0, 200.0, 13).unwrap();
const SPEED: PowerLaw = PowerLaw::new(50.0, 2.0, 8).unwrap();

/// Milliseconds between frames.
pub(crate) const FRAME: u32 = 10;
const ONE_WAY: u32 = 50;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Relay {
    /// 0 is served every 50 ms, 1 every 100 ms, and 2 every 200 ms without velocity.
    pub(crate) tier: u32,
    /// The most milliseconds that each of the two legs adds at random.
    pub(crate) jitter: u32,
    pub(crate) loss: f32,
    /// Loses the delta that brings the velocity to zero.
    pub(crate) loses_stop: bool,
    pub(crate) first_tick: u32,
    pub(crate) seed: u64,
}

pub(crate) fn quantized(mut state: AvatarState) -> AvatarState {
    let [x, y, z] = state.position;
    let (parcel, local) = Parcel::split(x, z).expect("the position is finite");
    let [x, z] =
        [0, 1].map(|axis| parcel.origin()[axis] + GROUND.decode(GROUND.encode(local[axis])));
    state.position = [x, HEIGHT.decode(HEIGHT.encode(y)), z];
    state.velocity = state.velocity.map(|speed| SPEED.decode(SPEED.encode(speed)));
    state
}

impl Relay {
    /// The pose on every frame, for a sender that is at `truth(seconds)`.
    pub(crate) fn watch(self, millis: u32, truth: impl Fn(f32) -> AvatarState) -> Vec<Pose> {
        let mut rng = Rng::new(self.seed);
        let mut leg = |loss: f32| {
            (rng.unit() >= loss).then(|| ONE_WAY + (rng.unit() * self.jitter as f32) as u32)
        };
        let phase = self.seed as u32 * 37 % 100;
        let mut snapshots = vec![(0, quantized(truth(0.0)))];
        for sent in (100 + phase..millis).step_by(100) {
            snapshots.extend(leg(0.0).map(|up| (sent + up, quantized(truth(sent as f32 / 1e3)))));
        }
        snapshots.dedup_by_key(|(_, state)| *state);
        let newest = |time| snapshots[snapshots.partition_point(|&(tick, _)| tick <= time) - 1];

        let (mut clock, mut track) = (ServerClock::default(), Track::default());
        let (mut served, mut known) = (snapshots[0], snapshots[0].1);
        let (mut in_flight, mut poses) = (Vec::new(), Vec::new());
        let (mut has_gap, mut inexact, mut heard, mut repair_at) = (false, false, 0, None);
        let mut push = |track: &mut Track, now, tick: u32, state, is_delta, inexact| {
            let (now, tick) = (at(now), tick.wrapping_add(self.first_tick));
            let stamp =
                if is_delta { clock.stamp_delta(now, tick) } else { clock.stamp_state(now, tick) };
            let mut sample = Sample::new(state, stamp);
            sample.precision = [GROUND.step() / 2.0, HEIGHT.step() / 2.0, GROUND.step() / 2.0];
            sample.inexact = inexact;
            track.push(now, &sample);
        };
        push(&mut track, 0, 0, known, false, false);

        for now in (0..millis).step_by(FRAME as usize) {
            if now % (50 << self.tier) == 0 && newest(now).0 != served.0 {
                served = newest(now);
                let is_doomed = self.loses_stop && served.1.velocity == [0.0; 3];
                match leg(if is_doomed { 1.0 } else { self.loss }) {
                    Some(down) => {
                        in_flight.push((now + down, served, std::mem::take(&mut has_gap)))
                    }
                    None => has_gap = true,
                }
            }
            for (_, (tick, state), after_gap) in in_flight.extract_if(.., |sent| sent.0 <= now) {
                let velocity = if self.tier == 2 { known.velocity } else { state.velocity };
                (known, heard) = (state, now);
                known.velocity = velocity;
                inexact |= after_gap;
                push(&mut track, now, tick, known, true, inexact);
            }
            // The decoder asks for a full state after a gap, and when a moving subject goes silent.
            let idle_timeout = if self.tier == 2 { 500 } else { 250 };
            if inexact || (known.velocity != [0.0; 3] && now - heard > idle_timeout) {
                repair_at.get_or_insert(now + 2 * ONE_WAY + 50);
            }
            if repair_at.take_if(|due| *due <= now).is_some() {
                let (tick, state) = newest(now - ONE_WAY);
                (known, heard, inexact) = (state, now, false);
                push(&mut track, now, tick, known, false, false);
            }
            poses.extend(track.pose(at(now)));
        }
        poses
    }
}
