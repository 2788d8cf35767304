//! Mirrors the client's peers into entities, and our own entity into the client.

use std::collections::HashSet;

use bevy_app::{App, PostUpdate, PreUpdate};
use bevy_ecs::prelude::*;
use pulse_core::{Address, Event};
use pulse_enet::{BackgroundClient, clock};

use crate::axes::Body;

/// It polls on a thread of its own, so a long frame does not cost the link.
#[derive(Resource)]
pub struct Pulse(pub BackgroundClient);

/// The entity whose [`Body`] the other players see.
#[derive(Component)]
pub struct LocalAvatar;

#[derive(Component)]
pub struct RemoteAvatar(pub Address);

pub fn plugin(app: &mut App) {
    app.add_systems(PreUpdate, (log_events, follow_peers)).add_systems(PostUpdate, send_state);
}

fn log_events(pulse: Res<Pulse>) {
    let mut client = pulse.0.lock();
    while let Some(event) = client.poll_event() {
        if let Event::PulseLost(loss) = event {
            eprintln!("Pulse: {loss}");
        }
    }
}

/// Follows the table of peers rather than the events, so no entity exists before it has a pose.
fn follow_peers(
    pulse: Res<Pulse>,
    mut avatars: Query<(Entity, &RemoteAvatar, &mut Body)>,
    mut spawned: Local<HashSet<Address>>,
    mut commands: Commands,
) {
    let (client, now) = (pulse.0.lock(), clock::now());
    for (entity, RemoteAvatar(address), mut body) in &mut avatars {
        if let Some(pose) = client.peer(*address).and_then(|peer| peer.pose(now)) {
            *body = pose.state.into();
        } else {
            spawned.remove(address);
            commands.entity(entity).despawn();
        }
    }
    for peer in client.peers() {
        if !spawned.contains(&peer.address())
            && let Some(pose) = peer.pose(now)
        {
            spawned.insert(peer.address());
            commands.spawn((RemoteAvatar(peer.address()), Body::from(pose.state)));
        }
    }
}

fn send_state(pulse: Res<Pulse>, body: Single<&Body, With<LocalAvatar>>) -> Result {
    Ok(pulse.0.lock().set_state(clock::now(), &(**body).into())?)
}
