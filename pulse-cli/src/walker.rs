//! Stands in for a game's character controller: it walks an avatar in straight lines.

use pulse_client::{AvatarState, Client, Instant};

pub(crate) struct Walker {
    state: AvatarState,
    /// World x and z, and metres per second.
    goal: Option<([f32; 2], f32)>,
    last_step: Instant,
}

impl Walker {
    pub(crate) fn new(now: Instant, [x, z]: [f32; 2]) -> Self {
        Self { state: AvatarState::at([x, 0.0, z]), goal: None, last_step: now }
    }

    /// World x and z.
    pub(crate) fn spot(&self) -> [f32; 2] {
        [self.state.position[0], self.state.position[2]]
    }

    pub(crate) fn is_still(&self) -> bool {
        self.goal.is_none()
    }

    pub(crate) fn head_for(&mut self, spot: [f32; 2], speed: f32) {
        self.goal = Some((spot, speed));
    }

    pub(crate) fn teleport(&mut self, now: Instant, spot: [f32; 2], client: &mut Client) {
        let yaw = self.state.yaw;
        *self = Self::new(now, spot);
        self.state.yaw = yaw;
        client.teleport(now, &self.state).expect("a walker stays finite");
    }

    /// Moves on to `now` and tells the client.
    pub(crate) fn advance(&mut self, now: Instant, client: &mut Client) {
        let seconds = (now - std::mem::replace(&mut self.last_step, now)).as_secs_f32().min(0.25);
        (self.state.velocity, self.state.movement_blend) = ([0.0; 3], 0.0);
        if let Some(([x, z], speed)) = self.goal {
            let [east, north] = [x - self.state.position[0], z - self.state.position[2]];
            let distance = east.hypot(north);
            if distance <= speed * seconds {
                (self.state.position, self.goal) = ([x, 0.0, z], None);
            } else {
                self.state.velocity = [east, 0.0, north].map(|metres| metres / distance * speed);
                self.state.position[0] += self.state.velocity[0] * seconds;
                self.state.position[2] += self.state.velocity[2] * seconds;
                self.state.yaw = east.atan2(north).to_degrees();
                self.state.movement_blend = if speed < 4.0 { 1.0 } else { 2.0 };
            }
        }
        client.set_state(now, &self.state).expect("a walker stays finite");
    }
}
