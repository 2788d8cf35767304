//! The relay without sockets, on one thread and on two. The last line of output is JSON.
//!
//! Bots walk in circles and send at 10 Hz on a virtual clock. A thread gives its shard the inputs
//! of one tick, runs the tick, drains the commands and waits for the other thread. Rounds on one
//! thread and on two take turns, and the median counts.

use std::f32::consts::TAU;
use std::hint::black_box;
use std::sync::Barrier;
use std::time::Duration;

use cpu_time::ThreadTime;
use prost::Message as _;
use pulse_core::identity::{Identity, SignedFetch};
use pulse_core::{Bytes, Instant, Parcel, ParcelGrid, UnixTime, WallClock};
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::{
    ClientMessage, HandshakeRequest, PlayerInitialState, PlayerState, PlayerStateInput,
};
use pulse_server::swarm::Layout;
use pulse_server::{Config, ConnectionId, Relay};

const EPOCH: UnixTime = UnixTime::from_millis(1_800_000_000_000);
const CROWDS: [(&str, Layout, usize); 4] = [
    ("dense_1000", Layout::Dense, 1000),
    ("dense_3000", Layout::Dense, 3000),
    ("spread_2000", Layout::Spread, 2000),
    ("spread_20000", Layout::Spread, 20_000),
];
/// The inputs that take a bot once around its circle.
const STEPS: usize = 64;
const ROUND_TICKS: u32 = 32;
const ROUNDS: usize = 7;

struct Bot {
    handshake: Vec<u8>,
    inputs: Vec<Vec<u8>>,
}

impl Bot {
    fn new(number: usize, [x, z]: [f32; 2], auth_chain: Bytes) -> Self {
        let radius = 3.0 + (number % 7) as f32;
        let state = |step: usize| {
            let angle = (number as f32 + TAU * step as f32 / STEPS as f32) % TAU;
            let (sin, cos) = angle.sin_cos();
            let (parcel, [x, z]) = Parcel::split(x + radius * cos, z + radius * sin)?;
            Some(PlayerState {
                parcel_index: ParcelGrid::GENESIS_CITY.index(parcel)?,
                position_x: PlayerState::position_x_quantized(x),
                position_z: PlayerState::position_z_quantized(z),
                velocity_x: PlayerState::velocity_x_quantized(-radius * sin),
                velocity_z: PlayerState::velocity_z_quantized(radius * cos),
                rotation_y: PlayerState::rotation_y_quantized(angle.to_degrees()),
                ..PlayerState::default()
            })
        };
        let encode = |message| ClientMessage { message: Some(message) }.encode_to_vec();
        // A realm has room for 9,000 spread bots.
        let realm = format!("realm {}", number / 9000);
        let initial_state =
            Some(PlayerInitialState { state: state(0), realm, ..Default::default() });
        let request = HandshakeRequest { auth_chain, initial_state, profile_version: 0 };
        let input = |step| encode(Message::Input(PlayerStateInput { state: state(step) }));
        Self {
            handshake: encode(Message::Handshake(request)),
            inputs: (0..STEPS).map(input).collect(),
        }
    }
}

fn auth_chain(number: usize) -> Bytes {
    let mut seed = [1; 32];
    seed[..8].copy_from_slice(&(number as u64).to_le_bytes());
    let request = SignedFetch::connect(EPOCH);
    request.headers_json(&Identity::guest(seed, EPOCH).sign(request.payload())).into()
}

/// Dense bots are all within 30 m. Spread ones are in groups of ten, 160 m apart.
fn centre(layout: Layout, number: usize) -> [f32; 2] {
    let group = number % 9000 / 10;
    match layout {
        Layout::Dense => [8.0, 8.0],
        _ => [group % 30, group / 30].map(|cell| cell as f32 * 160.0 - 2320.0),
    }
}

/// Messages back to back, as a socket would give them, and the sender and length of each.
type Inputs = (Vec<u8>, Vec<(ConnectionId, usize)>);

/// Aligned, so that two threads share no cache line.
#[repr(align(128))]
struct Shard {
    relay: Relay,
    /// For each tick of a circle.
    inputs: Vec<Inputs>,
    ticks: u32,
}

impl Shard {
    fn new(relay: Relay, bots: &[&Bot]) -> Self {
        let of_tick = |tick: usize| {
            let senders = (0..).map(ConnectionId::new).zip(bots).skip(tick % 2).step_by(2);
            let inputs = senders.map(|(id, bot)| (id, &bot.inputs[tick / 2]));
            let bytes = inputs.clone().flat_map(|(_, input)| input).copied().collect();
            (bytes, inputs.map(|(id, input)| (id, input.len())).collect())
        };
        Self { relay, inputs: (0..2 * STEPS).map(of_tick).collect(), ticks: 0 }
    }

    /// Gives the time that each sign-in took, apart from its signature check.
    fn sign_in(&mut self, bots: &[&Bot]) -> Duration {
        let (start, mut checking) = (ThreadTime::now(), Duration::ZERO);
        for (id, bot) in (0..).map(ConnectionId::new).zip(bots) {
            self.relay.handle_connect(Instant::START, id, [127, 0, 0, 1].into());
            self.relay.handle_message(Instant::START, id, &bot.handshake);
            let check = self.relay.poll_signature_check().expect("the handshake is well formed");
            let before = ThreadTime::now();
            let checked = check.run();
            checking += before.elapsed();
            self.relay.handle_signature(Instant::START, checked);
        }
        (start.elapsed() - checking) / bots.len() as u32
    }

