//! `pulse serve` in the surroundings that operators give it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
#[cfg(unix)]
use std::process::Command;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Running, Serving, finish, pulse};

/// The status and the body. `url` is `http://HOST:PORT`.
pub(crate) fn get(url: &str, path: &str, headers: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    // Shorter than the time after which the server gives up on an idle connection.
    stream.set_read_timeout(Some(Duration::from_secs(8))).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}

/// The value of a metric without labels.
pub(crate) fn metric(url: &str, name: &str) -> f64 {
    let (page, prefix) = (get(url, "/metrics", "").1, format!("dcl_pulse_{name} "));
    page.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().parse().unwrap()
}

#[cfg(unix)]
#[track_caller]
pub(crate) fn eventually(what: &str, mut is_true: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !is_true() {
        assert!(began.elapsed() < Duration::from_secs(30), "timed out: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The last word of the next line, which is where a server announces an address.
pub(crate) fn announced(server: &mut Running) -> String {
    server.lines.next().unwrap().unwrap().rsplit(' ').next().unwrap().to_owned()
}

/// The program, started by a shell that first runs `setup`. Its stderr is a pipe.
#[cfg(unix)]
fn after(setup: &str, args: &str) -> Running {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup} \"$0\" {args}"), env!("CARGO_BIN_EXE_pulse")]);
    shell.stderr(Stdio::piped());
    Running::spawn(shell)
}

#[cfg(unix)]
pub(crate) fn signal(process: &std::process::Child, name: &str) {
    let sent = Command::new("kill").args(["-s", name, &process.id().to_string()]).status();
    assert!(sent.unwrap().success());
}

/// Waits for the program to end, and gives its exit status and stderr.
#[cfg(unix)]
fn ending(mut server: Running) -> (Option<i32>, String) {
    let log = std::io::read_to_string(server.child.stderr.take().unwrap()).unwrap();
    (server.child.wait().unwrap().code(), log)
}

#[test]
fn the_monitoring_port_has_no_realm_and_takes_its_token_from_a_file_or_the_environment() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}sesame\r\n").unwrap();
    let serve = || pulse(&["serve", "-vvv", "--bind", "127.0.0.1:0", "--monitor", "127.0.0.1:0"]);
    let (mut from_file, mut from_environment) = (serve(), serve());
    from_file.arg("--metrics-token-file").arg(file.path());
    from_environment.env("PULSE_METRICS_TOKEN", "sesame");
    for mut command in [from_file, from_environment] {
        command.stderr(Stdio::piped());
        let mut server = Running::spawn(command);
        let [_, url] = [(); 2].map(|()| announced(&mut server));
        assert_eq!(get(&url, "/health", ""), (200, "ok\n".into()));
        assert_eq!(get(&url, "/about", "").0, 404);
        assert_eq!(get(&url, "/metrics", "").0, 401);
        let (_, page) = get(&url, "/metrics", "Authorization: Bearer sesame\r\n");
        assert!(page.contains("dcl_pulse_active_peers") && !page.contains("sesame"));
        server.child.kill().unwrap();
        let log = std::io::read_to_string(server.child.stderr.take().unwrap()).unwrap();
        assert!(!log.contains("sesame"), "{log}");
    }
    let (status, _, message) = finish(&["serve", "--bind", "127.0.0.1:0", "--metrics-token", ""]);
    assert!(status == Some(2) && message.contains("not empty"), "{message}");
}

#[test]
fn the_public_addresses_are_the_ones_in_about() {
    let flags = ["--public-url", "https://example.test/a", "--public-pulse", "play.test:30777"];
    let about: Value = get(&Serving::start(&flags).url(), "/about", "").1.parse().unwrap();
    assert_eq!(about["comms"]["gatekeeper"], "https://example.test/a/get-scene-adapter");
    assert_eq!(about["comms"]["pulse"], "play.test:30777");
}

#[test]
#[cfg(unix)]
fn a_hang_up_stops_a_server_cleanly_unless_it_runs_under_nohup() {
    let serve = "serve --bind 127.0.0.1:0";
    for args in [serve, "cave lead --bind 127.0.0.1:0 --followers 1"] {
        let mut server = after("exec nohup", args);
        announced(&mut server);
        signal(&server.child, "HUP");
        std::thread::sleep(Duration::from_millis(700));
        assert_eq!(server.child.try_wait().unwrap(), None, "{args}");
    }
    // The tests themselves may run under nohup, which their children inherit.
    if after("kill -s HUP $$; exec", "--version").child.wait().unwrap().success() {
        return;
    }
    let mut server = after("exec", serve);
    announced(&mut server);
    signal(&server.child, "HUP");
    assert_eq!(ending(server), (Some(0), "stopping on SIGHUP\n".into()));
}

#[test]
fn a_log_that_nobody_reads_holds_up_neither_players_nor_bans() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut server = Serving::start(&["-vv", "--ban-file", file.path().to_str().unwrap()]);
    let url = server.url();
    // Each WebSocket that closes is logged.
    let upgrade = "GET /rooms/a HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
                   Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    let are_lines_dropped = (0..40).any(|_| {
        for _ in 0..500 {
            let mut socket = TcpStream::connect(&server.http).unwrap();
            socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
            socket.write_all(upgrade.as_bytes()).unwrap();
            socket.read_exact(&mut [0]).unwrap();
        }
        metric(&url, "log_lines_dropped_total") > 0.0
    });
    assert!(are_lines_dropped);
    let mut player = Running::start(&["join", "--json", "--seconds", "30", &url]);
    player.wait_for("state", "established");
    let address = wallet_seen_by_another(&url);
    std::fs::write(&file, address).unwrap();
    assert_eq!(player.wait_for("event", "session_ended")["kind"], "banned");

    let mut log = BufReader::new(server.child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.starts_with("warning: stderr was full; lines dropped: ")));
}

/// The wallet of the one player in this realm.
fn wallet_seen_by_another(url: &str) -> String {
    let mut other = Running::start(&["join", "--json", "--seconds", "30", url]);
    other.wait_for("event", "joined")["address"].as_str().unwrap().to_owned()
}

#[test]
fn a_ban_also_removes_a_player_who_is_only_in_the_rooms() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let server = Serving::start(&["--ban-file", file.path().to_str().unwrap()]);
    let url = server.url();
    let mut player = Running::start(&["join", "--json", "--seconds", "30", "--no-pulse", &url]);
    std::fs::write(&file, wallet_seen_by_another(&url)).unwrap();
    assert_eq!(player.wait_for("event", "session_ended")["kind"], "banned");
}

#[test]
#[cfg(unix)]
fn idle_connections_cannot_keep_a_health_check_out() {
    for (limit, expected) in [
        ("ulimit -S -n 128", "the open-file limit is "),
        ("ulimit -n 128", "the open-file limit of 128 leaves room for 64 connections"),
    ] {
        let args = "serve -v --bind 127.0.0.1:0 --http 127.0.0.1:0 --monitor 127.0.0.1:0";
        let mut server = after(&format!("{limit}; exec"), args);
        let [_, realm, monitor] = [(); 3].map(|()| announced(&mut server));
        let mut idle = Vec::new();
        for url in [&realm, &monitor] {
            idle.extend((0..110).map(|_| TcpStream::connect(&url["http://".len()..]).unwrap()));
            assert_eq!(get(url, "/health", "").0, 200);
        }
        signal(&server.child, "TERM");
        let (_, log) = ending(server);
        assert!(log.contains(expected), "{log}");
        assert_eq!(log.contains("leaves room"), expected.contains("leaves room"), "{log}");
    }
}
