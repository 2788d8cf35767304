//! What the application reads from a client.

use js_sys::Uint8Array;
use pulse_web::pulse_core::debug::{PanelLine, Snapshot, Tone};
use pulse_web::pulse_core::rooms::ChatPrivacy;
use pulse_web::pulse_core::roster::Peer;
use serde_json::Value;
use wasm_bindgen::prelude::*;

use crate::events::{self, Object};
use crate::{Core, Outcome, name_of, names};

const TONES: [(&str, Tone); 6] = [
    ("plain", Tone::Plain),
    ("good", Tone::Good),
    ("pending", Tone::Pending),
    ("warning", Tone::Warning),
    ("bad", Tone::Bad),
    ("muted", Tone::Muted),
];

#[wasm_bindgen]
impl Core {
    pub fn address(&self) -> Option<String> {
        self.client.lock().address().map(|address| address.to_string())
    }

    pub fn session_end(&self) -> Option<String> {
        self.client.lock().session_end().map(|end| events::session_end(end).to_string())
    }

    pub fn peer_addresses(&self) -> Vec<String> {
        self.client.lock().peers().map(|peer| peer.address().to_string()).collect()
    }

    pub fn peer(&self, address: &str) -> Outcome<Option<String>> {
        let address = address.parse()?;
        Ok(self.with(|client, now| {
            let peer = client.peer(address)?;
            let elapsed = peer.emote_elapsed(now).map(|elapsed| elapsed.as_millis() as u64);
            let described = Object::default()
                .text("address", &address)
                .text("name", &peer.name())
                .with("profileVersion", peer.profile_version())
                .with("source", name_of(&peer.source(), names::SOURCES))
                .text("rooms", &peer.rooms())
                .with("position", peer.state().map(|state| state.position.to_vec()))
                .with("emote", peer.emote().map(events::emote))
                .with("emoteElapsed", elapsed);
            Some(described.to_string())
        }))
    }

    pub fn peer_profile(&self, address: &str) -> Outcome<Option<String>> {
        let (client, address) = (self.client.lock(), address.parse()?);
        Ok(client.peer(address).and_then(Peer::profile).map(|profile| profile.to_json(address)))
    }

    pub fn is_blocked(&self, address: &str) -> Outcome<bool> {
        Ok(self.client.lock().is_blocked(address.parse()?))
    }

    pub fn is_silenced(&self, address: &str) -> Outcome<bool> {
        Ok(self.client.lock().is_silenced(address.parse()?))
    }

    pub fn chat_privacy(&self, address: &str) -> Outcome<Option<String>> {
        let choices = [("all", ChatPrivacy::All), ("onlyFriends", ChatPrivacy::OnlyFriends)];
        let privacy = self.client.lock().rooms().chat_privacy(address.parse()?);
        Ok(privacy.map(|privacy| name_of(&privacy, &choices).into()))
    }

    pub fn current_scene(&self) -> Option<String> {
        self.client.lock().scenes().current().map(|scene| scene.id.to_owned())
    }

    pub fn scene_players(&self, id: &str) -> Vec<String> {
        self.client.lock().scenes().players(id).map(|(address, _)| address.to_string()).collect()
    }

    pub fn poll_scene_batch(&mut self, id: &str) -> Option<Uint8Array> {
        self.scene_batch.clear();
        let has_news = self.client.lock().poll_scene_batch(id, &mut self.scene_batch);
        has_news.then(|| self.scene_batch.as_slice().into())
    }

    pub fn snapshot(&self) -> Outcome<String> {
        Ok(serde_json::to_string(&self.marked_snapshot())?)
    }

    pub fn panel(&self, rows: usize) -> String {
        let span = |(tone, text): (Tone, &str)| {
            Object::default().with("tone", name_of(&tone, &TONES)).with("text", text)
        };
        let line = |line: &PanelLine| line.spans().map(span).collect::<Value>();
        let lines = self.marked_snapshot().panel_with_rows(rows);
        lines.iter().map(line).collect::<Value>().to_string()
    }
}

impl Core {
    fn marked_snapshot(&self) -> Snapshot {
        let mut snapshot = self.with(|client, now| client.snapshot(now));
        self.client.lock().voice().mark_speaking(&mut snapshot);
        snapshot
    }
}
