//! Audio tracks: whose they are, and that they come, go and come back. Each speaker holds a note
//! of their own, so a listener can tell who is in an output.

use std::f32::consts::TAU;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use comms_livekit::{ConnectionMode, Microphone, Speaker, SpeakerOutput, Voice};
use livekit_protocol::leave_request::Action;
use pulse_core::rooms::io::RoomInput;
use serde_json::{Value, json};

use super::firewalls::{block_udp, server_with};
use super::member::{Member, in_both_modes};
use super::proxy::Proxy;
use super::server::{ROOM, Server, free_port, token};
use crate::player::guest;
use crate::support::{ID, TIMEOUT, eventually, join_room};

const RATE: u32 = Voice::SAMPLE_RATE;
/// 20 ms, which holds a whole number of each note's periods.
const STEP: usize = 960;

struct Singer {
    member: Member,
    identity: String,
    /// The sine and the cosine of the note.
    waves: [[f32; STEP]; 2],
    microphone: Option<Microphone>,
}

impl Singer {
    fn new(member: Member, identity: String, hertz: f32) -> Self {
        let phase = |at: usize| TAU * hertz * at as f32 / RATE as f32;
        let waves = [f32::sin, f32::cos].map(|wave| std::array::from_fn(|at| wave(phase(at))));
        let mut singer = Self { member, identity, waves, microphone: None };
        singer.publish();
        singer
    }

    fn player(address: SocketAddr, mode: ConnectionMode, number: u8) -> Self {
        let identity = guest(number).address().to_string();
        Self::new(Member::join_at(address, mode, &identity), identity, 300.0 * f32::from(number))
    }

    fn publish(&mut self) {
        self.microphone = Some(self.member.driver.voice().microphone(RATE, 1).unwrap());
    }

    fn speaker(&self) -> Speaker {
        let streamer = |_| Speaker::Streamer(self.identity.as_str().into());
        self.identity.parse().map_or_else(streamer, Speaker::Player)
    }

    /// Whether the samples are loud, and nearly all our note.
    fn is_in(&self, samples: &[f32]) -> bool {
        let dot = |other: &[f32]| samples.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
        let note = self.waves.iter().map(|wave| dot(wave).powi(2)).sum::<f32>() * 2.0 / STEP as f32;
        let all = dot(samples);
        all > 3.0 && note > 0.9 * all
    }

    fn tracks(&self, server: &Server) -> Vec<Value> {
        server.participant(&self.identity)["tracks"].as_array().cloned().unwrap_or_default()
    }
}

