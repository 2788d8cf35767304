//! Where an avatar most likely is, and how fast it goes, given what was reported.
//!
//! Positions come on a 6 cm grid, which is 40% of a walking step. The reported velocity cannot
//! simply be believed either: the far interest tier leaves it stale, and old clients send none.

use super::vector::Vector;
use crate::AvatarState;

/// Seconds of extrapolation along a velocity that the sender reported.
const REPORTED_COAST: f32 = 0.25;
/// The same for an inferred one. Such a sender never says that it stopped, so it is kept short.
const INFERRED_COAST: f32 = 0.1;
/// The share of a prediction's distance from the reported position that survives each sample.
const INERTIA: f32 = 0.8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) reported: AvatarState,
    pub(super) position: Vector,
    pub(super) velocity: Vector,
    /// For how many seconds the velocity may be extrapolated.
    pub(super) coast: f32,
}

impl Estimate {
    /// With no history to confirm the velocity, nothing is extrapolated.
    pub(super) fn first(reported: AvatarState) -> Self {
        let (position, velocity) = (Vector(reported.position), Vector(reported.velocity));
        Self { reported, position, velocity, coast: 0.0 }
    }

    pub(super) fn is_moving(&self) -> bool {
        self.velocity != Vector::ZERO
    }

    /// The estimate once `reported` is known, `span` seconds later.
    pub(super) fn advanced(&self, reported: AvatarState, precision: Vector, span: f32) -> Self {
        let (measured, claimed) = (Vector(reported.position), Vector(reported.velocity));
        let travel = measured - Vector(self.reported.position);
        let explains = |velocity: Vector| {
            let expected = velocity * span;
            let slack = 2.0 * precision.length() + 0.35 * expected.length();
            let slack = if velocity == Vector::ZERO { 0.0 } else { slack };
            (travel - expected).length() <= slack
        };
        let filtered = |velocity: Vector| {
            let predicted = self.position + (self.velocity + velocity) * (span / 2.0);
            measured + ((predicted - measured) * INERTIA).within(precision)
        };

        // A velocity that changed is not stale.
        if reported.velocity != self.reported.velocity || explains(claimed) {
            let position = if claimed == Vector::ZERO { measured } else { filtered(claimed) };
            return Self { reported, position, velocity: claimed, coast: REPORTED_COAST };
        }
        let coast = if self.is_moving() { INFERRED_COAST } else { 0.0 };
        if travel == Vector::ZERO || !explains(self.velocity) {
            return Self { reported, position: measured, velocity: travel * span.recip(), coast };
        }
        let position = filtered(self.velocity);
        let velocity = (self.velocity + (position - self.position) * span.recip()) * 0.5;
        Self { reported, position, velocity, coast }
    }

    /// The estimate once `reported` has replaced the report it was made from.
    pub(super) fn repaired(&self, reported: AvatarState) -> Self {
        let mut repaired = Self { coast: self.coast, ..Self::first(reported) };
        if reported.velocity == self.reported.velocity {
            repaired.velocity = self.velocity;
        }
        if reported.position == self.reported.position && repaired.is_moving() {
            repaired.position = self.position;
        }
        repaired
    }

    /// The seconds that the way to `next` takes at the estimated speed, if that is near `span`.
    ///
    /// A server stamps a sample when it arrives there, so ticks carry the jitter of the sender's
    /// uplink. Distance over speed does not.
    pub(super) fn travel_time(&self, next: &Self, span: f32) -> f32 {
        let speed = (self.velocity + next.velocity).length() / 2.0;
        let time = (next.position - self.position).length() / speed;
        let is_steady = self.is_moving() && next.is_moving() && (time - span).abs() < 0.4 * span;
        if is_steady { time } else { span }
    }

    /// Whether no avatar could get to `reported` in `span` seconds.
    pub(super) fn cannot_reach(&self, reported: &AvatarState, span: f32) -> bool {
        let speed = Vector(reported.velocity).length().max(self.velocity.length());
        self.distance_to(reported) > 0.25 + (1.5 * speed).max(15.0) * span
    }

    pub(super) fn distance_to(&self, reported: &AvatarState) -> f32 {
        (Vector(reported.position) - self.position).length()
    }
}
