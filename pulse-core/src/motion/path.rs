//! The curve that is drawn: a few keys on the local clock, and what happens after the last.
//!
//! Times are seconds since the origin of the local clock.

use pulse_quant::{signed_degrees, wrap_degrees};

use super::vector::Vector;
use super::{Locomotion, Pose};
use crate::AvatarState;

/// Seconds taken to return from an extrapolation that nothing confirmed.
const EASE_BACK: f32 = 0.3;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Key {
    pub(super) time: f64,
    pub(super) state: AvatarState,
    /// The gait on the way to this key.
    pub(super) locomotion: Locomotion,
}

/// What follows the last key if no other comes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tail {
    /// Seconds of extrapolation.
    pub(super) coast: f32,
    /// Where the avatar ends up: the position last reported.
    pub(super) rest: Vector,
    pub(super) idle_at: f64,
}

/// A ring of keys in order of time. It is never empty.
#[derive(Clone, Debug)]
pub(super) struct Path {
    keys: [Key; Self::CAPACITY],
    newest: usize,
    len: usize,
    pub(super) tail: Tail,
}

impl Path {
    const CAPACITY: usize = 8;

    pub(super) fn new(key: Key, tail: Tail) -> Self {
        Self { keys: [key; Self::CAPACITY], newest: 0, len: 1, tail }
    }

    /// The key that lies `age` places before the newest.
    fn key(&self, age: usize) -> &Key {
        &self.keys[(self.newest + Self::CAPACITY - age) % Self::CAPACITY]
    }

    pub(super) fn end(&self) -> f64 {
        self.key(0).time
    }

    /// Appends a key that is later than all the others.
    pub(super) fn push(&mut self, now: f64, key: Key) {
        // Rather than lose the key that is being drawn from, thin out those still to come.
        if self.len == Self::CAPACITY && self.key(Self::CAPACITY - 2).time > now {
            self.pop();
        }
        self.newest = (self.newest + 1) % Self::CAPACITY;
        self.len = (self.len + 1).min(Self::CAPACITY);
        self.keys[self.newest] = key;
    }

    fn pop(&mut self) {
        self.newest = (self.newest + Self::CAPACITY - 1) % Self::CAPACITY;
        self.len -= 1;
    }

    /// Ends the path with what it shows at `time`, so that a new course starts without a jump.
    pub(super) fn cut(&mut self, now: f64, time: f64) {
        let Pose { state, locomotion } = self.pose(time);
        while self.len > 0 && self.end() >= time {
            self.pop();
        }
        self.push(now, Key { time, state, locomotion });
    }

    /// Removes the newest key, leaving the path up to `now` as it was.
    pub(super) fn retract(&mut self, now: f64) {
        if self.len > 1 && self.key(1).time > now {
            self.pop();
        } else {
            self.cut(now, now);
        }
    }

    pub(super) fn pose(&self, time: f64) -> Pose {
        match (0..self.len).find(|&age| self.key(age).time <= time) {
            Some(0) => self.beyond_the_end(time),
            Some(age) => between(self.key(age), self.key(age - 1), time),
            None => {
                let state = AvatarState { velocity: [0.0; 3], ..self.key(self.len - 1).state };
                Pose { state, locomotion: Locomotion::Idle }
            }
        }
    }

    fn beyond_the_end(&self, time: f64) -> Pose {
        let Key { time: end, mut state, mut locomotion } = *self.key(0);
        let Tail { coast, rest, idle_at } = self.tail;
        let (start, course) = (Vector(state.position), Vector(state.velocity).without_descent());
        let elapsed = (time - end) as f32;
        let (position, velocity) = if elapsed < coast {
            (start + course * elapsed, course)
        } else if elapsed < coast + EASE_BACK {
            let (way_back, s) = (rest - (start + course * coast), (elapsed - coast) / EASE_BACK);
            let remaining = 1.0 - s * s * (3.0 - 2.0 * s);
            (rest - way_back * remaining, way_back * (6.0 * s * (1.0 - s) / EASE_BACK))
        } else {
            (rest, Vector::ZERO)
        };
        (state.position, state.velocity) = (position.0, velocity.0);
        if time >= idle_at {
            (state.movement_blend, state.slide_blend) = (0.0, 0.0);
        }
        if time >= idle_at || course == Vector::ZERO {
            locomotion = Locomotion::Idle;
        }
        Pose { state, locomotion }
    }
}

fn between(from: &Key, to: &Key, time: f64) -> Pose {
    let span = (to.time - from.time) as f32;
    let s = (time - from.time) as f32 / span;
    let (a, b) = (&from.state, &to.state);
    let (position, velocity) = travel(a, b, span, s);
    let mix = |a: f32, b: f32| a + (b - a) * s;
    let turn = |a: f32, b: f32| a + signed_degrees(b - a) * s;
    let head = |a: Option<f32>, b: Option<f32>| a.map(|a| signed_degrees(turn(a, b.unwrap_or(a))));
    // Both a take-off and a landing are spent in the air.
    let flags = if a.grounded && !b.grounded { b } else { a };
    let state = AvatarState {
        position: position.0,
        velocity: velocity.0,
        yaw: wrap_degrees(turn(a.yaw, b.yaw)),
        head_yaw: head(a.head_yaw, b.head_yaw),
        head_pitch: head(a.head_pitch, b.head_pitch),
        movement_blend: mix(a.movement_blend, b.movement_blend),
        slide_blend: mix(a.slide_blend, b.slide_blend),
        ..*flags
    };
    Pose { state, locomotion: to.locomotion }
}

/// Position and velocity at the share `s` of the way: a cubic Hermite curve, or a straight line
/// where the velocity changes abruptly and a curve would overshoot.
fn travel(a: &AvatarState, b: &AvatarState, span: f32, s: f32) -> (Vector, Vector) {
    let start = Vector(a.position);
    let chord = Vector(b.position) - start;
    let (leaving, arriving) = (Vector(a.velocity) * span, Vector(b.velocity) * span);
    let (bend_a, bend_b) = (leaving - chord, arriving - chord);
    let is_smooth = leaving != Vector::ZERO
        && arriving != Vector::ZERO
        && (a.grounded, a.jump_count) == (b.grounded, b.jump_count)
        && (bend_a + bend_b).length() <= chord.length();
    let (mut offset, mut slope) = (chord * s, chord);
    if is_smooth {
        let rest = 1.0 - s;
        offset = offset + (bend_a * rest - bend_b * s) * (s * rest);
        slope = slope + bend_a * (rest * (1.0 - 3.0 * s)) + bend_b * (s * (3.0 * s - 2.0));
    }
    (start + offset, slope * span.recip())
}