    fn tick(&mut self) {
        self.ticks += 1;
        let now = Instant::START + Relay::TICK * self.ticks;
        let (bytes, senders) = &self.inputs[self.ticks as usize % self.inputs.len()];
        let mut start = 0;
        for &(id, length) in senders {
            self.relay.handle_message(now, id, &bytes[start..][..length]);
            start += length;
        }
        self.relay.handle_timeout(now);
        while let Some(command) = self.relay.poll_command() {
            black_box(command);
        }
    }
}

fn relay() -> Relay {
    let config = Config::new().max_clients(Config::CLIENT_LIMIT).defer_signature_checks(true);
    Relay::new(Instant::START, WallClock::new(Instant::START, EPOCH), config)
}

/// Bots go to shards without regard to where they are, as the system's hash would send them.
fn two_shards(bots: &[Bot]) -> [Shard; 2] {
    let relay = &relay();
    let make = |shard: u32| {
        let own = (0_u32..).zip(bots).filter(|(n, _)| n.wrapping_mul(0x9e37_79b9) >> 31 == shard);
        let bots: Vec<_> = own.map(|(_, bot)| bot).collect();
        let mut shard = Shard::new(relay.add_shard(), &bots);
        shard.sign_in(&bots);
        shard
    };
    std::thread::scope(|scope| {
        let threads = [0, 1].map(|shard| scope.spawn(move || make(shard)));
        threads.map(|thread| thread.join().expect("a sign-in does not panic"))
    })
}

/// The average tick of one round.
#[derive(Clone, Copy)]
struct Round {
    deltas: f64,
    /// The CPU time of the busiest thread, which other programs disturb least.
    cpu_ms: f64,
    /// This includes waiting for the other thread, and for a core.
    wall_ms: f64,
}

fn run(shards: &mut [Shard]) -> Round {
    let deltas =
        |shards: &[Shard]| shards.iter().map(|s| s.relay.stats().deltas_sent()).sum::<u64>();
    let (before, barrier) = (deltas(shards), &Barrier::new(shards.len()));
    let work = |shard: &mut Shard| {
        let start = ThreadTime::now();
        for _ in 0..ROUND_TICKS {
            shard.tick();
            barrier.wait();
        }
        start.elapsed()
    };
    let start = std::time::Instant::now();
    let cpu = std::thread::scope(|scope| {
        let threads: Vec<_> = shards.iter_mut().map(|shard| scope.spawn(|| work(shard))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a tick does not panic")).max()
    });
    let millis = |time: Duration| (time / ROUND_TICKS).as_secs_f64() * 1e3;
    Round {
        wall_ms: millis(start.elapsed()),
        cpu_ms: millis(cpu.unwrap_or_default()),
        deltas: (deltas(shards) - before) as f64 / f64::from(ROUND_TICKS),
    }
}

/// Whether players are still being introduced to each other during `round`.
fn is_unsettled(shards: &mut [Shard], round: impl FnOnce(&mut [Shard])) -> bool {
    let pairs = |shards: &[Shard]| shards.iter().map(|s| s.relay.stats().visible_pairs).sum();
    let before: usize = pairs(shards);
    round(shards);
    pairs(shards) > before
}

fn main() {
    // `cargo test --all-targets` runs this file too, unoptimized and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let (mut chains, mut figures) = (Vec::new(), serde_json::Map::new());
    for (name, layout, count) in CROWDS {
        if filter.as_ref().is_some_and(|filter| !name.ends_with(filter)) {
            continue;
        }
        chains.extend((chains.len()..count).map(auth_chain));
        let bot = |number| Bot::new(number, centre(layout, number), chains[number].clone());
        let bots: Vec<_> = (0..count).map(bot).collect();
        let everyone: Vec<_> = bots.iter().collect();
        let (mut one, mut sign_in_time) = ([Shard::new(relay(), &everyone)], Duration::ZERO);
        let memory = allocation_counter::measure(|| {
            sign_in_time = one[0].sign_in(&everyone);
            while is_unsettled(&mut one, |one| (0..ROUND_TICKS).for_each(|_| one[0].tick())) {}
        });
        let mut two = two_shards(&bots);
        while is_unsettled(&mut two, |two| _ = run(two)) {}

        let rounds: Vec<_> = (0..ROUNDS).map(|_| [run(&mut one), run(&mut two)]).collect();
        let median = |figure: &dyn Fn(Round, Round) -> f64| {
            let mut all: Vec<_> = rounds.iter().map(|&[one, two]| figure(one, two)).collect();
            all.sort_by(f64::total_cmp);
            all[ROUNDS / 2]
        };
        let all = || one.iter().chain(&two).map(|shard| shard.relay.stats());
        assert_eq!(all().map(|stats| stats.clients - stats.pending).sum::<usize>(), 2 * count);
        let (deltas, tick_ms) = (median(&|one, _| one.deltas), median(&|one, _| one.cpu_ms));
        let by_cpu = median(&|one, two| one.cpu_ms / two.cpu_ms * two.deltas / one.deltas);
        let by_wall = median(&|one, two| one.wall_ms / two.wall_ms * two.deltas / one.deltas);
        println!("{name}: {deltas:.0} deltas a tick in {tick_ms:.2} ms on one thread");
        println!("  two threads: {by_cpu:.2} times as fast by CPU time, {by_wall:.2} by the clock");
        let bytes = memory.bytes_current / count as i64;
        println!("  a client: {bytes} B, and {sign_in_time:.1?} of its thread to sign in");
        figures.insert(format!("{name}_tick_ms"), tick_ms.into());
        figures.insert(format!("{name}_2_vs_1"), by_cpu.recip().into());
    }
    println!("{}", serde_json::Value::Object(figures));
}
