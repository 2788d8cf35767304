//! Compares every client with the model.

use std::collections::BTreeMap;

use pulse_core::connection::PulseState;

use pulse_core::rooms::RoomKind;
use pulse_core::roster::{Peer, Source};
use pulse_core::scene::components::{
    AvatarBase, Component, PlayerIdentityData, RealmInfo, Transform,
};
use pulse_core::scene::crdt::{Entity, State};
use pulse_core::{Client, Emote};
use pulse_server::Relay;
use pulse_server::memory::ClientId;

use crate::app::{App, IDENTITIES, Z, is_blameless, is_guest, text, wallet_of};
use crate::model::{Player, Sources};
use crate::script::{Realm, Scene};
use crate::world::World;
use crate::{Outcome, ensure, ensure_eq};

/// Pulse rounds a position to 16/255 m.
const TOLERANCE: f32 = 0.07;

pub(crate) fn everything(world: &World) -> Outcome {
    for (index, app, id) in world.apps() {
        let has_rival = world.rivals(index).any(|(_, rival)| rival.has_session());
        ensure!(!(app.player.has_session() && has_rival), "device {index} shares its session");
        let client = world.network.client(id);
        let outcome = connections(world, &app.player, id).and_then(|()| view(world, app, client));
        outcome.map_err(|fault| format!("device {index}: {fault}"))?;
    }
    relay_has_punished_nobody(world.network.relay())
}

pub(crate) fn relay_has_punished_nobody(relay: &Relay) -> Outcome {
    let stats = relay.stats();
    let kick = stats.kicks().find(|(code, _)| !is_blameless(*code));
    ensure!(kick.is_none(), "the relay kicked someone: {kick:?}");
    Ok(())
}

/// The session and the realm, on both transports and at both ends.
fn connections(world: &World, player: &Player, id: ClientId) -> Outcome {
    let client = world.network.client(id);
    let address = player.wallet.map(|wallet| IDENTITIES[wallet].address());
    ensure_eq!(client.address(), address, "our wallet");

    let state = client.session().connection().state();
    ensure_eq!(state == PulseState::Established, player.is_on_relay(), "on Pulse ({state})");
    if let Some(address) = address.filter(|_| player.has_session()) {
        let at_relay = world.network.relay().client(address).map(|known| known.realm());
        ensure_eq!(
            at_relay,
            player.is_on_relay().then(|| player.pulse_realm()),
            "the relay's realm"
        );
    }

    let (rooms, scene_room) = (player.room_realm(), player.scene_room());
    let connected =
        [RoomKind::Realm, RoomKind::Scene].map(|room| client.rooms().is_connected(room));
    ensure_eq!(
        connected,
        [rooms.is_some(), scene_room.is_some()],
        "in the island and the scene room"
    );
    // One more socket is Archipelago's.
    let host = rooms.map(|realm| world.urls[realm].replace("http", "ws"));
    let sockets = world
        .network
        .sockets(id)
        .map(|url| host.as_ref().is_some_and(|host| url.starts_with(host)));
    let count = 2 * usize::from(rooms.is_some()) + usize::from(scene_room.is_some());
    ensure_eq!(sockets.collect::<Vec<_>>(), vec![true; count], "sockets to our realm");
    if rooms.is_some() {
        let status = client.rooms().status();
        ensure_eq!(Some(status.realm_name.as_str()), player.realm_name(), "the rooms' realm");
        ensure_eq!(status.scene_room, scene_room.map_or("", Scene::id), "the scene room");
    }
    Ok(())
}

fn view(world: &World, app: &App, client: &Client) -> Outcome {
    let me = &app.player;
    let others =
        world.apps().map(|(_, other, _)| &other.player).filter(|other| other.wallet != me.wallet);
    let in_view = others.filter(|other| me.sources_of(other) != Sources::default());
    let in_view: BTreeMap<_, _> =
        in_view.filter_map(|other| Some((other.wallet?, other))).collect();
    ensure_eq!(app.avatars.keys().collect::<Vec<_>>(), in_view.keys().collect::<Vec<_>>(), "peers");

    let peers: Vec<_> =
        client.peers().map(|peer| (peer, in_view[&wallet_of(peer.address())])).collect();
    for &(held, other) in &peers {
        let wallet = wallet_of(held.address());
        peer(world, me, held, other).map_err(|fault| format!("wallet {wallet}'s {fault}"))?;
    }
    for (&scene, view) in &app.scenes {
        let outcome = realm_info(world, me, scene, &view.state)
            .and_then(|()| scene_players(me, scene, &view.state, &peers));
        outcome.map_err(|fault| format!("in {scene:?}, {fault}"))?;
    }
    Ok(())
}

