//! Joins a relay and "draws" its players from a plain 60 Hz loop.
//!
//! Start `pulse serve` and `pulse swarm --pulse-server 127.0.0.1 --bots 3`, then
//! `cargo run -p pulse-enet --example game_loop [HOST:PORT]`.

use std::time::Duration;

use pulse_core::{AvatarState, Event};
use pulse_enet::PulseClient;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let mut client = PulseClient::guest(server.parse()?, "main".parse()?)?;
    for frame in 0..300 {
        let now = client.poll();
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
        while let Some(event) = client.poll_event() {
            if let Event::PulseLost(loss) = event {
                eprintln!("Pulse: {loss}");
            }
        }
        for peer in client.peers() {
            if let Some(pose) = peer.pose(now) {
                println!("frame {frame}: {} at {:.2?}", peer.address(), pose.state.position);
            }
        }
        std::thread::sleep(Duration::from_secs(1) / 60);
    }
    Ok(())
}