/// All sing until each has heard a second of each other's note, in the output of that speaker.
#[track_caller]
fn sing(singers: &mut [&mut Singer]) {
    let mut pairs: Vec<(usize, SpeakerOutput, u32)> = Vec::new();
    for (listening, listener) in singers.iter().enumerate() {
        for (index, singer) in singers.iter().enumerate().filter(|(index, _)| *index != listening) {
            let output = listener.member.driver.voice().output(singer.speaker(), RATE, 1);
            pairs.push((index, output.unwrap(), 0));
        }
    }
    let start = Instant::now();
    for step in 1.. {
        for singer in singers.iter_mut() {
            let note = singer.waves[0].map(|sample| 0.3 * sample);
            singer.microphone.as_mut().unwrap().push(&note);
        }
        for (index, output, heard) in &mut pairs {
            let mut samples = [0.0; STEP];
            output.pull(&mut samples);
            *heard += u32::from(singers[*index].is_in(&samples));
        }
        let heard: Vec<u32> = pairs.iter().map(|pair| pair.2).collect();
        if heard.iter().all(|&steps| steps >= 50) {
            return;
        }
        assert!(start.elapsed() < TIMEOUT, "steps heard by each pair: {heard:?}");
        std::thread::sleep((Duration::from_millis(20) * step).saturating_sub(start.elapsed()));
    }
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn tracks_come_and_go_and_each_is_heard_as_its_own_speaker() {
    in_both_modes(|server, mode| {
        let [mut ann, mut bob] = [1, 2].map(|number| Singer::player(server.address, mode, number));
        sing(&mut [&mut ann, &mut bob]);
        let [track] = &bob.tracks(server)[..] else { panic!("not one track") };
        let described = ["name", "type", "source"].map(|key| track[key].clone());
        assert_eq!(described, ["mic", "AUDIO", "MICROPHONE"]);

        for is_muted in [true, false] {
            bob.member.driver.voice().set_muted(is_muted);
            eventually("the mute", || (bob.tracks(server)[0]["muted"] == is_muted).then_some(()));
        }
        sing(&mut [&mut ann, &mut bob]);

        bob.microphone = None;
        eventually("no speaker", || ann.member.driver.voice().speakers().is_empty().then_some(()));
        // The server gives the streamer the section that Bob has left.
        let identity = "scene-streamer";
        let mut streamer =
            Singer::new(Member::join(server, mode, identity), identity.into(), 900.0);
        sing(&mut [&mut ann, &mut streamer]);
        bob.publish();
        sing(&mut [&mut ann, &mut bob, &mut streamer]);
        assert_eq!(bob.tracks(server).len(), 1);

        let (voice, who) = (ann.member.driver.voice(), bob.speaker());
        voice.set_speaker_muted(&who, true);
        sing(&mut [&mut ann, &mut streamer]);
        voice.set_speaker_muted(&who, false);
        sing(&mut [&mut ann, &mut bob, &mut streamer]);
        assert!(!ann.member.unread.contains(&RoomInput::Reconnecting));
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn tracks_survive_a_resume_a_rejoin_a_migration_and_a_change_of_room() {
    in_both_modes(|server, mode| {
        let proxy = Proxy::to(server);
        let mut ann = Singer::player(proxy.address, mode, 1);
        let mut bob = Singer::player(server.address, mode, 2);
        sing(&mut [&mut ann, &mut bob]);
        for action in [Action::Resume, Action::Reconnect] {
            let before = ann.tracks(server)[0]["sid"].clone();
            proxy.send_away(action, &[]);
            ann.member.expect(&RoomInput::Reconnecting);
            ann.member.expect(&RoomInput::Opened);
            sing(&mut [&mut ann, &mut bob]);
            assert_eq!(ann.tracks(server)[0]["sid"] == before, action == Action::Resume);
        }
        let node = Server::start();
        let mut di = Singer::player(node.address, mode, 4);
        proxy.migrate_to(&node);
        sing(&mut [&mut ann, &mut di]);

        let island = Server::start();
        let mut cy = Singer::player(island.address, mode, 3);
        ann.member.driver.handle_command(ID, join_room(island.address, &token(&ann.identity, 600)));
        sing(&mut [&mut ann, &mut cy]);
        assert_eq!(ann.member.driver.voice().speakers(), [cy.speaker()]);
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_moderators_mute_holds_until_the_user_lifts_it() {
    let server = Server::start();
    let [mut ann, mut bob] =
        [1, 2].map(|n| Singer::player(server.address, ConnectionMode::Single, n));
    sing(&mut [&mut ann, &mut bob]);
    let (identity, sid) = (&bob.identity, bob.tracks(&server)[0]["sid"].clone());
    let order = json!({ "room": ROOM, "identity": identity, "track_sid": sid, "muted": true });
    server.admin("MutePublishedTrack", &order);
    for is_muted in [true, false] {
        // This comes on the same socket, so Bob has acted on all that went before.
        let metadata = is_muted.to_string();
        server.admin("UpdateRoomMetadata", &json!({ "room": ROOM, "metadata": metadata }));
        bob.member.expect(&RoomInput::RoomMetadata(metadata));
        assert_eq!(bob.tracks(&server)[0]["muted"], true);
        bob.member.driver.voice().set_muted(is_muted);
    }
    sing(&mut [&mut ann, &mut bob]);
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn voice_crosses_a_firewall_over_tcp_and_over_turn() {
    let turn = json!({ "enabled": true, "udp_port": free_port() });
    for (tcp_port, turn) in [(free_port(), json!({})), (0, turn)] {
        let server = server_with(tcp_port, turn);
        block_udp(&server);
        let mut ann = Singer::player(server.address, ConnectionMode::Single, 1);
        let mut bob = Singer::player(server.address, ConnectionMode::SubscriberPrimary, 2);
        sing(&mut [&mut ann, &mut bob]);
    }
}
