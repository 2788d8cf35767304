//! Events as the JSON that `ts/events.ts` describes.

use std::fmt::{self, Display};

use js_sys::Uint8Array;
use pulse_web::pulse_core::rooms::rfc4::{Chat, ChatReaction, Message};
use pulse_web::pulse_core::rooms::{Channel, RoomEvent, RoomKind, SceneAccess};
use pulse_web::pulse_core::roster::PeerEvent;
use pulse_web::pulse_core::scene::SceneEvent;
use pulse_web::pulse_core::{Address, Bytes, Emote, Event, SessionEnd};
use serde_json::{Map, Value};
use wasm_bindgen::prelude::*;

use crate::{Core, name_of, names};

#[wasm_bindgen]
impl Core {
    pub fn poll_event(&mut self) -> Option<String> {
        let mut client = self.client.lock();
        std::iter::from_fn(|| client.poll_event())
            .find_map(|event| describe(event, &mut self.event_bytes))
            .map(|event| event.to_string())
    }

    pub fn take_event_bytes(&mut self) -> Uint8Array {
        std::mem::take(&mut self.event_bytes).as_ref().into()
    }
}

/// A JSON object in the making. It takes far less wasm than `json!` does.
#[derive(Default)]
pub(crate) struct Object(Map<String, Value>);

impl Object {
    /// A `None` leaves the key out.
    pub(crate) fn with(self, key: &str, value: impl Into<Value>) -> Self {
        self.insert(key, value.into())
    }

    pub(crate) fn text(self, key: &str, value: &dyn Display) -> Self {
        self.insert(key, value.to_string().into())
    }

    fn room(self, room: RoomKind) -> Self {
        self.with("room", name_of(&room, names::ROOMS))
    }

    #[inline(never)]
    fn insert(mut self, key: &str, value: Value) -> Self {
        if !value.is_null() {
            self.0.insert(key.into(), value);
        }
        self
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        object.0.into()
    }
}

impl Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(&self.0).map_err(|_| fmt::Error)?)
    }
}

#[inline(never)]
fn event(kind: &str) -> Object {
    Object::default().with("type", kind)
}

#[inline(never)]
fn about(kind: &str, address: Address) -> Object {
    event(kind).text("address", &address)
}

pub(crate) fn chat(author: Address, chat: &Chat) -> Object {
    let line = Object::default().with("id", chat.id(author)).with("text", chat.text());
    line.with("sent", chat.sent().as_millis())
}

pub(crate) fn emote(emote: &Emote) -> Object {
    let described = Object::default().with("id", emote.id()).with("mask", emote.mask());
    described.with("isLooping", emote.is_looping())
}

pub(crate) fn session_end(end: &SessionEnd) -> Object {
    let kind = match end {
        SessionEnd::SignedInElsewhere => "signedInElsewhere",
        SessionEnd::Banned => "banned",
        _ => "kicked",
    };
    Object::default().with("kind", kind).text("reason", end)
}

/// `None` for an event that TypeScript has no form of. An event's payload goes to `bytes`.
fn describe(happened: Event, bytes: &mut Bytes) -> Option<Object> {
    Some(match happened {
        Event::Peer(happened) => describe_peer(happened)?,
        Event::Scene(happened) => describe_scene(happened)?,
        Event::Room(happened) => describe_room(happened, bytes)?,
        Event::Chat(author, line) => about("chat", author).with("chat", chat(author, &line)),
        Event::SceneMessage(sender, message) => {
            *bytes = message.payload;
            let kind = name_of(&message.kind, names::MESSAGE_KINDS);
            let described = event("sceneMessage").text("sender", &sender).with("kind", kind);
            described.with("sceneId", message.scene_id)
        }
        Event::PulseEstablished => event("pulseEstablished"),
        Event::PulseLost(loss) => event("pulseLost").text("reason", &loss),
        Event::SignerFailed(error) => event("signerFailed").text("reason", &error),
        Event::ApprovalNeeded(endpoint) => event("approvalNeeded").text("endpoint", &endpoint),
        Event::SignedOut => event("signedOut"),
        Event::Overflow(count) => event("overflow").with("count", count),
        Event::SessionEnded(end) => event("sessionEnded").with("end", session_end(&end)),
        Event::ProfileNeeded { address, version, .. } => {
            about("profileNeeded", address).with("version", version)
        }
        _ => return None,
    })
}

