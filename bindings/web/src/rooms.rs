//! The room driver: the core's commands as calls of the drivers in `js/`, and their reports as
//! the core's inputs.

use std::collections::BTreeMap;
use std::time::Duration;

use js_sys::{Array, Function};
use pulse_core::link::Delivery;
use pulse_core::rooms::RoomKind;
use pulse_core::rooms::io::{ConnectionId, LeaveReason, RoomCommand, RoomInput};
use pulse_core::text::Secret;
use pulse_core::{Client, Instant};
use wasm_bindgen::prelude::*;

use crate::Voice;
use crate::background::Bell;

const VOICE_INTERVAL: Duration = Duration::from_millis(200);

#[wasm_bindgen(module = "/js/port.js")]
extern "C" {
    #[derive(Debug)]
    type Port;
    #[wasm_bindgen(constructor)]
    fn new(bell: &Bell) -> Port;
    #[wasm_bindgen(method)]
    fn next(this: &Port) -> Option<Input>;
    #[wasm_bindgen(method)]
    fn fail(this: &Port, cause: &str);
    #[wasm_bindgen(method)]
    fn close(this: &Port);
}

#[wasm_bindgen]
extern "C" {
    type Input;
    #[wasm_bindgen(method, getter)]
    fn kind(this: &Input) -> String;
    #[wasm_bindgen(method, getter)]
    fn text(this: &Input) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn detail(this: &Input) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn number(this: &Input) -> Option<u16>;
    #[wasm_bindgen(method, getter)]
    fn bytes(this: &Input) -> Vec<u8>;
}

#[wasm_bindgen(module = "/js/http.js")]
extern "C" {
    fn request(port: &Port, method: &str, url: &str, headers: Array, body: Option<&str>);

    #[derive(Debug)]
    type Socket;
    #[wasm_bindgen(constructor)]
    fn new(port: &Port, url: &str, subprotocol: &str) -> Socket;
    #[wasm_bindgen(method)]
    fn send(this: &Socket, frame: &[u8]);
}

#[wasm_bindgen(module = "/js/livekit.js")]
extern "C" {
    #[derive(Debug)]
    type Room;
    #[wasm_bindgen(constructor)]
    fn new(
        port: &Port,
        load: &Function,
        url: &str,
        token: &str,
        voice: Option<Voice>,
        is_spoken_in: bool,
    ) -> Room;
    #[wasm_bindgen(method)]
    fn send(this: &Room, bytes: &[u8], reliable: bool, to: Vec<String>, topic: Option<String>);
    #[wasm_bindgen(method, js_name = setMetadata)]
    fn set_metadata(this: &Room, metadata: &str);
}

#[derive(Debug)]
pub(crate) struct RoomDriver {
    connections: BTreeMap<ConnectionId, Connection>,
    livekit: Option<Function>,
    voice: Voice,
    voice_due: Instant,
}

#[derive(Debug)]
struct Connection {
    port: Port,
    socket: Option<Socket>,
    room: Option<Room>,
    has_topics: bool,
    reports_delivery: bool,
}

impl RoomDriver {
    pub(crate) fn new(livekit: Option<Function>) -> Self {
        let voice = Voice::new();
        Self { connections: BTreeMap::new(), livekit, voice, voice_due: Instant::START }
    }

    pub(crate) fn voice(&self) -> &Voice {
        &self.voice
    }

    pub(crate) fn receive(&mut self, client: &mut Client, now: Instant) {
        self.connections.retain(|&id, connection| {
            while let Some(input) = connection.port.next() {
                let input = connection.read(&input);
                let is_last = matches!(
                    input,
                    RoomInput::Response { .. } | RoomInput::Left(_) | RoomInput::Failed(_)
                );
                client.handle_room_input(now, id, input);
                if is_last {
                    return false;
                }
            }
            true
        });
        if self.voice_due <= now {
            self.voice_due = now + VOICE_INTERVAL;
            self.voice.follow(client);
        }
    }

