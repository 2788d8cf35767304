//! Pulse beside rooms: the gate, dual send, fallback and the deeplinks that steer them.

use pulse_core::link::Endpoint;
use pulse_core::rooms::rfc4::{Recipients, SceneMessage, SceneMessageKind};
use pulse_core::roster::{PeerEvent, Source};
use pulse_core::scene::Presence;
use pulse_core::settings::Switch;
use pulse_core::{Client, Emote, Event};
use pulse_server::Config;
use pulse_server::memory::Network;

use crate::stage::{FRAME, Stage};
use crate::{millis, seconds};

#[track_caller]
fn assert_shows(panel: &str, line: &str) {
    assert!(panel.lines().any(|shown| shown == line), "no line {line:?} in\n{panel}");
}

#[test]
fn a_link_turns_on_pulse_and_the_panel() {
    let mut stage = Stage::new();
    let [me, other] = ["pulse=true&multiplayer_debug=true", "pulse=true&livekit_debug=true"]
        .map(|query| stage.launch(query));
    let without = stage.launch("position=0,0");
    stage.start_plaza();
    stage.run(seconds(3));

    assert!([me, other].iter().all(|&id| stage.network.client(id).settings().multiplayer_debug()));
    let panel = stage.panel(me);
    assert_shows(
        &panel,
        "Pulse: established @ pulse-server.decentraland.org:7777 | fails 0 | dual-ch ON",
    );
    assert_shows(&panel, "Peers: 2");
    assert_shows(
        &panel,
        &format!("  Player1 {}  PULSE* + SCENE + ARCHIPELAGO", stage.wallet(other).short()),
    );
    assert_eq!(stage.label(me, without), "SCENE + ARCHIPELAGO");
    assert_shows(&stage.panel(without), "Pulse: OFF");
    assert!(!format!("{panel} {:?}", stage.network.client(me)).contains("s3cret"));
}

#[test]
fn dclenv_moves_pulse_and_the_gatekeeper_together() {
    for (dclenv, domain) in
        [("zone", "zone"), ("comms::zone,org", "zone"), ("auth::zone,org", "org")]
    {
        let mut stage = Stage::new();
        let me = stage.launch(&format!("pulse=true&dclenv={dclenv}"));
        stage.start_plaza();
        stage.run(seconds(1));
        assert!(
            stage
                .panel(me)
                .contains(&format!("established @ pulse-server.decentraland.{domain}:7777"))
        );
        assert_eq!(
            stage.requested_urls,
            [format!("https://comms-gatekeeper.decentraland.{domain}/get-scene-adapter")]
        );

        stage.follow(me, "dclenv=today");
        assert!(stage.events(me).contains(&Event::SignedOut));
        assert_eq!(stage.network.client(me).address(), None);
    }
}

#[test]
fn fault_28_a_linked_server_is_dialled_only_once_approved() {
    let mut stage = Stage::new();
    let me = stage.launch("pulse-server=relay.test:9000");
    stage.run(seconds(5));
    let endpoint: Endpoint = "relay.test:9000".parse().unwrap();
    assert!(stage.events(me).contains(&Event::ApprovalNeeded(endpoint.clone())));
    assert_eq!(stage.network.relay().stats().connections, 0);

    stage.act(me, |client, now| client.approve_endpoint(now, &endpoint));
    stage.run(FRAME);
    assert_shows(&stage.panel(me), "Pulse: established @ relay.test:9000 | fails 0 | dual-ch ON");
}

#[test]
fn with_dual_channel_off_a_room_only_observer_sees_movement_only_while_pulse_is_down() {
    let mut stage = Stage::new();
    let [walker, observer] = ["pulse=true", "pulse=false"].map(|query| stage.launch(query));
    stage.walker = Some(walker);
    stage.run(seconds(1));
    assert!(stage.sees_moving(observer, walker));

    stage.follow(walker, "dual-channel=false");
    stage.run(seconds(1));
    assert!(stage.panel(walker).contains("dual-ch OFF") && !stage.sees_moving(observer, walker));

    stage.network.stop_relay();
    stage.run(millis(500));
    assert!(stage.sees_moving(observer, walker));
}

#[test]
fn scene_room_movement_is_never_gated() {
    let mut stage = Stage::new();
    let [walker, observer] =
        ["pulse=true&dual-channel=false", "pulse=false"].map(|query| stage.launch(query));
    stage.start_plaza();
    stage.walker = Some(walker);
    stage.run(seconds(1));
    assert!(stage.sees_moving(observer, walker));
}

