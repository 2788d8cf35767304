use std::net::TcpStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use lockstep::recording::Recorder;
use lockstep::{Error, Follower, FollowerConfig, Leader, LeaderConfig, Limits, LossPolicy};

use crate::formats::{Disk, play};

/// A leader whose waits fail rather than hang the tests.
fn lead(config: LeaderConfig) -> Leader {
    let began = Instant::now();
    Leader::bind("127.0.0.1:0", config).unwrap().cancel_when(move || began.elapsed().as_secs() > 90)
}

fn follow<T: Send + 'static>(
    leader: &Leader,
    name: &str,
    body: impl FnOnce(Follower) -> T + Send + 'static,
) -> JoinHandle<T> {
    let config = FollowerConfig::new(name).with_connect_timeout(Duration::from_secs(60));
    let follower = Follower::new(leader.local_addr().unwrap(), config).unwrap();
    thread::spawn(move || body(follower))
}

/// Draws up to `frames`, each with its payload's length for a hash.
fn draw(follower: &mut Follower, frames: usize) -> Result<(), Error> {
    for _ in 0..frames {
        let Some(frame) = follower.begin_frame()? else { break };
        let hash = frame.payload.len() as u64;
        follower.swap_barrier()?;
        follower.end_frame(Some(hash))?;
    }
    Ok(())
}

fn run(leader: &mut Leader, payload: &[u8], frames: usize) -> Result<(), Error> {
    (0..frames).try_for_each(|_| {
        leader.begin_frame(payload)?;
        leader.swap_barrier()?;
        leader.end_frame(Some(payload.len() as u64))
    })
}

#[test]
fn frames_allocate_nothing_in_steady_state() {
    for (barrier, bytes) in [(false, 256), (true, 65_536)] {
        let mut leader =
            lead(LeaderConfig::any(2).with_swap_barrier(barrier).with_limits(patient()));
        let followers = ["a", "b"].map(|name| {
            follow(&leader, name, |mut follower| {
                draw(&mut follower, 5).unwrap();
                let allocations = allocation_counter::measure(|| draw(&mut follower, 100).unwrap());
                draw(&mut follower, 1).unwrap();
                allocations.count_total
            })
        });
        let payload = vec![1; bytes];
        run(&mut leader, &payload, 5).unwrap();
        let allocations = allocation_counter::measure(|| run(&mut leader, &payload, 100).unwrap());
        let report = leader.finish();
        assert_eq!((report.frames, report.desyncs.len(), allocations.count_total), (105, 0, 0));
        assert_eq!(followers.map(|follower| follower.join().unwrap()), [0, 0]);
    }
}

fn patient() -> Limits {
    let mut limits = Limits::default();
    limits.frame = limits.first_frame;
    limits
}

#[test]
fn waits_sleep_and_can_be_cancelled() {
    // The question is asked once per wake-up, so it counts them.
    let cancel_soon = |wakeups: &Arc<AtomicU32>| {
        let (wakeups, began) = (wakeups.clone(), Instant::now());
        move || wakeups.fetch_add(1, Ordering::Relaxed) > 5 && began.elapsed().as_millis() > 1000
    };
    let wakeups = Arc::new(AtomicU32::new(0));
    let mut leader = lead(LeaderConfig::named(["a", "b"])).cancel_when(cancel_soon(&wakeups));
    let cancel = cancel_soon(&wakeups);
    let follower = follow(&leader, "a", |follower| follower.cancel_when(cancel).join());
    let error = leader.wait_for_followers().unwrap_err().to_string();
    assert!(
        error.starts_with("cancelled while waiting for") && error.contains("b to join"),
        "{error}"
    );
    assert!(matches!(follower.join().unwrap(), Err(Error::Cancelled(_))));
    assert!(wakeups.load(Ordering::Relaxed) < 80);
}

