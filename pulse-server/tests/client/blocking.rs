//! Blocked and muted wallets.

use pulse_core::rooms::rfc4::{Recipients, SceneMessage, SceneMessageKind};
use pulse_core::rooms::{PacketFilter, RoomEvent};
use pulse_core::roster::PeerEvent;
use pulse_core::scene::components::AvatarBase;
use pulse_core::{Emote, Event};
use pulse_server::memory::ClientId;

use crate::seconds;
use crate::stage::Stage;

/// The player chats, reacts, emotes and sends a scene message. Returns what `me` is told.
fn perform(stage: &mut Stage, me: ClientId, player: ClientId) -> Vec<&'static str> {
    stage.events(me);
    stage.act(player, |client, now| {
        client.send_chat(now, "hi").unwrap();
        client.send_reaction(now, 1, 1).unwrap();
        client.play_emote(now, Emote::new("wave")).unwrap();
        let message = SceneMessage::new("plaza", SceneMessageKind::Binary, &b"state"[..]);
        client.send_scene_message(now, message, &Recipients::default()).unwrap();
    });
    stage.run(seconds(1));
    let kind = |event| match event {
        Event::Chat(..) => Some("chat"),
        Event::Peer(PeerEvent::EmoteStarted(..)) => Some("emote"),
        Event::Room(RoomEvent::Message { .. }) => Some("reaction"),
        Event::Room(RoomEvent::Packet(_)) => Some("packet"),
        Event::SceneMessage(..) => Some("scene"),
        _ => None,
    };
    let mut told: Vec<_> = stage.events(me).into_iter().filter_map(kind).collect();
    told.sort_unstable();
    told.dedup();
    told
}

#[test]
fn a_blocked_player_leaves_the_game_and_the_scene_and_returns_whole() {
    let (mut stage, [me, other, third]) = Stage::in_plaza(["pulse=true"; 3]);
    let wallet = stage.wallet(other);
    stage.act(me, |client, now| {
        client.set_packet_filter(now, PacketFilter::All);
        client.set_blocked(now, [wallet]);
    });
    assert_eq!(stage.peer_events(me), [PeerEvent::Left(wallet)]);
    stage.act(third, |client, now| client.hold(now));
    stage.walker = Some(other);
    assert_eq!(perform(&mut stage, me, other), ["scene"]);
    let client = stage.network.client(me);
    assert!(
        client.is_silenced(wallet) && client.peers().len() == 1 && client.peer(wallet).is_none()
    );
    assert!(!stage.is_in_plaza(me, other) && stage.is_in_plaza(me, third));
    assert!(!stage.panel(me).contains("Player1"));

    stage.scene_hears::<AvatarBase>(me, "plaza");
    stage.act(me, |client, now| client.set_blocked(now, []));
    let wave = stage.peer(me, other).unwrap().emote().unwrap().clone();
    let back = [
        PeerEvent::Joined(wallet),
        PeerEvent::ProfileChanged(wallet),
        PeerEvent::EmoteStarted(wallet, wave),
    ];
    assert_eq!(stage.peer_events(me), back);
    assert_eq!(stage.scene_hears::<AvatarBase>(me, "plaza")[0].1.name, "Player1");
    assert!(stage.sees_moving(me, other));
}

#[test]
fn a_wallet_blocked_beforehand_is_never_seen_to_come_or_go() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let wallet = stage.identity(1).address();
    stage.act(me, |client, now| client.set_blocked(now, [wallet]));
    let other = stage.launch("pulse=true");
    stage.run(seconds(3));
    assert!(stage.peer(me, other).is_none() && !stage.is_in_plaza(me, other));
    stage.act(other, |client, now| client.sign_out(now));
    stage.run(seconds(15));
    stage.act(me, |client, now| client.set_blocked(now, []));
    assert_eq!(stage.peer_events(me), []);
}

#[test]
fn a_muted_player_is_seen_but_not_heard() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    let wallet = stage.wallet(other);
    stage.act(me, |client, _| client.set_muted([wallet]));
    assert_eq!(perform(&mut stage, me, other), ["emote", "reaction", "scene"]);
    let client = stage.network.client(me);
    assert!(
        client.is_silenced(wallet) && !client.is_blocked(wallet) && stage.is_in_plaza(me, other)
    );
    stage.act(me, |client, _| client.set_muted([]));
    assert!(perform(&mut stage, me, other).contains(&"chat"));
}
