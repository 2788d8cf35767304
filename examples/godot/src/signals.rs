//! Turns a client's events into the signals that the explorer's scripts listen to.

use pulse_client::{
    Address, Client, Event, Instant, LeaveReason, PeerEvent, RoomError, RoomEvent, RoomKind,
    SceneAccess, SessionEnd,
};

/// The argument of the `disconnected` signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The wallet signed in elsewhere.
    DuplicateIdentity = 0,
    /// The realm's room was closed.
    RoomClosed = 1,
    /// The player was banned or removed.
    Kicked = 2,
    /// Anything else that the client does not retry.
    Other = 3,
}

/// One signal and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub enum Signal {
    /// `chat_message`: the author, timestamp and text of each line of this frame.
    Chat(Vec<(Address, f64, String)>),
    /// `on_adapter_changed`: whether voice can travel, and the adapter without its token.
    AdapterChanged(bool, String),
    /// `disconnected`.
    Disconnected(Reason),
    /// `scene_access_checked`: the scene, whether to let the player in, and an error or nothing.
    SceneAccessChecked(String, bool, String),
    /// `peer_joined`.
    PeerJoined(Address),
    /// `peer_left`.
    PeerLeft(Address),
    /// `peer_profile_changed`: whose, and the whole JSON.
    ProfileChanged(Address, String),
    /// `peer_emoted`: who, and the emote's URN.
    Emoted(Address, String),
}

/// What has to be remembered between frames.
#[derive(Debug, Default)]
pub struct Signals {
    adapter: (bool, String),
    waiting: Vec<Signal>,
}

impl Signals {
    /// Starts an access check. Like the explorer, it lets the player in when it cannot ask.
    pub fn check_scene_access(
        &mut self,
        client: &mut Client,
        now: Instant,
        scene: &str,
        realm: &str,
    ) {
        if let Err(error) = client.check_scene_access(now, realm, scene) {
            self.waiting.push(Signal::SceneAccessChecked(scene.into(), true, error.to_string()));
        }
    }

    /// Reads every event, and returns the signals to emit in this frame.
    pub fn drain(&mut self, client: &mut Client) -> Vec<Signal> {
        let (mut signals, mut lines) = (std::mem::take(&mut self.waiting), Vec::new());
        while let Some(event) = client.poll_event() {
            match event {
                Event::Chat(author, line) => {
                    lines.push((author, line.timestamp(), line.text().into()))
                }
                Event::Peer(event) => signals.extend(of_peer(event, client)),
                Event::Room(event) => signals.extend(of_room(event)),
                Event::SessionEnded(SessionEnd::SignedInElsewhere) => {
                    signals.push(Signal::Disconnected(Reason::DuplicateIdentity));
                }
                Event::SessionEnded(_) => signals.push(Signal::Disconnected(Reason::Kicked)),
                _ => {}
            }
        }
        signals.extend((!lines.is_empty()).then_some(Signal::Chat(lines)));
        let adapter = (has_voice(client), adapter(client));
        if self.adapter != adapter {
            signals.push(Signal::AdapterChanged(adapter.0, adapter.1.clone()));
            self.adapter = adapter;
        }
        signals
    }
}

/// Whether a room that carries voice is connected.
pub fn has_voice(client: &Client) -> bool {
    client.rooms().is_connected(RoomKind::Realm)
}

/// The realm's adapter without its token, or nothing outside a realm.
pub fn adapter(client: &Client) -> String {
    client.rooms().realm().map(|realm| realm.adapter().to_string()).unwrap_or_default()
}

fn of_peer(event: PeerEvent, client: &Client) -> Option<Signal> {
    Some(match event {
        PeerEvent::Joined(peer) => Signal::PeerJoined(peer),
        PeerEvent::Left(peer) => Signal::PeerLeft(peer),
        PeerEvent::ProfileChanged(peer) => {
            Signal::ProfileChanged(peer, client.peer(peer)?.profile()?.to_json(peer))
        }
        PeerEvent::EmoteStarted(peer, emote) => Signal::Emoted(peer, emote.id().into()),
        _ => return None,
    })
}

fn of_room(event: RoomEvent) -> Option<Signal> {
    Some(match event {
        RoomEvent::SceneAccess { scene_id, access, .. } => {
            let is_allowed = !matches!(access, SceneAccess::Refused(_));
            let error = if let SceneAccess::Unknown(error) = access { Some(error) } else { None };
            let error = error.map(|error| error.to_string()).unwrap_or_default();
            Signal::SceneAccessChecked(scene_id, is_allowed, error)
        }
        RoomEvent::Refused { .. } => Signal::Disconnected(Reason::Kicked),
        RoomEvent::Failed { error: RoomError::Left(LeaveReason::RoomClosed), .. } => {
            Signal::Disconnected(Reason::RoomClosed)
        }
        RoomEvent::Stopped(error) if error.session_end().is_none() => {
            Signal::Disconnected(Reason::Other)
        }
        _ => return None,
    })
}
