//! The room machines on a driver, run as a game would run them.

use std::time::{SystemTime, UNIX_EPOCH};

use comms_livekit::RoomDriver;
use pulse_core::identity::Identity;
use pulse_core::rooms::rfc4::Message;
use pulse_core::rooms::{Realm, RoomEvent, RoomKind, Rooms};
use pulse_core::{Address, AvatarState, Instant, UnixTime, WallClock};

use crate::support::eventually;

pub(crate) struct Player {
    pub(crate) identity: Identity,
    pub(crate) rooms: Rooms,
    /// Those that no test has taken yet.
    pub(crate) events: Vec<RoomEvent>,
    driver: RoomDriver,
    start: std::time::Instant,
}

pub(crate) fn today() -> UnixTime {
    UnixTime::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap()
}

pub(crate) fn guest(number: u8) -> Identity {
    Identity::guest([number; 32], today())
}

pub(crate) fn realm_behind(adapter: &str) -> Realm {
    Realm::from_adapter("test", adapter.parse().unwrap())
}

impl Player {
    pub(crate) fn new(identity: Identity, realm: Realm) -> Self {
        let mut rooms = Rooms::new(1, WallClock::new(Instant::START, today()));
        rooms.set_identity(Instant::START, Some(identity.address()));
        rooms.set_position(Instant::START, [8.0, 0.0, 8.0]);
        rooms.set_realm(Instant::START, Some(realm));
        let (driver, start) = (RoomDriver::new().unwrap(), std::time::Instant::now());
        Self { identity, rooms, events: Vec::new(), driver, start }
    }

    /// Returns once the realm's room is open.
    pub(crate) fn join(identity: Identity, realm: Realm) -> Self {
        let mut player = Self::new(identity, realm);
        player.until("the room", |player| player.rooms.is_connected(RoomKind::Realm).then_some(()));
        player
    }

    pub(crate) fn address(&self) -> Address {
        self.identity.address()
    }

    pub(crate) fn now(&self) -> Instant {
        Instant::from_start(self.start.elapsed())
    }

    pub(crate) fn tick(&mut self) {
        let now = self.now();
        while let Some((id, input)) = self.driver.poll_input() {
            self.rooms.handle_input(now, id, input);
        }
        self.rooms.handle_timeout(now);
        while let Some(event) = self.rooms.poll_event() {
            match event {
                RoomEvent::SignatureNeeded(request) => {
                    let chain = self.identity.sign(request.payload());
                    self.rooms.handle_signature(now, request.ticket(), Ok(chain));
                }
                event => self.events.push(event),
            }
        }
        while let Some((id, command)) = self.rooms.poll_command() {
            self.driver.handle_command(id, command);
        }
    }

    #[track_caller]
    pub(crate) fn until<T>(
        &mut self,
        what: &str,
        mut check: impl FnMut(&mut Self) -> Option<T>,
    ) -> T {
        eventually(what, || {
            self.tick();
            check(self)
        })
    }

    /// Takes the earliest event that `pick` accepts.
    #[track_caller]
    pub(crate) fn take<T>(&mut self, what: &str, pick: impl Fn(&RoomEvent) -> Option<T>) -> T {
        self.until(what, |Self { events, .. }| {
            let index = events.iter().position(|event| pick(event).is_some())?;
            pick(&events.remove(index))
        })
    }

    #[track_caller]
    pub(crate) fn expect(&mut self, wanted: &RoomEvent) {
        self.take(&format!("{wanted:?}"), |event| (event == wanted).then_some(()));
    }

    pub(crate) fn say_and_walk(&mut self, text: &str, position: [f32; 3]) {
        let now = self.now();
        self.rooms.send_chat(now, text).unwrap();
        self.rooms.send_movement(now, RoomKind::ALL, &AvatarState::at(position), false).unwrap();
        self.tick();
    }

    /// The next line of chat and the next position from this peer.
    #[track_caller]
    pub(crate) fn hear_and_see(&mut self, from: Address) -> (String, [f32; 3]) {
        let text = self.take("chat", |event| match event {
            RoomEvent::Message { peer, message: Message::Chat(chat), .. } if *peer == from => {
                Some(chat.text().to_owned())
            }
            _ => None,
        });
        let position = self.take("movement", |event| match event {
            RoomEvent::Message { peer, message: Message::Movement(step), .. } if *peer == from => {
                Some(step.state.position)
            }
            _ => None,
        });
        (text, position)
    }
}

/// Two players in one room see each other, talk and walk, and one sees the other leave.
pub(crate) fn meet_and_part(mut ann: Player, mut bob: Player) {
    let (room, peer) = (RoomKind::Realm, bob.address());
    ann.expect(&RoomEvent::PeerJoined { room, peer });
    bob.expect(&RoomEvent::PeerJoined { room, peer: ann.address() });
    ann.say_and_walk("hello", [9.0, 0.5, 8.0]);
    assert_eq!(bob.hear_and_see(ann.address()), ("hello".into(), [9.0, 0.5, 8.0]));
    bob.say_and_walk("¡hola! 👋", [7.0, 0.0, 8.25]);
    assert_eq!(ann.hear_and_see(peer), ("¡hola! 👋".into(), [7.0, 0.0, 8.25]));
    drop(bob);
    ann.expect(&RoomEvent::PeerLeft { room, peer });
}
