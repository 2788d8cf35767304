//! A real client that strolls, emotes, teleports and chats.

use std::time::Duration;

use pulse_client::{
    Client, ConnectionState, Emote, Event, GameClient, Instant, Loss, Part, PulseState, RoomEvent,
    RoomKind, RoomState, clock,
};
use pulse_core::Rng;

use crate::client::StartupRetry;
use crate::walker::Walker;

const NAMES: [&str; 12] = [
    "Otter", "Heron", "Lynx", "Wren", "Tapir", "Gecko", "Ibis", "Marten", "Newt", "Oryx", "Puffin",
    "Quoll",
];
const EMOTES: [&str; 4] = ["wave", "dance", "clap", "robot"];
const REMARKS: [&str; 4] = ["hello", "nice plaza", "race you to the garden", "gm"];

pub(crate) fn name(number: usize) -> String {
    let name = NAMES[number % NAMES.len()];
    match number / NAMES.len() {
        0 => name.into(),
        round => format!("{name}{}", round + 1),
    }
}

/// The rectangle that a bot keeps to, in world x and z.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub(crate) centre: [f32; 2],
    /// How far it goes to either side of the centre.
    pub(crate) reach: [f32; 2],
}

impl Area {
    fn somewhere(self, rng: &mut Rng) -> [f32; 2] {
        [0, 1].map(|axis| self.centre[axis] + (rng.unit() * 2.0 - 1.0) * self.reach[axis])
    }
}

/// What became of one of a bot's connections.
pub(crate) enum Incident {
    /// A connection that worked has ended.
    Lost(String),
    /// An attempt to connect has failed.
    Failed(String),
    /// The realm's Pulse server is on another host, so the bot is in the rooms alone.
    Unapproved(pulse_client::Endpoint),
}

pub(crate) struct Bot {
    client: GameClient,
    rng: Rng,
    area: Area,
    walker: Walker,
    rests_until: Instant,
    /// When it first ran, and its retries from then on.
    startup: Option<(Instant, StartupRetry)>,
    has_tried: bool,
}

impl Bot {
    pub(crate) fn new(number: usize, client: GameClient, area: Area) -> Self {
        let mut rng = Rng::new(number as u64);
        let walker = Walker::new(clock::now(), area.somewhere(&mut rng));
        let rests_until = Instant::START;
        Self { client, rng, area, walker, rests_until, startup: None, has_tried: false }
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    /// Whether its first attempt to connect is over, for better or worse.
    pub(crate) fn has_tried(&self) -> bool {
        self.has_tried
    }

    /// Whether it is on Pulse and in the rooms, as far as its realm has them.
    pub(crate) fn is_connected(&self) -> bool {
        let rooms = self.client.rooms().status();
        let in_realm_room = self.client.rooms().is_connected(RoomKind::Realm);
        let in_all_rooms = (in_realm_room || rooms.connection_state == ConnectionState::None)
            && matches!(rooms.scene_room_state, RoomState::None | RoomState::Connected);
        match self.client.session().connection().state() {
            PulseState::Established => {
                in_all_rooms && (in_realm_room || rooms.last_room_error.is_empty())
            }
            PulseState::Off => in_all_rooms && in_realm_room,
            _ => false,
        }
    }

    /// One frame.
    pub(super) fn step(&mut self, report: &mut impl FnMut(Incident)) {
        let now = clock::now();
        if self.walker.is_still() && self.rests_until <= now {
            self.decide(now);
        }
        self.walker.advance(now, &mut self.client);

        let was_on_pulse = self.client.session().connection().state() == PulseState::Established;
        let [was_in_realm, was_in_scene] =
            [RoomKind::Realm, RoomKind::Scene].map(|room| self.client.rooms().is_connected(room));
        let (began, retry) = self.startup.get_or_insert_with(|| (now, StartupRetry::new(now)));
        retry.handle_timeout(now, &mut self.client);
        self.client.poll();
        while let Some(event) = self.client.poll_event() {
            if retry.handle_event(now, &event) {
                continue;
            }
            let (was_connected, cause) = match event {
                Event::PulseLost(loss) if loss != Loss::ClosedByUs => {
                    (was_on_pulse, loss.to_string())
                }
                Event::Room(RoomEvent::Stopped(error)) => (was_in_realm, error.to_string()),
                Event::Room(RoomEvent::Failed { part: Part::About, error, .. }) => {
                    // The realm may still be starting, so this does not end the first attempt.
                    report(Incident::Failed(format!("realm: {error}")));
                    continue;
                }
                Event::Room(RoomEvent::Failed { part, error, .. }) => {
                    let is_scene = part == Part::Room(RoomKind::Scene);
                    (if is_scene { was_in_scene } else { was_in_realm }, format!("rooms: {error}"))
                }
                Event::ApprovalNeeded(server) => {
                    report(Incident::Unapproved(server));
                    continue;
                }
                _ => continue,
            };
            self.has_tried = true;
            report(if was_connected { Incident::Lost(cause) } else { Incident::Failed(cause) });
        }
        let is_overdue = *began + StartupRetry::PERIOD <= now;
        self.has_tried = self.has_tried || is_overdue || self.is_connected();
    }

    fn decide(&mut self, now: Instant) {
        let spot = self.area.somewhere(&mut self.rng);
        let pick = self.rng.next_u64() as usize;
        match self.rng.unit() {
            ..0.2 => {
                let length = Duration::from_secs(3);
                let emote = Emote::new(EMOTES[pick % EMOTES.len()]).with_duration(length);
                self.client.play_emote(now, emote).expect("the ids are short");
                self.rests_until = now + length;
            }
            ..0.3 => {
                self.walker.teleport(now, spot, &mut self.client);
                self.rests_until = now + Duration::from_secs(1);
            }
            ..0.36 => {
                // With no room yet, the remark is simply not made.
                let _ = self.client.send_chat(now, REMARKS[pick % REMARKS.len()]);
                self.rests_until = now + Duration::from_secs(1);
            }
            _ => self.walker.head_for(spot, [1.5, 3.0, 8.0][pick % 3]),
        }
    }
}
