//! The latest events and chat, fitted to a pane.

use std::collections::{BTreeMap, VecDeque};

use pulse_client::Tone;

use crate::live::report::LogEntry;

const MAX_ENTRIES: usize = 200;
/// So many lines of chat are kept however many events follow them.
const KEPT_CHAT: usize = 50;

#[derive(Default)]
pub(super) struct Log(VecDeque<LogEntry>);

impl Log {
    pub(super) fn push(&mut self, entry: LogEntry) {
        if self.0.len() == MAX_ENTRIES {
            let keeps_chat = self.0.iter().filter(|entry| entry.is_chat).count() <= KEPT_CHAT;
            let oldest = self.0.iter().position(|entry| !(keeps_chat && entry.is_chat));
            self.0.remove(oldest.unwrap_or_default());
        }
        self.0.push_back(entry);
    }

    /// The rows of a pane of this size, oldest first. The latest chat has first call on two
    /// thirds of them, so that a busy world does not scroll it away. Its last line may take all.
    pub(super) fn rows(&self, width: usize, height: usize) -> Vec<(Tone, String)> {
        let mut shown = BTreeMap::new();
        let mut used = 0;
        for (is_chat_only, limit) in [(true, height * 2 / 3), (false, height)] {
            for (index, entry) in self.0.iter().enumerate().rev() {
                if is_chat_only && !entry.is_chat || shown.contains_key(&index) {
                    continue;
                }
                let mut rows = wrap(&entry.text, width);
                rows.truncate(height);
                if used > 0 && used + rows.len() > limit {
                    break;
                }
                used += rows.len();
                shown.insert(index, rows.into_iter().map(|row| (entry.tone, row)));
            }
        }
        shown.into_values().flatten().collect()
    }
}

/// Breaks a line between words, and indents what is carried over.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .subsequent_indent("    ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(Into::into).collect()
}
