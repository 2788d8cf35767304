//! The panel's lines, worded as in the other Decentraland clients so that testers can compare.

use std::fmt::{self, Display};

use super::Snapshot;
use crate::connection::PulseState;
use crate::rooms::{RoomState, RoomType};
use crate::text::Escaped;

/// How a piece of a line should look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tone {
    /// Ordinary text.
    Plain,
    /// Working: green.
    Good,
    /// On its way, or on hold: yellow.
    Pending,
    /// A testing mode is on: orange.
    Warning,
    /// Broken or missing: red.
    Bad,
    /// Switched off: gray.
    Muted,
}

/// One line of the panel. Its text is free of control characters; an engine with its own markup
/// must still escape that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PanelLine(Vec<(Tone, String)>);

impl PanelLine {
    /// The pieces, from left to right.
    pub fn spans(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.0.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    fn toned(mut self, tone: Tone, text: impl Display) -> Self {
        self.0.push((tone, Escaped(&text.to_string()).to_string()));
        self
    }

    fn text(self, text: impl Display) -> Self {
        self.toned(Tone::Plain, text)
    }

    fn state(self, state: impl Display) -> Self {
        let tone = match state.to_string().as_str() {
            "connected" | "established" => Tone::Good,
            "disconnected" | "dead" | "none" | "refused" => Tone::Bad,
            "off" | "disabled_for_session" => Tone::Muted,
            _ => Tone::Pending,
        };
        self.toned(tone, state)
    }
}

impl Display for PanelLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans().try_for_each(|(_, text)| f.write_str(text))
    }
}

fn line(text: impl Display) -> PanelLine {
    PanelLine::default().text(text)
}

fn banner(tone: Tone, text: impl Display) -> PanelLine {
    PanelLine::default().toned(tone, text)
}

fn or_dash(text: &str) -> &str {
    if text.is_empty() { "-" } else { text }
}

impl Snapshot {
    /// The panel's lines, with at most ten peers. Its title is "Multiplayer Debug".
    pub fn panel(&self) -> Vec<PanelLine> {
        self.panel_with_rows(10)
    }

    /// The panel's lines, with at most `rows` peers.
    pub fn panel_with_rows(&self, rows: usize) -> Vec<PanelLine> {
        let mut lines: Vec<_> = self.room_lines().collect();
        lines.extend(self.service_lines().chain(self.pulse_lines()));
        lines.push(line(format!("Peers: {}", self.peers.len())));
        lines.extend(self.peers.iter().take(rows).map(|peer| {
            let name = if peer.name.is_empty() { String::new() } else { format!("{} ", peer.name) };
            let row = line(format!("  {name}{}  {}", peer.address.short(), peer.rooms));
            if peer.speaking { row.toned(Tone::Good, "  speaking") } else { row }
        }));
        if self.peers.len() > rows {
            lines.push(banner(Tone::Muted, format!("  … +{} more", self.peers.len() - rows)));
        }
        lines
    }

    fn room_lines(&self) -> impl Iterator<Item = PanelLine> {
        let rooms = &self.rooms;
        let realm = if rooms.realm_name.is_empty() { &self.pulse_realm } else { &rooms.realm_name };
        let has_main_room = !rooms.uses_archipelago || rooms.main_room_type != RoomType::None;
        let adapter = line(format!("Adapter: {} [", or_dash(&rooms.adapter)));
        let island = format!(" | island {} (", or_dash(&rooms.island_id));
        [
            (!realm.is_empty()).then(|| line(format!("Realm: {realm}"))),
            Some(adapter.state(rooms.connection_state).text("]")),
            match self.session_end.as_str() {
                "" => rooms.comms_on_hold.then(|| banner(Tone::Pending, "COMMS ON HOLD")),
                reason => Some(banner(Tone::Bad, format!("DISCONNECTED: {reason}"))),
            },
            (!rooms.livekit_enabled)
                .then(|| banner(Tone::Warning, "LIVEKIT DISABLED (pulse-only mode)")),
            (!rooms.archipelago_enabled).then(|| banner(Tone::Warning, "ARCHIPELAGO DISABLED")),
            has_main_room.then(|| {
                line(format!("Main room ({}): ", rooms.main_room_type)).state(rooms.main_room_state)
            }),
            rooms.uses_archipelago.then(|| {
                line("Archipelago: ")
                    .state(rooms.archipelago_state)
                    .text(island)
                    .state(rooms.island_room_state)
                    .text(")")
            }),
            Some(
                line(format!("Scene room: {} ", or_dash(&rooms.scene_room)))
                    .state(rooms.scene_room_state),
            ),
            self.last_error().map(|error| banner(Tone::Muted, format!("  last error: {error}"))),
        ]
        .into_iter()
        .flatten()
    }

    /// The latest failure, while there is no realm room and no line of a service says it.
    fn last_error(&self) -> Option<&str> {
        let rooms = &self.rooms;
        let is_in_room = rooms.main_connected || !rooms.island_id.is_empty();
        let error = &rooms.last_room_error;
        let is_shown = rooms.service_errors.values().any(|shown| shown == error);
        (!is_in_room && !is_shown && !error.is_empty()).then_some(error)
    }

    fn service_lines(&self) -> impl Iterator<Item = PanelLine> {
        let rooms = &self.rooms;
        let profiles = (!rooms.profile_service.is_empty()).then(|| {
            let service = line(format!("Profiles: {}", rooms.profile_service));
            match rooms.profiles_pending {
                0 => service,
                count => service.text(" ").toned(Tone::Pending, format!("{count} pending")),
            }
        });
        let chat = (rooms.private_chat_state != RoomState::None)
            .then(|| line("Private chat: ").state(rooms.private_chat_state));
        let errors = rooms.service_errors.iter().map(|(part, error)| {
            banner(Tone::Bad, format!("  {} error: {error}", part.replace('_', " ")))
        });
        profiles.into_iter().chain(chat).chain(errors)
    }

    fn pulse_lines(&self) -> impl Iterator<Item = PanelLine> {
        let dual = if self.dual_channel { "ON" } else { "OFF" };
        let details =
            format!(" @ {} | fails {} | dual-ch {dual}", self.pulse_endpoint, self.pulse_failures);
        let rates = self.pulse_rates;
        let traffic = format!(
            "  rtt {} ms | in {}/s {:.1} kB/s | out {}/s | resyncs {}/min",
            self.pulse_rtt_ms.map_or("-".into(), |rtt| rtt.to_string()),
            rates.packets_in_per_s,
            rates.bytes_in_per_s as f64 / 1000.0,
            rates.packets_out_per_s,
            rates.resyncs_last_minute,
        );
        let last = &self.pulse_last_disconnect;
        [
            Some(match self.pulse_state {
                PulseState::Off => banner(Tone::Muted, "Pulse: OFF"),
                state => line("Pulse: ").state(state).text(details),
            }),
            self.pulse_disabled_for_session
                .then(|| banner(Tone::Bad, "Pulse disabled for session")),
            (self.pulse_state == PulseState::Established).then(|| banner(Tone::Muted, traffic)),
            (!last.is_empty()).then(|| banner(Tone::Muted, format!("  last disconnect: {last}"))),
        ]
        .into_iter()
        .flatten()
    }
}
