//! What only the leader may do: read the clock and move bodies at random.

use std::time::{Duration, Instant};

use lockstep::bundle::{Bundle, Occurrence, Pose};
use pulse_core::Rng;

use crate::failure::{Failure, Outcome};

const BODIES: u64 = 7;
const RADIUS: f32 = 0.3;
const GRAVITY: f32 = 9.81;
const GROUND_ID: u64 = BODIES;

#[derive(Debug)]
struct Body {
    position: [f32; 3],
    velocity: [f32; 3],
    home: [f32; 2],
}

#[derive(Debug)]
pub(super) struct Director {
    began: Instant,
    /// The show's time when this leader began.
    time_before: Duration,
    /// Seeded by the system and never shared, like an engine's physics.
    chance: Rng,
    bodies: Vec<Body>,
    bundle: Bundle,
}

pub(super) fn random() -> Outcome<u64> {
    getrandom::u64().map_err(|error| Failure::job(format!("the system has no randomness: {error}")))
}

impl Director {
    /// Goes on from the `last` bundle, of which a new show has only the head.
    pub(super) fn new(last: Bundle) -> Outcome<Self> {
        let mut chance = Rng::new(random()?);
        let place = |index: u64| {
            let (sin, cos) = ((index as f32 - 3.0) * 0.6).sin_cos();
            let home = [5.0 * sin, -5.0 * cos];
            let known = last.poses.iter().find(|(id, _)| *id == index);
            let dropped_from = [home[0], 1.0 + 1.5 * chance.unit(), home[1]];
            Body {
                position: known.map_or(dropped_from, |(_, pose)| pose.position),
                velocity: [0.0; 3],
                home,
            }
        };
        let bodies = (0..BODIES).map(place).collect();
        Ok(Self { began: Instant::now(), time_before: last.time, chance, bodies, bundle: last })
    }

    /// The next frame's bundle, to which avatars may be added.
    pub(super) fn next_bundle(&mut self) -> &mut Bundle {
        self.bundle.advance(self.time_before + self.began.elapsed());
        let step = self.bundle.delta.as_secs_f32().min(0.05);
        for (id, body) in (0..).zip(&mut self.bodies) {
            body.velocity[1] -= GRAVITY * step;
            body.position = std::array::from_fn(|i| body.position[i] + body.velocity[i] * step);
            if let [x, ..RADIUS, z] = body.position {
                let mut kick = || 2.0 * self.chance.unit() - 1.0;
                body.position[1] = RADIUS;
                body.velocity = [
                    (body.home[0] - x) * 0.5 + kick(),
                    6.0 + 1.5 * kick(),
                    (body.home[1] - z) * 0.5 + kick(),
                ];
                let (objects, point) = ([id, GROUND_ID], [x, 0.0, z]);
                self.bundle.events.push(Occurrence::Collision { objects, point });
            }
            self.bundle.poses.push((id, Pose { scale: [RADIUS; 3], ..Pose::at(body.position) }));
        }
        &mut self.bundle
    }
}
