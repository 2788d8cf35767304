//! A load generator: many walking bots on the caller's thread.
//!
//! ```
//! use std::time::Duration;
//!
//! use pulse_server::swarm::{Layout, Swarm};
//! use pulse_server::{Config, Server};
//!
//! let server = Server::bind("127.0.0.1:0".parse()?, Config::new())?;
//! let mut swarm = Swarm::new(server.local_addr().into(), "main".parse()?, Layout::Dense, 5)?;
//! while swarm.is_joining() {
//!     swarm.run_for(Duration::from_millis(50))?;
//! }
//! swarm.restart_measuring();
//! swarm.run_for(Duration::from_millis(300))?;
//! println!("{:.0} deltas a second", swarm.report().deltas_per_second);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each bot is a real client: a guest wallet, a `pulse_core` session and a socket of its own.

mod bot;
mod route;
mod tally;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::Endpoint;
use pulse_core::settings::PulseRealm;
use pulse_enet::{Waiter, clock};

use self::bot::{Bot, Stage};
pub use self::route::Layout;
use self::route::{Route, STEP};
use self::tally::Tally;
pub use self::tally::{Histogram, Report};
use crate::Config;

/// Servers allow 32 from one address. Half leaves room for other clients on this machine.
const MAX_HANDSHAKES: usize = 16;
/// Files that the process needs besides the bots' sockets.
const SPARE_FILES: u64 = 128;
/// Timers run in batches of this many, with reading in between.
const TIMER_BATCH: usize = 64;

/// Why a swarm cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SwarmError {
    /// The number of bots is zero, or more than a server can hold.
    #[error("a swarm has 1 to {max} bots, not {0}", max = Config::MAX_CLIENTS)]
    Size(usize),
    /// The process may not open a socket for each bot.
    #[error("each bot needs a socket, but only {0} files may be open; raise the limit (ulimit -n)")]
    FileLimit(u64),
    /// The system gave no event queue or no randomness.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Bots that join a server and walk in circles. Dropping it disconnects them.
#[derive(Debug)]
pub struct Swarm {
    endpoint: Endpoint,
    realm: PulseRealm,
    layout: Layout,
    size: usize,
    bots: Vec<Bot>,
    next_launch: Instant,
    waiter: Waiter,
    /// An entry is stale unless its time is its bot's `alarm`.
    alarms: BinaryHeap<Reverse<(Instant, usize)>>,
    /// Bots that want to dial, and how many are doing so.
    queue: VecDeque<usize>,
    dialing: usize,
    tally: Tally,
}

impl Swarm {
    /// A swarm of `size` bots, which connect once it is run. If they need more files than the
    /// process may open, its soft limit is raised.
    pub fn new(
        endpoint: Endpoint,
        realm: PulseRealm,
        layout: Layout,
        size: usize,
    ) -> Result<Self, SwarmError> {
        if !(1..=Config::MAX_CLIENTS).contains(&size) {
            return Err(SwarmError::Size(size));
        }
        let needed = size as u64 + SPARE_FILES;
        let allowed = rlimit::increase_nofile_limit(needed)?;
        if allowed < needed {
            return Err(SwarmError::FileLimit(allowed));
        }
        let now = clock::now();
        Ok(Self {
            endpoint,
            realm,
            layout,
            size,
            bots: Vec::with_capacity(size),
            next_launch: now,
            waiter: Waiter::new()?,
            alarms: BinaryHeap::new(),
            queue: VecDeque::new(),
            dialing: 0,
            tally: Tally::new(now),
        })
    }

    /// Whether some bot has yet to finish its first attempt to connect.
    pub fn is_joining(&self) -> bool {
        self.bots.len() < self.size || self.bots.iter().any(|bot| !bot.has_tried)
    }

    /// Runs the bots on this thread. Between calls they stand still, so keep the gaps short.
    pub fn run_for(&mut self, span: Duration) -> Result<(), SwarmError> {
        let end = clock::now() + span;
        let mut ready = Vec::new();
        while clock::now() < end {
            self.admit()?;
            let alarm = self.alarms.peek().map(|&Reverse((at, _))| at);
            let launch = self.may_launch().then_some(self.next_launch);
            self.waiter.wait([alarm, launch, Some(end)].into_iter().flatten().min())?;
            ready.extend(self.waiter.ready());
            ready.drain(..).for_each(|index| self.drive(index));
            self.ring_alarms();
        }
        Ok(())
    }

    /// Forgets the rates and latencies so far, such as those of the time spent joining.
    pub fn restart_measuring(&mut self) {
        self.tally.restart(clock::now(), self.counts());
    }

    /// How the swarm is doing.
    pub fn report(&self) -> Report {
        let established = self.bots.iter().filter(|bot| bot.stage == Stage::Walking).count();
        self.tally.report(clock::now(), self.size, established, self.counts())
    }

    fn counts(&self) -> tally::Counts {
        self.bots.iter().map(Bot::counts).fold(Default::default(), tally::Counts::plus)
    }

    fn may_launch(&self) -> bool {
        self.bots.len() < self.size && self.dialing < MAX_HANDSHAKES
    }

    fn admit(&mut self) -> io::Result<()> {
        let now = clock::now();
        if self.may_launch() && now >= self.next_launch {
            // Bots keep the phase at which they join, and real crowds do not send in unison.
            self.next_launch = now + STEP / self.size as u32;
            let index = self.bots.len();
            let route = Route::new(self.layout, index, self.size);
            let mut bot = Bot::new(now, route, self.endpoint.clone(), self.realm.clone())?;
            bot.transport.notify(&self.waiter, index)?;
            self.tally.enroll(bot.wallet());
            self.bots.push(bot);
            self.drive(index);
        }
        while self.dialing < MAX_HANDSHAKES
            && let Some(index) = self.queue.pop_front()
        {
            if self.bots[index].dial() {
                self.dialing += 1;
                self.drive(index);
            }
        }
        Ok(())
    }

    fn ring_alarms(&mut self) {
        for _ in 0..TIMER_BATCH {
            let now = clock::now();
            let Some(&Reverse((at, index))) = self.alarms.peek().filter(|next| next.0.0 <= now)
            else {
                return;
            };
            self.alarms.pop();
            if self.bots[index].alarm.take_if(|alarm| *alarm == at).is_some() {
                self.drive(index);
            }
        }
    }

    fn drive(&mut self, index: usize) {
        let bot = &mut self.bots[index];
        let was_dialing = bot.stage == Stage::Dialing;
        if bot.drive(index, &mut self.tally) {
            self.queue.push_back(index);
        }
        self.dialing -= usize::from(was_dialing && bot.stage != Stage::Dialing);
        if let Some(at) = bot.poll_timeout().filter(|&at| bot.alarm.is_none_or(|set| at < set)) {
            bot.alarm = Some(at);
            self.alarms.push(Reverse((at, index)));
        }
    }
}
