//! The curve that is drawn: a few keys on the local clock, and what happens after the last.
//!
//! Times are seconds since the origin of the local clock.

use super::vector::Vector;
use super::{Locomotion, Pose};
use crate::AvatarState;

/// Seconds taken to return from an extrapolation that nothing confirmed.
const EASE_BACK: f32 = 0.3;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Key {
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
// The times lie apart from the keys, so that finding the two to draw from reads no other.
#[repr(C)]
pub(super) struct Path {
    pub(super) tail: Tail,
    newest: u32,
    len: u32,
    times: [f64; Self::CAPACITY as usize],
    keys: [Key; Self::CAPACITY as usize],
}

impl Path {
    const CAPACITY: u32 = 8;

    pub(super) fn new(time: f64, key: Key, tail: Tail) -> Self {
        Self {
            tail,
            newest: 0,
            len: 1,
            times: [time; Self::CAPACITY as usize],
            keys: [key; Self::CAPACITY as usize],
        }
    }

    /// The index of the key that lies `age` places before the newest.
    #[inline]
    fn index(&self, age: u32) -> usize {
        (self.newest.wrapping_sub(age) % Self::CAPACITY) as usize
    }

    #[inline]
    fn key(&self, age: u32) -> &Key {
        &self.keys[self.index(age)]
    }

    #[inline]
    fn time(&self, age: u32) -> f64 {
        self.times[self.index(age)]
    }

    #[inline]
    pub(super) fn end(&self) -> f64 {
        self.time(0)
    }

    /// Appends a key that is later than all the others, for the caller to fill in.
    #[inline]
    pub(super) fn push(&mut self, now: f64, time: f64) -> &mut Key {
        // Rather than lose the key that is being drawn from, thin out those still to come.
        if self.len == Self::CAPACITY && self.time(Self::CAPACITY - 2) > now {
            self.pop();
        }
        self.newest = self.newest.wrapping_add(1);
        self.len = (self.len + 1).min(Self::CAPACITY);
        let index = self.index(0);
        self.times[index] = time;
        &mut self.keys[index]
    }

    #[inline]
    fn pop(&mut self) {
        self.newest = self.newest.wrapping_sub(1);
        self.len -= 1;
    }

    /// Ends the path with what it shows at `time`, so that a new course starts without a jump.
    #[inline(never)]
    pub(super) fn cut(&mut self, now: f64, time: f64) {
        let Some(Pose { state, locomotion }) = self.pose(time) else { return };
        while self.len > 0 && self.end() >= time {
            self.pop();
        }
        *self.push(now, time) = Key { state, locomotion };
    }

    /// Removes the newest key, leaving the path up to `now` as it was.
    pub(super) fn retract(&mut self, now: f64) {
        if self.len > 1 && self.time(1) > now {
            self.pop();
        } else {
            self.cut(now, now);
        }
    }

    /// The pose at `time`. It is always `Some`: built inside the option that a track returns, it
    /// is not copied again.
    #[inline]
    pub(super) fn pose(&self, time: f64) -> Option<Pose> {
        match (0..self.len).find(|&age| self.time(age) <= time) {
            Some(0) => self.beyond_the_end(time),
            Some(age) => {
                let (start, end) = (self.time(age), self.time(age - 1));
                let (span, elapsed) = ((end - start) as f32, (time - start) as f32);
                Some(between(self.key(age), self.key(age - 1), span, elapsed))
            }
            None => {
                let state = AvatarState { velocity: [0.0; 3], ..self.key(self.len - 1).state };
                Some(Pose { state, locomotion: Locomotion::Idle })
            }
        }
    }

    fn beyond_the_end(&self, time: f64) -> Option<Pose> {
        let Key { mut state, mut locomotion } = *self.key(0);
        let Tail { coast, rest, idle_at } = self.tail;
        let (start, course) = (Vector(state.position), Vector(state.velocity).without_descent());
        let elapsed = (time - self.end()) as f32;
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
        Some(Pose { state, locomotion })
    }
}

/// The pose `elapsed` seconds into the `span` between two keys.
#[inline]
fn between(from: &Key, to: &Key, span: f32, elapsed: f32) -> Pose {
    let rate = span.recip();
    let s = elapsed * rate;
    let (a, b) = (&from.state, &to.state);
    let (position, slope) = travel(a, b, span, s);
    let mix = |a: f32, b: f32| a + (b - a) * s;
    let turn = |a: f32, b: f32| a + shortest_turn(b - a) * s;
    let head = |a: Option<f32>, b: Option<f32>| a.map(|a| shortest_turn(turn(a, b.unwrap_or(a))));
    // Both a take-off and a landing are spent in the air.
    let flags = if a.grounded && !b.grounded { b } else { a };
    let state = AvatarState {
        position: position.0,
        velocity: (slope * rate).0,
        yaw: heading(turn(a.yaw, b.yaw)),
        head_yaw: head(a.head_yaw, b.head_yaw),
        head_pitch: head(a.head_pitch, b.head_pitch),
        movement_blend: mix(a.movement_blend, b.movement_blend),
        slide_blend: mix(a.slide_blend, b.slide_blend),
        ..*flags
    };
    Pose { state, locomotion: to.locomotion }
}

/// The same angle in `-180..=180`, given one that is less than a full turn outside that.
#[inline]
fn shortest_turn(degrees: f32) -> f32 {
    degrees - if degrees > 180.0 { 360.0 } else { 0.0 }
        + if degrees <= -180.0 { 360.0 } else { 0.0 }
}

/// The same angle in `0..360`, given one that is less than a full turn outside that.
#[inline]
fn heading(degrees: f32) -> f32 {
    // A tiny negative angle rounds up to exactly 360.
    let raised = degrees + if degrees < 0.0 { 360.0 } else { 0.0 };
    raised - if raised >= 360.0 { 360.0 } else { 0.0 }
}

/// The position, and its change over the whole span, at the share `s` of the way: a cubic Hermite curve, or a straight line
/// where the velocity changes abruptly and a curve would overshoot.
#[inline]
fn travel(a: &AvatarState, b: &AvatarState, span: f32, s: f32) -> (Vector, Vector) {
    let start = Vector(a.position);
    let chord = Vector(b.position) - start;
    let (leaving, arriving) = (Vector(a.velocity) * span, Vector(b.velocity) * span);
    let (bend_a, bend_b) = (leaving - chord, arriving - chord);
    let is_smooth = leaving != Vector::ZERO
        && arriving != Vector::ZERO
        && (a.grounded, a.jump_count) == (b.grounded, b.jump_count)
        && (bend_a + bend_b).length_squared() <= chord.length_squared();
    let (mut offset, mut slope) = (chord * s, chord);
    if is_smooth {
        let rest = 1.0 - s;
        offset = offset + (bend_a * rest - bend_b * s) * (s * rest);
        slope = slope + bend_a * (rest * (1.0 - 3.0 * s)) + bend_b * (s * (3.0 * s - 2.0));
    }
    (start + offset, slope)
}
