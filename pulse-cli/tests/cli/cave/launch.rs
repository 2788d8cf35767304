//! `pulse cave launch`. Each story runs with local nodes and, as an ignored test that
//! `cargo xtask interop ssh` runs, through a real OpenSSH server on loopback.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, signal, wait_until, write_layout};

const PULSE: &str = env!("CARGO_BIN_EXE_pulse");

/// Everything that a shell would act on, in the name of a node.
const ODD_NAME: &str = r#"-a'b" $(touch x);`touch x`\!* é{layout}"#;

struct Lab {
    folder: TempDir,
    sshd: Option<Process>,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Lab {
    fn local() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let node = |name| {
            format!(
                "[[node]]\nname = {}\nwall = \"front\"\nhost = \"127.0.0.1\"\n",
                Value::from(name)
            )
        };
        let leader =
            format!("[leader]\nhost = \"127.0.0.1\"\nport = {}\nstandby = \"a\"\n", free_port());
        write_layout(folder.path(), &(leader + &node("a") + &node(ODD_NAME)));
        Self { folder, sshd: None }
    }

    /// The server and the client use only keys and settings that are made here.
    fn with_sshd() -> Self {
        let mut lab = Self::local();
        let (at, port) = (lab.folder.path().display(), free_port());
        for key in ["host_key", "user_key"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f", &format!("{at}/{key}")]);
            assert!(keygen.status().unwrap().success());
        }
        let server = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host_key\nPidFile none\nStrictModes no\n\
             AuthorizedKeysFile {at}/user_key.pub\nAuthenticationMethods publickey\nUsePAM no\n"
        );
        let client = format!(
            "Port {port}\nIdentityFile {at}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile {at}/known_hosts\nStrictHostKeyChecking accept-new\nLogLevel ERROR\n"
        );
        fs::write(lab.path("sshd_config"), server).unwrap();
        fs::write(lab.path("ssh_config"), client).unwrap();
        let mut sshd = Command::new(std::env::var_os("INTEROP_SSHD").unwrap());
        sshd.args(["-D", "-q", "-f", &format!("{at}/sshd_config")]);
        lab.sshd = Some(Process(sshd.spawn().unwrap()));
        wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        lab
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    fn launch(&self, command: &[&str]) -> Process {
        let mut launch = crate::support::pulse(&["--json", "cave", "launch", "rig.toml", "--dir"]);
        launch.arg(self.folder.path()).current_dir(&self.folder).env("PULSE_CAVE_SECRET", "s3 '$x");
        if self.sshd.is_some() {
            launch.args(["--always-ssh", "-F", "ssh_config"]);
        }
        launch.arg("--").args(command).stdout(Stdio::piped());
        Process(launch.stderr(fs::File::create(self.path("log")).unwrap()).spawn().unwrap())
    }

    fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// The exit status and the JSON lines.
    fn end(&self, mut launcher: Process) -> (Option<i32>, Vec<Value>) {
        wait_until(|| launcher.0.try_wait().unwrap().is_some());
        let stdout = std::io::read_to_string(launcher.0.stdout.take().unwrap()).unwrap();
        let lines = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        (launcher.0.wait().unwrap().code(), lines)
    }

    /// The processes that nodes noted in the file `pids` and that still run.
    fn survivors(&self) -> Vec<String> {
        let is_running = |pid: &&str| {
            let stat = fs::read_to_string(Path::new("/proc").join(pid).join("stat"));
            stat.is_ok_and(|stat| !stat.contains(") Z "))
        };
        let pids = fs::read_to_string(self.path("pids")).unwrap_or_default();
        pids.split_whitespace().filter(is_running).map(str::to_owned).collect()
    }
}

fn names_stay_text(lab: &Lab) {
    let script = r#"printf '%s|%s|%s|%s' "$1" "$PULSE_CAVE_NODE" "$PULSE_CAVE_SECRET" "${SSH_CONNECTION:+ssh}"; printf '\033[2J\n' >&2"#;
    let (status, lines) = lab.end(lab.launch(&["sh", "-c", script, "sh", "--node={node}"]));
    let expected = format!("--node={ODD_NAME}|{ODD_NAME}|s3 '$x|");
    let line =
        lines.iter().find(|line| line["node"] == ODD_NAME).unwrap()["line"].as_str().unwrap();
    assert!(
        line.starts_with(&expected) && (lab.sshd.is_none() || line.ends_with("|ssh")),
        "{line}"
    );
    assert_eq!((status, lines.len(), lab.path("x").exists()), (Some(0), 4, false));
    assert_eq!(lab.log().matches(r" | \u{1b}[2J").count(), 3);
}

