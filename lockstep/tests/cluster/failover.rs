use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use lockstep::recording::Recorder;
use lockstep::{Error, Follower, FollowerConfig, Leader, LeaderConfig, Limits};

use crate::formats::{Disk, play};

const NAMES: [&str; 3] = ["standby", "b", "c"];

fn lead() -> Leader {
    let began = Instant::now();
    let config = LeaderConfig::named(NAMES).with_standby("standby").with_swap_barrier(true);
    let config = config.with_secret("secret").with_takeover_timeout(Duration::from_secs(60));
    Leader::bind("127.0.0.1:0", config).unwrap().cancel_when(move || began.elapsed().as_secs() > 90)
}

fn follower(leader: SocketAddr, name: &str, limits: Limits) -> Follower {
    let config = FollowerConfig::new(name)
        .with_secret("secret")
        .with_limits(limits)
        .with_connect_timeout(Duration::from_secs(60))
        .with_standby_address(([127, 0, 0, 1], 0).into());
    Follower::new(leader, config).unwrap()
}

/// Follows and then, if it comes to that, leads two frames. Returns the lengths of the payloads.
fn take_part(mut follower: Follower) -> Result<Vec<usize>, Error> {
    let mut ran = Vec::new();
    while let Some(frame) = follower.begin_frame()? {
        assert_eq!(frame.number, ran.len() as u64);
        ran.push(frame.payload.len());
        follower.swap_barrier()?;
        follower.end_frame(Some(ran.len() as u64))?;
    }
    if let Some(mut leader) = follower.into_leader() {
        for _ in 0..2 {
            assert_eq!(leader.begin_frame(b"new")?, ran.len() as u64);
            ran.push(3);
            leader.swap_barrier()?;
            leader.end_frame(Some(ran.len() as u64))?;
        }
        assert_eq!(leader.finish().desyncs, []);
    }
    Ok(ran)
}

fn spawn_all(leader: &Leader, limits: Limits) -> [JoinHandle<Result<Vec<usize>, Error>>; 3] {
    NAMES.map(|name| {
        let follower = follower(leader.local_addr().unwrap(), name, limits);
        thread::spawn(move || take_part(follower))
    })
}

/// Drops the leader in a panic.
fn crash(leader: Leader) {
    let crash = move || {
        let _leader = leader;
        std::panic::resume_unwind(Box::new(()));
    };
    thread::spawn(crash).join().unwrap_err();
}

#[test]
fn the_standby_takes_over_from_a_leader_that_panics_at_the_barrier() {
    let mut leader = lead();
    let nodes = spawn_all(&leader, Limits::default());
    leader.begin_frame(b"first").unwrap();
    leader.begin_frame(b"second").unwrap();
    crash(leader);
    for node in nodes {
        assert_eq!(node.join().unwrap().unwrap(), [5, 6, 3, 3]);
    }
}

#[test]
fn a_standby_runs_and_records_a_frame_that_only_the_others_got() {
    const BYTES: usize = 30 << 20;
    let mut leader = lead();
    let address = leader.local_addr().unwrap();
    let ((disk, written), (go, wait_for_go)) = (mpsc::channel(), mpsc::channel());
    let standby = follower(address, "standby", Limits::default());
    let standby = thread::spawn(move || {
        let mut standby = standby.record(Recorder::new(Disk(disk)).unwrap());
        standby.join()?;
        wait_for_go.recv().unwrap();
        take_part(standby)
    });
    let (got, have_got) = mpsc::channel();
    let others = ["b", "c"].map(|name| {
        let (mut follower, got) = (follower(address, name, Limits::default()), got.clone());
        thread::spawn(move || {
            let mut ran = Vec::new();
            while let Some(frame) = follower.begin_frame().unwrap() {
                ran.push(frame.payload.len());
                let _ = got.send(());
            }
            ran
        })
    });
    leader.wait_for_followers().unwrap();
    // The standby does not read, so the frame cannot be sent to it whole.
    let mut leader = leader.cancel_when(move || have_got.try_recv().is_ok());
    assert!(matches!(leader.begin_frame(&vec![b'x'; BYTES]), Err(Error::Cancelled(_))));
    crash(leader);
    go.send(()).unwrap();

    assert_eq!(standby.join().unwrap().unwrap(), [BYTES, 3, 3]);
    assert_eq!(others.map(|node| node.join().unwrap()), [[BYTES, 3, 3]; 2]);
    let recorded = play(&written.iter().flatten().collect::<Vec<u8>>()).unwrap();
    let recorded: Vec<_> = recorded.iter().map(|(payload, hash)| (payload.len(), *hash)).collect();
    assert_eq!(recorded, [(BYTES, Some(1)), (3, Some(2)), (3, Some(3))]);
}

#[test]
fn a_leader_that_hung_stops_when_it_wakes() {
    let mut limits = Limits::default();
    limits.frame = limits.frame.give_up_after(Duration::from_secs(2));
    let mut leader = lead();
    let nodes = spawn_all(&leader, limits);
    leader.begin_frame(b"first").unwrap();
    leader.begin_frame(b"second").unwrap();
    leader.end_frame(None).unwrap();
    for node in nodes {
        assert_eq!(node.join().unwrap().unwrap(), [5, 6, 3, 3]);
    }
    let woken = leader.begin_frame(b"too late").and_then(|_| leader.swap_barrier());
    assert!(matches!(woken, Err(Error::Stopped(_))), "{woken:?}");
}