    pub(crate) fn transmit(&mut self, client: &mut Client, bell: &Bell) {
        while let Some((id, command)) = client.poll_driver_command() {
            match (command, self.connections.get_mut(&id)) {
                (RoomCommand::Close, _) => _ = self.connections.remove(&id),
                (command, Some(connection)) => connection.send(command),
                (command, None) => {
                    let is_realm_room = client.rooms().room_of(id) == Some(RoomKind::Realm);
                    let opened = self.open(command, is_realm_room, bell);
                    self.connections.extend(opened.map(|connection| (id, connection)));
                }
            }
        }
    }

    /// `None` for a command that is left over from a connection that has ended.
    fn open(&self, command: RoomCommand, is_realm_room: bool, bell: &Bell) -> Option<Connection> {
        let has_topics = matches!(command, RoomCommand::JoinTopicRoom { .. });
        let (port, mut socket, mut room) = (Port::new(bell), None, None);
        let pair = |name: &str, value: &str| Array::of2(&name.into(), &value.into());
        match command {
            RoomCommand::Http { method, url, headers } => {
                let headers = headers.iter().map(|(name, value)| pair(name, value.expose()));
                request(&port, method, &url, headers.collect(), None);
            }
            RoomCommand::PostJson { url, body } => {
                let headers = Array::of1(&pair("content-type", "application/json"));
                request(&port, "POST", &url, headers, Some(&body));
            }
            RoomCommand::OpenSocket { url, subprotocol } => {
                socket = Some(Socket::new(&port, &url, subprotocol));
            }
            RoomCommand::JoinRoom { url, token } | RoomCommand::JoinTopicRoom { url, token } => {
                let voice = (!has_topics).then(|| self.voice.clone());
                let join =
                    |load| Room::new(&port, load, &url, token.expose(), voice, is_realm_room);
                room = self.livekit.as_ref().map(join);
                if room.is_none() {
                    port.fail("this room needs livekit-client; pass it to Builder::livekit");
                }
            }
            _ => return None,
        }
        Some(Connection { port, socket, room, has_topics, reports_delivery: false })
    }
}

impl Connection {
    fn send(&mut self, command: RoomCommand) {
        match (command, &self.socket, &self.room) {
            (RoomCommand::SendFrame(frame), Some(socket), _) => socket.send(&frame),
            (RoomCommand::SendData { delivery, recipients, bytes }, _, Some(room)) => {
                room.send(&bytes, delivery == Delivery::Reliable, recipients, None);
            }
            (RoomCommand::SendTopicData { topic, recipients, bytes }, _, Some(room)) => {
                room.send(&bytes, true, recipients, Some(topic));
            }
            (RoomCommand::SetMetadata(metadata), _, Some(room)) => room.set_metadata(&metadata),
            (RoomCommand::ReportDelivery, ..) => self.reports_delivery = true,
            _ => self.port.fail("the connection was given a command that it cannot carry out"),
        }
    }

    fn read(&self, input: &Input) -> RoomInput {
        let text = input.text().unwrap_or_default();
        let detail = || input.detail().unwrap_or_default();
        let bytes = || input.bytes().into();
        match input.kind().as_str() {
            "response" => RoomInput::Response {
                status: input.number().unwrap_or_default(),
                retry_after: text.parse().ok().map(Duration::from_secs),
                body: bytes(),
            },
            "opened" => RoomInput::Opened,
            "frame" => RoomInput::Frame(bytes()),
            "reconnecting" => RoomInput::Reconnecting,
            "participant" => RoomInput::Participant { identity: text, metadata: detail() },
            "participantLeft" => RoomInput::ParticipantLeft(text),
            "data" | "unreliableData" if self.has_topics => {
                RoomInput::TopicData { sender: text, topic: detail(), bytes: bytes() }
            }
            "unreliableData" if self.reports_delivery => {
                RoomInput::UnreliableData { sender: text, bytes: bytes() }
            }
            "data" | "unreliableData" => RoomInput::Data { sender: text, bytes: bytes() },
            "roomMetadata" => RoomInput::RoomMetadata(text),
            "tokenRefreshed" => RoomInput::TokenRefreshed(Secret::new(text)),
            "left" => {
                let reason = input.number().map(|number| LeaveReason::from_livekit(number.into()));
                RoomInput::Left(reason.unwrap_or(LeaveReason::Unauthorized))
            }
            _ => RoomInput::Failed(text),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.port.close();
    }
}
