//! `pulse_core::Client` with a transport, a signer and a clock that the application supplies.
//!
//! The engine here keeps its socket on one thread and its key on another, and reaches both through
//! channels. Only [`network`] and the guest in [`main`] use `pulse-enet`: put yours in their place.
//!
//! Start `pulse serve` and `pulse swarm --pulse-server 127.0.0.1 --bots 3`, then
//! `cargo run -p pulse-enet --example own_transport [HOST:PORT]`.

use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pulse_core::identity::{AuthChain, Identity, SignRequest, Ticket};
use pulse_core::link::{Delivery, DisconnectCode, LinkCommand, LinkId, LinkInput};
use pulse_core::settings::Settings;
use pulse_core::{AvatarState, Client, Event, Instant, UnixTime, WallClock};

/// What the other threads tell the game.
enum News {
    Connected(LinkId),
    Message(LinkId, Delivery, Vec<u8>),
    Closed(LinkId, DisconnectCode),
    Failed(LinkId, String),
    Signed(Ticket, AuthChain),
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let identity = pulse_enet::identity::guest()?;

    let start = std::time::Instant::now();
    let clock = || Instant::from_start(start.elapsed());
    let calendar = UnixTime::default() + SystemTime::now().duration_since(UNIX_EPOCH)?;
    let seed = RandomState::new().hash_one(());

    let settings = Settings::default().with_pulse_server(server.parse()?);
    let now = clock();
    let mut client = Client::builder(settings).build(now, WallClock::new(now, calendar), seed);
    client.sign_in_external(now, identity.address());
    client.join(now, "main".parse()?);

    let (to_game, inbox) = channel();
    let (to_network, commands) = channel();
    let (to_wallet, requests) = channel();
    let signatures = to_game.clone();
    thread::spawn(move || wallet(&identity, &requests, &signatures));
    let network = thread::spawn(move || network(&commands, &to_game));

    for _ in 0..300 {
        let now = clock();
        inbox.try_iter().for_each(|news| deliver(&mut client, now, news));
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
        client.handle_timeout(now);
        while let Some(event) = client.poll_event() {
            match event {
                Event::SignatureNeeded(request) => to_wallet.send(request)?,
                other => println!("{other:?}"),
            }
        }
        while let Some(command) = client.poll_link_command(now) {
            to_network.send(command)?;
        }
        thread::sleep(Duration::from_secs(1) / 60);
    }
    println!("{} players in sight", client.peers().len());

    drop(to_network);
    network.join().map_err(|_| "the network thread panicked".into())
}

fn deliver(client: &mut Client, now: Instant, news: News) {
    match news {
        News::Connected(link) => client.handle_link(now, link, LinkInput::Connected),
        News::Message(link, delivery, bytes) => {
            client.handle_link(now, link, LinkInput::Message { delivery, bytes: &bytes });
        }
        News::Closed(link, code) => client.handle_link(now, link, LinkInput::Closed(code)),
        News::Failed(link, cause) => client.handle_link(now, link, LinkInput::Failed(&cause)),
        News::Signed(ticket, chain) => client.handle_signature(now, ticket, Ok(chain)),
    }
}

/// A signer with another library's keys builds its answer with [`AuthChain::from_json`].
fn wallet(identity: &Identity, requests: &Receiver<SignRequest>, game: &Sender<News>) {
    for request in requests {
        let _ = game.send(News::Signed(request.ticket(), identity.sign(request.payload())));
    }
}

/// Moves bytes until the game hangs up. The channels are unbounded, since a lost reliable message
/// is never repaired.
fn network(commands: &Receiver<LinkCommand>, game: &Sender<News>) {
    let mut transport = pulse_enet::Transport::new();
    loop {
        match commands.recv_timeout(Duration::from_millis(2)) {
            Ok(command) => transport.handle_command(command),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        transport.poll(|link, input| {
            let _ = game.send(match input {
                LinkInput::Connected => News::Connected(link),
                LinkInput::Message { delivery, bytes } => {
                    News::Message(link, delivery, bytes.to_vec())
                }
                LinkInput::Closed(code) => News::Closed(link, code),
                LinkInput::Failed(cause) => News::Failed(link, cause.to_owned()),
                _ => return,
            });
        });
    }
}
