//! The node's logic without the engine, on a simulated realm.

use std::f32::consts::FRAC_PI_2;
use std::time::Duration;

use pulse_client::{AvatarState, Client, Discovery, Emote, Glide, Identity, Profile, Settings};
use pulse_godot_example::movement::{Body, pace};
use pulse_godot_example::signals::{Reason, Signal, Signals};
use pulse_server::Config;
use pulse_server::memory::{ClientId, Network};

const SETTLE: Duration = Duration::from_secs(3);

fn join(network: &mut Network, url: &str, wallet: u8, body: Body) -> ClientId {
    let (now, clock) = (network.now(), network.wall_clock());
    let builder = Client::builder(Settings::default()).discovery(Discovery::Realm);
    let mut client = builder.build(now, clock, wallet.into());
    client.sign_in(now, Identity::guest([wallet; 32], clock.at(now)));
    client.set_profile(now, Profile::new("Ada")).expect("small");
    client.join(now, url.parse().expect("a URL"));
    client.set_state(now, &body.into()).expect("finite");
    let id = network.add(client);
    network.run_for(SETTLE);
    id
}

#[test]
fn north_and_a_left_turn_mean_the_same_on_both_sides() {
    let (position, pace) = ([8.0, 1.0, -8.0], pace(true, true, false));
    let body = Body { position, rotation_y: FRAC_PI_2, pace, glide_state: 2, ..Body::default() };
    let state = AvatarState::from(body);
    assert_eq!((state.position, state.yaw), ([8.0, 1.0, 8.0], -90.0));
    assert_eq!((state.movement_blend, state.glide), (2.0, Glide::Gliding));
    assert_eq!(Body::from(state), body);
}

#[test]
fn a_visit_gives_its_signals_in_order() {
    let (mut network, mut signals) = (Network::new(Config::new(), 1), Signals::default());
    let url = network.add_realm("main");
    let me = join(&mut network, &url, 1, Body::default());
    let adapter = "archipelago:ws://realm1.test/archipelago";
    assert_eq!(
        signals.drain(network.client_mut(me)),
        [Signal::AdapterChanged(true, adapter.into())]
    );

    let visitor = join(&mut network, &url, 2, Body::default());
    let (now, client) = (network.now(), network.client_mut(visitor));
    let wallet = client.address().expect("signed in");
    let line = client.send_chat_line(now, "hello").expect("in a room");
    client.play_emote(now, Emote::new("wave")).expect("an id");
    network.run_for(SETTLE);
    let heard = signals.drain(network.client_mut(me));
    let [joined, Signal::ProfileChanged(_, json), emoted, chat] = &heard[..] else {
        panic!("{heard:?}")
    };
    assert_eq!(
        (joined, emoted),
        (&Signal::PeerJoined(wallet), &Signal::Emoted(wallet, "wave".into()))
    );
    assert_eq!(chat, &Signal::Chat(vec![(wallet, line.timestamp(), "hello".into())]));
    assert!(json.contains(r#""name":"Ada""#));

    join(&mut network, &url, 1, Body::default());
    let heard = signals.drain(network.client_mut(me));
    let reasons: Vec<_> = heard.iter().filter(|it| matches!(it, Signal::Disconnected(_))).collect();
    assert_eq!(reasons, [&Signal::Disconnected(Reason::DuplicateIdentity)]);
}

#[test]
fn only_a_refusal_keeps_the_player_out_of_a_scene() {
    let (mut network, mut signals) = (Network::new(Config::new(), 1), Signals::default());
    let url = network.add_realm("main");
    let me = join(&mut network, &url, 1, Body::default());
    let mut check = |network: &mut Network| {
        let now = network.now();
        signals.check_scene_access(network.client_mut(me), now, "plaza", "main");
        network.run_for(SETTLE);
        let answer =
            signals.drain(network.client_mut(me)).into_iter().find_map(|signal| match signal {
                Signal::SceneAccessChecked(_, is_allowed, error) => {
                    Some((is_allowed, !error.is_empty()))
                }
                _ => None,
            });
        answer.expect("an answer")
    };
    assert_eq!(check(&mut network), (true, false));
    let gatekeeper = format!("{url}/get-scene-adapter");
    network.serve_http(&gatekeeper, 403, r#"{"error":"User is banned from this scene"}"#);
    assert_eq!(check(&mut network), (false, false));
    network.serve_http(&gatekeeper, 502, "");
    assert_eq!(check(&mut network), (true, true));
    let now = network.now();
    network.client_mut(me).sign_out(now);
    assert_eq!(check(&mut network), (true, true));
}