fn peer(world: &World, me: &Player, held: &Peer, other: &Player) -> Outcome {
    let sources = Sources {
        pulse: held.source() == Source::Pulse,
        island: held.rooms().contains(RoomKind::Realm),
        scene_room: held.rooms().contains(RoomKind::Scene),
    };
    ensure_eq!(sources, me.sources_of(other), "sources");

    let drawn = held.pose(world.network.now()).map(|pose| pose.state.position);
    ensure_eq!(drawn.is_some(), me.knows_position_of(other), "having a position");
    ensure!(
        drawn.is_none_or(|drawn| is_at(drawn, other.x)),
        "position: {drawn:?}, not {}",
        other.x
    );

    let emote = held.emote().map_or("", Emote::id);
    ensure_eq!(emote, text(other.own.looping_emote), "emote");
    // Rooms repeat it, so a stale announcement from a dead connection does not last.
    if let Some(version) = other.own.profile.filter(|_| sources.island) {
        ensure_eq!(held.profile_version(), version, "profile version");
    }
    if me.knows_profile_of(other, &world.ledger) {
        let profile = held.profile().map(|profile| (profile.name.clone(), profile.is_guest));
        let guest = other.wallet.is_some_and(is_guest);
        ensure_eq!(profile, Some((text(other.own.profile), guest)), "name and being a guest");
    }
    Ok(())
}

fn realm_info(world: &World, me: &Player, scene: Scene, state: &State) -> Outcome {
    let info: RealmInfo = state.component(Entity::ROOT).unwrap_or_default();
    let url = if let Some(Realm::Url(index)) = me.realm { &world.urls[index] } else { "" };
    let name = me.realm_name().unwrap_or_default();
    ensure_eq!((info.realm_name.as_str(), info.base_url.as_str()), (name, url), "the realm");
    let has_room = info.is_connected_scene_room == Some(true);
    // A global scene's messages travel through the island.
    let is_global = scene == Scene::Portable && me.room_realm().is_some();
    ensure_eq!(has_room, is_global || me.scene_room() == Some(scene), "having a scene room");
    Ok(())
}

/// The players, as the scene has rebuilt them from its batches.
fn scene_players(me: &Player, scene: Scene, state: &State, peers: &[(&Peer, &Player)]) -> Outcome {
    let name = |entity| state.component::<AvatarBase>(entity).map(|base| base.name);
    let wallet = |entity| {
        let identity: PlayerIdentityData = state.component(entity)?;
        identity.address.parse().ok().map(wallet_of)
    };
    if me.wallet.is_some() {
        let host = (wallet(Entity::HOST), name(Entity::HOST));
        ensure_eq!(host, (me.wallet, Some(text(me.own.profile))), "the host");
    }

    let remote = state.holders(PlayerIdentityData::ID).filter(|&entity| entity != Entity::HOST);
    let mut held: Vec<_> = remote.map(|entity| (wallet(entity), name(entity), entity)).collect();
    // A name that the model is unsure of must still be the peer's.
    let inside = peers.iter().filter(|(_, other)| me.scene_sees(scene, other));
    let mut expected: Vec<_> = inside
        .filter_map(|(peer, other)| {
            Some((other.wallet, Some(peer.profile()?.name.clone()), other.x))
        })
        .collect();
    held.sort_by_key(|player| player.0);
    expected.sort_by_key(|player| player.0);
    ensure_eq!(
        held.iter().map(|(wallet, name, _)| (wallet, name)).collect::<Vec<_>>(),
        expected.iter().map(|(wallet, name, _)| (wallet, name)).collect::<Vec<_>>(),
        "the players"
    );
    let base = scene.parcel().unwrap_or(0) as f32 * 16.0;
    for ((wallet, _, entity), (.., x)) in held.into_iter().zip(expected) {
        let position = state.component::<Transform>(entity).map(|transform| transform.position);
        let is_right = position.is_some_and(|position| is_at(position, x - base));
        ensure!(is_right, "wallet {wallet:?} is at {position:?}, not {}", x - base);
    }
    Ok(())
}

fn is_at(position: [f32; 3], x: f32) -> bool {
    position.into_iter().zip([x, 0.0, Z]).all(|(held, truth)| (held - truth).abs() < TOLERANCE)
}
