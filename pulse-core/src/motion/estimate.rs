//! Where an avatar most likely is, and how fast it goes, given what was reported.
//!
//! Positions come on a 6 cm grid, which is 40% of a walking step. The reported velocity cannot
//! simply be believed either: the far interest tier leaves it stale, and old clients send none.

use super::vector::{Vector, larger};
use crate::AvatarState;

/// Seconds of extrapolation along a velocity that the sender reported.
const REPORTED_COAST: f32 = 0.25;
/// The same for an inferred one. Such a sender never says that it stopped, so it is kept short.
const INFERRED_COAST: f32 = 0.1;
/// The share of a prediction's distance from the reported position that survives each sample.
const INERTIA: f32 = 0.8;
/// Metres a second that are plausible whatever the reported velocity.
const ANY_AVATARS_SPEED: f32 = 15.0;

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

    #[inline]
    pub(super) fn is_moving(&self) -> bool {
        self.velocity != Vector::ZERO
    }

    /// Takes the next report, made `span` seconds later. Returns the way that the estimate went,
    /// and the seconds that this takes.
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        reported: &AvatarState,
        precision: Vector,
        span: f32,
    ) -> (Vector, f32) {
        let (position, velocity, coast) = self.next_course(reported, precision, span);
        let travel = position - self.position;
        // A server stamps a sample when it arrives there, so ticks carry the jitter of the sender's
        // uplink. Distance over speed does not.
        let time =
            2.0 * (travel.length_squared() / (self.velocity + velocity).length_squared()).sqrt();
        let is_steady =
            self.is_moving() && velocity != Vector::ZERO && (time - span).abs() < 0.4 * span;
        *self = Self { reported: *reported, position, velocity, coast };
        (travel, if is_steady { time } else { span })
    }

    /// The position, velocity and coast once `reported` is known.
    #[inline(always)]
    fn next_course(
        &self,
        reported: &AvatarState,
        precision: Vector,
        span: f32,
    ) -> (Vector, Vector, f32) {
        let (measured, claimed) = (Vector(reported.position), Vector(reported.velocity));
        let travel = measured - Vector(self.reported.position);
        let explains = |velocity: Vector| {
            let expected = velocity * span;
            let slack = 2.0 * precision.length() + 0.35 * expected.length();
            let slack = if velocity == Vector::ZERO { 0.0 } else { slack };
            (travel - expected).length() <= slack
        };
        let filtered = |velocity: Vector| self.filtered(measured, velocity, precision, span);

        // A velocity that changed is not stale.
        if reported.velocity != self.reported.velocity || explains(claimed) {
            let position = if claimed == Vector::ZERO { measured } else { filtered(claimed) };
            return (position, claimed, REPORTED_COAST);
        }
        let coast = if self.is_moving() { INFERRED_COAST } else { 0.0 };
        if travel == Vector::ZERO || !explains(self.velocity) {
            return (measured, travel * span.recip(), coast);
        }
        let position = filtered(self.velocity);
        (position, (self.velocity + (position - self.position) * span.recip()) * 0.5, coast)
    }

    /// The position that `velocity` predicts, held within `precision` of the one measured.
    #[inline(always)]
    fn filtered(&self, measured: Vector, velocity: Vector, precision: Vector, span: f32) -> Vector {
        let predicted = self.position + (self.velocity + velocity) * (span / 2.0);
        measured + ((predicted - measured) * INERTIA).within(precision)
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

    /// Whether no avatar could get to `reported` in `span` seconds.
    #[inline(always)]
    pub(super) fn cannot_reach(&self, reported: &AvatarState, span: f32) -> bool {
        let squared = (Vector(reported.position) - self.position).length_squared();
        let is_beyond = |speed: f32| squared > (0.25 + speed * span).powi(2);
        is_beyond(ANY_AVATARS_SPEED)
            && is_beyond(1.5 * larger(Vector(reported.velocity).length(), self.velocity.length()))
    }

    pub(super) fn distance_to(&self, reported: &AvatarState) -> f32 {
        (Vector(reported.position) - self.position).length()
    }
}