fn a_show_outlives_its_leader_and_ends_on_ctrl_c(lab: &Lab) {
    let script = r#"echo $$ >> pids; echo $$ > "pid-$(printf %.1s "$PULSE_CAVE_NODE")"
        [ "$PULSE_CAVE_NODE" != a ] || until [ -e go ]; do sleep 0.1; done
        exec "$0" cave node --record "show-$$.rec""#;
    let launcher = lab.launch(&["sh", "-c", script, PULSE]);
    wait_until(|| lab.log().contains(" s for a to join"));
    fs::write(lab.path("go"), "").unwrap();
    wait_until(|| lab.path("pid-a").exists());
    let pid = |file| fs::read_to_string(lab.path(file)).unwrap().trim().to_owned();
    wait_until(|| {
        lab.path(&format!("show-{}.rec", pid("pid-a"))).metadata().is_ok_and(|it| it.len() > 40_000)
    });

    Command::new("sh").args(["-c", &format!("kill -KILL {}", pid("pid-l"))]).status().unwrap();
    wait_until(|| lab.log().matches("a leads from frame").count() == 2);
    signal(&launcher, "INT");
    let (status, lines) = lab.end(launcher);
    let statuses: Vec<_> =
        (0..3).map(|it| lines.last().unwrap()["nodes"][it]["status"].as_i64()).collect();
    assert_eq!((status, statuses), (Some(1), vec![Some(137), Some(0), Some(0)]), "{}", lab.log());
    assert_eq!(lab.survivors(), [""; 0]);
}

fn nothing_is_left_behind(lab: &Lab) {
    for (name, status) in [("INT", Some(0)), ("KILL", None)] {
        let stubborn = "trap '' TERM INT HUP; sleep 600 & echo $$ $! >> pids; wait";
        let launcher = lab.launch(&["sh", "-c", stubborn]);
        wait_until(|| lab.survivors().len() == 6);
        signal(&launcher, name);
        assert_eq!(lab.end(launcher).0, status);
        wait_until(|| lab.survivors().is_empty());
    }
}

#[test]
fn local_names_stay_text() {
    names_stay_text(&Lab::local());
}

#[test]
fn a_local_show_outlives_its_leader_and_ends_on_ctrl_c() {
    a_show_outlives_its_leader_and_ends_on_ctrl_c(&Lab::local());
}

#[test]
fn the_last_table_has_the_frame_at_which_each_node_ended() {
    let lab = Lab::local();
    let (status, lines) = lab.end(lab.launch(&[PULSE, "cave", "node", "--frames", "10"]));
    let frames: Vec<_> =
        (0..3).map(|it| lines.last().unwrap()["nodes"][it]["frame"].as_u64()).collect();
    assert_eq!((status, frames), (Some(0), vec![Some(9); 3]), "{}", lab.log());
}

#[test]
fn no_local_process_is_left_behind() {
    nothing_is_left_behind(&Lab::local());
}

#[test]
fn a_node_that_fails_before_the_show_stops_the_others() {
    let lab = Lab::local();
    let script = r#"[ "$PULSE_CAVE_NODE" != a ] || exit 3; echo $$ >> pids; exec sleep 600"#;
    assert_eq!(lab.end(lab.launch(&["sh", "-c", script])).0, Some(1));
    assert!(lab.log().ends_with("error: a: exited with status 3\n"), "{}", lab.log());
    assert_eq!(lab.survivors(), [""; 0]);
}

#[test]
fn a_name_is_not_put_into_shell_code() {
    let lab = Lab::local();
    assert_eq!(lab.end(lab.launch(&["sh", "-c", "echo {node}"])).0, Some(2));
    assert!(lab.log().contains("use \"$PULSE_CAVE_NODE\""));
}

#[test]
#[ignore = "needs sshd"]
fn through_ssh_names_stay_text() {
    names_stay_text(&Lab::with_sshd());
}

#[test]
#[ignore = "needs sshd"]
fn through_ssh_a_show_outlives_its_leader_and_ends_on_ctrl_c() {
    a_show_outlives_its_leader_and_ends_on_ctrl_c(&Lab::with_sshd());
}

#[test]
#[ignore = "needs sshd"]
fn through_ssh_nothing_is_left_behind() {
    nothing_is_left_behind(&Lab::with_sshd());
}

#[test]
#[ignore = "needs sshd"]
fn through_ssh_a_machine_that_refuses_the_login_starts_nothing() {
    let lab = Lab::with_sshd();
    fs::write(lab.path("user_key.pub"), "").unwrap();
    let text = fs::read_to_string(lab.path("rig.toml")).unwrap();
    fs::write(lab.path("rig.toml"), text.replacen("host = \"127.0.0.1\"\n", "", 1)).unwrap();
    assert_eq!(lab.end(lab.launch(&["touch", "x"])).0, Some(1));
    assert!(lab.log().contains("Permission denied") && !lab.path("x").exists(), "{}", lab.log());
}
