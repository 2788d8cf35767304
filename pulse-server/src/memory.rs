//! Real clients, the real relay and real realms on a virtual clock, for testing without sockets.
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
//! Everything follows from the seed, so a failing run can be replayed. With the `realm` feature,
//! `Network::add_realm` adds a realm, and the network then carries rooms too. Until then a test may
//! answer the clients' room commands itself.

mod conditions;
mod filter;
mod link;
mod node;
mod pipe;
mod realms;
mod stream;
pub(crate) mod web;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use pulse_core::identity::Identity;
use pulse_core::settings::{PulseRealm, Settings};
use pulse_core::{AvatarState, Bytes, Client, Instant, Rng, UnixTime, WallClock};

pub use self::conditions::Conditions;
use self::filter::Filter;
pub use self::filter::{Channel, Direction, Message, Verdict};
use self::node::Node;
use self::web::Web;
use crate::{Config, Relay, RelayCommand};

const CALENDAR: WallClock =
    WallClock::new(Instant::START, UnixTime::from_millis(1_800_000_000_000));

/// Names a client of a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(usize);

/// A relay, any realms, their clients and the links between them.
///
/// A Pulse link behaves like ENet: reliable messages are sent again until they arrive, and in
/// order; unreliable ones may be lost, and may overtake reliable ones. A client reports a stall
/// after 0.7 s without an acknowledgement and gives up after 5 s. The relay gives up after 30 s.
///
/// A connection to a realm behaves like TCP, so loss only delays it. A client gives up after 15 s
/// while it opens, and after 30 s of silence later.
///
/// Methods that take a [`ClientId`] panic on one from another network.
#[derive(Debug)]
pub struct Network {
    now: Instant,
    rng: Rng,
    relay: Relay,
    is_relay_up: bool,
    web: Web,
    filter: Filter,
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
            web: Web::default(),
            filter: Filter::default(),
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
        let id = ClientId(self.nodes.len());
        self.nodes.push(Node::new(id, client, self.rng.next_u64()));
        id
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
        &mut self.nodes[id.0].touch().client
    }

    /// The relay, to compare the clients' views with.
    pub fn relay(&self) -> &Relay {
        &self.relay
    }

    /// Sets the quality of a client's link, in both directions. The default is perfect.
    pub fn set_conditions(&mut self, id: ClientId, conditions: Conditions) {
        self.nodes[id.0].path.conditions = conditions;
    }

    /// Stops or resumes running a client, like a phone in a pocket. Its clock goes on.
    pub fn set_asleep(&mut self, id: ClientId, asleep: bool) {
        self.nodes[id.0].touch().is_asleep = asleep;
    }

    /// Stops or resumes running a client, like a game thread that hangs. What arrives meanwhile
    /// waits. On resuming, the client reads all of it, runs its timers once and then writes.
    pub fn set_stalled(&mut self, id: ClientId, stalled: bool) {
        self.nodes[id.0].touch().set_stalled(self.now, stalled);
    }

    /// Holds back all that a client sends, as a radio does, or releases it in one burst.
    pub fn set_uplink_held(&mut self, id: ClientId, held: bool) {
        self.nodes[id.0].touch().path.is_uplink_held = held;
    }

    /// Ends a client's process. The relay is told nothing, and a realm sees its connections reset
    /// if the link allows. The client can still be looked at, but it never runs again.
    pub fn crash(&mut self, id: ClientId) {
        self.nodes[id.0].touch().crash(self.now);
    }

    /// [Crashes](Self::crash) a client, starts another on the same link, and returns the old one.
    pub fn replace(&mut self, id: ClientId, client: Client) -> Client {
        self.nodes[id.0].touch().replace(self.now, client)
    }

    /// Asks `rule` about every Pulse message and WebSocket frame from now on, once, as it is sent.
    /// It replaces the rule before it.
    pub fn set_filter(
        &mut self,
        rule: impl FnMut(&Message<'_>) -> Verdict + Send + Sync + 'static,
    ) {
        self.filter = Filter::new(Box::new(rule));
    }

    /// Lets every message pass again.
    pub fn clear_filter(&mut self) {
        self.filter = Filter::default();
    }

    /// The URLs of the WebSockets that a client has open.
    pub fn sockets(&self, id: ClientId) -> impl Iterator<Item = &str> {
        self.nodes[id.0].open_sockets().map(|(_, url)| url)
    }

    /// Sends a message of the caller's making on a client's Pulse link or on one of its
    /// [sockets](Self::sockets). It meets the link's conditions, but not the filter.
    ///
    /// # Panics
    /// If the client does not have that channel open.
    pub fn inject(
        &mut self,
        id: ClientId,
        direction: Direction,
        channel: Channel<'_>,
        bytes: impl Into<Bytes>,
    ) {
        let (node, unfiltered) = (&mut self.nodes[id.0], &mut Filter::default());
        match channel {
            Channel::Pulse(delivery) => {
                let link = node.open_link().expect("the client has no Pulse link");
                node.send_pulse(self.now, (link, direction), delivery, bytes.into(), unfiltered);
            }
            Channel::Socket(url) => {
                let open = node.open_sockets().find(|(_, open)| *open == url);
                let (place, _) =
                    open.unwrap_or_else(|| panic!("the client has no socket to {url}"));
                node.send_frame(self.now, (place, direction), bytes.into(), unfiltered);
            }
        }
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
            let servers = relay.into_iter().chain(self.web.poll_timeout());
            let next = self
                .nodes
                .iter()
                .filter_map(Node::next_wake)
                .chain(servers)
                .fold(end, Instant::min);
            assert!(next > self.now, "a deadline stays in the past at {:?}", self.now);
            self.now = next;
        }
    }

    /// Does everything that is due now, and whatever that brings about over links without delay.
    fn settle(&mut self) {
        for _ in 0..100 {
            let mut is_busy = false;
            for node in &mut self.nodes {
                let relay = self.is_relay_up.then_some(&mut self.relay);
                is_busy |= node.run(self.now, relay, &mut self.web, &mut self.filter);
            }
            if self.is_relay_up {
                self.relay.handle_timeout(self.now);
                is_busy |= self.drain_relay();
            }
            is_busy |= self.run_realms();
            if !is_busy {
                return;
            }
        }
    }

    fn drain_relay(&mut self) -> bool {
        let mut has_sent = false;
        while let Some(command) = self.relay.poll_command() {
            match command {
                RelayCommand::Send { to, delivery, bytes } => {
                    let (node, bytes) =
                        (&mut self.nodes[Node::index_of(to)], bytes.to_vec().into());
                    node.send_pulse(
                        self.now,
                        (to, Direction::Down),
                        delivery,
                        bytes,
                        &mut self.filter,
                    );
                }
                RelayCommand::Close { connection, code } => {
                    self.nodes[Node::index_of(connection)]
                        .close_at_relay(self.now, connection, code);
                }
            }
            has_sent = true;
        }
        has_sent
    }
}
