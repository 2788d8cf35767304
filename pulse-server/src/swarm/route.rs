//! Where bots walk.

use std::time::Duration;

use pulse_core::AvatarState;

/// How often a client sends its state.
pub(super) const STEP: Duration = Duration::from_millis(100);
/// Each step turns a bot by more than a heading's resolution, so the heading, which is relayed at
/// every distance, tells an observer which step it is looking at.
pub(super) const STEPS_PER_LAP: usize = 100;
const DEGREES_PER_STEP: f32 = 360.0 / STEPS_PER_LAP as f32;

const GROUP_SIZE: usize = 10;
const GROUP_SPACING: f32 = 160.0;

/// How a swarm's bots are placed around parcel 0,0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Everyone within 30 m of everyone.
    #[default]
    Dense,
    /// Groups of ten, 160 m apart: each bot sees nine near avatars and up to forty far ones.
    Spread,
}

impl Layout {
    /// The world x and z around which bot number `bot` of `bots` walks: the middle of a parcel.
    pub fn centre(self, bot: usize, bots: usize) -> [f32; 2] {
        let group = if self == Self::Spread { bot / GROUP_SIZE } else { 0 };
        let side = (bots.max(1).div_ceil(GROUP_SIZE) as f32).sqrt().ceil() as usize;
        // Rows and columns count 0, 1, -1, 2 and so on, which keeps the first group at the origin.
        let outward =
            |n: usize| n.div_ceil(2) as f32 * if n.is_multiple_of(2) { -1.0 } else { 1.0 };
        [group % side, group / side].map(|n| 8.0 + outward(n) * GROUP_SPACING)
    }
}

/// One bot's circle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    centre: [f32; 2],
    radius: f32,
}

impl Route {
    pub(super) fn new(layout: Layout, bot: usize, bots: usize) -> Self {
        Self { centre: layout.centre(bot, bots), radius: 3.0 + (bot * 13 % 61) as f32 / 10.0 }
    }

    pub(super) fn state(&self, step: usize) -> AvatarState {
        let yaw = step as f32 * DEGREES_PER_STEP;
        let (sin, cos) = yaw.to_radians().sin_cos();
        let [x, z] = self.centre;
        let speed = self.radius * DEGREES_PER_STEP.to_radians() / STEP.as_secs_f32();
        let mut state = AvatarState::at([x - self.radius * cos, 0.0, z + self.radius * sin]);
        state.velocity = [speed * sin, 0.0, speed * cos];
        state.yaw = yaw;
        state.movement_blend = 1.0;
        state
    }
}

/// The step at which a bot has this heading.
pub(super) fn step_facing(yaw: f32) -> usize {
    (yaw.rem_euclid(360.0) / DEGREES_PER_STEP).round() as usize % STEPS_PER_LAP
}

#[cfg(test)]
mod tests {
    use pulse_proto::pulse::PlayerState;

    use super::*;

    #[test]
    fn a_quantized_heading_still_names_its_step() {
        for step in 0..STEPS_PER_LAP {
            let yaw = Route::new(Layout::Dense, 0, 1).state(step).yaw;
            let rotation_y = PlayerState::rotation_y_quantized(yaw);
            let relayed = PlayerState { rotation_y, ..PlayerState::default() };
            assert_eq!(step_facing(relayed.rotation_y_dequantized()), step);
        }
    }
}
