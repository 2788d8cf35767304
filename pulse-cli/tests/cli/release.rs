//! What scripts and files made for a release rely on. `tests/release/README.md` says how the
//! samples were made.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Serving, finish, pulse};

fn folder() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "release"].iter().collect()
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(folder().join(name)).unwrap()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().filter(|line| line.starts_with('{')).map(|line| line.parse().unwrap()).collect()
}

/// Runs `pulse --json` among the samples.
#[track_caller]
fn run(words: &str) -> Vec<Value> {
    let output = pulse(&["--json"]).args(words.split(' ')).current_dir(folder()).output().unwrap();
    assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    json_lines(str::from_utf8(&output.stdout).unwrap())
}

/// Whether `now` has all that `released` has. Objects may have gained keys.
fn has_values(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (Value::Object(now), Value::Object(released)) => {
            released.iter().all(|(key, old)| now.get(key).is_some_and(|new| has_values(new, old)))
        }
        (Value::Array(now), Value::Array(released)) => {
            now.len() == released.len() && now.iter().zip(released).all(|(a, b)| has_values(a, b))
        }
        _ => now == released,
    }
}

/// The same for output that differs from run to run: only the keys and their types count.
fn has_keys(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (_, Value::Null) => true,
        (Value::Object(now), Value::Object(released)) => {
            released.iter().all(|(key, old)| now.get(key).is_some_and(|new| has_keys(new, old)))
        }
        (Value::Array(now), Value::Array(released)) => {
            released.iter().all(|old| now.iter().any(|new| has_keys(new, old)))
        }
        _ => std::mem::discriminant(now) == std::mem::discriminant(released),
    }
}

#[track_caller]
fn assert_keys(now: &Value, name: &str) {
    let released = json_lines(&sample(name)).pop().unwrap();
    assert!(has_keys(now, &released), "{name}\n now: {now}\n was: {released}");
}

#[test]
fn every_flag_is_still_offered() {
    for line in sample("flags.txt").lines() {
        let (command, flags) = line.split_once(':').unwrap();
        let words: Vec<_> = command.split(' ').skip(1).chain(["--help"]).collect();
        let (status, help, _) = finish(&words);
        assert_eq!(status, Some(0), "{command}");
        // As `--seconds=` for a flag that takes a value.
        let help = help.replace(" <", "= ").replace([',', '[', ']'], " ").replace("...", " ");
        for flag in flags.split_whitespace() {
            assert!(help.split_whitespace().any(|word| word == flag), "{command} lacks {flag}");
        }
    }
}

#[test]
fn stored_files_give_the_same_output() {
    for (words, name) in [
        ("replay trace.jsonl", "replay.out"),
        ("scene script.jsonl", "scene.out"),
        ("cave check layout.toml", "cave-check.out"),
        ("cave replay show.rec", "cave-replay.out"),
        ("settings decentraland://open?pulse=true&dclenv=zone&position=3,-4", "settings.out"),
    ] {
        let [now, released] = [run(words), json_lines(&sample(name))].map(Value::Array);
        assert!(has_values(&now, &released), "{words}\n now: {now}\n was: {released}");
    }
}

#[test]
fn the_demos_and_the_swarm_keep_their_keys() {
    let server = Serving::start(&[]);
    for (words, name) in [
        ("demo --bots 2 --seconds 8".to_owned(), "demo.out"),
        ("cave demo --followers 2 --frames 30".to_owned(), "cave-demo.out"),
        (format!("swarm --pulse-server {} --bots 2 --seconds 3", server.udp), "swarm.out"),
    ] {
        assert_keys(run(&words).last().unwrap(), name);
    }
}

#[cfg(unix)]
#[test]
fn a_stored_identity_joins_and_prints_every_kind_of_event() {
    use std::io::Write;

    use crate::support::Running;

    let server = Serving::start(&[]);
    let join = |flags: &str| {
        let mut command = pulse(&["--json", "join", "--seconds", "90", "--scene", "plaza"]);
        command.args(["--pulse-server", &server.udp, "--realm", &server.url()]);
        command.args(flags.split(' ')).current_dir(folder());
        Running::spawn(command)
    };
    let mut ada = join("--name Ada --say hello");
    let mut friend = Some(join("--name Bob --emote wave --identity identity.json"));
    let bob = sample("identity.json").parse::<Value>().unwrap()["authChain"][0]["payload"].take();

    let mut unseen = json_lines(&sample("join.out"));
    while let Some(next) = unseen.first() {
        let line = ada.lines.next().unwrap_or_else(|| panic!("no line is like {next}"));
        let line: Value = line.unwrap().parse().unwrap();
        assert!(line["event"] != "joined" || line["address"] == bob, "{line}");
        unseen.retain(|old| old["event"] != line["event"] || !has_keys(&line, old));
        if let Some(friend) = friend.as_mut().filter(|_| line["event"] == "profile") {
            writeln!(friend.child.stdin.as_mut().unwrap(), "hi").unwrap();
        }
        // All else has been seen, so it is time for him to go.
        if unseen.iter().all(|old| old["event"] == "left" || old["event"] == "scene_leave") {
            friend.take().map(Running::stop);
        }
    }
}

#[test]
fn a_stored_ban_file_still_bans() {
    let server = Serving::start(&["--ban-file", folder().join("bans.txt").to_str().unwrap()]);
    let mut join = pulse(&["join", "--pulse-server", &server.udp, "--seconds", "60"]);
    let output = join.args(["--identity", "identity.json"]).current_dir(folder()).output();
    assert_eq!(output.unwrap().status.code(), Some(1));
    assert!(server.get("/metrics").contains("\ndcl_pulse_banned_refused_total 1\n"));
}

#[test]
fn the_server_keeps_its_routes_and_metrics() {
    let server = Serving::start(&[]);
    assert!(server.get("/health").starts_with("HTTP/1.1 200"));
    let about = server.get("/about");
    assert_keys(&about.split_once("\r\n\r\n").unwrap().1.parse().unwrap(), "about.out");
    // Each needs a WebSocket or a signed request, so a plain one is refused in another way.
    for route in ["/archipelago", "/rooms/plaza", "/get-scene-adapter"] {
        let answer = server.get(route);
        assert!(answer.starts_with("HTTP/1.1 4") && !answer.starts_with("HTTP/1.1 404"), "{route}");
    }
    let metrics = server.get("/metrics");
    for declaration in sample("metrics.txt").lines() {
        assert!(metrics.lines().any(|line| line == declaration), "{declaration}");
    }
}