#[test]
fn a_silent_caller_delays_nobody_and_the_port_is_free_at_once() {
    let mut leader = lead(LeaderConfig::any(1));
    let address = leader.local_addr().unwrap();
    let _silent = TcpStream::connect(address).unwrap();
    let follower = follow(&leader, "a", |mut follower| draw(&mut follower, usize::MAX));
    run(&mut leader, &vec![0; 20 << 20], 2).unwrap();
    assert_eq!(leader.finish().nodes[1].state_hash, Some(20 << 20));
    follower.join().unwrap().unwrap();
    Leader::bind(address, LeaderConfig::any(1)).unwrap();
}

#[test]
fn the_deadline_covers_a_follower_that_stops_reading() {
    let mut limits = Limits::default();
    limits.first_frame = limits.first_frame.give_up_after(Duration::from_millis(300));
    let mut leader = lead(LeaderConfig::any(1).with_limits(limits));
    let deaf = follow(&leader, "deaf", |mut follower| follower.join().map(|_| follower));
    leader.wait_for_followers().unwrap();
    let _deaf = deaf.join().unwrap().unwrap();
    let error = leader.begin_frame(&vec![0; 60 << 20]).unwrap_err().to_string();
    assert!(error.starts_with("lost deaf at frame 0: it did not receive within"), "{error}");
}

#[test]
fn dropping_any_node_stops_all_with_the_reason() {
    let mut leader = lead(LeaderConfig::any(2));
    let survivor = follow(&leader, "a", |mut follower| draw(&mut follower, usize::MAX));
    follow(&leader, "b", |mut follower| draw(&mut follower, 3));
    let error = run(&mut leader, b"", 10).unwrap_err().to_string();
    assert!(
        error.starts_with("lost b at frame") && error.ends_with("(its program closed it)"),
        "{error}"
    );
    assert_eq!(survivor.join().unwrap().unwrap_err().to_string(), error);

    let mut leader = lead(LeaderConfig::any(1));
    let follower = follow(&leader, "a", |mut follower| draw(&mut follower, usize::MAX));
    run(&mut leader, b"", 2).unwrap();
    leader.quit("no tracker");
    let error = follower.join().unwrap().unwrap_err().to_string();
    assert_eq!(error, "lost leader at frame 2: it quit (no tracker)");
}

#[test]
fn the_only_follower_can_rejoin_and_record_from_its_snapshot() {
    let mut leader = lead(LeaderConfig::any(1).with_loss_policy(LossPolicy::DropAndRejoin));
    let first = follow(&leader, "a", |mut follower| draw(&mut follower, 2));
    run(&mut leader, b"early", 3).unwrap();
    first.join().unwrap().unwrap();

    let (disk, written) = mpsc::channel();
    let second = follow(&leader, "a", |follower| {
        draw(&mut follower.record(Recorder::new(Disk(disk)).unwrap()), usize::MAX)
    });
    while !leader.needs_snapshot() && !second.is_finished() {
        run(&mut leader, b"alone", 1).unwrap();
    }
    leader.supply_snapshot(b"state").unwrap();
    run(&mut leader, b"back", 1).unwrap();
    let frames = leader.finish().frames;
    second.join().unwrap().unwrap();

    let recording: Vec<u8> = written.iter().flatten().collect();
    assert_eq!(play(&recording).unwrap(), [("back".into(), Some(4))]);
    let start = lockstep::recording::Replay::new(&recording[..]).unwrap().start().clone();
    assert_eq!((start.frame, start.snapshot), (frames - 1, Some(b"state".to_vec())));
}

#[test]
fn a_frame_that_arrives_with_the_start_is_not_skipped() {
    let mut leader = lead(LeaderConfig::any(1));
    let (opened, wait_until_opened) = mpsc::channel();
    let follower = follow(&leader, "a", move |follower| {
        // Holds the follower between its hello and its next read.
        let mut turns = 0;
        let mut follower = follower.cancel_when(move || {
            turns += 1;
            if turns == 3 {
                let _ = wait_until_opened.recv_timeout(Duration::from_secs(5));
            }
            false
        });
        follower.join().unwrap();
        follower.begin_frame().unwrap().map(|frame| frame.number)
    });
    leader.begin_frame(b"first").unwrap();
    let _ = opened.send(());
    assert_eq!(follower.join().unwrap(), Some(0));
}
