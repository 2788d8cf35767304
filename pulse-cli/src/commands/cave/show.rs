//! The test show: the state that every node computes for itself from the bundles.

use std::time::Duration;

use lockstep::bundle::{Bundle, Occurrence, Pose};
use lockstep::layout::Layout;
use lockstep::{Start, StateHasher};
use pulse_core::Rng;
use serde::{Deserialize, Serialize};

use super::BUILD_ID;
use crate::failure::{Failure, Outcome};

/// Poses with this id and above are avatars; those below are bodies.
pub(super) const FIRST_AVATAR: u64 = 1 << 32;

/// The join data.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Setup {
    show: String,
    seed: u64,
    /// The leader's layout file, for followers that were given none.
    layout: String,
    #[serde(default)]
    pub(super) plan: Plan,
}

/// How the show is led. It travels in the join data, so that a standby goes on in the same way.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) fps: u32,
    pub(super) frames: Option<u64>,
    pub(super) tracker: Option<String>,
}

impl Setup {
    pub(super) fn new(seed: u64, layout: &Layout, plan: Plan) -> Self {
        Self { show: BUILD_ID.to_owned(), seed, layout: layout.to_string(), plan }
    }

    /// `None` if the join data is another application's.
    pub(super) fn of(start: &Start) -> Option<Self> {
        serde_json::from_slice(&start.join_data).ok().filter(|setup: &Self| setup.show == BUILD_ID)
    }

    pub(super) fn layout(&self) -> Outcome<Layout> {
        self.layout.parse().map_err(|error| Failure::job(format!("the leader's layout: {error}")))
    }
}

/// What builds up from frame to frame, and so what a snapshot must hold.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Memory {
    clock: Duration,
    dice: u64,
    bounces: u64,
    /// A digest of every position so far.
    trail: u64,
}

#[derive(Debug)]
pub(super) struct Show {
    memory: Memory,
    bundle: Bundle,
}

impl Show {
    pub(super) fn new(setup: &Setup, snapshot: Option<&[u8]>) -> Outcome<Self> {
        let memory = match snapshot {
            Some(snapshot) => serde_json::from_slice(snapshot)
                .map_err(|error| Failure::job(format!("the snapshot is unusable: {error}")))?,
            None => Memory { dice: setup.seed, ..Memory::default() },
        };
        Ok(Self { memory, bundle: Bundle::default() })
    }

    pub(super) fn step(&mut self, payload: &[u8]) -> Outcome {
        self.bundle.decode(payload).map_err(Failure::job)?;
        let memory = &mut self.memory;
        memory.clock = memory.clock.saturating_add(self.bundle.delta);
        for event in &self.bundle.events {
            if let Occurrence::Collision { objects, .. } = event {
                memory.bounces = memory.bounces.wrapping_add(1);
                memory.dice = Rng::new(memory.dice ^ objects[0]).next_u64();
            }
        }
        let trail = StateHasher::new().u64(memory.trail).floats(&self.bundle.head.position);
        let add = |trail: StateHasher, (id, pose): &(u64, Pose)| {
            trail.u64(*id).floats(&pose.position).floats(&pose.rotation)
        };
        memory.trail = self.bundle.poses.iter().fold(trail, add).finish();
        Ok(())
    }

    /// Rolls the dice once too often, as a node with a bug would.
    pub(super) fn diverge(&mut self) {
        self.memory.dice = Rng::new(self.memory.dice).next_u64();
    }

    pub(super) fn hash(&self) -> u64 {
        let Memory { clock, dice, bounces, trail } = self.memory;
        StateHasher::new().u64(clock.as_nanos() as u64).u64(dice).u64(bounces).u64(trail).finish()
    }

    pub(super) fn snapshot(&self) -> Outcome<Vec<u8>> {
        serde_json::to_vec(&self.memory).map_err(Failure::job)
    }

    /// That of the last frame.
    pub(super) fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    pub(super) fn poses(&self) -> &[(u64, Pose)] {
        &self.bundle.poses
    }
}
