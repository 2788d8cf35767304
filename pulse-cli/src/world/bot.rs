//! A real client that strolls, emotes, teleports and chats.

use std::time::Duration;

use comms_livekit::RoomDriver;
use pulse_core::connection::PulseState;
use pulse_core::{Emote, Instant, Rng};
use pulse_enet::{PulseClient, clock};

use crate::walker::Walker;

const NAMES: [&str; 12] = [
    "Otter", "Heron", "Lynx", "Wren", "Tapir", "Gecko", "Ibis", "Marten", "Newt", "Oryx", "Puffin",
    "Quoll",
];
const EMOTES: [&str; 4] = ["wave", "dance", "clap", "robot"];
const REMARKS: [&str; 4] = ["hello", "nice plaza", "race you to the garden", "gm"];

pub(super) fn name(number: usize) -> String {
    let name = NAMES[number % NAMES.len()];
    match number / NAMES.len() {
        0 => name.into(),
        round => format!("{name}{}", round + 1),
    }
}

pub(super) struct Bot {
    client: PulseClient,
    rooms: Option<RoomDriver>,
    rng: Rng,
    /// How far east and west it goes. Every third bot keeps to the plaza.
    reach: f32,
    walker: Walker,
    rests_until: Instant,
}

impl Bot {
    pub(super) fn new(number: usize, client: PulseClient, rooms: Option<RoomDriver>) -> Self {
        let reach = if number.is_multiple_of(3) { 14.0 } else { 30.0 };
        let mut rng = Rng::new(number as u64);
        let walker = Walker::new(clock::now(), somewhere(&mut rng, reach));
        Self { client, rooms, rng, reach, walker, rests_until: Instant::START }
    }

    pub(super) fn pulse_state(&self) -> PulseState {
        self.client.session().connection().state()
    }

    pub(super) fn step(&mut self) {
        let now = clock::now();
        if self.walker.is_still() && self.rests_until <= now {
            self.decide(now);
        }
        self.walker.advance(now, &mut self.client);
        self.client.poll();
        if let Some(rooms) = &mut self.rooms {
            rooms.drive(&mut self.client, now);
        }
        while self.client.poll_event().is_some() {}
    }

    fn decide(&mut self, now: Instant) {
        let spot = somewhere(&mut self.rng, self.reach);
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

fn somewhere(rng: &mut Rng, reach: f32) -> [f32; 2] {
    [reach, 14.0].map(|extent| (rng.unit() * 2.0 - 1.0) * extent)
}
