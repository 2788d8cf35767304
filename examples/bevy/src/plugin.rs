//! Mirrors the client's peers into entities, and our own entity into the client.

use std::collections::HashSet;

use bevy_app::{App, PostUpdate, PreUpdate};
use bevy_ecs::prelude::*;
use pulse_client::{Address, BackgroundClient, Escaped, Event, Peer, clock};

use crate::axes::Body;

/// It polls on a thread of its own, so a long frame costs no connection and no message.
#[derive(Resource)]
pub struct Pulse(pub BackgroundClient);

/// The entity whose [`Body`] the other players see.
#[derive(Component)]
pub struct LocalAvatar;

#[derive(Component)]
pub struct RemoteAvatar(pub Address);

/// The player's name, which is empty until their profile has come.
#[derive(Component)]
pub struct NameTag(pub String);

pub fn plugin(app: &mut App) {
    app.add_systems(PreUpdate, (log_events, follow_peers)).add_systems(PostUpdate, send_state);
}

fn log_events(pulse: Res<Pulse>) {
    let mut client = pulse.0.lock();
    while let Some(event) = client.poll_event() {
        match event {
            Event::Chat(author, line) => {
                let name = client.peer(author).map_or("", Peer::name);
                println!("{}: {}", Escaped(name), Escaped(line.text()));
            }
            Event::PulseLost(loss) => eprintln!("Pulse: {loss}"),
            Event::SessionEnded(end) => eprintln!("Disconnected: {end}"),
            _ => {}
        }
    }
}

/// Follows the table of peers rather than the events, so no entity exists before it has a pose.
fn follow_peers(
    pulse: Res<Pulse>,
    mut avatars: Query<(Entity, &RemoteAvatar, &mut NameTag, &mut Body)>,
    mut spawned: Local<HashSet<Address>>,
    mut commands: Commands,
) {
    let (client, now) = (pulse.0.lock(), clock::now());
    for (entity, RemoteAvatar(address), mut tag, mut body) in &mut avatars {
        if let Some(peer) = client.peer(*address)
            && let Some(pose) = peer.pose(now)
        {
            *body = pose.state.into();
            if tag.0 != peer.name() {
                tag.0 = peer.name().to_owned();
            }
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
            let tag = NameTag(peer.name().to_owned());
            commands.spawn((RemoteAvatar(peer.address()), tag, Body::from(pose.state)));
        }
    }
}

fn send_state(pulse: Res<Pulse>, body: Single<&Body, With<LocalAvatar>>) -> Result {
    Ok(pulse.0.lock().set_state(clock::now(), &(**body).into())?)
}
