//! A client's events, worded for people and for programs.

use std::collections::BTreeMap;

use pulse_core::connection::PulseState;
use pulse_core::debug::Tone;
use pulse_core::rooms::{Part, RoomEvent, RoomKind, SendError};
use pulse_core::roster::{PeerEvent, Source};
use pulse_core::scene::SceneEvent;
use pulse_core::text::Escaped;
use pulse_core::{Address, Client, Event, Instant};
use serde_json::{Value, json};

pub(super) struct News {
    pub(super) json: Value,
    /// Escaped, and stamped with the seconds since the start.
    pub(super) text: String,
    pub(super) tone: Tone,
}

pub(super) struct Reporter {
    start: Instant,
    /// Kept until the leave, by when the client has forgotten the peer.
    names: BTreeMap<Address, String>,
    pulse_state: Option<PulseState>,
}

type Item = (Value, String, Tone);

impl Reporter {
    pub(super) fn new(start: Instant) -> Self {
        Self { start, names: BTreeMap::new(), pulse_state: None }
    }

    pub(super) fn collect(&mut self, now: Instant, client: &mut Client) -> Vec<News> {
        let mut items = Vec::new();
        while let Some(event) = client.poll_event() {
            items.extend(self.describe(event, client));
        }
        let state = client.session().connection().state();
        if self.pulse_state.replace(state) != Some(state) {
            let tone = if state == PulseState::Established { Tone::Good } else { Tone::Muted };
            let json = json!({"event": "pulse_state", "state": state});
            items.push((json, format!("Pulse: {state}"), tone));
        }
        items.into_iter().map(|item| self.stamp(now, item)).collect()
    }

    pub(super) fn own_chat(
        &self,
        now: Instant,
        text: &str,
        outcome: Result<(), SendError>,
    ) -> News {
        match outcome {
            Ok(()) => self.stamp(
                now,
                (json!({"event": "chat_sent", "text": text}), format!("<you> {text}"), Tone::Plain),
            ),
            Err(error) => self.problem(now, &format!("chat was not sent: {error}")),
        }
    }

    pub(super) fn problem(&self, now: Instant, text: &str) -> News {
        self.stamp(now, failure("error", text.into()))
    }

    fn stamp(&self, now: Instant, (mut json, text, tone): Item) -> News {
        let elapsed = now - self.start;
        json["ms"] = (elapsed.as_millis() as u64).into();
        News { json, text: format!("{:6.1}s {}", elapsed.as_secs_f32(), Escaped(&text)), tone }
    }

    fn name(&self, address: Address) -> String {
        self.names.get(&address).cloned().unwrap_or_else(|| address.short())
    }

    fn describe(&mut self, event: Event, client: &Client) -> Option<Item> {
        Some(match event {
            Event::Peer(event) => return self.describe_peer(event, client),
            Event::Room(event) => return describe_room(event, client),
            Event::Scene(event) => return self.describe_scene(event),
            Event::Chat(address, chat) => (
                json!({"event": "chat", "address": address, "text": chat.text()}),
                format!("<{}> {}", self.name(address), chat.text()),
                Tone::Plain,
            ),
            Event::PulseLost(loss) => failure("pulse_lost", format!("Pulse link lost: {loss}")),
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
                let name = &client
                    .peer(address)?
                    .profile()
                    .filter(|profile| !profile.name.is_empty())?
                    .name;
                let text = format!("{} is {name}", address.short());
                self.names.insert(address, name.clone());
                return Some((
                    json!({"event": "profile", "address": address, "name": name}),
                    text,
                    Tone::Muted,
                ));
            }
            _ => return None,
        };
        json["address"] = json!(address);
        let text = format!("{} {what}", self.name(address));
        if client.peer(address).is_none() {
            self.names.remove(&address);
        }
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

fn describe_room(event: RoomEvent, client: &Client) -> Option<Item> {
    let room_name = |room| if room == RoomKind::Scene { "scene room" } else { "realm room" };
    Some(match event {
        RoomEvent::RealmKnown(realm) => {
            let offer = realm.pulse_endpoint().filter(|_| !client.settings().pulse_enabled());
            let hint = offer.map_or(String::new(), |endpoint| {
                format!(" (it offers --pulse-server {endpoint})")
            });
            (
                json!({"event": "realm", "name": realm.name()}),
                format!("realm {}{hint}", realm.name()),
                Tone::Muted,
            )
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
                _ => "realm",
            };
            failure("room_failed", format!("{part}: {error}"))
        }
        RoomEvent::Stopped(error) => failure("rooms_stopped", format!("left all rooms: {error}")),
        _ => return None,
    })
}

fn failure(kind: &str, text: String) -> Item {
    (json!({"event": kind, "reason": text}), text, Tone::Bad)
}
