//! The shell script that looks after one node, here or through ssh, and the lines that it sends.

use std::process::Command;

use super::Args;
use crate::failure::{Failure, Outcome};

/// Says that it is ready, waits for a line that holds the secret, and runs the node. When the node
/// ends or standard input closes, it ends its whole process group: first politely, then by force.
/// So a launcher that is killed outright leaves nothing behind either.
///
/// Everything from a layout reaches it as an argument, never as part of its text. It is one line,
/// since a login shell such as csh refuses a quoted line end.
const SUPERVISOR: &str = concat!(
    r#"export PULSE_CAVE_NODE="$1" PULSE_CAVE_LEADER="$2" PULSE_CAVE_LAYOUT="$3" PULSE_CAVE_STATUS=1; "#,
    r#"cd -- "$4" || exit; shift 4; echo lockstep-ready; IFS= read -r secret || exit; "#,
    r#"unset PULSE_CAVE_SECRET; [ -z "$secret" ] || export PULSE_CAVE_SECRET="$secret"; "#,
    r#"exec 3<&0; (exec "$@") </dev/null 3<&- & node=$!; trap "" HUP PIPE TERM; "#,
    r#"(read -r line <&3; kill -TERM 0; sleep 3; kill -KILL 0) >/dev/null 2>&1 & "#,
    r#"wait $node 2>/dev/null; echo "lockstep-exit $?"; kill -TERM 0; sleep 1; kill -KILL 0"#,
);

/// Fail rather than ask, and notice a machine that has gone. The user's own options come first
/// and so win.
const SSH_OPTIONS: [&str; 3] = ["BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5"];

/// What one node is told.
pub(super) struct Assignment {
    pub(super) node: String,
    /// `None` for this machine.
    pub(super) host: Option<String>,
    pub(super) leader: String,
    pub(super) layout: String,
}

pub(super) fn command(args: &Args, assignment: &Assignment) -> Outcome<Command> {
    let Assignment { node, host, leader, layout } = assignment;
    let folder = args.dir.as_deref().unwrap_or(".");
    let mut words =
        ["-c", SUPERVISOR, "sh", node, leader, layout, folder].map(String::from).to_vec();
    for word in &args.command {
        words.push(fill_in(word, assignment)?);
    }
    let mut command = Command::new(if host.is_some() { "ssh" } else { "sh" });
    if let Some(host) = host {
        command.args(args.ssh_config.iter().flat_map(|file| ["-F".as_ref(), file.as_os_str()]));
        let options = args.ssh_option.iter().map(String::as_str).chain(SSH_OPTIONS);
        command.args(options.flat_map(|option| ["-o", option]));
        // ssh hands one string to the remote user's shell.
        let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
        command.args(["-T", "--", host, &format!("exec sh {}", quoted.join(" "))]);
    } else if cfg!(unix) {
        command.args(words);
    } else {
        return Err(Failure::input(format!(
            "{node} would run here, which needs Unix; give it a host"
        )));
    }
    // The group is what the script ends, and Ctrl-C then reaches only the launcher.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    Ok(command)
}

/// A word that another shell might run, as in `sh -c 'app {node}'`, takes no names.
fn fill_in(word: &str, assignment: &Assignment) -> Outcome<String> {
    let Assignment { node, leader, layout, .. } = assignment;
    let values = [("{node}", node), ("{leader}", leader), ("{layout}", layout)];
    let (mut filled, mut rest, mut used, mut is_plain) = (String::new(), word, None, true);
    while let Some(next) = rest.chars().next() {
        if let Some((key, value)) = values.iter().find(|(key, _)| rest.starts_with(key)) {
            filled += value;
            (rest, used) = (&rest[key.len()..], Some(key));
        } else {
            filled.push(next);
            is_plain &= next.is_alphanumeric() || "_-+=.,:/@".contains(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    match used.filter(|_| !is_plain) {
        None => Ok(filled),
        Some(key) => Err(Failure::input(format!(
            "{key} may stand only in a plain word, so that no name is run as code; use \"$PULSE_CAVE_{}\" there",
            key.trim_matches(['{', '}']).to_uppercase()
        ))),
    }
}

/// Quotes for sh, and also for csh and fish, which read `!` or `\` inside single quotes.
fn quote(word: &str) -> String {
    let escape =
        |c| if matches!(c, '\'' | '\\' | '!') { format!("'\\{c}'") } else { c.to_string() };
    format!("'{}'", word.chars().map(escape).collect::<String>())
}

/// A line that is meant for the launcher.
pub(super) enum Message<'a> {
    Ready,
    /// The fields of a status line of the `lockstep` crate.
    Status(&'a str),
    Exit(i32),
}

/// A message may follow output that lacked a line end.
pub(super) fn split_message(line: &str) -> (&str, Option<Message<'_>>) {
    if let Some((text, fields)) = line.split_once("lockstep-status\t") {
        (text, Some(Message::Status(fields)))
    } else if let Some(text) = line.strip_suffix("lockstep-ready") {
        (text, Some(Message::Ready))
    } else if let Some((text, code)) = line.rsplit_once("lockstep-exit ")
        && let Ok(code) = code.parse()
    {
        (text, Some(Message::Exit(code)))
    } else {
        (line, None)
    }
}
