//! `pulse cave`, as real processes on loopback.

mod failover;
mod launch;
mod rig;

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// A running `pulse cave`, which is killed if the test fails.
struct Process(Child);

struct Ending {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ending {
    #[track_caller]
    fn summary(&self, status: i32) -> Value {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        serde_json::from_str(self.stdout.lines().last().unwrap()).unwrap()
    }
}

fn cave(folder: &Path, args: &str) -> Process {
    let mut command = crate::support::pulse(&[]);
    command.current_dir(folder).args(["--json", "cave"]).args(args.split(' '));
    Process(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}

/// A leader, and the arguments with which to follow it.
fn lead(folder: &Path, args: &str) -> (Process, String) {
    let (mut leader, mut line) = (cave(folder, &format!("lead --bind :0 {args}")), String::new());
    BufReader::new(leader.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let address = line.trim().strip_prefix("listening on ").unwrap();
    (leader, format!("follow --leader {address} --connect-timeout 60"))
}

fn wait_until(mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(120), "timed out");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn wait_for_frames(recording: &Path) {
    wait_until(|| recording.metadata().is_ok_and(|file| file.len() > 10_000));
}

impl Process {
    fn end(mut self) -> Ending {
        wait_until(|| self.0.try_wait().unwrap().is_some());
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.0.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        self.0.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        Ending { status: self.0.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The example's walls with these tables after them.
fn write_layout(folder: &Path, tables: &str) {
    let walls = lockstep::layout::Layout::EXAMPLE.split("[[node]]").next().unwrap();
    let text = walls.replace("version = 1", "version = 2") + tables;
    std::fs::write(folder.join("rig.toml"), text).unwrap();
}

#[test]
fn the_demo_keeps_nine_processes_in_step_and_replays() {
    let folder = tempfile::tempdir().unwrap();
    let args = "demo --followers 8 --frames 600 --fps 200 --png walls.png --record show.rec";
    let summary = cave(folder.path(), args).end().summary(0);
    assert_eq!([&summary["frames"], &summary["followers"], &summary["desyncs"]], [600, 8, 0]);
    assert!(summary["avatars"].as_u64() > Some(0));
    let nodes = summary["nodes"].as_array().unwrap();
    let hash = nodes[0]["state_hash"].as_str().unwrap();
    assert_eq!(nodes.iter().filter(|node| node["state_hash"] == hash).count(), 9);
    assert!(std::fs::read(folder.path().join("walls.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(cave(folder.path(), "replay show.rec").end().summary(0)["state_hash"], hash);
}

#[test]
fn killing_any_process_ends_all_others_with_status_1() {
    for (victim, name) in ["leader", "a", "b"].into_iter().enumerate() {
        let folder = tempfile::tempdir().unwrap();
        let (leader, follow) = lead(folder.path(), "--followers 2 --record show.rec");
        let mut processes = vec![leader];
        processes
            .extend(["a", "b"].map(|node| cave(folder.path(), &format!("{follow} --node {node}"))));
        wait_for_frames(&folder.path().join("show.rec"));
        drop(processes.remove(victim));
        for ending in processes.into_iter().map(Process::end) {
            assert_eq!(ending.status, Some(1));
            assert!(ending.stderr.contains(&format!("lost {name} at frame")), "{}", ending.stderr);
        }
        assert!(
            cave(folder.path(), "replay show.rec").end().summary(0)["frames"].as_u64() > Some(0)
        );
    }
}

#[test]
fn a_follower_with_no_leader_gives_up_after_five_seconds() {
    // The port stays reserved, and nothing on it ever answers.
    let nobody = TcpListener::bind("127.0.0.1:0").unwrap();
    let (args, began) =
        (format!("follow --leader {} --node a", nobody.local_addr().unwrap()), Instant::now());
    let ending = cave(Path::new("."), &args).end();
    assert!((5..30).contains(&began.elapsed().as_secs()));
    assert_eq!(ending.status, Some(1));
    assert!(
        ending.stderr.contains("no leader answered within 5.0s at 127.0.0.1"),
        "{}",
        ending.stderr
    );
}

#[test]
fn a_diverging_follower_is_named_with_its_first_frame() {
    let folder = tempfile::tempdir().unwrap();
    let (leader, follow) = lead(folder.path(), "--followers 2 --frames 50 --fps 0 --swap-barrier");
    let good = cave(folder.path(), &format!("{follow} --node good"));
    let bad = cave(folder.path(), &format!("{follow} --node bad --diverge-at 17 --record bad.rec"));
    let ending = leader.end();
    assert!(ending.stderr.contains("desync at frame 17") && ending.stderr.contains("bad has"));
    assert_eq!(ending.summary(1)["diverged"], serde_json::json!([{ "name": "bad", "frame": 17 }]));
    assert_ne!(good.end().summary(0)["state_hash"], bad.end().summary(0)["state_hash"]);
    assert_eq!(cave(folder.path(), "replay bad.rec").end().summary(1)["diverged_at"], 17);
}

#[test]
fn a_killed_follower_rejoins_in_step() {
    let folder = tempfile::tempdir().unwrap();
    let (leader, follow) = lead(folder.path(), "--followers 1 --on-loss rejoin");
    for recording in ["first.rec", "second.rec"] {
        let _follower = cave(folder.path(), &format!("{follow} --node a --record {recording}"));
        wait_for_frames(&folder.path().join(recording));
    }
    let mut leader = leader;
    leader.0.kill().unwrap();
    let log = leader.end().stderr;
    assert!(log.matches("a joined").count() == 2 && !log.contains("desync"), "{log}");
}

#[test]
fn check_accepts_the_example_and_names_a_mistake() {
    let folder = tempfile::tempdir().unwrap();
    let example = cave(folder.path(), "check --example").end().summary(0);
    let example = example["layout"].as_str().unwrap();
    std::fs::write(folder.path().join("good.toml"), example).unwrap();
    std::fs::write(folder.path().join("bad.toml"), example.replace("head =", "haed =")).unwrap();
    assert_eq!(
        cave(folder.path(), "check good.toml").end().summary(0)["nodes"][7]["name"],
        "floor-right"
    );
    let ending = cave(folder.path(), "check bad.toml").end();
    assert_eq!(ending.status, Some(2));
    assert!(ending.stderr.contains("bad.toml: line 8: haed: unknown key"), "{}", ending.stderr);
}

#[cfg(unix)]
fn signal(process: &Process, name: &str) {
    let script = format!("kill -{name} {}", process.0.id());
    assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
}