#[test]
fn livekit_off_leaves_pulse_alone_and_on_rebuilds_the_rooms() {
    let mut stage = Stage::new();
    let [me, other] = ["pulse=true&livekit=false", "pulse=true"].map(|query| stage.launch(query));
    stage.start_plaza();
    stage.run(seconds(2));
    assert_shows(&stage.panel(me), "LIVEKIT DISABLED (pulse-only mode)");
    assert_eq!(stage.label(me, other), "PULSE*");
    assert!(stage.members.keys().all(|(id, _)| *id != me));
    assert!(stage.act(me, |client, now| client.send_chat(now, "hello")).is_err());

    stage.follow(me, "livekit=true");
    stage.run(seconds(2));
    assert_eq!(stage.label(me, other), "PULSE* + SCENE + ARCHIPELAGO");
    stage.act(me, |client, now| client.send_chat(now, "hello")).unwrap();
    stage.run(FRAME);
    let heard = stage.events(other);
    assert_eq!(
        heard
            .iter()
            .filter(|event| matches!(event, Event::Chat(_, chat) if chat.text() == "hello"))
            .count(),
        1
    );

    stage.act(me, |client, now| client.switch(now, Switch::LiveKit(false)));
    stage.run(seconds(10));
    assert!(!stage.peer_events(other).contains(&PeerEvent::Left(stage.wallet(me))));
}

#[test]
fn an_unreachable_server_is_given_up_after_five_attempts_while_rooms_carry_on() {
    let mut stage = Stage::new();
    stage.network.kill_relay();
    let [me, walker] = ["pulse=true"; 2].map(|query| stage.launch(query));
    stage.walker = Some(walker);
    stage.run(seconds(14));
    assert!(stage.panel(me).contains("fails 2") && stage.sees_moving(me, walker));
    stage.run(seconds(25));
    assert_shows(&stage.panel(me), "Pulse disabled for session");
    assert!(stage.panel(me).contains("fails 5") && stage.sees_moving(me, walker));

    stage.network.start_relay(Config::new());
    stage.follow(me, "pulse=true");
    stage.run(FRAME);
    assert!(stage.panel(me).contains("Pulse: established"));
}

#[test]
fn losing_the_relay_mid_walk_hands_the_avatar_to_the_room_and_back_without_a_leave() {
    for stop in [Network::stop_relay, Network::kill_relay] {
        let mut stage = Stage::new();
        let [walker, observer] =
            ["pulse=true&dual-channel=false"; 2].map(|query| stage.launch(query));
        let wallet = stage.wallet(walker);
        stage.walker = Some(walker);
        stage.run(seconds(8));
        stage.peer_events(observer);
        stage.act(walker, |client, now| client.play_emote(now, Emote::new("dance"))).unwrap();
        stage.run(seconds(1));

        stop(&mut stage.network);
        stage.run(seconds(6));
        assert_eq!(stage.label(observer, walker), "ARCHIPELAGO");
        assert!(stage.sees_moving(observer, walker));

        stage.network.start_relay(Config::new());
        stage.run(seconds(8));
        assert_eq!(stage.label(observer, walker), "PULSE* + ARCHIPELAGO");
        assert!(stage.sees_moving(observer, walker));
        stage.act(walker, Client::stop_emote);
        stage.run(seconds(1));
        let expected = [
            PeerEvent::EmoteStarted(wallet, Emote::new("dance")),
            PeerEvent::SourceChanged(wallet, Source::Rooms),
            PeerEvent::SourceChanged(wallet, Source::Pulse),
            PeerEvent::EmoteStopped(wallet),
        ];
        assert_eq!(stage.peer_events(observer), expected);
    }
}

#[test]
fn the_current_scene_sees_its_players_and_carries_its_messages_to_the_one_named() {
    let mut stage = Stage::new();
    let [asker, answerer, bystander] = ["pulse=true"; 3].map(|query| stage.launch(query));
    stage.start_plaza();
    stage.run(seconds(3));
    let presence = |stage: &Stage| {
        stage.network.client(asker).scenes().presence("plaza", stage.wallet(answerer))
    };
    assert!(matches!(presence(&stage), Presence::Present(_)));
    let mut batch = Vec::new();
    stage.act(asker, |client, _| client.poll_scene_batch("plaza", &mut batch));
    // RealmInfo ends in `is_connected_scene_room: true`, which makes the SDK ask for state.
    assert!(
        batch.windows(2).any(|field| field == [0x38, 1])
            && !batch.windows(6).any(|text| text == b"s3cret")
    );

    let answer = SceneMessage::new("plaza", SceneMessageKind::Binary, vec![3; 12_000]);
    let to = Recipients::only([stage.wallet(asker)]);
    stage.act(answerer, |client, now| client.send_scene_message(now, answer.clone(), &to)).unwrap();
    stage.run(FRAME);
    let delivery = Event::SceneMessage(stage.wallet(answerer).into(), answer);
    assert!(stage.events(asker).contains(&delivery));
    assert!(!stage.events(bystander).contains(&delivery));

    stage.walker = Some(answerer);
    stage.run(seconds(8));
    assert_eq!(
        (presence(&stage), stage.label(asker, answerer).as_str()),
        (Presence::Outside, "PULSE* + ARCHIPELAGO")
    );
}
