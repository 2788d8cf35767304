//! The one place where Godot's right-handed axes meet Decentraland's left-handed ones.

use pulse_client::{AvatarState, Parcel, ParcelGrid};

/// An avatar in Godot's terms: north is -Z, and angles are radians about Y.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Body {
    /// Metres.
    pub position: [f32; 3],
    /// Metres per second.
    pub velocity: [f32; 3],
    /// At 0 the avatar faces -Z.
    pub rotation_y: f32,
    /// 0 when standing, 1 when walking, 2 when jogging and 3 when running.
    pub pace: f32,
    /// On the ground.
    pub is_grounded: bool,
    /// On the way down.
    pub is_falling: bool,
    /// The jumps since leaving the ground.
    pub jump_count: i32,
    /// 0 closed, 1 opening, 2 gliding and 3 closing.
    pub glide_state: i32,
}

/// The pace for the explorer's three flags, of which the fastest counts.
pub fn pace(walk: bool, jog: bool, run: bool) -> f32 {
    [(run, 3.0), (jog, 2.0), (walk, 1.0)].into_iter().find(|it| it.0).map_or(0.0, |it| it.1)
}

/// The grid for compressed movement in a realm with these corner parcels, if they span one.
pub fn realm_grid(min: [i32; 2], max: [i32; 2]) -> Option<ParcelGrid> {
    ParcelGrid::new(Parcel::new(min[0], min[1]), Parcel::new(max[0], max[1]))
}

/// Converts a position or a velocity, in either direction.
pub fn mirror([x, y, z]: [f32; 3]) -> [f32; 3] {
    [x, y, -z]
}

impl From<Body> for AvatarState {
    fn from(body: Body) -> Self {
        let mut state = Self::at(mirror(body.position));
        (state.velocity, state.yaw) = (mirror(body.velocity), -body.rotation_y.to_degrees());
        (state.movement_blend, state.grounded) = (body.pace, body.is_grounded);
        (state.falling, state.jump_count) = (body.is_falling, body.jump_count);
        state.glide = body.glide_state.into();
        state
    }
}

impl From<AvatarState> for Body {
    fn from(state: AvatarState) -> Self {
        Self {
            position: mirror(state.position),
            velocity: mirror(state.velocity),
            rotation_y: -state.yaw.to_radians(),
            pace: state.movement_blend,
            is_grounded: state.grounded,
            is_falling: state.falling,
            jump_count: state.jump_count,
            glide_state: state.glide.into(),
        }
    }
}
