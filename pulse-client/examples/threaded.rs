//! A game whose frames take seconds, with the client on a thread of its own and a scene running.
//!
//! Start `pulse serve --http 8000` and `pulse swarm --realm http://127.0.0.1:8000 --bots 5`, then
//! run `cargo run -p pulse-client --example threaded [REALM_URL]`.

use std::time::Duration;

use pulse_client::{AvatarState, Escaped, Event, GameClient, Parcel, SceneEvent, Scope, clock};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let realm = std::env::args().nth(1).unwrap_or("http://127.0.0.1:8000".into());
    let mut client = GameClient::guest(&realm, "Slow")?;
    let parcel = Parcel::new(0, 0);
    client.start_scene(clock::now(), "plaza", Scope::parcels(parcel, [parcel]));
    client.set_state(clock::now(), &AvatarState::at([8.0, 0.0, 8.0]))?;
    let background = client.spawn()?;

    for _ in 0..5 {
        // Loading, say. The client carries on meanwhile.
        std::thread::sleep(Duration::from_secs(2));

        let (mut client, mut batch) = (background.lock(), Vec::new());
        while let Some(event) = client.poll_event() {
            if let Event::Scene(SceneEvent::Entered { address, .. }) = event {
                let name = client.peer(address).map_or("", |peer| peer.name());
                println!("{} entered the plaza", Escaped(name));
            }
        }
        client.poll_scene_batch("plaza", &mut batch);
        println!(
            "{} peers, and {} bytes for the scene's runtime",
            client.peers().len(),
            batch.len()
        );
    }
    Ok(())
}
