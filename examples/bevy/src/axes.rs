//! The one place where Decentraland's left-handed axes meet Bevy's right-handed ones.

use bevy_ecs::prelude::*;
use pulse_client::AvatarState;

/// An avatar in Bevy's terms. A full app would write a `Transform`.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct Body {
    /// Metres; north is -Z.
    pub translation: [f32; 3],
    pub velocity: [f32; 3],
    /// Radians, for `Quat::from_rotation_y`. At 0 the avatar faces Bevy's forward, -Z.
    pub yaw: f32,
}

impl From<AvatarState> for Body {
    fn from(state: AvatarState) -> Self {
        Self {
            translation: mirror(state.position),
            velocity: mirror(state.velocity),
            yaw: -state.yaw.to_radians(),
        }
    }
}

impl From<Body> for AvatarState {
    fn from(body: Body) -> Self {
        let mut state = Self::at(mirror(body.translation));
        state.velocity = mirror(body.velocity);
        state.movement_blend = if body.velocity == [0.0; 3] { 0.0 } else { 1.0 };
        state.yaw = -body.yaw.to_degrees();
        state
    }
}

fn mirror([x, y, z]: [f32; 3]) -> [f32; 3] {
    [x, y, -z]
}
