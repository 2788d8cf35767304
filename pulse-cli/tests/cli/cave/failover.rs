//! Leaders that are really killed.

use std::path::Path;

use lockstep::bundle::Bundle;
use lockstep::recording::Replay;

use super::{Process, cave, lead, wait_for_frames, write_layout};

const NODES: [&str; 3] = ["a", "b", "c"];

fn start(folder: &Path, flags: &str) -> (Process, [Process; 3]) {
    let nodes = NODES.map(|name| format!("[[node]]\nname = \"{name}\"\nwall = \"front\"\n"));
    write_layout(folder, &format!("[leader]\nstandby = \"b\"\n{}", nodes.concat()));
    let (leader, follow) =
        lead(folder, &format!("--layout rig.toml --frames 400 --fps 200 {flags}"));
    let start = |name| {
        cave(folder, &format!("{follow} --layout rig.toml --node {name} --record {name}.rec"))
    };
    let nodes = NODES.map(start);
    wait_for_frames(&folder.join("b.rec"));
    (leader, nodes)
}

fn payloads(folder: &Path, node: &str) -> Vec<Vec<u8>> {
    let mut replay = Replay::open(folder.join(format!("{node}.rec"))).unwrap();
    std::iter::from_fn(|| replay.next_frame().unwrap().map(|it| it.payload.to_vec())).collect()
}

#[test]
fn the_survivors_finish_the_show_with_the_same_payloads() {
    for flags in ["--on-loss stop", "--swap-barrier"] {
        let folder = tempfile::tempdir().unwrap();
        let (leader, nodes) = start(folder.path(), flags);
        drop(leader);
        let endings = nodes.map(Process::end);
        for ending in &endings {
            assert!(ending.stderr.contains("b leads from frame"), "{}", ending.stderr);
            assert_eq!(ending.summary(0)["frames"], 400);
            assert_eq!(ending.summary(0)["state_hash"], endings[0].summary(0)["state_hash"]);
        }
        let [a, b, c] = NODES.map(|node| payloads(folder.path(), node));
        assert!(a.len() == 400 && a == b && b == c);
        let times = a.iter().map(|payload| {
            let mut bundle = Bundle::default();
            bundle.decode(payload).map(|()| bundle.time).unwrap()
        });
        assert!(times.is_sorted(), "time went back");
    }
}

#[test]
#[cfg(unix)]
fn the_loss_policy_decides_when_a_follower_dies_with_the_leader() {
    for (policy, status, said) in
        [("drop", 0, "lost c at frame"), ("stop", 1, "gave up waiting for c to join")]
    {
        let folder = tempfile::tempdir().unwrap();
        let (leader, [a, b, c]) =
            start(folder.path(), &format!("--on-loss {policy} --takeover-timeout 2"));
        // Stopped first, so that it neither is dropped by the leader nor calls the standby.
        super::signal(&c, "STOP");
        drop((leader, c));
        for ending in [a, b].map(Process::end) {
            assert_eq!(ending.status, Some(status), "{}", ending.stderr);
            assert!(ending.stderr.contains(said), "{}", ending.stderr);
        }
    }
}
