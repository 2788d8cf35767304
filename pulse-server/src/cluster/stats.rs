//! What a member counts.

use std::fmt::{self, Display, Formatter};

use crate::metrics::family;

/// One relay's view of its cluster. It displays as Prometheus text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterStats {
    /// Whether the bus is up.
    pub is_connected: bool,
    /// The other relays that have been heard in the last few seconds.
    pub other_relays: usize,
    /// The cells that this relay subscribes to.
    pub cells: usize,
    /// The avatars of other relays that this one holds.
    pub remote_avatars: usize,
    /// Messages published.
    pub messages_sent: u64,
    /// Their payloads' bytes.
    pub bytes_sent: u64,
    /// Messages from other relays.
    pub messages_received: u64,
    /// Their payloads' bytes.
    pub bytes_received: u64,
    /// Messages, or avatars in them, that did not parse or were out of range.
    pub malformed: u64,
    /// Times that an avatar, a relay, a ban list or a listener's cells did not fit their table.
    pub overflows: u64,
    /// Messages that the driver dropped, going or coming, because a queue was full.
    pub dropped: u64,
}

impl Display for ClusterStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        #[rustfmt::skip]
        let metrics = [
            ("connected", self.is_connected.into(), "Whether the bus is up"),
            ("other_relays", self.other_relays as u64, "Other relays that were heard lately"),
            ("cells", self.cells as u64, "Cells subscribed to"),
            ("remote_avatars", self.remote_avatars as u64, "Avatars held for other relays"),
            ("messages_sent_total", self.messages_sent, "Messages published"),
            ("bytes_sent_total", self.bytes_sent, "Payload bytes published"),
            ("messages_received_total", self.messages_received, "Messages from other relays"),
            ("bytes_received_total", self.bytes_received, "Payload bytes from other relays"),
            ("malformed_total", self.malformed, "Messages and avatars that were refused"),
            ("overflows_total", self.overflows, "Times that a table was full"),
            ("dropped_total", self.dropped, "Messages that a full queue dropped"),
        ];
        metrics.into_iter().try_for_each(|(name, value, help)| {
            family(f, &format!("cluster_{name}"), help, [("", value)])
        })
    }
}
