//! A client's own test, against the real relay on a virtual clock: no sockets, threads or sleeps.
//!
//! `cargo run -p pulse-server --example client_test`. In your project, take `pulse-server` as a
//! dev-dependency and mark such a function `#[test]`.

use std::collections::BTreeSet;
use std::time::Duration;

use pulse_core::roster::PeerEvent;
use pulse_core::{Address, AvatarState, Client, Event};
use pulse_server::Config;
use pulse_server::memory::{Conditions, Network};

/// The code under test: a game's name tags, which follow the client's events.
#[derive(Default)]
struct NameTags(BTreeSet<Address>);

impl NameTags {
    fn update(&mut self, client: &mut Client) {
        while let Some(event) = client.poll_event() {
            match event {
                Event::Peer(PeerEvent::Joined(address)) => _ = self.0.insert(address),
                Event::Peer(PeerEvent::Left(address)) => _ = self.0.remove(&address),
                _ => {}
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut network = Network::new(Config::new(), 7);
    let me = network.add_guest("main".parse()?, &AvatarState::at([8.0, 0.0, 8.0]));
    let friend = network.add_guest("main".parse()?, &AvatarState::at([12.0, 0.0, 8.0]));
    let address = network.client(friend).address().ok_or("a guest is signed in")?;
    let poor = Conditions::default().round_trip(Duration::from_millis(100)).loss(0.05);
    network.set_conditions(me, poor);

    let mut tags = NameTags::default();
    let mut tags_after = |network: &mut Network, seconds| {
        network.run_for(Duration::from_secs(seconds));
        tags.update(network.client_mut(me));
        Vec::from_iter(tags.0.iter().copied())
    };
    assert_eq!(tags_after(&mut network, 5), [address], "a player nearby has a tag");

    network.kill_relay();
    assert_eq!(tags_after(&mut network, 10), [], "no tag outlives the link");

    network.start_relay(Config::new());
    assert_eq!(tags_after(&mut network, 60), [address], "both come back by themselves");

    let now = network.now();
    network.client_mut(friend).teleport(now, &AvatarState::at([1000.0, 0.0, 8.0]))?;
    assert_eq!(tags_after(&mut network, 20), [], "a player far away has none");

    println!("the name tags were right through {:?}", network.now().since_start());
    Ok(())
}
