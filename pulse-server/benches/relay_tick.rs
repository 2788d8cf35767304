//! The relay without sockets, on one thread and on two. The last line of output is JSON.
//!
//! Bots walk in circles and send at 10 Hz on a virtual clock. A thread gives its shard the inputs
//! of one tick, runs the tick, drains the commands and waits for the other thread. Rounds on one
//! thread and on two take turns, and the best of each counts.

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
const WARM_UP_TICKS: u32 = 40;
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

struct Shard<'a> {
    relay: Relay,
    bots: Vec<&'a Bot>,
    ticks: u32,
}

impl Shard<'_> {
    fn tick(&mut self) {
        self.ticks += 1;
        let (now, tick) = (Instant::START + Relay::TICK * self.ticks, self.ticks as usize);
        for (id, bot) in self.bots.iter().enumerate().skip(tick % 2).step_by(2) {
            let input = &bot.inputs[tick / 2 % STEPS];
            self.relay.handle_message(now, ConnectionId::new(id as u64), input);
        }
        self.relay.handle_timeout(now);
        while let Some(command) = self.relay.poll_command() {
            black_box(command);
        }
    }
}

/// Bots go to shards without regard to where they are, as the system's hash would send them.
/// Also gives the time that a shard's own thread spent on each sign-in.
fn sign_in(bots: &[Bot], threads: usize) -> (Vec<Shard<'_>>, Duration) {
    let config = Config::new().max_clients(bots.len()).defer_signature_checks(true);
    let first = Relay::new(Instant::START, WallClock::new(Instant::START, EPOCH), config);
    let shard = |_| Shard { relay: first.add_shard(), bots: Vec::new(), ticks: 0 };
    let mut shards: Vec<_> = (0..threads).map(shard).collect();
    let (start, mut checking) = (ThreadTime::now(), Duration::ZERO);
    for (number, bot) in (0_u32..).zip(bots) {
        let hash = number.wrapping_mul(0x9e37_79b9) >> 16;
        let Shard { relay, bots, .. } = &mut shards[(hash as usize * threads) >> 16];
        let id = ConnectionId::new(bots.len() as u64);
        bots.push(bot);
        relay.handle_connect(Instant::START, id, [127, 0, 0, 1].into());
        relay.handle_message(Instant::START, id, &bot.handshake);
        let check = relay.poll_signature_check().expect("the handshake is well formed");
        let before = ThreadTime::now();
        let checked = check.run();
        checking += before.elapsed();
        relay.handle_signature(Instant::START, checked);
    }
    (shards, (start.elapsed() - checking) / bots.len() as u32)
}

/// Gives the milliseconds that a tick took, and its deltas.
fn run(shards: &mut [Shard], ticks: u32) -> (f64, f64) {
    let deltas =
        |shards: &[Shard]| shards.iter().map(|s| s.relay.stats().deltas_sent()).sum::<u64>();
    let (before, barrier) = (deltas(shards), &Barrier::new(shards.len()));
    let start = std::time::Instant::now();
    std::thread::scope(|scope| {
        for shard in &mut *shards {
            scope.spawn(move || {
                for _ in 0..ticks {
                    shard.tick();
                    barrier.wait();
                }
            });
        }
    });
    let (millis, ticks) = (start.elapsed().as_secs_f64() * 1e3, f64::from(ticks));
    (millis / ticks, (deltas(shards) - before) as f64 / ticks)
}

fn main() {
    // `cargo test --all-targets` runs this file too, unoptimized and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let (mut chains, mut figures) = (Vec::new(), serde_json::Map::new());
    for (name, layout, count) in CROWDS {
        if filter.as_ref().is_some_and(|filter| !name.contains(filter)) {
            continue;
        }
        chains.extend((chains.len()..count).map(auth_chain));
        let bot = |number| Bot::new(number, centre(layout, number), chains[number].clone());
        let bots: Vec<_> = (0..count).map(bot).collect();
        let (mut one, mut sign_in_time) = Default::default();
        let memory = allocation_counter::measure(|| {
            (one, sign_in_time) = sign_in(&bots, 1);
            (0..WARM_UP_TICKS).for_each(|_| one[0].tick());
        });
        let (mut two, _) = sign_in(&bots, 2);
        run(&mut two, WARM_UP_TICKS);

        let mut best = [(f64::INFINITY, 0.0); 2];
        for _ in 0..ROUNDS {
            for (best, shards) in best.iter_mut().zip([&mut one, &mut two]) {
                let round = run(shards, ROUND_TICKS);
                *best = if round.0 < best.0 { round } else { *best };
            }
        }
        let all = || one.iter().chain(&two).map(|shard| shard.relay.stats());
        assert_eq!(all().map(|stats| stats.clients - stats.pending).sum::<usize>(), 2 * count);
        let [(alone, deltas), (shared, shared_deltas)] = best;
        let speedup = (shared_deltas / shared) / (deltas / alone);
        println!(
            "{name}: {deltas:.0} deltas a tick in {alone:.2} ms, {:.0} ns each; two threads \
             {shared:.2} ms, {speedup:.2} times as fast; {} B and {sign_in_time:.1?} to sign in for \
             each client",
            alone * 1e6 / deltas,
            memory.bytes_current / count as i64,
        );
        figures.insert(format!("{name}_tick_ms"), alone.into());
        figures.insert(format!("{name}_2_vs_1"), speedup.recip().into());
    }
    println!("{}", serde_json::Value::Object(figures));
}