fn describe_peer(happened: PeerEvent) -> Option<Object> {
    Some(match happened {
        PeerEvent::Joined(peer) => about("peerJoined", peer),
        PeerEvent::Left(peer) => about("peerLeft", peer),
        PeerEvent::SourceChanged(peer, source) => {
            about("sourceChanged", peer).with("source", name_of(&source, names::SOURCES))
        }
        PeerEvent::EmoteStarted(peer, played) => {
            about("emoteStarted", peer).with("emote", emote(&played))
        }
        PeerEvent::EmoteStopped(peer) => about("emoteStopped", peer),
        PeerEvent::ProfileVersion(peer, version) => {
            about("profileVersion", peer).with("version", version)
        }
        PeerEvent::ProfileChanged(peer) => about("profileChanged", peer),
        PeerEvent::PositionLost(peer) => about("positionLost", peer),
        PeerEvent::Overflow(count) => event("overflow").with("count", count),
        _ => return None,
    })
}

fn describe_scene(happened: SceneEvent) -> Option<Object> {
    Some(match happened {
        SceneEvent::CurrentChanged { scene, .. } => {
            event("currentSceneChanged").with("sceneId", scene)
        }
        SceneEvent::Entered { scene, address, .. } => {
            about("sceneEntered", address).with("sceneId", scene)
        }
        SceneEvent::Left { scene, address, .. } => {
            about("sceneLeft", address).with("sceneId", scene)
        }
        SceneEvent::Overflow { scene, address, .. } => {
            about("sceneOverflow", address).with("sceneId", scene)
        }
        _ => return None,
    })
}

fn describe_room(happened: RoomEvent, bytes: &mut Bytes) -> Option<Object> {
    let reacted = |kind, author, reaction: ChatReaction| {
        about(kind, author).with("emoji", reaction.emoji).with("messageId", reaction.message_id)
    };
    Some(match happened {
        RoomEvent::RealmKnown(realm) => event("realmKnown").with("name", realm.name()),
        RoomEvent::State { room, state } => event("roomState").room(room).text("state", &state),
        RoomEvent::SceneRoomReady { scene_id, ready } => {
            event("sceneRoomReady").with("sceneId", scene_id).with("ready", ready)
        }
        RoomEvent::Message { peer, message: Message::Reaction(reaction), .. } => {
            about("reaction", peer).with("emoji", reaction.emoji).with("count", reaction.count)
        }
        RoomEvent::Message { peer, message: Message::ChatReaction(reaction), .. } => {
            reacted("chatReaction", peer, reaction)
        }
        RoomEvent::PeerMetadata { room, peer, metadata } => {
            about("peerMetadata", peer).room(room).with("metadata", metadata)
        }
        RoomEvent::RoomMetadata { room, metadata } => {
            event("roomMetadata").room(room).with("metadata", metadata)
        }
        RoomEvent::Failed { part, error, retry_in, .. } => {
            let failure = event("roomFailed").with("part", part.as_str()).text("reason", &error);
            failure.with("retryIn", retry_in.map(|pause| pause.as_millis() as u64))
        }
        RoomEvent::Stopped(error) => event("roomsStopped").text("reason", &error),
        RoomEvent::Refused { room, scene_id, refusal, .. } => {
            let refused = event("roomRefused").room(room).with("sceneId", scene_id);
            refused.with("refusal", name_of(&refusal, names::REFUSALS))
        }
        RoomEvent::SceneAccess { scene_id, access, .. } => {
            let access = match access {
                SceneAccess::Allowed => "allowed",
                SceneAccess::Refused(refusal) => name_of(&refusal, names::REFUSALS),
                _ => "unknown",
            };
            event("sceneAccess").with("sceneId", scene_id).with("access", access)
        }
        RoomEvent::SceneServer { room, is_present, .. } => {
            event("sceneServer").room(room).with("isPresent", is_present)
        }
        RoomEvent::Packet(packet) => {
            *bytes = packet.bytes().clone();
            let described = event("packet").room(packet.room()).with("identity", packet.identity());
            described.with("delivery", name_of(&packet.delivery(), names::DELIVERIES))
        }
        RoomEvent::PrivateChatState(state) => event("privateChatState").text("state", &state),
        RoomEvent::ChannelChat { channel: to, author, chat: line, .. } => {
            let said = about("channelChat", author).with("chat", chat(author, &line));
            said.with("channel", channel(&to)?)
        }
        RoomEvent::ChannelReaction { channel: to, author, reaction, .. } => {
            reacted("channelReaction", author, reaction).with("channel", channel(&to)?)
        }
        _ => return None,
    })
}

fn channel(channel: &Channel) -> Option<Object> {
    match channel {
        Channel::Private(address) => Some(Object::default().text("private", address)),
        Channel::Community(id) => Some(Object::default().text("community", id)),
        _ => None,
    }
}
