//! Whatever players and the bus do, a cluster ends up as one relay would.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use pulse_proto::pulse::{PlayerState, ProfileVersionAnnouncement};

use crate::bus::{Cluster, Player};
use crate::stage::{STOP, Up, at, emote, identity, input, teleport};

const RELAYS: usize = 3;
const WALLETS: usize = 5;

#[derive(Clone, Debug)]
enum Action {
    Join(usize),
    Quit,
    Walk,
    Teleport(&'static str),
    Emote,
    StopEmote,
    Profile(i32),
    Connection(usize, bool),
    Ban(usize, bool),
}

/// A player's relay and what others must see of it.
#[derive(Debug)]
struct Expected {
    player: Player,
    realm: &'static str,
    x: f32,
    is_emoting: bool,
    profile: i32,
}

/// An action, its wallet, a place, and the pause after it.
fn steps() -> impl Strategy<Value = Vec<(Action, usize, f32, u64)>> {
    let action = prop_oneof![
        4 => (0..RELAYS).prop_map(Action::Join),
        1 => Just(Action::Quit),
        4 => Just(Action::Walk),
        2 => select(vec!["main", "main", "other"]).prop_map(Action::Teleport),
        2 => Just(Action::Emote),
        1 => Just(Action::StopEmote),
        1 => (1..9).prop_map(Action::Profile),
        2 => (0..RELAYS, any::<bool>()).prop_map(|(relay, is_up)| Action::Connection(relay, is_up)),
        1 => (0..RELAYS, prop::bool::weighted(0.3)).prop_map(|(relay, on)| Action::Ban(relay, on)),
    ];
    // Two groups, each across the edge of a cell. Neither sees the other's cells.
    let x = select(vec![250.0, 255.0, 258.0, 262.0, 1275.0, 1283.0]);
    prop::collection::vec((action, 0..WALLETS, x, select(vec![10, 60, 60, 250, 250, 4000])), 1..40)
}

fn config() -> ProptestConfig {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { None } else { Some(64) };
    let default = ProptestConfig::default();
    ProptestConfig {
        cases: cases.unwrap_or(default.cases),
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..default
    }
}

/// Plays the steps. For each wallet it gives every session, in order.
fn play(cluster: &mut Cluster, steps: Vec<(Action, usize, f32, u64)>) -> Vec<Vec<Expected>> {
    let mut wallets: Vec<Vec<Expected>> = (0..WALLETS).map(|_| Vec::new()).collect();
    for (action, wallet, x, pause) in steps {
        let state = at(x, 100.0);
        match (action, wallets[wallet].last_mut()) {
            (Action::Join(relay), _) => {
                let player = cluster.join(relay, wallet, x, 100.0);
                if cluster.closed(player).is_none() {
                    let new = Expected { player, realm: "main", x, is_emoting: false, profile: 0 };
                    wallets[wallet].push(new);
                }
            }
            (Action::Connection(relay, is_up), _) => cluster.connect(relay, is_up),
            (Action::Ban(relay, is_on), _) => {
                let bans = is_on.then(|| identity(wallet).address()).into_iter().collect();
                cluster.nodes[relay].stage.relay.set_bans(bans);
            }
            (_, None) => {}
            (Action::Quit, Some(last)) => cluster.quit(last.player),
            (Action::Walk, Some(last)) => {
                cluster.send(last.player, input(state));
                last.x = x;
            }
            (Action::Teleport(realm), Some(last)) => {
                cluster.send(last.player, teleport(realm, state));
                (last.realm, last.x) = (realm, x);
            }
            (Action::Emote, Some(last)) => {
                cluster.send(last.player, emote("dance", None, state));
                (last.is_emoting, last.x) = (true, x);
            }
            (Action::StopEmote, Some(last)) => {
                cluster.send(last.player, STOP);
                last.is_emoting = false;
            }
            (Action::Profile(rise), Some(last)) => {
                last.profile += rise;
                let announcement = ProfileVersionAnnouncement { version: last.profile };
                cluster.send(last.player, Up::ProfileAnnouncement(announcement));
            }
        }
        cluster.run(pause);
    }
    wallets
}

fn is_live(cluster: &Cluster, (relay, who): Player) -> bool {
    let connection = crate::stage::connection(who);
    cluster.nodes[relay].stage.relay.clients().any(|client| client.connection() == connection)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn once_the_bus_is_sound_every_player_sees_exactly_its_neighbours(
        steps in steps(),
        fates in prop::collection::vec(prop::option::weighted(0.8, select(vec![0, 0, 20, 400])), 1..30),
    ) {
        let mut cluster = Cluster::new(RELAYS);
        let mut fates = fates.into_iter().cycle();
        cluster.weather = Box::new(move |_| fates.next().unwrap());
        let wallets = play(&mut cluster, steps);
        cluster.weather = Box::new(|_| Some(0));
        (0..RELAYS).for_each(|relay| cluster.connect(relay, true));
        cluster.run(5000);

        let bans = cluster.nodes[0].member.bans();
        prop_assert!(cluster.nodes.iter().all(|node| node.member.bans() == bans));
        let mut live = BTreeMap::new();
        for (wallet, sessions) in wallets.iter().enumerate() {
            // Nothing but a ban ends a wallet's latest session.
            let ending = sessions.last().and_then(|last| cluster.closed(last.player));
            prop_assert!(matches!(ending, None | Some(5)), "{ending:?}");
            for session in sessions.iter().filter(|it| is_live(&cluster, it.player)) {
                prop_assert!(!bans.contains(identity(wallet).address()));
                prop_assert!(live.insert(wallet, session).is_none(), "two sessions");
            }
        }
        for (own, observer) in &live {
            let is_near = |it: &Expected| it.realm == observer.realm && (it.x - observer.x).abs() < 200.0;
            let near: Vec<_> = live.iter().filter(|(w, it)| *w != own && is_near(it)).collect();
            prop_assert_eq!(cluster.view(observer.player).count(), near.len());
            for (&wallet, expected) in near {
                let seen = cluster.seen(observer.player, wallet).unwrap();
                // A teleport sets the flag for standing on the ground.
                let state = PlayerState { state_flags: 0, ..seen.state };
                prop_assert_eq!(
                    (state, seen.emote.is_some(), seen.profile_version),
                    (at(expected.x, 100.0), expected.is_emoting, expected.profile)
                );
            }
        }
        prop_assert!((0..RELAYS).all(|relay| cluster.stats(relay).malformed == 0));
    }

    /// The clients check that all they are sent follows on from what they hold.
    #[test]
    fn damaged_and_repeated_messages_break_no_client_and_leave_no_avatar_behind(
        steps in steps(),
        damage in prop::collection::vec((any::<Index>(), any::<Index>(), any::<u8>()), 100),
    ) {
        let mut cluster = Cluster::new(RELAYS);
        let observer = cluster.join(0, WALLETS, 256.0, 100.0);
        play(&mut cluster, steps);
        (1..RELAYS).for_each(|relay| cluster.nodes[relay].is_dead = true);
        let sent: Vec<_> = cluster.published.iter().filter(|(from, _)| *from != 0).cloned().collect();
        for (message, place, byte) in damage {
            let (_, mut payload) = message.get(&sent).clone();
            *place.get_mut(&mut payload) = byte;
            cluster.nodes[0].member.handle_message(cluster.now, &payload);
            cluster.run(10);
        }
        cluster.run(4000);
        prop_assert_eq!(cluster.stats(0).remote_avatars, 0);
        prop_assert_eq!(cluster.closed(observer), None);
    }
}
