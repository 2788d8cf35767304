//! The run as lines, for pipes and scripts.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use pulse_client::Chat;

use super::player::Player;
use crate::failure::Outcome;
use crate::output::{Output, note};

const FRAME: Duration = Duration::from_millis(20);

pub(super) fn run(player: &mut Player, output: Output, is_scriptable: bool) -> Outcome {
    // Reading a terminal would stop a job that runs in the background.
    let reads_chat = is_scriptable && player.has_rooms && !io::stdin().is_terminal();
    let typed = reads_chat.then(read_lines);
    while let Some(entries) = player.step() {
        for entry in entries.iter().filter(|_| is_scriptable || !output.json) {
            match &entry.json {
                Some(json) => output.emit(json, &entry.text)?,
                None => note(format_args!("note: {}", entry.text)),
            }
        }
        if player.unsent_chat.is_empty() {
            player.unsent_chat.extend(typed.iter().flat_map(Receiver::try_recv));
        }
        thread::sleep(FRAME);
    }
    Ok(())
}

/// Standard input, one line at a time. An overlong line comes as several.
fn read_lines() -> Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(0);
    thread::spawn(move || {
        let (mut input, mut line) = (io::stdin().lock(), Vec::new());
        while input
            .by_ref()
            .take(Chat::MAX_BYTES as u64)
            .read_until(b'\n', &mut line)
            .is_ok_and(|read| read > 0)
        {
            let text = String::from_utf8_lossy(&line).trim().to_owned();
            if !text.is_empty() && sender.send(text).is_err() {
                return;
            }
            line.clear();
        }
    });
    receiver
}
