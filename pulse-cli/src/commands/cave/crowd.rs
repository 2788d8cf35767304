//! The demo's Pulse world. Only the leader is in it; the followers see it through the bundle.

use std::time::Duration;

use lockstep::StateHasher;
use lockstep::bundle::{Bundle, Pose};
use pulse_client::{AvatarState, GameClient, clock};

use super::show::FIRST_AVATAR;
use crate::failure::{Failure, Outcome};
use crate::stop;
use crate::world::World;

const BOTS: usize = 24;

/// The show starts when all bots are in sight, or after this long.
const ARRIVAL_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Crowd {
    viewer: GameClient,
    /// How many avatars the last bundle carried.
    pub(super) carried: usize,
    _world: World,
}

impl Crowd {
    /// Starts a world, and stands the rig at its origin, facing north.
    pub(super) fn gather() -> Outcome<Self> {
        let world = World::start(BOTS, false)?;
        let mut viewer = world.player("CAVE")?;
        let began = clock::now();
        viewer.set_state(began, &AvatarState::at([0.0; 3])).map_err(Failure::job)?;
        let mut crowd = Self { viewer, carried: 0, _world: world };
        while crowd.carried < BOTS && clock::now() < began + ARRIVAL_LIMIT && !stop::requested() {
            std::thread::sleep(Duration::from_millis(10));
            crowd.add_to(&mut Bundle::default());
        }
        Ok(crowd)
    }

    pub(super) fn add_to(&mut self, bundle: &mut Bundle) {
        let now = self.viewer.poll();
        while self.viewer.poll_event().is_some() {}
        let bodies = bundle.poses.len();
        bundle.poses.extend(self.viewer.peers().filter_map(|peer| {
            let id = StateHasher::new().bytes(peer.address().as_bytes()).finish() | FIRST_AVATAR;
            Some((id, in_rig(&peer.pose(now)?.state)))
        }));
        self.carried = bundle.poses.len() - bodies;
    }
}

/// Pulse is left-handed and the rig right-handed, so z and yaw change sign.
fn in_rig(avatar: &AvatarState) -> Pose {
    let [x, y, z] = avatar.position;
    let (sin, cos) = (-avatar.yaw.to_radians() / 2.0).sin_cos();
    Pose { rotation: [0.0, sin, 0.0, cos], ..Pose::at([x, y, -z]) }
}
