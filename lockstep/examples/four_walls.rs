//! A whole CAVE in one process: a leader, and a thread for each wall and eye.
//!
//! On a real rig, `lead` runs on one PC and `follow` on each of the others.

use std::error::Error;
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use lockstep::bundle::{Bundle, Pose};
use lockstep::layout::{Layout, Node};
use lockstep::projection::DepthRange;
use lockstep::{Follower, Leader, StateHasher};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// What every node simulates for itself, from the bundle alone.
#[derive(Default)]
struct Scene {
    distance: f32,
}

impl Scene {
    fn step(&mut self, bundle: &Bundle) {
        let speed = bundle.axes.first().copied().unwrap_or_default();
        self.distance += speed * bundle.delta.as_secs_f32();
    }

    fn hash(&self) -> u64 {
        StateHasher::new().floats(&[self.distance]).finish()
    }
}

fn lead(mut leader: Leader, layout: &Layout) -> Outcome {
    let (mut scene, mut bundle, mut payload) = (Scene::default(), Bundle::default(), Vec::new());
    leader.wait_for_followers()?;
    let began = Instant::now();
    for _ in 0..120 {
        // Only the leader reads clocks, trackers and joysticks.
        bundle.advance(began.elapsed());
        bundle.head = Pose::at(layout.head());
        bundle.axes = vec![1.0];
        bundle.encode(&mut payload);

        leader.begin_frame(&payload)?;
        scene.step(&bundle);
        leader.swap_barrier()?;
        leader.end_frame(Some(scene.hash()))?;
        thread::sleep(Duration::from_millis(8)); // stands in for vsync
    }
    let report = leader.finish();
    println!("{} frames, {} desyncs", report.frames, report.desyncs.len());
    Ok(())
}

fn follow(leader: SocketAddr, node: &Node) -> Outcome {
    let mut follower = Follower::new(leader, node.follower_config())?;
    let (mut scene, mut bundle) = (Scene::default(), Bundle::default());
    while let Some(frame) = follower.begin_frame()? {
        bundle.decode(frame.payload)?;
        scene.step(&bundle);
        let projection = node.wall().project(node.eye_position(&bundle.head), 0.1, 100.0)?;
        let _camera = (projection.view(), projection.matrix(DepthRange::ZeroToOne)); // draw
        follower.swap_barrier()?; // then present
        follower.end_frame(Some(scene.hash()))?;
    }
    println!("{:<12} walked {:.6} m", node.name(), scene.distance);
    Ok(())
}

fn main() -> Outcome {
    let layout: Layout = Layout::EXAMPLE.parse()?;
    let config = layout.leader_config().with_swap_barrier(true);
    let leader = Leader::bind("127.0.0.1:0", config)?.on_event(|event| eprintln!("{event}"));
    let address = leader.local_addr().ok_or("the leader has no address")?;
    thread::scope(|scope| {
        let start = |node| scope.spawn(move || follow(address, node));
        let followers: Vec<_> = layout.nodes().iter().map(start).collect();
        lead(leader, &layout)?;
        followers.into_iter().try_for_each(|it| it.join().map_err(|_| "a follower panicked")?)
    })
}
