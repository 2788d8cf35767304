//! Emotes start, end and reach scenes with all that is known of them.

use std::time::Duration;

use pulse_core::rooms::rfc4::{Message, Movement};
use pulse_core::roster::PeerEvent::{self, EmoteStarted, EmoteStopped};
use pulse_core::scene::components::AvatarEmoteCommand;
use pulse_core::{AvatarState, Client, Emote};
use pulse_server::memory::ClientId;

use crate::stage::{ISLAND, SCENE_ROOM, STRANGER, Stage};
use crate::{millis, seconds};

fn emote_events(stage: &mut Stage, id: ClientId) -> Vec<PeerEvent> {
    let mut events = stage.peer_events(id);
    events.retain(|event| matches!(event, EmoteStarted(..) | EmoteStopped(_)));
    events
}

fn stranger_emotes(stage: &mut Stage, me: ClientId, id: u32, clip: &str) {
    let timestamp = stage.network.now().since_start();
    let start = Message::EmoteStarted { id, timestamp, emote: Emote::new(clip) };
    [ISLAND, SCENE_ROOM].into_iter().for_each(|room| stage.stranger_says(me, room, &start));
}

/// The stranger sends movement once a second for `span`.
fn stranger_moves(stage: &mut Stage, me: ClientId, span: Duration, speed: f32, is_emoting: bool) {
    for _ in 0..span.as_secs() {
        let mut state = AvatarState::at([4.0, 0.0, 4.0]);
        state.velocity[0] = speed;
        let mut movement = Movement::new(stage.network.now().since_start(), state);
        movement.is_emoting = is_emoting;
        stage.stranger_says(me, ISLAND, &Message::Movement(movement));
        stage.run(seconds(1));
    }
}

#[test]
fn a_room_emote_without_a_stop_ends_and_the_next_one_plays() {
    type Ending = fn(&mut Stage, ClientId);
    let endings: [Ending; 4] = [
        |stage, me| {
            stranger_moves(stage, me, seconds(30), 0.0, true);
            assert!(stage.network.client(me).peer(STRANGER).unwrap().emote().is_some());
            stranger_moves(stage, me, seconds(1), 0.0, false);
        },
        |stage, me| stranger_moves(stage, me, seconds(2), 1.5, false),
        |stage, me| stranger_moves(stage, me, seconds(13), 0.0, false),
        |stage, _| stage.run(seconds(13)),
    ];
    for ending in endings {
        let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
        let wave = EmoteStarted(STRANGER, Emote::new("wave"));
        stranger_emotes(&mut stage, me, 1, "wave");
        ending(&mut stage, me);
        assert_eq!(emote_events(&mut stage, me), [wave.clone(), EmoteStopped(STRANGER)]);
        // Some clients give every emote the same number.
        stranger_emotes(&mut stage, me, 1, "wave");
        assert_eq!(emote_events(&mut stage, me), [wave]);
    }
}

#[test]
fn a_loop_plays_on_for_every_kind_of_observer_and_is_reported_once() {
    for query in ["pulse=true", "pulse=true&dual-channel=false"] {
        let mut stage = Stage::new();
        let [dancer, with, without] = [query, "pulse=true", "pulse=false"].map(|q| stage.launch(q));
        stage.run(seconds(1));
        stage.act(dancer, |client, now| client.play_emote(now, Emote::new("dance"))).unwrap();
        stage.run(seconds(60));
        let started = EmoteStarted(stage.wallet(dancer), Emote::new("dance"));
        for observer in [with, without] {
            assert_eq!(emote_events(&mut stage, observer), std::slice::from_ref(&started));
        }
    }
}

#[test]
fn a_newcomer_who_misses_the_packet_still_sees_a_loop_and_knows_when_it_began() {
    for query in ["pulse=false", "pulse=true", "pulse=true&livekit=false"] {
        let mut stage = Stage::new();
        let [dancer, walker] = ["pulse=true"; 2].map(|query| stage.launch(query));
        stage.walker = Some(walker);
        stage.run(seconds(1));
        let began = stage.network.now();
        stage.act(dancer, |client, now| client.play_emote(now, Emote::new("dance"))).unwrap();
        stage.run(seconds(21));

        stage.emotes_to_lose = 1;
        let me = stage.launch(query);
        stage.run(seconds(4));
        let peer = stage.peer(me, dancer).unwrap();
        assert_eq!(peer.emote(), Some(&Emote::new("dance")));
        let (now, truth) = (stage.network.now(), stage.network.now() - began);
        let elapsed = peer.emote_elapsed(now).unwrap();
        assert!(elapsed.abs_diff(truth) < millis(150), "{query}: {elapsed:?} of {truth:?}");
    }
}

#[test]
fn a_scene_hears_of_an_emotes_loop_mask_and_end() {
    for query in ["pulse=true", "pulse=false"] {
        let (mut stage, [me, other]) = Stage::in_plaza([query; 2]);
        let one_shot = Emote::new("wave").with_duration(seconds(2));
        stage.act(other, |client, now| client.play_emote(now, one_shot)).unwrap();
        stage.run(seconds(3));
        let looping = Emote::new("dance").with_mask(1);
        stage.act(other, |client, now| client.play_emote(now, looping)).unwrap();
        stage.run(seconds(3));
        stage.act(other, Client::stop_emote);
        stage.run(seconds(1));

        // The upper body is 1 on the network and 0 in a scene.
        let expected = [
            ("wave".to_owned(), false, None, None),
            ("wave".to_owned(), false, None, Some(1)),
            ("dance".to_owned(), true, Some(0), None),
            ("dance".to_owned(), true, Some(0), Some(2)),
        ];
        for observer in [me, other] {
            let heard = stage.scene_hears::<AvatarEmoteCommand>(observer, "plaza").into_iter();
            let heard = heard.map(|(_, it)| (it.emote_urn, it.looping, it.mask, it.state));
            assert_eq!(heard.collect::<Vec<_>>(), expected, "{query}");
        }
    }
}

#[test]
fn the_application_can_say_that_a_clip_loops_when_the_network_does_not() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    stage.follow(other, "livekit=false");
    stage.act(other, |client, now| client.play_emote(now, Emote::new("dance"))).unwrap();
    stage.run(seconds(1));
    assert_eq!(stage.peer(me, other).unwrap().emote().unwrap().is_looping(), None);
    stage.act(me, |client, _| client.set_emote_looping("dance", true));
    assert!(stage.scene_hears::<AvatarEmoteCommand>(me, "plaza")[0].1.looping);
}
