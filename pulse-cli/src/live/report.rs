//! A client's events, worded for people and for programs.

use std::collections::BTreeMap;

use pulse_client::{
    Address, Client, Escaped, Event, Instant, Part, PeerEvent, Profile, PulseState, RoomEvent,
    RoomKind, SceneEvent, SendError, SessionEnd, Source, Tone,
};
use serde_json::{Value, json};

use super::voice::VoiceEvent;
use crate::client::approval_hint;

pub(super) struct LogEntry {
    /// `None` for a hint, which is for people only.
    pub(super) json: Option<Value>,
    /// Escaped and, unless it is a hint, stamped with the seconds since the start.
    pub(super) text: String,
    pub(super) tone: Tone,
    pub(super) is_chat: bool,
}

impl LogEntry {
    pub(super) fn hint(text: &str) -> Self {
        Self { json: None, text: Escaped(text).to_string(), tone: Tone::Plain, is_chat: false }
    }
}

pub(super) struct Reporter {
    start: Instant,
    /// Kept until the last event about a peer, by when the client has forgotten it.
    names: BTreeMap<Address, String>,
    pulse_state: Option<PulseState>,
}

type Item = (Value, String, Tone);

impl Reporter {
    pub(super) fn new(start: Instant) -> Self {
        Self { start, names: BTreeMap::new(), pulse_state: None }
    }

    pub(super) fn event(
        &mut self,
        now: Instant,
        event: Event,
        client: &Client,
    ) -> Option<LogEntry> {
        self.describe(event, client).map(|item| self.stamp(now, item))
    }

    /// Call this once every waiting event has been described.
    pub(super) fn forget_departed(&mut self, client: &Client) {
        self.names.retain(|&address, _| client.peer(address).is_some());
    }

    /// The state of Pulse, if it has changed.
    pub(super) fn pulse_state(&mut self, now: Instant, client: &Client) -> Option<LogEntry> {
        let state = client.session().connection().state();
        (self.pulse_state.replace(state) != Some(state)).then(|| {
            let tone = if state == PulseState::Established { Tone::Good } else { Tone::Muted };
            let json = json!({"event": "pulse_state", "state": state});
            self.stamp(now, (json, format!("Pulse: {state}"), tone))
        })
    }

    pub(super) fn own_chat(
        &self,
        now: Instant,
        text: &str,
        outcome: Result<(), SendError>,
    ) -> LogEntry {
        match outcome {
            Ok(()) => self.stamp(
                now,
                (json!({"event": "chat_sent", "text": text}), format!("<you> {text}"), Tone::Plain),
            ),
            Err(error) => self.problem(now, &format!("chat was not sent: {error}")),
        }
    }

    pub(super) fn voice(&self, now: Instant, event: VoiceEvent) -> LogEntry {
        let (json, text) = match event {
            VoiceEvent::Sent(path) => {
                let file = path.to_string_lossy();
                (json!({"event": "voice_sent", "file": file}), format!("finished speaking {file}"))
            }
            VoiceEvent::Recording(speaker, path) => {
                let (file, id) = (path.to_string_lossy(), speaker.to_string());
                let name = speaker.address().map_or_else(|| id.clone(), |it| self.name(it));
                let json = json!({"event": "voice_recording", "speaker": id, "file": file});
                (json, format!("recording {name} to {file}"))
            }
        };
        self.stamp(now, (json, text, Tone::Plain))
    }

    pub(super) fn problem(&self, now: Instant, text: &str) -> LogEntry {
        self.stamp(now, failure("error", text.into()))
    }

    fn stamp(&self, now: Instant, (mut json, text, tone): Item) -> LogEntry {
        let elapsed = now - self.start;
        json["ms"] = (elapsed.as_millis() as u64).into();
        LogEntry {
            is_chat: json["event"] == "chat" || json["event"] == "chat_sent",
            json: Some(json),
            text: format!("{:6.1}s {}", elapsed.as_secs_f32(), Escaped(&text)),
            tone,
        }
    }

    fn name(&self, address: Address) -> String {
        self.names.get(&address).cloned().unwrap_or_else(|| address.short())
    }

    fn describe(&mut self, event: Event, client: &Client) -> Option<Item> {
        Some(match event {
            Event::Peer(event) => return self.describe_peer(event, client),
            Event::Room(event) => return describe_room(event),
            Event::Scene(event) => return self.describe_scene(event),
            Event::Chat(address, chat) => (
                json!({"event": "chat", "address": address, "text": chat.text()}),
                format!("<{}> {}", self.name(address), chat.text()),
                Tone::Plain,
            ),
            Event::PulseLost(loss) => failure("pulse_lost", format!("Pulse link lost: {loss}")),
            Event::SessionEnded(end) => describe_session_end(&end),
            Event::ApprovalNeeded(server) => {
                let text = approval_hint(&server);
                let endpoint = server.to_string();
                let json =
                    json!({"event": "approval_needed", "endpoint": endpoint, "reason": text});
                (json, text, Tone::Warning)
            }
            Event::Overflow(lost) => failure("overflow", format!("{lost} events were not shown")),
            _ => return None,
        })
    }

