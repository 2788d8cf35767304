//! Where a tracker's coordinates lie in the room.

use crate::StateHasher;
use crate::bundle::Pose;
use crate::geometry::{Rotation, add};

/// The `[tracker]` table of a layout. The default is a tracker calibrated to the room's own axes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrackerPlacement {
    pub(super) url: Option<String>,
    pub(super) position: [f32; 3],
    /// Yaw, pitch and roll in degrees.
    pub(super) angles: [f32; 3],
    pub(super) z_is_up: bool,
    pub(super) head_offset: [f32; 3],
}

impl TrackerPlacement {
    /// Where its data comes from, if the layout says.
    pub fn url(&self) -> Option<&str> {
        self.url.as_deref()
    }

    /// A pose in the tracker's metres and axes, in those of the room.
    pub fn to_room(&self, tracked: &Pose) -> Pose {
        self.place(tracked, [0.0; 3])
    }

    /// As [`to_room`](Self::to_room), moved from the head's target to between the eyes.
    pub fn head_in_room(&self, tracked: &Pose) -> Pose {
        self.place(tracked, self.head_offset)
    }

    fn place(&self, tracked: &Pose, offset: [f32; 3]) -> Pose {
        let [position, [x, y, z]] = [&tracked.position[..], &tracked.rotation[..3]]
            .map(|v| if self.z_is_up { [v[0], v[2], -v[1]] } else { [v[0], v[1], v[2]] })
            .map(|v| v.map(f64::from));
        let [yaw, pitch, roll] = self.angles.map(f64::from);
        let turn = Rotation::from_angles(yaw, pitch, roll);
        let rotation = turn.after(Rotation([x, y, z, tracked.rotation[3].into()]));
        let position = add(turn.apply(position), self.position.map(f64::from));
        let position = add(position, rotation.apply(offset.map(f64::from)));
        Pose {
            position: position.map(|c| c as f32),
            rotation: rotation.0.map(|c| c as f32),
            ..*tracked
        }
    }

    pub(super) fn add_to(&self, hasher: StateHasher) -> StateHasher {
        let numbers = [self.position, self.angles, self.head_offset];
        hasher.floats(numbers.as_flattened()).u64(self.z_is_up.into())
    }
}
