//! Seeded runs with every fault at once. `PULSE_SEEDS=7` replays one, `PULSE_SEEDS=0..10000` runs many.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use pulse_core::connection::{Loss, PulseState};
use pulse_core::link::DisconnectCode;
use pulse_core::profile::Profile;
use pulse_core::roster::PeerEvent;
use pulse_core::{Address, AvatarState, Codes, Emote, Event, ParcelGrid, Rng};
use pulse_server::Config;
use pulse_server::memory::{ClientId, Conditions, Network};

use crate::{events, guest_at, millis, seconds};

const REALMS: [&str; 2] = ["main", "other"];
const FRAME_MILLIS: u64 = 50;

struct Player {
    id: ClientId,
    state: AvatarState,
    is_asleep: bool,
    profile_version: u32,
    /// The peers that an engine would have, going by events alone.
    avatars: BTreeSet<Address>,
}

struct Run {
    rng: Rng,
    network: Network,
    players: Vec<Player>,
    is_relay_up: bool,
}

/// Ticks and sequences start just before they wrap.
fn config(rng: &mut Rng) -> Config {
    let mut before_wrap = |span: f32| u32::MAX - (rng.unit() * span) as u32;
    Config::new().first_tick(before_wrap(30_000.0)).first_sequence(before_wrap(100.0))
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let mut network = Network::new(config(&mut rng), seed);
        let players = (0..3 + seed % 3).map(|_| {
            let [x, z] = [rng.unit() * 40.0, rng.unit() * 40.0];
            let (id, state) = (guest_at(&mut network, x, z), AvatarState::at([x, 0.0, z]));
            Player { id, state, is_asleep: false, profile_version: 0, avatars: BTreeSet::new() }
        });
        let players = players.collect();
        network.run_for(millis(200));
        Self { rng, network, players, is_relay_up: true }
    }

    fn pick(&mut self, count: usize) -> usize {
        self.rng.next_u64() as usize % count
    }

    fn inject_fault(&mut self) {
        let player = self.pick(self.players.len());
        let (id, choice) = (self.players[player].id, self.pick(20));
        let rng = &mut self.rng;
        match choice {
            0..10 => {
                let link = Conditions::default()
                    .round_trip(rng.up_to(millis(400)))
                    .jitter(rng.up_to(millis(120)));
                self.network
                    .set_conditions(id, link.loss(rng.unit() * 0.3).duplication(rng.unit() * 0.2));
            }
            10..13 => self.network.set_conditions(id, Conditions::default().loss(1.0)),
            13..18 => {
                self.players[player].is_asleep ^= true;
                self.network.set_asleep(id, self.players[player].is_asleep);
            }
            _ if !self.is_relay_up => self.restart_relay(),
            _ => {
                if choice == 18 {
                    self.network.stop_relay()
                } else {
                    self.network.kill_relay()
                }
                self.is_relay_up = false;
            }
        }
    }

    fn restart_relay(&mut self) {
        self.network.start_relay(config(&mut self.rng));
        self.is_relay_up = true;
    }

    fn act(&mut self, player: usize) {
        let (choice, now) = (self.pick(120), self.network.now());
        let Player { id, state, profile_version, .. } = &mut self.players[player];
        let (client, rng) = (self.network.client_mut(*id), &mut self.rng);
        let mut signed = |size: f32| (rng.unit() * 2.0 - 1.0) * size;
        match choice {
            0..4 => state.velocity = [signed(9.0), 0.0, signed(9.0)],
            4..9 => state.velocity = [0.0; 3],
            9..12 => (state.yaw, state.slide_blend) = (signed(400.0), signed(1.0)),
            12 => (state.head_yaw, state.head_pitch) = (Some(signed(90.0)), Some(signed(60.0))),
            13 => (state.head_yaw, state.point_at) = (None, None),
            14 => state.point_at = Some([signed(50.0), 3.0, signed(50.0)]),
            15 => (state.grounded, state.jump_count) = (!state.grounded, state.jump_count ^ 1),
            16 => {
                // Sometimes out of range, and now and then off the grid.
                let reach = [20.0, 20.0, 150.0, 3000.0][(signed(2.0) + 2.0) as usize % 4];
                state.position = [signed(reach), 0.0, signed(reach)];
                client.teleport(now, state).expect("finite");
            }
            17 => client
                .play_emote(now, Emote::new(format!("loop{}", signed(3.0) as i32)))
                .expect("short"),
            18 => client
                .play_emote(now, Emote::new("wave").with_duration(millis(1500)))
                .expect("short"),
            19 => client.stop_emote(now),
            20 if signed(1.0) > 0.0 => {
                client.join(now, REALMS[usize::from(signed(1.0) > 0.5)].parse().expect("a name"))
            }
            21 => {
                *profile_version += 1;
                let mut profile = Profile::new("Player");
                profile.version = *profile_version;
                client.set_profile(now, profile).expect("small");
            }
            _ => {}
        }
        for axis in [0, 2] {
            state.position[axis] += state.velocity[axis] * FRAME_MILLIS as f32 / 1000.0;
        }
        client.set_state(now, state).expect("finite");
    }

    fn read_events(&mut self) {
        for player in &mut self.players {
            for event in events(&mut self.network, player.id) {
                match event {
                    Event::Peer(PeerEvent::Joined(peer)) => {
                        assert!(player.avatars.insert(peer), "joined twice")
                    }
                    Event::Peer(PeerEvent::Left(peer)) => {
                        assert!(player.avatars.remove(&peer), "left twice")
                    }
                    Event::PulseLost(Loss::Closed(code)) => {
                        assert!(
                            matches!(code, DisconnectCode::None | DisconnectCode::Graceful),
                            "kicked: {code}"
                        );
                    }
                    _ => {}
                }
            }
        }
    }

    /// Everyone stops where they are, on a perfect network.
    fn heal(&mut self) {
        if !self.is_relay_up {
            self.restart_relay();
        }
        for player in &mut self.players {
            let now = self.network.now();
            player.state.velocity = [0.0; 3];
            self.network.client_mut(player.id).set_state(now, &player.state).expect("finite");
            self.network.set_asleep(player.id, false);
            self.network.set_conditions(player.id, Conditions::default());
        }
        // Long enough for the relay to drop a silent link, and for a still avatar to be checked.
        self.network.run_for(seconds(50));
        self.read_events();
    }

    fn check(&self) {
        let (grid, now, relay) = (ParcelGrid::default(), self.network.now(), self.network.relay());
        // A client's own reconnection evicts its old link, which the relay counts as a kick.
        let kicks = relay.stats().kicks().filter(|(code, _)| {
            !matches!(
                code,
                DisconnectCode::DuplicateSession
                    | DisconnectCode::AuthTimeout
                    | DisconnectCode::None
            )
        });
        assert_eq!(kicks.collect::<Vec<_>>(), []);

        for player in &self.players {
            let client = self.network.client(player.id);
            let known = relay.client(client.address().expect("signed in"));
            let seen: BTreeSet<_> = client.peers().map(|peer| peer.address()).collect();
            assert_eq!(seen, player.avatars, "events and peers differ");
            if Codes::quantize(&player.state, &grid).is_none() {
                assert!(known.is_none() && seen.is_empty(), "on Pulse while off the grid");
                continue;
            }
            assert_eq!(client.session().connection().state(), PulseState::Established);
            let told: BTreeSet<_> =
                known.expect("connected").sees().filter_map(|other| other.wallet()).collect();
            assert_eq!(seen, told, "a ghost or a missing avatar");

            for other in self.players.iter().filter(|other| other.id != player.id) {
                let sender = self.network.client(other.id);
                let (own, wallet) =
                    (sender.session().outbound(), sender.address().expect("signed in"));
                let [east, north] =
                    [0, 2].map(|axis| other.state.position[axis] - player.state.position[axis]);
                let distance = east.hypot(north);
                let Some(peer) = client.peer(wallet) else {
                    let is_apart =
                        distance > 199.0 || own.realm() != client.session().outbound().realm();
                    assert!(is_apart || !own.is_carried(), "a neighbour is missing");
                    continue;
                };
                let truth = Codes::quantize(&other.state, &grid)
                    .and_then(|codes| codes.dequantize(&grid))
                    .expect("seen");
                let held = *peer.state().expect("a state");
                if distance < 29.0 {
                    assert_eq!(held, truth);
                }
                assert_eq!(
                    (held.position, held.yaw, held.point_at),
                    (truth.position, truth.yaw, truth.point_at)
                );
                assert_eq!(peer.pose(now).expect("a pose").state.position, truth.position);
                assert_eq!(peer.emote().map(Emote::id), own.emote(now).map(Emote::id));
                assert_eq!(peer.profile_version(), other.profile_version);
                let subject = client.session().decoder().subject(wallet).expect("on Pulse");
                assert_eq!(
                    Some(subject.sequence()),
                    relay.client(wallet).and_then(|info| info.sequence())
                );
                assert!(subject.is_exact());
            }
        }
    }
}

fn run(seed: u64) {
    let mut run = Run::new(seed);
    for _ in 0..30_000 / FRAME_MILLIS {
        if run.pick(15) == 0 {
            run.inject_fault();
        }
        for player in 0..run.players.len() {
            if !run.players[player].is_asleep {
                run.act(player);
            }
        }
        run.network.run_for(millis(FRAME_MILLIS));
        run.read_events();
    }
    run.heal();
    run.check();
}

#[test]
fn once_the_network_heals_every_view_equals_the_relays() {
    let choice = std::env::var("PULSE_SEEDS").unwrap_or_else(|_| "0..24".into());
    let number = |text: &str| text.parse::<u64>().expect("PULSE_SEEDS is N or FROM..TO");
    let seeds = choice.split_once("..").map_or_else(
        || number(&choice)..number(&choice) + 1,
        |(from, to)| number(from)..number(to),
    );
    let failed: Vec<_> =
        seeds.filter(|&seed| catch_unwind(|| run(seed)).is_err()).take(10).collect();
    assert!(failed.is_empty(), "replay one of {failed:?} with PULSE_SEEDS=N");
}
