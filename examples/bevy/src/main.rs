//! A headless Bevy app that walks in a circle and keeps one entity for each remote avatar.
//!
//! Start `pulse serve --http 8000` and `pulse swarm --realm http://127.0.0.1:8000 --bots 3`, then
//! run `cargo run [REALM_URL]` in this folder.

mod axes;
mod plugin;

use std::time::Duration;

use bevy_app::{App, AppExit, ScheduleRunnerPlugin, Update};
use bevy_ecs::prelude::*;
use pulse_client::{Escaped, GameClient, clock};

use crate::axes::Body;
use crate::plugin::{LocalAvatar, NameTag, Pulse, RemoteAvatar};

const FRAMES_PER_SECOND: u32 = 60;
const SECONDS: u32 = 10;

fn main() -> Result<AppExit, Box<dyn std::error::Error>> {
    let realm = std::env::args().nth(1).unwrap_or("http://127.0.0.1:8000".into());
    let client = GameClient::guest(&realm, "Bevy")?.spawn()?;

    let mut app = App::new();
    app.add_plugins(ScheduleRunnerPlugin::run_loop(Duration::from_secs(1) / FRAMES_PER_SECOND))
        .insert_resource(Pulse(client))
        .add_plugins(plugin::plugin)
        .add_systems(Update, (walk, report));
    app.world_mut().spawn((LocalAvatar, Body::default()));
    Ok(app.run())
}

/// Round the middle of parcel 0,0, at one radian a second.
fn walk(mut body: Single<&mut Body, With<LocalAvatar>>) {
    let angle = clock::now().since_start().as_secs_f32();
    let (sin, cos) = angle.sin_cos();
    **body = Body {
        translation: [8.0 + 2.0 * cos, 0.0, -8.0 - 2.0 * sin],
        velocity: [-2.0 * sin, 0.0, -2.0 * cos],
        yaw: angle,
    };
}

fn report(
    mut frame: Local<u32>,
    avatars: Query<(Entity, &RemoteAvatar, &NameTag, &Body)>,
    mut exit: MessageWriter<AppExit>,
) {
    *frame += 1;
    if frame.is_multiple_of(FRAMES_PER_SECOND) {
        println!("{} avatars", avatars.iter().len());
        for (entity, RemoteAvatar(address), NameTag(name), body) in &avatars {
            let (name, address) = (Escaped(name), address.short());
            println!(
                "  {entity}: {name} {address} at {:.2?}, yaw {:.2}",
                body.translation, body.yaw
            );
        }
    }
    if *frame == SECONDS * FRAMES_PER_SECOND {
        exit.write(AppExit::Success);
    }
}
