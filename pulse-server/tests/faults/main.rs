//! Real client cores against the real relay core, over a faulty network on a virtual clock.

mod chaos;
mod limits;
mod network;
mod recovery;
mod stories;

use std::time::Duration;

use pulse_core::{AvatarState, Event};
use pulse_server::memory::{ClientId, Network};

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn guest_at(network: &mut Network, x: f32, z: f32) -> ClientId {
    network.add_guest("main".parse().expect("a name"), &AvatarState::at([x, 0.0, z]))
}

fn events(network: &mut Network, id: ClientId) -> Vec<Event> {
    std::iter::from_fn(|| network.client_mut(id).poll_event()).collect()
}

/// Walks at `velocity` for `span`, reporting every 20 ms, and then stands.
fn walk(network: &mut Network, id: ClientId, velocity: [f32; 3], span: Duration) {
    let mut state = *network.client(id).session().outbound().state().expect("placed");
    let frames = span.as_millis() / 20;
    for frame in 1..=frames {
        state.velocity = if frame < frames { velocity } else { [0.0; 3] };
        state.position = [0, 1, 2].map(|axis| state.position[axis] + velocity[axis] * 0.02);
        let now = network.now();
        network.client_mut(id).set_state(now, &state).expect("finite");
        network.run_for(millis(20));
    }
}
