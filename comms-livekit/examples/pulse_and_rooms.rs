//! One client on both networks: movement over Pulse, profiles and chat through a realm's rooms.
//!
//! Start `pulse serve --http 127.0.0.1:8000`, then run two of
//! `cargo run -p comms-livekit --example pulse_and_rooms [NAME [HOST:PORT [REALM_URL]]]`.

use std::time::Duration;

use comms_livekit::RoomDriver;
use pulse_core::profile::Profile;
use pulse_core::roster::PeerEvent;
use pulse_core::text::Escaped;
use pulse_core::{AvatarState, Event};
use pulse_enet::{PulseClient, clock};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |index, default: &str| std::env::args().nth(index).unwrap_or(default.into());
    let (server, realm) = (argument(2, "127.0.0.1:7777"), argument(3, "http://127.0.0.1:8000"));

    let mut client = PulseClient::guest(server.parse()?, realm.parse()?)?;
    let mut rooms = RoomDriver::new()?;
    client.set_profile(clock::now(), Profile::new(argument(1, "Guest")))?;

    for _ in 0..600 {
        let now = client.poll();
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
        rooms.drive(&mut client, now);
        while let Some(event) = client.poll_event() {
            match event {
                Event::Peer(PeerEvent::ProfileChanged(address)) => {
                    let Some(peer) = client.peer(address) else { continue };
                    let name = peer.profile().map_or("", |profile| &profile.name);
                    println!("{} is here, on {}", Escaped(name), peer.rooms());
                    let greeting = format!("Hello, {name}!");
                    if let Err(error) = client.send_chat(now, &greeting) {
                        eprintln!("no greeting: {error}");
                    }
                }
                Event::Chat(address, chat) => println!("{address}: {}", Escaped(chat.text())),
                Event::PulseLost(loss) => eprintln!("Pulse: {loss}"),
                Event::Room(news) => eprintln!("{news:?}"),
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_secs(1) / 60);
    }
    Ok(())
}
