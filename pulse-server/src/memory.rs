//! Real clients and the real relay on a virtual clock, for testing a client without sockets.
//!
//! ```
//! use std::time::Duration;
//!
//! use pulse_core::AvatarState;
//! use pulse_server::Config;
//! use pulse_server::memory::{Conditions, Network};
//!
//! let mut network = Network::new(Config::new(), 1);
//! let [ada, bo] = [[8.0, 0.0, 8.0], [10.0, 0.0, 8.0]]
//!     .map(|position| network.add_guest("main".parse().unwrap(), &AvatarState::at(position)));
//! network.set_conditions(ada, Conditions::default().round_trip(Duration::from_millis(100)).loss(0.05));
//!
//! network.run_for(Duration::from_secs(60)); // takes milliseconds
//! let bo = network.client(bo).address().unwrap();
//! assert!(network.client(ada).peer(bo).unwrap().pose(network.now()).is_some());
//! ```
//!
//! Everything follows from the seed, so a failing run can be replayed. Only Pulse is carried: a
//! test that wants rooms too answers the clients' room commands itself.

mod conditions;
mod node;
mod pipe;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use pulse_core::identity::Identity;
use pulse_core::settings::{PulseRealm, Settings};
use pulse_core::{AvatarState, Client, Instant, Rng, UnixTime, WallClock};

pub use self::conditions::Conditions;
use self::node::Node;
use self::pipe::Packet;
use crate::{Config, ConnectionId, Relay, RelayCommand};

const CALENDAR: WallClock =
    WallClock::new(Instant::START, UnixTime::from_millis(1_800_000_000_000));

/// Names a client of a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(usize);

/// A relay, its clients and the links between them.
///
/// A link behaves like ENet: reliable messages are sent again until they arrive, and in order;
/// unreliable ones may be lost, and may overtake reliable ones. A client notices a dead link after
/// 5 s and the relay after 30 s. Methods that take a [`ClientId`] panic on one from another network.
#[derive(Debug)]
pub struct Network {
    now: Instant,
    rng: Rng,
    relay: Relay,
    is_relay_up: bool,
    nodes: Vec<Node>,
}

impl Network {
    /// A running relay without clients.
    pub fn new(config: Config, seed: u64) -> Self {
        let relay = Relay::new(Instant::START, CALENDAR, config);
        Self {
            now: Instant::START,
            rng: Rng::new(seed),
            relay,
            is_relay_up: true,
            nodes: Vec::new(),
        }
    }

    /// The virtual time.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// The virtual calendar, for building a client or an identity.
    pub fn wall_clock(&self) -> WallClock {
        CALENDAR
    }

    /// Adds a client of the caller's making. Whatever endpoint it dials reaches this relay.
    pub fn add(&mut self, client: Client) -> ClientId {
        self.nodes.push(Node::new(self.nodes.len(), client, self.rng.next_u64()));
        ClientId(self.nodes.len() - 1)
    }

    /// Adds a guest with Pulse on and the default grid, in `realm` and with this state.
    pub fn add_guest(&mut self, realm: PulseRealm, state: &AvatarState) -> ClientId {
        let anywhere = SocketAddr::from((Ipv4Addr::LOCALHOST, 7777));
        let settings = Settings::default().with_pulse_server(anywhere.into());
        let mut client = Client::builder(settings).build(self.now, CALENDAR, self.rng.next_u64());
        let entropy = std::array::from_fn(|_| self.rng.next_u64() as u8);
        client.sign_in(self.now, Identity::guest(entropy, CALENDAR.at(self.now)));
        client.join(self.now, realm.into());
        // A state that is not finite leaves the guest unplaced, as it would any client.
        let _ = client.set_state(self.now, state);
        self.add(client)
    }

    /// A client, to look at.
    pub fn client(&self, id: ClientId) -> &Client {
        &self.nodes[id.0].client
    }

    /// A client, to act on. What it then has to send goes out when the network next runs.
    pub fn client_mut(&mut self, id: ClientId) -> &mut Client {
        self.nodes[id.0].touch()
    }

    /// The relay, to compare the clients' views with.
    pub fn relay(&self) -> &Relay {
        &self.relay
    }

    /// Sets the quality of a client's link, in both directions. The default is perfect.
    pub fn set_conditions(&mut self, id: ClientId, conditions: Conditions) {
        self.nodes[id.0].conditions = conditions;
    }

    /// Stops or resumes running a client, like a phone in a pocket. Its clock goes on.
    pub fn set_asleep(&mut self, id: ClientId, asleep: bool) {
        self.nodes[id.0].is_asleep = asleep;
        self.nodes[id.0].touch();
    }

    /// Stops the relay as an operator would: every client is told.
    pub fn stop_relay(&mut self) {
        self.relay.close_all();
        self.drain_relay();
        self.kill_relay();
    }

    /// Stops the relay without a word, as a crash would.
    pub fn kill_relay(&mut self) {
        self.is_relay_up = false;
        self.nodes.iter_mut().for_each(Node::forget_relay);
    }

    /// Starts a new relay, which knows nothing of the last. One that still runs is killed.
    pub fn start_relay(&mut self, config: Config) {
        self.kill_relay();
        (self.relay, self.is_relay_up) = (Relay::new(self.now, CALENDAR, config), true);
    }

    /// Lets `span` of virtual time pass.
    ///
    /// # Panics
    /// If a machine asks to be woken at a time that has passed, which would make a driver spin.
    pub fn run_for(&mut self, span: Duration) {
        let end = self.now + span;
        loop {
            self.settle();
            if self.now == end {
                return;
            }
            let relay = self.relay.poll_timeout().filter(|_| self.is_relay_up);
            let next =
                self.nodes.iter().filter_map(Node::next_wake).chain(relay).fold(end, Instant::min);
            assert!(next > self.now, "a deadline stays in the past at {:?}", self.now);
            self.now = next;
        }
    }

    /// Does everything that is due now, and whatever that brings about over links without delay.
    fn settle(&mut self) {
        for _ in 0..100 {
            let mut is_busy = false;
            for node in &mut self.nodes {
                is_busy |= node.run(self.now, self.is_relay_up.then_some(&mut self.relay));
            }
            if self.is_relay_up {
                self.relay.handle_timeout(self.now);
                is_busy |= self.drain_relay();
            }
            if !is_busy {
                return;
            }
        }
    }

    fn drain_relay(&mut self) -> bool {
        let mut has_sent = false;
        while let Some(command) = self.relay.poll_command() {
            let (to, packet): (ConnectionId, _) = match command {
                RelayCommand::Send { to, delivery, bytes } => {
                    (to, Packet::Message(delivery, bytes.to_vec().into()))
                }
                RelayCommand::Close { connection, code } => (connection, Packet::Close(code)),
            };
            self.nodes[Node::index_of(to)].send_down(self.now, to, packet);
            has_sent = true;
        }
        has_sent
    }
}
