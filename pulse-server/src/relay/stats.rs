//! What a relay counts.

use pulse_core::link::DisconnectCode;

/// The kinds of client message.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Inbound {
    Handshake,
    Input,
    Resync,
    Profile,
    EmoteStart,
    EmoteStop,
    Teleport,
    ListenerHandshake,
    ListenerUpdate,
}

impl Inbound {
    /// The schema's field names, in the order of the variants.
    pub(crate) const NAMES: [&str; 9] = [
        "handshake",
        "input",
        "resync",
        "profile_announcement",
        "emote_start",
        "emote_stop",
        "teleport",
        "scene_listener_handshake",
        "scene_listener_update",
    ];
}

/// The kinds of server message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outbound {
    Handshake,
    Full,
    Delta,
    Joined,
    Left,
    Profile,
    EmoteStarted,
    EmoteStopped,
    Teleported,
}

impl Outbound {
    /// The schema's field names, in the order of the variants.
    pub(crate) const NAMES: [&str; 9] = [
        "handshake",
        "player_state_full",
        "player_state_delta",
        "player_joined",
        "player_left",
        "player_profile_version_announced",
        "emote_started",
        "emote_stopped",
        "teleported",
    ];
}

/// The disconnect codes from 0 to 19.
const CODES: usize = 20;

/// A relay's gauges, and its counters since it started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Connections now, signed in or not.
    pub clients: usize,
    /// Connections now that have not signed in.
    pub pending: usize,
    /// Scene listeners now.
    pub listeners: usize,
    /// Pairs of an observer and an avatar that it sees, at the latest tick.
    pub visible_pairs: usize,
    /// How many deltas a second one player may have now. It falls under load.
    pub delta_allowance: u32,
    /// Connections admitted.
    pub connections: u64,
    /// Ticks run.
    pub ticks: u64,
    /// Handshakes whose auth chain proved nothing.
    pub handshakes_failed: u64,
    /// Messages that were oversize or did not parse.
    pub corrupt_messages: u64,
    /// Messages skipped because their sender had not signed in.
    pub unauthenticated_messages: u64,
    /// Times that a delta which was due had to wait for a later tick.
    pub deltas_deferred: u64,
    /// Bytes of messages received.
    pub bytes_received: u64,
    /// Bytes of messages sent.
    pub bytes_sent: u64,
    pub(crate) received: [u64; Inbound::NAMES.len()],
    pub(crate) sent: [u64; Outbound::NAMES.len()],
    pub(crate) kicks: [u64; CODES],
}

impl Stats {
    /// Deltas sent.
    pub fn deltas_sent(&self) -> u64 {
        self.sent[Outbound::Delta as usize]
    }

    /// Each code with which connections were ended or refused, and how often.
    pub fn kicks(&self) -> impl Iterator<Item = (DisconnectCode, u64)> + use<> {
        (0..).map(DisconnectCode::from).zip(self.kicks).filter(|&(_, count)| count > 0)
    }

    /// The figures of two shards as one.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.clients += other.clients;
        self.pending += other.pending;
        self.listeners += other.listeners;
        self.visible_pairs += other.visible_pairs;
        self.delta_allowance = self.delta_allowance.min(other.delta_allowance);
        self.connections += other.connections;
        self.ticks = self.ticks.max(other.ticks);
        self.handshakes_failed += other.handshakes_failed;
        self.corrupt_messages += other.corrupt_messages;
        self.unauthenticated_messages += other.unauthenticated_messages;
        self.deltas_deferred += other.deltas_deferred;
        self.bytes_received += other.bytes_received;
        self.bytes_sent += other.bytes_sent;
        let ours = self.received.iter_mut().chain(&mut self.sent).chain(&mut self.kicks);
        let theirs = other.received.iter().chain(&other.sent).chain(&other.kicks);
        ours.zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
    }

    pub(super) fn count_kick(&mut self, code: DisconnectCode) {
        if let Some(count) = self.kicks.get_mut(u32::from(code) as usize) {
            *count += 1;
        }
    }
}
