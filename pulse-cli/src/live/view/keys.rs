//! What the keys do.

use pulse_client::{Client, Emote, Switch, clock};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::View;
use crate::client::approval_hint;
use crate::live::PulseChoice;
use crate::live::player::{Player, has_realms_server};

/// Most useful first, since a narrow terminal shows only the start.
pub(super) const HELP: [(&str, &str); 10] = [
    ("q", "quit"),
    ("arrows", "walk"),
    ("e", "emote"),
    ("t", "teleport"),
    ("enter", "chat"),
    ("p", "Pulse"),
    ("c", "dual channel"),
    ("l", "LiveKit"),
    ("m", "panel"),
    ("+ -", "zoom"),
];

/// What can be done once a server has ended the session.
pub(super) const HELP_WHEN_ENDED: [(&str, &str); 2] = [("q", "quit"), ("r", "reconnect")];

/// Terminals report no key release, so a press walks this many metres and repeats extend it.
const STRIDE: f32 = 1.5;
const SPEED: f32 = 5.0;
const TELEPORT_DISTANCE: f32 = 20.0;
const MAX_DRAFT_BYTES: usize = 500;

impl View<'_> {
    pub(super) fn handle_key(&mut self, key: KeyEvent, player: &mut Player) {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            self.wants_to_quit |= key.code == KeyCode::Char('c');
        } else if self.draft.is_some() {
            self.type_chat(key.code, player);
        } else {
            self.command(key.code, player);
        }
    }

    fn type_chat(&mut self, key: KeyCode, player: &mut Player) {
        let Some(draft) = &mut self.draft else { return };
        match key {
            KeyCode::Char(c) if draft.len() < MAX_DRAFT_BYTES && !c.is_control() => draft.push(c),
            KeyCode::Backspace => drop(draft.pop()),
            KeyCode::Esc => self.draft = None,
            KeyCode::Enter => {
                if let Some(text) = self.draft.take().filter(|text| !text.trim().is_empty()) {
                    let now = clock::now();
                    let outcome = player.client.lock().send_chat(now, &text);
                    self.log.push(player.reporter.own_chat(now, &text, outcome));
                }
            }
            _ => {}
        }
    }

    fn command(&mut self, key: KeyCode, player: &mut Player) {
        let now = clock::now();
        let mut client = player.client.lock();
        let [x, z] = player.walker.spot();
        let step = match key {
            KeyCode::Up | KeyCode::Char('w') => Some([x, z + STRIDE]),
            KeyCode::Down | KeyCode::Char('s') => Some([x, z - STRIDE]),
            KeyCode::Left | KeyCode::Char('a') => Some([x - STRIDE, z]),
            KeyCode::Right | KeyCode::Char('d') => Some([x + STRIDE, z]),
            _ => None,
        };
        if let Some(spot) = step {
            client.stop_emote(now);
            return player.walker.head_for(spot, SPEED);
        }
        let (dual_channel, livekit) =
            (client.settings().dual_channel(), client.settings().livekit_enabled());
        match key {
            KeyCode::Char('q') | KeyCode::Esc => self.wants_to_quit = true,
            KeyCode::Enter => self.draft = Some(String::new()),
            KeyCode::Char('e') if client.session().outbound().emote(now).is_some() => {
                client.stop_emote(now)
            }
            KeyCode::Char('e') => {
                client.play_emote(now, Emote::new("dance")).expect("the id is short")
            }
            KeyCode::Char('t') => {
                let (east, north) = (self.rng.unit() * std::f32::consts::TAU).sin_cos();
                let spot = [x + east * TELEPORT_DISTANCE, z + north * TELEPORT_DISTANCE];
                player.walker.teleport(now, spot, &mut client);
            }
            KeyCode::Char('p') => match pulse_toggle(&client, player.pulse_choice) {
                Ok(switch) => client.switch(now, switch),
                Err(cause) => self.log.push(player.reporter.problem(now, &cause)),
            },
            KeyCode::Char('r') if client.session_end().is_some() => client.reclaim_session(now),
            KeyCode::Char('c') => client.switch(now, Switch::DualChannel(!dual_channel)),
            KeyCode::Char('l') => client.switch(now, Switch::LiveKit(!livekit)),
            KeyCode::Char('m') => self.shows_panel ^= true,
            KeyCode::Char('+' | '=') => self.map_width = (self.map_width / 1.5).max(16.0),
            KeyCode::Char('-') => self.map_width = (self.map_width * 1.5).min(800.0),
            _ => {}
        }
    }
}

/// A key press alone never dials a host that the user has not named.
fn pulse_toggle(client: &Client, choice: PulseChoice) -> Result<Switch, String> {
    if choice == PulseChoice::Named || has_realms_server(client) {
        return Ok(Switch::Pulse(!client.settings().pulse_enabled()));
    }
    Err(match client.rooms().realm().and_then(|realm| realm.pulse_endpoint()) {
        Some(server) => approval_hint(server),
        None => "no Pulse server was named; start with --pulse-server or --pulse".into(),
    })
}
