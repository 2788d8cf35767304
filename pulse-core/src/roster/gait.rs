//! Whether a player who moves is standing still on something that moves.
//!
//! The sender's movement blend says so, but only if it is current and the sender sets it at all.

use crate::AvatarState;

/// Pulse leaves velocity and blend out of deltas from 60 m on. This allows for our own movement.
const NEAR_METRES: f32 = 55.0;

#[derive(Debug, Default)]
pub(super) struct Gait {
    blend: f32,
    sets_blend: bool,
    /// A delta may have left out a change of the blend, which no later delta makes up for.
    is_stale: bool,
}

impl Gait {
    /// Takes a whole state, and returns whether the player stands idle.
    pub(super) fn handle_state(&mut self, state: &AvatarState) -> bool {
        self.is_stale = false;
        self.judge(state)
    }

    /// The same for the state after a Pulse delta, seen from `viewpoint`.
    #[inline]
    pub(super) fn handle_delta(
        &mut self,
        state: &AvatarState,
        viewpoint: Option<[f32; 3]>,
    ) -> bool {
        let is_near = viewpoint.is_some_and(|[x, _, z]| {
            let (east, north) = (state.position[0] - x, state.position[2] - z);
            east * east + north * north < NEAR_METRES * NEAR_METRES
        });
        self.is_stale = !is_near || self.is_stale && state.movement_blend == self.blend;
        self.judge(state)
    }

    #[inline]
    fn judge(&mut self, state: &AvatarState) -> bool {
        self.blend = state.movement_blend;
        self.sets_blend |= self.blend > 0.0;
        let [east, _, north] = state.velocity;
        !self.is_stale && self.blend == 0.0 && (self.sets_blend || east == 0.0 && north == 0.0)
    }
}
