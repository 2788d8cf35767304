//! A game loop that greets each player by name and prints the chat.
//!
//! Start `pulse serve --http 8000`, then run two of
//! `cargo run -p pulse-client --example chat [NAME [REALM_URL]]`.

use std::time::Duration;

use pulse_client::{AvatarState, Escaped, Event, GameClient, PeerEvent};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |index, default: &str| std::env::args().nth(index).unwrap_or(default.into());
    let mut client =
        GameClient::guest(&argument(2, "http://127.0.0.1:8000"), &argument(1, "Guest"))?;

    for _ in 0..600 {
        let now = client.poll();
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
        while let Some(event) = client.poll_event() {
            match event {
                Event::Peer(PeerEvent::ProfileChanged(address)) => {
                    let Some(peer) = client.peer(address) else { continue };
                    println!("{} is here, on {}", Escaped(peer.name()), peer.rooms());
                    let greeting = format!("Hello, {}!", peer.name());
                    if let Err(error) = client.send_chat(now, &greeting) {
                        eprintln!("no greeting: {error}");
                    }
                }
                Event::Chat(author, line) => {
                    let name = client.peer(author).map_or("", |peer| peer.name());
                    println!("{}: {}", Escaped(name), Escaped(line.text()));
                }
                Event::PulseLost(loss) => eprintln!("Pulse: {loss}"),
                Event::Room(pulse_client::RoomEvent::Failed { error, .. }) => {
                    eprintln!("rooms: {error}")
                }
                Event::SessionEnded(end) => return Err(end.into()),
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_secs(1) / 60);
    }
    Ok(())
}