    fn describe_peer(&mut self, event: PeerEvent, client: &Client) -> Option<Item> {
        let (address, mut json, what) = match event {
            PeerEvent::Joined(address) => (address, json!({"event": "joined"}), "joined".into()),
            PeerEvent::Left(address) => (address, json!({"event": "left"}), "left".into()),
            PeerEvent::SourceChanged(address, source) => {
                let source = if source == Source::Pulse { "pulse" } else { "rooms" };
                (
                    address,
                    json!({"event": "source", "source": source}),
                    format!("is driven by {source}"),
                )
            }
            PeerEvent::EmoteStarted(address, emote) => (
                address,
                json!({"event": "emote", "emote": emote.id()}),
                format!("emotes: {}", emote.id()),
            ),
            PeerEvent::EmoteStopped(address) => {
                (address, json!({"event": "emote_stopped"}), "stops emoting".into())
            }
            PeerEvent::ProfileChanged(address) => {
                let profile = client.peer(address)?.profile().filter(|it| !it.name.is_empty())?;
                let Profile { name, version, wearables, .. } = profile;
                let text = format!("{} is {name}", address.short());
                self.names.insert(address, name.clone());
                return Some((
                    json!({"event": "profile", "address": address, "name": name, "version": version, "wearables": wearables}),
                    text,
                    Tone::Muted,
                ));
            }
            _ => return None,
        };
        json["address"] = json!(address);
        let text = format!("{} {what}", self.name(address));
        Some((json, text, Tone::Muted))
    }

    fn describe_scene(&self, event: SceneEvent) -> Option<Item> {
        let (kind, verb, scene, address) = match event {
            SceneEvent::Entered { scene, address, .. } => ("scene_enter", "enters", scene, address),
            SceneEvent::Left { scene, address, .. } => ("scene_leave", "leaves", scene, address),
            SceneEvent::CurrentChanged { scene, .. } => {
                let text = format!("you are in {}", scene.as_deref().unwrap_or("no scene"));
                return Some((
                    json!({"event": "scene_current", "scene": scene}),
                    text,
                    Tone::Pending,
                ));
            }
            _ => return None,
        };
        let text = format!("{} {verb} {scene}", self.name(address));
        Some((json!({"event": kind, "scene": scene, "address": address}), text, Tone::Pending))
    }
}

fn describe_room(event: RoomEvent) -> Option<Item> {
    let room_name = |room| if room == RoomKind::Scene { "scene room" } else { "realm room" };
    Some(match event {
        RoomEvent::RealmKnown(realm) => {
            let name = realm.name();
            (json!({"event": "realm", "name": name}), format!("realm {name}"), Tone::Muted)
        }
        RoomEvent::State { room, state, .. } => (
            json!({"event": "room_state", "room": room_name(room).replace(" room", ""), "state": state}),
            format!("{}: {state}", room_name(room)),
            Tone::Muted,
        ),
        RoomEvent::Failed { part, error, .. } => {
            let part = match part {
                Part::Room(room) => room_name(room),
                Part::Archipelago => "Archipelago",
                Part::Profiles => "profile service",
                Part::PrivateChat => "private chat",
                _ => "realm",
            };
            failure("room_failed", format!("{part}: {error}"))
        }
        RoomEvent::Refused { room, refusal, .. } => {
            failure("room_refused", format!("{}: {refusal}", room_name(room)))
        }
        RoomEvent::Stopped(error) => failure("rooms_stopped", format!("left all rooms: {error}")),
        _ => return None,
    })
}

fn describe_session_end(end: &SessionEnd) -> Item {
    let kind = match end {
        SessionEnd::SignedInElsewhere => "signed_in_elsewhere",
        SessionEnd::Banned => "banned",
        _ => "kicked",
    };
    let json = json!({"event": "session_ended", "kind": kind, "reason": end.to_string()});
    (json, format!("disconnected: {end}"), Tone::Bad)
}

fn failure(kind: &str, text: String) -> Item {
    (json!({"event": kind, "reason": text}), text, Tone::Bad)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kick_carries_the_servers_words() {
        let (json, ..) = describe_session_end(&SessionEnd::Kicked("closing time".into()));
        let reason = "sent away by the server: closing time";
        assert_eq!(json, json!({"event": "session_ended", "kind": "kicked", "reason": reason}));
    }
}
