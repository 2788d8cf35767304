//! One lockstep round against the least that TCP allows: a write and a read for each follower.
//!
//! Followers are real processes on loopback, and nobody draws. Both clusters stay up and take
//! turns in short bursts, so that they meet the same load. Each case runs without a standby and
//! with one. Criterion reports our round; the last line of stdout is JSON with the ratios of the
//! medians.

use std::hint::black_box;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use lockstep::{Follower, FollowerConfig, Leader, LeaderConfig};
use serde_json::json;

/// Followers and bytes per frame.
const CASES: [(usize, usize); 4] = [(1, 256), (1, 65_536), (8, 256), (8, 65_536)];

/// Rounds before the other cluster takes its turn.
const BURST: u64 = 32;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["follow-bare", leader, bytes, _] => follow_bare(leader, bytes.parse()?),
        ["follow", leader, _, name] => follow(leader, name),
        _ => compare(),
    }
}

fn follow_bare(leader: &str, bytes: usize) -> Outcome {
    let mut stream = TcpStream::connect(leader)?;
    stream.set_nodelay(true)?;
    let mut frame = vec![0; bytes];
    while stream.read_exact(&mut frame).is_ok() {
        stream.write_all(&frame[..8])?;
    }
    Ok(())
}

fn follow(leader: &str, name: &str) -> Outcome {
    let config = FollowerConfig::new(name).with_standby_address("127.0.0.1:0".parse()?);
    let mut follower = Follower::new(leader, config)?;
    while let Some(frame) = follower.begin_frame()? {
        let hash = black_box(frame).number;
        follower.end_frame(Some(hash))?;
    }
    Ok(())
}

/// Both clusters of one case, and the length of each round so far.
struct Race {
    payload: Vec<u8>,
    leader: Leader,
    bare: Vec<TcpStream>,
    children: Vec<Child>,
    our_rounds: Vec<Duration>,
    bare_rounds: Vec<Duration>,
}

impl Race {
    fn start(followers: usize, bytes: usize, has_standby: bool) -> Outcome<Self> {
        let mut children = Vec::new();
        let mut spawn = |role, leader: SocketAddr, index: usize| {
            let args = [leader.to_string(), bytes.to_string(), index.to_string()];
            children.push(Command::new(std::env::current_exe()?).arg(role).args(args).spawn()?);
            Outcome::Ok(())
        };
        let config = LeaderConfig::any(followers);
        let config = if has_standby { config.with_standby("0") } else { config };
        let mut leader = Leader::bind("127.0.0.1:0", config)?;
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut bare = Vec::new();
        for index in 0..followers {
            spawn("follow-bare", listener.local_addr()?, index)?;
            let (stream, _) = listener.accept()?;
            stream.set_nodelay(true)?;
            bare.push(stream);
            spawn("follow", leader.local_addr().ok_or("not bound")?, index)?;
        }
        leader.wait_for_followers()?;
        let payload = vec![0x5a; bytes];
        Ok(Self { payload, leader, bare, children, our_rounds: vec![], bare_rounds: vec![] })
    }

    /// Runs `rounds` of each, and returns the time that ours took.
    fn run(&mut self, mut rounds: u64) -> Outcome<Duration> {
        let earlier = self.our_rounds.len();
        while rounds > 0 {
            let burst = rounds.min(BURST);
            rounds -= burst;
            for _ in 0..burst {
                let began = Instant::now();
                let number = self.leader.begin_frame(&self.payload)?;
                self.leader.end_frame(Some(number))?;
                self.our_rounds.push(began.elapsed());
            }
            for _ in 0..burst {
                let began = Instant::now();
                self.bare.iter_mut().try_for_each(|stream| stream.write_all(&self.payload))?;
                self.bare.iter_mut().try_for_each(|stream| stream.read_exact(&mut [0; 8]))?;
                self.bare_rounds.push(began.elapsed());
            }
        }
        Ok(self.our_rounds[earlier..].iter().sum())
    }

    /// Our median and the bare loop's, in microseconds, unless a filter left this case out.
    fn finish(mut self) -> Outcome<Option<(f64, f64)>> {
        assert_eq!(self.leader.finish().desyncs, []);
        self.bare.clear();
        for child in &mut self.children {
            assert!(child.wait()?.success());
        }
        let median = |rounds: &mut Vec<Duration>| {
            rounds.sort_unstable();
            rounds.get(rounds.len() / 2).map(|round| round.as_nanos() as f64 / 1e3)
        };
        Ok(median(&mut self.our_rounds).zip(median(&mut self.bare_rounds)))
    }
}

fn compare() -> Outcome {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .sample_size(20)
        .nresamples(10_000)
        .configure_from_args();
    let mut group = criterion.benchmark_group("round");
    group.sampling_mode(SamplingMode::Flat);

    let (mut cases, mut worst) = (Vec::new(), [None; 2]);
    for ((followers, bytes), has_standby) in
        CASES.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let mut race = Race::start(followers, bytes, has_standby)?;
        let standby = if has_standby { ", standby" } else { "" };
        group.bench_function(format!("{followers} x {bytes} B{standby}"), |bencher| {
            bencher.iter_custom(|rounds| race.run(rounds).expect("a cluster broke down"));
        });
        let rounds = race.our_rounds.len();
        let Some((ours, bare)) = race.finish()? else { continue };
        let ratio = (ours / bare * 1e3).round() / 1e3;
        let worst = &mut worst[usize::from(has_standby)];
        *worst = Some(ratio.max(worst.unwrap_or(0.0)));
        cases.push(json!({
            "followers": followers, "bytes": bytes, "standby": has_standby, "rounds": rounds,
            "lockstep_us": ours, "bare_us": bare, "ratio": ratio,
        }));
    }
    group.finish();
    println!(
        "{}",
        json!({ "lockstep_vs_bare": worst[0], "failover_vs_bare": worst[1], "cases": cases })
    );
    Ok(())
}
